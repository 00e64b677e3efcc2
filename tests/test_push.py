"""Pushes go through the real client to the stand-in. What arrives there is read without curate."""

import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import curate
from curate import CurateError
from curate.dataset.hub import card
from tests.builders import build, so101_episodes
from tests.hub_stand_in import ATTRIBUTES, Client, Hub, sha256
from tests.support import cli, data_files, edit_json, edit_parquet, file_bytes, read_json

REPO, NEW = "someone/cubes", "me/curated"
CAMERA = "observation.images.front"
CARD = b"---\r\nlicense: cc-by-4.0  # ours\r\ntags: [LeRobot]\r\n---\r\nOur own words.\r\n"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    hub = Hub()
    hub.env["HF_HOME"] = str(tmp_path_factory.mktemp("hf"))
    client = Client(hub.env)
    yield hub, client
    client.close()
    hub.stop()


@pytest.fixture
def hub(served):
    served[0].clear()
    return served[0]


@pytest.fixture
def user(served, hub, tmp_path):
    client = served[1]
    client.env = {"CURATE_HOME": str(tmp_path / "home"), "HF_TOKEN": hub.env["HF_TOKEN"]}
    client.copy = tmp_path / "home/hub" / REPO
    return client


def put(root, name, data=b"x"):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(data)


def recording(root, count=12, seed=0, version="v3.0"):
    build(root, so101_episodes(count, seed), version=version)
    edit_json(root / "meta/info.json", lambda info: info["features"].update({CAMERA: {"dtype": "video"}}))
    for number, path in enumerate(data_files(root)):
        name = f"{CAMERA}/chunk-000" if version == "v3.0" else f"chunk-000/{CAMERA}"
        put(root, f"videos/{name}/{path.stem}.mp4", b"footage %d %d" % (seed, number))
    for path in root.glob("meta/episodes/*/*"):
        for key in ("chunk_index", "file_index"):
            edit_parquet(
                path, lambda table, key=key: table.append_column(f"videos/{CAMERA}/{key}", table[f"data/{key}"])
            )
    return root


def add_sidecar(root, name, repo_id):
    identity = {"repo_id": repo_id, "total_episodes": 12, "total_frames": 5}
    table = pa.table({"index": range(5)}).replace_schema_metadata({"lerobot.scores.dataset": json.dumps(identity)})
    (root / "scores").mkdir(exist_ok=True)
    pq.write_table(table, root / f"scores/{name}.parquet", row_group_size=3)


def publish(hub, root, **more):
    """As lerobot's own push leaves it."""
    sha = hub.commit(REPO, dataset_files(file_bytes(root)) | {"README.md": CARD, ".gitattributes": ATTRIBUTES} | more)
    hub.repos[REPO].tags[read_json(root / "meta/info.json")["codebase_version"]] = sha
    return sha


def dataset_files(files):
    return {name: data for name, data in files.items() if name.startswith(("meta/", "data/", "videos/", "scores/"))}


def videos(files):
    return {name: data for name, data in files.items() if name.startswith("videos/")}


def labels(files):
    return {key for key in json.loads(files["meta/info.json"])["features"] if key.startswith("curate.")}


def refused(hub, user, *arguments, match, **options):
    hub.writes.clear()
    with pytest.raises(CurateError, match=match):
        user.push(*arguments, **options)
    assert not hub.writes


@pytest.fixture
def root(tmp_path):
    return recording(tmp_path / "recorded")


