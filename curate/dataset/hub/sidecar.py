"""lerobot's score sidecars name their dataset, and load under no other id."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from curate.dataset.files import reading

_IDENTITY = b"lerobot.scores.dataset"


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
