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