@pytest.fixture
def scored(hub, root):
    """Recorded, pushed with lerobot, then scored."""
    hub.first = publish(hub, root)
    curate.score(root, "jerk")
    return root


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_new_repository_is_private_whole_and_tagged(hub, user, tmp_path, version):
    root = recording(tmp_path / "recorded", version=version)
    curate.score(root, "jerk")
    result = user.push(root, NEW)
    files = hub.files(NEW, version)
    assert dataset_files(files) == dataset_files(file_bytes(root))
    assert hub.repos[NEW].private and result["private"] and result["created"]
    assert hub.writes.count("commit") == 1
    assert result["commit"] == hub.repos[NEW].branches["main"]
    assert yaml.safe_load(files["README.md"].split(b"---\n")[1]) == {
        "task_categories": ["robotics"],
        "tags": ["LeRobot"],
        "configs": [{"config_name": "default", "data_files": "data/*/*.parquet"}],
    }
    assert not any(str(tmp_path).encode() in data for data in files.values())

    hub.writes.clear()
    assert user.push(root, NEW, public=True)["uploaded"] == []
    assert not hub.writes and hub.repos[NEW].private and "stays private" in user.notes
    user.push(root, "me/open", public=True)
    assert not hub.repos["me/open"].private


def test_only_the_dataset_leaves_the_machine(hub, user, root, tmp_path):
    expected = {*file_bytes(root), "README.md", "LICENSE", ".gitattributes"}
    strays = [".env", ".git/config", ".cache/a", "images/a.png", "labels.csv", "meta/labels.csv", "meta/.a.json"]
    strays += ["scores/.half.parquet", "data/notes.txt", f"videos/{CAMERA}/chunk-000/file-009.mp4"]
    strays += [f"videos/{CAMERA}/chunk-000/file-000_unblurred.mp4"]
    for name in [*strays, ".curate/saved.json", "LICENSE", ".gitattributes"]:
        put(root, name)
    put(tmp_path, "secret", b"secret")
    (root / "README.md").symlink_to(tmp_path / "secret")
    result = user.push(root, NEW)
    assert hub.files(NEW).keys() == expected
    assert b"secret" not in hub.files(NEW)["README.md"]
    assert all(name.startswith(tuple(result["left_out"])) for name in [*strays, "README.md"])
    assert not any(name.startswith(tuple(result["left_out"])) for name in expected - {"README.md"})


@pytest.mark.parametrize("link, target", [("meta/a.json", "../secrets/a.json"), ("meta/a.json", ".curate/a.json")])
def test_a_link_cannot_publish_another_file(hub, user, root, link, target):
    put(root, target, b"{}")
    (root / link).symlink_to(root / target)
    refused(hub, user, root, NEW, force=True, match="uploads nothing from elsewhere")
    (root / link).unlink()
    (root / "meta/linked").symlink_to((root / target).parent)
    refused(hub, user, root, NEW, force=True, match="uploads nothing from elsewhere")


def test_a_snapshot_in_the_hub_cache_is_pushed_and_not_written(hub, user, root, tmp_path):
    repo = tmp_path / "cache/datasets--a--b"
    snapshot = repo / "snapshots/abc"
    for name, data in file_bytes(root).items():
        put(repo, f"blobs/{sha256(data)}", data)
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(repo / "blobs" / sha256(data))
    blob = next(snapshot.rglob("*.mp4")).resolve()
    (tmp_path / "cache/blobs").mkdir()
    blob.symlink_to(blob.rename(tmp_path / "cache/blobs/shared"))
    user.push(snapshot, NEW)
    assert dataset_files(hub.files(NEW)) == file_bytes(root) == file_bytes(snapshot)

    blob.unlink()
    put(tmp_path, "secret")
    blob.symlink_to(tmp_path / "secret")
    refused(hub, user, snapshot, NEW, match="uploads nothing from elsewhere")


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_scoring_after_lerobots_push_needs_no_force(hub, user, tmp_path, version):
    root = recording(tmp_path / "recorded", version=version)
    put(root, "videos/unused/take.mp4")
    publish(hub, root, **{"notes.txt": b"theirs", ".gitignore": b"*.parquet"})
    curate.score(root, "jerk")
    result = user.push(root, REPO)
    files = hub.files(REPO, version)
    assert dataset_files(files) == dataset_files(file_bytes(root))
    assert not videos(dict.fromkeys(result["uploaded"])) and not result["deleted"]
    assert files["notes.txt"] == b"theirs"
    assert (
        files["README.md"].startswith(CARD)
        and b"| curate.jerk | score: jerk | episode | 1/s^2 | lower" in files["README.md"]
    )

    curate.drop(root, all=True)
    assert user.push(root, REPO)["deleted"] == ["meta/curate.json"]
    assert hub.files(REPO, version)["README.md"] == CARD


