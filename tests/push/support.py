"""Recordings to push, and ways to read what arrived without curate."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curate import CurateError
from tests.builders import build, so101_episodes
from tests.hub_stand_in import ATTRIBUTES
from tests.support import data_files, edit_json, edit_parquet, file_bytes, read_json

REPO, NEW = "someone/cubes", "me/curated"
CAMERA = "observation.images.front"
CARD = b"---\r\nlicense: cc-by-4.0  # ours\r\ntags: [LeRobot]\r\n---\r\nOur own words.\r\n"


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


def shift_timestamps(root):
    edit_parquet(data_files(root)[1], lambda table: table.set_column(0, "timestamp", [np.array(table[0]) * 2]))
