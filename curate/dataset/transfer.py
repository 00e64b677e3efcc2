"""Copying episodes, whole or trimmed, from a dataset into a Builder: frames, tasks, metadata and footage."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from curate.dataset.arrays import chunks_to_matrix, is_vector, to_arrow, to_arrow_like
from curate.dataset.builder import Builder
from curate.dataset.columns import Piece, Rows
from curate.dataset.frames import read_ahead
from curate.dataset.layout import Dataset
from curate.dataset.rewrite import row_groups
from curate.dataset.tasks import listed_tasks, pointer_columns, without_suffix
from curate.dataset.transfer_videos import transfer_videos
from curate.dataset.trim import trimmed_columns, trimmed_row
from curate.errors import CurateError
from curate.feedback import track

_OF_THE_LAYOUT = (
    "episode_index",
    "length",
    "tasks",
    "data/",
    "videos/",
    "meta/",
    "dataset_from_index",
    "dataset_to_index",
)


def transfer(source: Dataset, rows: Rows, pieces: Sequence[Piece], builder: Builder, schema: pa.Schema) -> None:
    """The pieces come in the order of storage. Their frames get the schema's columns and types."""
    pointers = [key for key in pointer_columns(source) if key in schema.names]
    stats = source.episode_stats(
        builder.info["features"].keys() - {field.name for field in schema if is_vector(field.type)}
    )
    added = []
    with builder:
        tables = zip(pieces, _episode_tables(source, rows, pieces, schema.names), strict=True)
        for piece, table in track(tables, "Copying", len(pieces), "ep"):
            columns, texts = trimmed_columns(table, piece, source.fps), []
            for key in pointers:
                old, inverse = np.unique(chunks_to_matrix(columns[key], 1), return_inverse=True)
                own = [without_suffix(source.tasks.get(number, f"task {number}")) for number in old.tolist()]
                columns[key] = to_arrow_like(
                    np.array([*map(builder.task_number, own)])[inverse.ravel()], table[key].type
                )
                texts += own
            listed = source.listed_episodes.get(piece.episode, {})
            texts = texts or [without_suffix(text) for text in listed_tasks(listed)]
            if "task_index" not in columns:
                columns["task_index"] = to_arrow(
                    np.full(piece.stop - piece.start, builder.task_number([*texts, ""][0]))
                )
            row = {"tasks": list(dict.fromkeys(texts)), "stats": stats.get(piece.episode, {})}
            extra = {key: value for key, value in listed.items() if not key.startswith(_OF_THE_LAYOUT)}
            row |= trimmed_row(extra, piece, source.fps) if piece.stop - piece.start < len(table) else extra
            added.append(builder.add(_conform(columns, schema, piece, source), row))
    transfer_videos(source, pieces, added, builder)


def _episode_tables(source: Dataset, rows: Rows, pieces: Sequence[Piece], keys: Collection[str]) -> Iterator[pa.Table]:
    def stretches() -> Iterator[pa.Table]:
        for path in source.data_files:
            with source.open_parquet(path) as file:
                yield from (
                    table for table, _ in row_groups(file, path, [k for k in file.schema_arrow.names if k in keys])
                )

    incoming, table, first = read_ahead(stretches()), pa.table({}), 0
    for piece in pieces:
        start, stop = rows.offsets[rows.position[piece.episode] :][:2].tolist()
        parts = []
        while start < stop:
            while first + len(table) <= start:
                first, table = first + len(table), next(incoming)
            parts.append(table.slice(start - first, stop - start))
            start += len(parts[-1])
        yield pa.concat_tables(parts, promote_options="permissive") if len(parts) > 1 else parts[0]


def _conform(columns: dict[str, Any], schema: pa.Schema, piece: Piece, source: Dataset) -> pa.Table:
    steps = np.arange(piece.stop - piece.start)
    made = {"timestamp": steps / source.fps, "frame_index": steps, "episode_index": steps, "index": steps}
    try:
        arrays = [columns[key] if key in columns else to_arrow(made[key]) for key in schema.names]
        return pa.Table.from_arrays(arrays, schema=schema)
    except (KeyError, pa.ArrowException) as error:
        raise CurateError(
            f"Episode {piece.episode} of {source.root} does not fit the dataset's columns: {error}."
        ) from error