def test_more_episodes_here_need_no_force(hub, user, root, tmp_path):
    publish(hub, recording(tmp_path / "earlier", 10))
    curate.score(root, "jerk")
    user.push(root, REPO)
    assert dataset_files(hub.files(REPO)) == dataset_files(file_bytes(root))


def shift_timestamps(root):
    edit_parquet(data_files(root)[1], lambda table: table.set_column(0, "timestamp", [np.array(table[0]) * 2]))


THEIRS = {
    "other episodes": lambda root: build(root, [{k: v + 1 for k, v in e.items()} for e in so101_episodes(12)]),
    "more frames": lambda root: recording(root, 13),
    "curate.speed": lambda root: curate.score(root, "speed"),
    "curate.jerk_level": lambda root: curate.score(root, "jerk", bins=3),
    "panels": lambda root: cli("panel", "good", root, "--episodes", "1"),
    "timestamp": shift_timestamps,
    "task texts": lambda root: edit_parquet(root / "meta/tasks.parquet", lambda t: t.set_column(1, "task", [["put"]])),
    "meta/modality.json": lambda root: put(root, "meta/modality.json", b"{}"),
    "file-001.mp4": lambda root: put(root, f"videos/{CAMERA}/chunk-000/file-001.mp4", b"blurred 0 1"),
    "cannot read": lambda root: put(root, "data/chunk-000/file-001.parquet"),
    "another kind": lambda root: (root / "meta/info.json").rename(root / "meta/other.json"),
}


@pytest.mark.parametrize("what", THEIRS)
def test_what_only_the_repository_has_needs_force(hub, user, root, tmp_path, what):
    theirs = shutil.copytree(root, tmp_path / "theirs")
    THEIRS[what](theirs)
    hub.commit(REPO, dataset_files(file_bytes(theirs)))
    curate.score(root, "jerk")
    refused(hub, user, root, REPO, match=what)
    assert what in user.push(root, REPO, force=True)["overwritten"][0]
    assert dataset_files(hub.files(REPO)) == dataset_files(file_bytes(root))


def test_other_marks_or_text_under_the_same_name_need_force(hub, user, root, tmp_path):
    theirs = shutil.copytree(root, tmp_path / "theirs")
    for folder, failed, text in ((theirs, "3", "slipped"), (root, "4", "fine")):
        for path in data_files(folder):
            edit_parquet(path, lambda table, text=text: table.append_column("remark", [[text] * len(table)]))
        curate.mark(folder, failed=failed, succeeded="rest")
    publish(hub, theirs)
    refused(hub, user, root, REPO, match="curate.success, .*remark")


def test_a_repository_of_something_else_needs_force(hub, user, root):
    hub.commit(REPO, {"train.csv": b"a,b"})
    refused(hub, user, root, REPO, match="train.csv")
    hub.commit(REPO, {"README.md": b"---\nlicense: mit\n---\n"})
    user.push(root, REPO)
    front = yaml.safe_load(hub.files(REPO)["README.md"].split(b"---\n")[1])
    assert front["license"] == "mit" and front["tags"] == ["LeRobot"]


