"""Between Arrow and numpy, by buffer. pyarrow's own converters import pandas, which costs more than a small job."""

import numpy as np
import pyarrow as pa


def is_numeric(kind: pa.DataType) -> bool:
    """True for numbers and truth values, alone or in lists of any depth."""
    while _is_list(kind):
        kind = kind.value_type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def is_vector(kind: pa.DataType) -> bool:
    """True for a number, or a flat list of them."""
    return is_numeric(kind) and not (_is_list(kind) and _is_list(kind.value_type))


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind)


def to_matrix(array: pa.Array, width: int) -> np.ndarray:
    """A (rows, width) array. Nulls, and rows of another width, become NaN."""
    values = array
    while _is_list(values.type) and not values.null_count and _evenly_long(values):
        values = _flatten(values)
    if _is_list(values.type) or values.null_count or len(values) != len(array) * width:
        return np.array([_full_row(row, width) for row in array.to_pylist()]).reshape(-1, width)
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.uint8())
    return np.from_dlpack(values).reshape(-1, width)


def _flatten(lists: pa.Array) -> pa.Array:
    """As lists.flatten(), which imports pyarrow.compute."""
    if pa.types.is_fixed_size_list(lists.type):
        return lists.values.slice(lists.offset * lists.type.list_size, len(lists) * lists.type.list_size)
    return lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]


def _evenly_long(lists: pa.Array) -> bool:
    return pa.types.is_fixed_size_list(lists.type) or not np.diff(np.from_dlpack(lists.offsets), 2).any()


def _full_row(row: object, width: int) -> np.ndarray:
    values = np.array(row, dtype=float).ravel()
    return values if len(values) == width else np.full(width, np.nan)


def to_arrow(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_singleton_lists(values: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(to_arrow(np.arange(len(values) + 1, dtype=np.int32)), to_arrow(values))


def chunks_to_matrix(column: pa.ChunkedArray | pa.Array, width: int) -> np.ndarray:
    parts = [to_matrix(chunk, width) for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def to_arrow_like(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    """One value a row, in a column's own type, which may be a list of one."""
    array = pa.FixedSizeListArray.from_arrays(to_arrow(values), 1) if _is_list(kind) else to_arrow(values)
    return array if array.type == kind else array.cast(kind)
