"""Which files a push publishes, and where."""

import pytest
import yaml

import curate
from tests.hub_stand_in import sha256
from tests.push.support import CAMERA, NEW, REPO, dataset_files, put, recording, refused
from tests.support import data_files, edit_json, edit_parquet, file_bytes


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


def test_stale_labels_and_absent_frames_are_refused(hub, user, scored):
    path = data_files(scored)[0]
    edit_parquet(path, lambda table: table.set_column(2, "action", table["observation.state"]))
    refused(hub, user, scored, NEW, force=True, match="curate label --attr jerk")
    curate.label(scored, "jerk")
    user.push(scored, NEW)
    path.unlink()
    refused(hub, user, scored, NEW, force=True, match="no frames")


def test_path_templates_cannot_publish_another_file(hub, user, root, tmp_path):
    outside = recording(tmp_path / "outside", seed=1)
    templates = {
        "data_path": "../outside/data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": f"{outside}/videos/{{video_key}}/chunk-{{chunk_index:03d}}/file-{{file_index:03d}}.mp4",
    }
    edit_json(root / "meta/info.json", lambda info: info.update(templates))
    user.push(root, NEW)
    assert dataset_files(hub.files(NEW)) == dataset_files(file_bytes(root))