def test_a_subset_needs_force_and_then_leaves_nothing_stale(hub, user, root, tmp_path):
    add_sidecar(root, "progress", REPO)
    publish(hub, root, **{"notes.txt": b"theirs"})
    user.push(root, REPO)
    subset = recording(tmp_path / "subset", 5)
    shutil.copytree(root / ".curate", subset / ".curate")  # even a record of the newest commit excuses no lost episode
    refused(hub, user, subset, REPO, match="more frames")
    before = file_bytes(subset)
    planned = user.push(subset, REPO, force=True, dry_run=True)
    assert not hub.writes and file_bytes(subset) == before
    done = user.push(subset, REPO, force=True)
    assert (planned["uploaded"], planned["deleted"]) == (done["uploaded"], done["deleted"])
    assert dataset_files(hub.files(REPO, "v3.0")) == dataset_files(before)
    assert "notes.txt" in hub.files(REPO)


def test_newer_commits_need_force_unless_they_touch_only_the_card(hub, user, scored, tmp_path):
    user.push(scored, REPO)
    hub.commit(REPO, hub.files(REPO) | {"README.md": hub.files(REPO)["README.md"] + b"A later remark.\n"})
    curate.score(scored, "speed")
    user.push(scored, REPO)
    text = hub.files(REPO)["README.md"]
    assert text.endswith(b"A later remark.\n") and text.count(b"## Labels") == 1 and b"curate.speed" in text

    publish(hub, recording(tmp_path / "withdrawn", 10))  # this copy has all of that, but would undo the removal
    refused(hub, user, scored, REPO, match="commits newer")


def test_a_commit_during_the_push_is_kept(hub, user, scored):
    hub.before["commit"] = lambda: hub.commit(REPO, hub.files(REPO) | {"meta/theirs.json": b"{}"}) and None
    with pytest.raises(CurateError, match="same time"):
        user.push(scored, REPO, force=True)
    assert not labels(hub.files(REPO)) and hub.repos[REPO].tags["v3.0"] == hub.first


def test_an_edit_during_the_upload_is_not_committed(hub, user, scored):
    hub.before["batch"] = lambda: os.utime(next(scored.rglob("*.mp4")), (1, 1))
    with pytest.raises(CurateError, match="changed during the push"):
        user.push(scored, REPO)
    assert hub.repos[REPO].branches["main"] == hub.first


@pytest.mark.parametrize("step", ["store", "commit", "commit_reply", "delete_tag", "tag"])
def test_an_interrupted_push_is_finished_by_the_next(hub, user, scored, step):
    hub.before[step] = lambda: 418  # a status that the client does not retry
    with pytest.raises(CurateError, match="run the command again"):
        user.push(scored, REPO)
    user.push(scored, REPO)
    assert dataset_files(hub.files(REPO, "v3.0")) == dataset_files(file_bytes(scored))
    assert len(hub.commits) == 2 and len(hub.uploads) == len(set(hub.uploads))


def push_in_parts(*arguments, **options):
    from curate.dataset.hub import upload

    most, upload.MOST_FILES = upload.MOST_FILES, 4
    try:
        return curate.push(*arguments, **options)
    finally:
        upload.MOST_FILES = most


def test_a_push_too_large_for_one_commit_resumes(hub, user, scored):
    for repo in (NEW, REPO):
        hub.before["commit_reply"] = lambda: hub.before.update(commit=lambda: 418)
        with pytest.raises(CurateError):
            user.run(push_in_parts, scored, repo)
        assert hub.repos[repo].tags.get("v3.0") in (None, hub.first)
        user.run(push_in_parts, scored, repo)
        assert dataset_files(hub.files(repo, "v3.0")) == dataset_files(file_bytes(scored))
    curate.score(scored, "speed")
    user.run(push_in_parts, scored, REPO, pr=True)
    assert list(hub.repos[REPO].pulls) == ["refs/pr/1"] and "curate.speed" in labels(hub.files(REPO, "refs/pr/1"))


