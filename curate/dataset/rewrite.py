"""A parquet file again, with some columns added, replaced or removed and all else as it was."""

import itertools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.files import reading
from curate.dataset.frames import read_ahead
from curate.errors import CurateError

STEP_BYTES = 4 << 20
GIANT_BYTES = 128 << 20  # a larger row group is split, into parts of a quarter of this

NewColumns = Callable[[pa.Table, int], dict[str, pa.Array]]


def rewrite_parquet(
    source: pq.ParquetFile,
    name: Path,
    target: Path,
    new: NewColumns,
    types: pa.Schema,
    removed: Collection[str],
) -> None:
    """`new(rows, start)` gives their added and changed columns. Row groups, codecs and schema metadata are kept."""
    old = source.schema_arrow
    kept = [key for key in old.names if key not in removed and key not in types.names]
    fields = {field.name: field for field in old if field.name not in removed} | {field.name: field for field in types}
    schema = pa.schema(fields.values(), old.metadata)
    target.parent.mkdir(parents=True, exist_ok=True)
    start, groups, probes = 0, 0, {}
    with pq.ParquetWriter(target, schema, **_encodings(source.metadata, kept)) as writer:
        for table, sizes in read_ahead(row_groups(source, name, kept)):
            arrays = dict(zip(table.column_names, table.columns, strict=True)) | new(table, start)
            whole = pa.Table.from_arrays([arrays[key] for key in schema.names], schema=schema)
            for size, run in itertools.groupby(sizes):
                count = len(list(run))
                writer.write_table(whole.slice(0, size * count), size)
                groups += count
                probes = {groups - 1: whole.slice(size * (count - 1), size)}
                whole = whole.slice(size * count)
            start += len(table)
    del writer  # with a row group for each episode, its footer takes tens of megabytes
    if not _verify(target, schema, source.metadata.num_rows, probes):
        raise CurateError(f"The new copy of {name} did not read back as it was written, so nothing was changed.")


def row_groups(source: pq.ParquetFile, name: Path, keys: list[str]) -> Iterator[tuple[pa.Table, list[int]]]:
    """A few megabytes of whole row groups at a time, with their sizes. A giant one comes as several."""
    sizes: dict[int, int] = {}

    def gathered() -> Iterator[tuple[pa.Table, list[int]]]:
        if sizes:
            with reading(name):
                table = pa.table(dict(_columns(source, list(sizes), keys)))
            yield table, list(sizes.values())
            sizes.clear()

    weight = 0
    for index in range(source.num_row_groups):
        group = source.metadata.row_group(index)
        own = max(group.total_byte_size, 8 * group.num_columns * group.num_rows)  # runs of one value weigh nothing
        if own > GIANT_BYTES:
            yield from gathered()
            yield from _in_parts(source, name, keys, index, group.num_rows * GIANT_BYTES // (4 * own) + 1)
        elif group.num_rows:
            weight = own + weight * bool(sizes)
            sizes[index] = group.num_rows
            if weight >= STEP_BYTES:
                yield from gathered()
    yield from gathered()


def _columns(file: pq.ParquetFile, groups: list[int], keys: list[str]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Decoding all columns of a large row group at once takes three times their memory."""
    large = file.metadata.row_group(groups[-1]).total_byte_size > STEP_BYTES
    for some in [[key] for key in keys] if large else [keys]:
        table = file.read_row_groups(groups, some, use_threads=False)
        yield from zip(table.column_names, table.columns, strict=True)


def _in_parts(
    source: pq.ParquetFile, name: Path, keys: list[str], group: int, rows: int
) -> Iterator[tuple[pa.Table, list[int]]]:
    with (
        reading(name),
        pq.ParquetFile(name, metadata=source.metadata, buffer_size=1 << 16, pre_buffer=False) as file,
    ):
        for batch in file.iter_batches(rows, [group], keys, use_threads=False):
            yield pa.table(batch), [len(batch)]


def _encodings(footer: pq.FileMetaData, kept: list[str]) -> dict[str, object]:
    """Dictionaries only where the source shows that they pay: on other columns they triple the time to write."""
    if not footer.num_row_groups:
        return {}
    group = footer.row_group(footer.num_row_groups // 2)
    chunks = [group.column(index) for index in range(group.num_columns)]
    widths = {"FLOAT": 4, "INT32": 4, "DOUBLE": 8, "INT64": 8}
    compact = [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.has_dictionary_page
        and chunk.total_uncompressed_size < 0.8 * widths.get(chunk.physical_type, float("inf")) * chunk.num_values
    ]
    codec = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(chunks[0].compression, chunks[0].compression)
    # Labels need no minimum and maximum in the footer, which slows every later read: the metadata has them.
    described = [c.path_in_schema for c in chunks if c.is_stats_set and c.path_in_schema.split(".list.")[0] in kept]
    return {"compression": codec, "use_dictionary": compact, "write_statistics": described}


def _verify(target: Path, schema: pa.Schema, rows: int, probes: dict[int, pa.Table]) -> bool:
    """The footer must account for every row, and the last row group must read back value for value."""
    with pq.ParquetFile(target) as written:
        if written.metadata.num_rows != rows or not written.schema_arrow.equals(schema):
            return False
        return all(
            _same(read, table[key])
            for index, table in probes.items()
            for key, read in _columns(written, [index], schema.names)
        )


def _same(read: pa.ChunkedArray, meant: pa.ChunkedArray) -> bool:
    """To Arrow, NaN differs from itself; in text it does not."""
    return read.equals(meant) or repr(read.to_pylist()) == repr(meant.to_pylist())
