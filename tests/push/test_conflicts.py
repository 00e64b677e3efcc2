"""What the repository has and this copy lacks is overwritten only with --force."""

import shutil

import pytest
import yaml

import curate
from tests.builders import build, so101_episodes
from tests.push.support import (
    CAMERA,
    CARD,
    REPO,
    add_sidecar,
    dataset_files,
    publish,
    put,
    recording,
    refused,
    shift_timestamps,
    videos,
)
from tests.support import cli, data_files, edit_parquet, file_bytes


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