def test_a_working_copy_that_is_pushed_in_part_does_not_follow_the_hub(hub, user, root):
    publish(hub, root)
    user.score(REPO, "jerk")
    hub.before["commit_reply"] = lambda: hub.before.update(commit=lambda: 418)
    with pytest.raises(CurateError):
        user.run(push_in_parts, REPO, REPO)
    hub.commit(REPO, hub.files(REPO) | {"README.md": b"later"})
    assert "jerk" in user.show(REPO) and "not pushed" in user.notes


def test_a_branch_or_a_pull_request_leaves_main_and_the_tag(hub, user, scored):
    repo = hub.repos[REPO]
    user.push(scored, REPO, branch="try/jerk")
    curate.label(scored, "jerk", bins=3)
    user.push(scored, REPO, branch="try/jerk")
    assert user.push(scored, REPO, pr=True)["pr"].endswith("/discussions/1")
    for revision in ("try/jerk", "refs/pr/1"):
        assert dataset_files(hub.files(REPO, revision)) == dataset_files(file_bytes(scored))
    assert repo.branches["main"] == repo.tags["v3.0"] == hub.first

    hub.commit(REPO, hub.files(REPO, "refs/pr/1"))  # merged
    curate.label(scored, "jerk", bins=2)
    user.push(scored, REPO)
    assert repo.branches["main"] == repo.tags["v3.0"] != hub.first
    refused(hub, user, scored, REPO, branch="v3.0", match="version")
    refused(hub, user, scored, NEW, pr=True, match="no repository")


def test_a_working_copy_keeps_the_videos_and_sidecars_that_it_never_fetched(hub, user, root):
    add_sidecar(root, "progress", REPO)
    put(root, "videos/undeclared/take.mp4")
    publish(hub, root)
    user.score(REPO, "jerk")
    assert user.push(REPO, REPO)["deleted"] == []
    assert dataset_files(hub.files(REPO, "v3.0")) == file_bytes(root) | dataset_files(file_bytes(user.copy))
    assert labels(hub.files(REPO)) and not videos(dict.fromkeys(hub.downloads))

    newer = hub.commit(REPO, hub.files(REPO) | {"meta/extra.json": b"{}"})
    user.show(REPO)
    assert read_json(user.copy / ".curate/source.json")["commit"] == newer
    user.drop(REPO, "jerk")
    user.push(REPO, REPO)
    assert not labels(hub.files(REPO)) and "meta/extra.json" in hub.files(REPO)


def test_a_working_copy_behind_the_hub_is_refused_and_follows_once_restored(hub, user, root):
    publish(hub, root)
    user.score(REPO, "jerk")
    hub.commit(REPO, hub.files(REPO) | {"meta/extra.json": b"{}"})
    refused(hub, user, REPO, REPO, match="commits newer")
    user.drop(REPO, all=True)
    original = data_files(user.copy)[1].read_bytes()
    shift_timestamps(user.copy)
    user.inspect(REPO)
    assert "not pushed" in user.notes
    data_files(user.copy)[1].write_bytes(original)
    user.inspect(REPO)
    assert (user.copy / "meta/extra.json").exists()


def test_a_working_copy_brings_videos_card_and_sidecars_to_a_new_repository(hub, user, root):
    add_sidecar(root, "progress", REPO)
    publish(hub, root)
    user.score(REPO, "jerk")
    planned = user.push(REPO, NEW, dry_run=True)
    assert not hub.writes and not videos(file_bytes(user.copy))
    assert user.push(REPO, NEW)["uploaded"] == sorted({*planned["uploaded"]} - {".gitattributes"})
    files = hub.files(NEW, "v3.0")
    assert videos(files) == videos(file_bytes(root))
    assert b"license: cc-by-4.0" in files["README.md"] and b"Our own words." in files["README.md"]
    sidecar = pq.ParquetFile(io.BytesIO(files["scores/progress.parquet"]))
    assert json.loads(sidecar.schema_arrow.metadata[b"lerobot.scores.dataset"])["repo_id"] == NEW
    assert sidecar.num_row_groups == 2 and sidecar.read()["index"].to_pylist() == [0, 1, 2, 3, 4]
    assert file_bytes(user.copy)["scores/progress.parquet"] == file_bytes(root)["scores/progress.parquet"]
    assert user.push(REPO, NEW)["uploaded"] == []

    hub.commit(REPO, hub.files(REPO) | {"meta/extra.json": b"{}"})
    assert "jerk" in user.show(REPO)  # its labels never reached the source, so it does not follow


