"""Pushing a copy that holds only part of the dataset."""

import io
import json
import shutil

import pyarrow.parquet as pq

from tests.push.support import (
    CAMERA,
    NEW,
    REPO,
    add_sidecar,
    dataset_files,
    labels,
    publish,
    put,
    recording,
    refused,
    shift_timestamps,
    videos,
)
from tests.support import data_files, file_bytes, read_json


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
