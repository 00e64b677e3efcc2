"""lerobot's score files, scores/<name>.parquet, from which RA-BC takes its weights."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.arrays import to_arrow
from curate.dataset.columns import Rows
from curate.dataset.files import list_files, reading

SIGNAL = "progress"
_PREFIX = "lerobot.scores."
_IDENTITY = f"{_PREFIX}dataset".encode()  # a score file loads only under the id that it names


def write_sidecar(path: Path, rows: Rows, signals: Iterable[np.ndarray], repo_id: str, description: str) -> None:
    """One row group for each episode, as lerobot's merging of scores needs."""
    identity = {"repo_id": repo_id, "total_episodes": len(rows.episodes), "total_frames": int(rows.offsets[-1])}
    signal = {"description": description, "greater_is_better": True, "allow_nan": True}
    info = {"producer": "curate", "signals": {SIGNAL: signal}}
    metadata = {
        "format": "lerobot.scores",
        "schema_version": "1",
        "dataset": json.dumps(identity),
        "info": json.dumps(info),
    }
    types = dict.fromkeys(("index", "episode_index", "frame_index"), pa.int64()) | {SIGNAL: pa.float32()}
    schema = pa.schema(types, {_PREFIX + key: value for key, value in metadata.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema) as writer:
        for episode, start, values in zip(rows.episodes, rows.offsets, signals, strict=False):
            steps = np.arange(len(values))
            columns = [start + steps, np.full(len(steps), episode), steps, values.astype(np.float32)]
            writer.write_table(pa.Table.from_arrays([*map(to_arrow, columns)], schema=schema), len(steps))


def sidecars(root: Path) -> dict[str, bool]:
    """Each score file, by its path in the dataset, with whether curate wrote it."""
    found = {}
    for path in list_files(root / "scores"):
        if path.suffix == ".parquet":
            with reading(path):
                info = json.loads((pq.read_schema(path).metadata or {}).get(f"{_PREFIX}info".encode(), "{}"))
            found[path.relative_to(root).as_posix()] = isinstance(info, dict) and info.get("producer") == "curate"
    return found


def rebound(path: Path, repo_id: str, target: Path) -> Path | None:
    """The file itself or a copy at `target`, whichever names `repo_id`. None if it is no sidecar."""
    with reading(path), pq.ParquetFile(path) as source:
        metadata = source.schema_arrow.metadata or {}
        identity = json.loads(metadata.get(_IDENTITY, "null"))
        if not isinstance(identity, dict):
            return None
        if identity.get("repo_id") == repo_id:
            return path
        text = json.dumps(identity | {"repo_id": repo_id}, sort_keys=True, separators=(",", ":"))
        schema = source.schema_arrow.with_metadata(metadata | {_IDENTITY: text})
        target.parent.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(target, schema) as writer:
            for index in range(source.num_row_groups):  # merging scores needs a row group for each episode
                group = source.read_row_group(index)
                writer.write_table(group, len(group) or None)
    return target