def test_a_sidecar_is_deleted_only_by_the_copy_that_had_it(hub, user, scored, tmp_path):
    other = shutil.copytree(scored, tmp_path / "other")
    add_sidecar(scored, "ours", "local/name")
    user.push(scored, REPO)
    assert user.push(other, REPO)["deleted"] == []
    (scored / "scores/ours.parquet").unlink()
    assert user.push(scored, REPO)["deleted"] == ["scores/ours.parquet"]


def test_a_folder_without_its_videos_goes_only_where_they_are(hub, user, scored, tmp_path):
    before = videos(file_bytes(scored))
    (scored / f"videos/{CAMERA}/chunk-000/file-001.mp4").unlink()
    refused(hub, user, scored, NEW, force=True, match=f"no video for {CAMERA} in episodes 5-9")
    hub.commit(NEW, file_bytes(recording(tmp_path / "other", seed=1)))
    refused(hub, user, scored, NEW, force=True, match="no video")
    user.push(scored, REPO)
    assert videos(hub.files(REPO)) == before


def test_stale_labels_and_absent_frames_are_refused(hub, user, scored):
    path = data_files(scored)[0]
    edit_parquet(path, lambda table: table.set_column(2, "action", table["observation.state"]))
    refused(hub, user, scored, NEW, force=True, match="curate label --attr jerk")
    curate.label(scored, "jerk")
    user.push(scored, NEW)
    path.unlink()
    refused(hub, user, scored, NEW, force=True, match="no frames")


def test_the_card_names_the_prompt_and_takes_no_markup_from_the_dataset(hub, user, scored):
    curate.label(scored, "jerk", prompt=True)
    unit = f"<script>|[a](b)\n{card.END}\n"
    edit_json(scored / "meta/info.json", lambda info: info["features"]["curate.jerk"]["info"].update(unit=unit))
    user.push(scored, REPO)
    text = hub.files(REPO)["README.md"].decode()
    assert "(quality level: 3)" in text
    assert "<script>" not in text and "[a]" not in text and text.count(card.END) == 1


def test_a_marker_without_its_partner_swallows_no_text():
    text = f"intro\n{card.START}\nmine\n"
    twice = card.with_section(card.with_section(text, "one"), r"two \1")
    assert "one" not in twice and r"two \1" in twice
    assert card.with_section(twice, "") == text


def test_a_missing_or_weak_token_is_named(hub, user, scored):
    refused(hub, user, scored, "no-owner", match="user/name")
    user.env["HF_TOKEN"] = ""
    refused(hub, user, scored, REPO, match="not logged in")
    assert user.push(scored, REPO, dry_run=True)["uploaded"]
    user.env["HF_TOKEN"] = "hf_reader"
    refused(hub, user, scored, REPO, match="token that may write")


def test_the_command(hub, user, scored):
    env = hub.env | user.env
    put(scored, "labels.csv")
    listed = cli("push", "--to", REPO, "--dry-run", cwd=scored, env=env).stdout
    assert "meta/curate.json" in listed and "labels.csv" in listed and not hub.writes
    assert json.loads(cli("push", scored, "--to", REPO, "--json", env=env).stdout)["tag"] == "v3.0"
    gone = Hub()
    gone.stop()
    assert "Check the connection" in cli("push", scored, "--to", REPO, env=env | gone.env, code=2).stderr


def test_help_loads_nothing_heavy():
    check = "import sys, curate.cli; assert not {'numpy', 'pyarrow', 'huggingface_hub'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
