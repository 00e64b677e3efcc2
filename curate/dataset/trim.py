"""Cutting frames from an episode's ends, with all that counts time or marks an end kept in step."""

from typing import Any

import numpy as np
import pyarrow as pa

from curate.dataset.arrays import chunks_to_matrix, to_arrow_like
from curate.dataset.columns import Piece

_ON_THE_FIRST_FRAME = ("is_first",)
_ON_THE_LAST_FRAME = ("is_last", "is_terminal", "done", "next.done", "next.truncated", "next.reward")
_TIMED_ROWS = "language_persistent"


def trimmed_columns(table: pa.Table, piece: Piece, fps: float) -> dict[str, Any]:
    count = piece.stop - piece.start
    columns = dict(zip(table.column_names, table.slice(piece.start, count).columns, strict=True))
    if count == len(table):
        return columns
    # An end's flag or reward moves to the new end, unless that frame has one of its own.
    for key in columns.keys() & _ON_THE_FIRST_FRAME:
        if not np.any(columns[key][0].as_py()):
            columns[key] = pa.chunked_array([*table[key][:1].chunks, *columns[key][1:].chunks], table[key].type)
    for key in columns.keys() & _ON_THE_LAST_FRAME:
        if not np.any(columns[key][-1].as_py()):
            columns[key] = pa.chunked_array([*columns[key][:-1].chunks, *table[key][-1:].chunks], table[key].type)
    if piece.start and "timestamp" in columns:
        stamps = chunks_to_matrix(table["timestamp"], 1)[:, 0].astype(float)
        cut = stamps[piece.start] - stamps[0]
        shifted = stamps[piece.start : piece.stop] - cut
        regular = np.abs(shifted - stamps[:count]).max() < 0.01 / fps  # then the first stamps are free of rounding
        columns["timestamp"] = (
            table["timestamp"][:count] if regular else to_arrow_like(shifted, table["timestamp"].type)
        )
        if _TIMED_ROWS in columns:
            columns[_TIMED_ROWS] = _earlier(columns[_TIMED_ROWS].combine_chunks(), cut + 0.001 / fps)
    return columns


def _earlier(lists: pa.Array, seconds: float) -> pa.Array:
    """Annotations that began in the cut get negative times, which keeps their order."""
    rows = lists.values
    if not pa.types.is_struct(rows.type) or "timestamp" not in rows.type.names:
        return lists
    fields = dict(zip(rows.type.names, rows.flatten(), strict=True))
    stamps = chunks_to_matrix(fields["timestamp"], 1)[:, 0] - seconds if len(rows) else np.empty(0)
    fields["timestamp"] = to_arrow_like(stamps, fields["timestamp"].type)
    return type(lists).from_arrays(
        lists.offsets, pa.StructArray.from_arrays([*fields.values()], fields=[*rows.type]), lists.type
    )


def trimmed_row(row: dict[str, Any], piece: Piece, fps: float) -> dict[str, Any]:
    """An episode's metadata, in which SARM lists where its subtasks start and end."""
    last, moved = piece.stop - piece.start - 1, {}
    for key, values in row.items():
        if "subtask" in key and key.endswith(("_frames", "_times")) and isinstance(values, list):
            start, end = (piece.start, last) if key.endswith("_frames") else (piece.start / fps, last / fps)
            moved[key] = [value and type(value)(min(max(value - start, 0), end)) for value in values]
    return row | moved
