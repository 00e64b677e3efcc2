"""One episode's rows, read without walking through the others."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.arrays import chunks_to_matrix, is_numeric
from curate.dataset.columns import Rows
from curate.dataset.files import Stamp, reading, stamp
from curate.dataset.frames import Frames
from curate.dataset.layout import Dataset


class Lookup:
    def __init__(self, dataset: Dataset, rows: Rows, widths: Mapping[str, int]) -> None:
        self._files, self._rows, self._widths = dataset.data_files, rows, {**widths, "timestamp": 1}
        self._starts = dataset.file_starts

    def __call__(self, episode: int) -> Frames:
        """The rows that stand where the episode stood when the dataset was surveyed."""
        position = self._rows.position[episode]
        start, stop = self._rows.offsets[position : position + 2].tolist()
        tables, files = [], _overlaps(self._starts, start, stop)
        for file, first, last in files:
            path, as_of = self._files[file], stamp(self._files[file])
            for group, begin, end in _overlaps(_footer(path, as_of)[1], first, last):
                tables.append(_row_group(path, as_of, group, tuple(self._widths))[begin:end])
        columns = {
            key: np.concatenate([chunks_to_matrix(table[key], width) for table in tables])
            for key, width in self._widths.items()
            if tables and all(key in table.column_names for table in tables)
        }
        return Frames(episode, path, columns | {"episode_index": np.full((stop - start, 1), episode)})


def _overlaps(starts: np.ndarray, start: int, stop: int) -> list[tuple[int, int, int]]:
    """Of consecutive parts, those that hold some of these rows: each one's number, and the rows within it."""
    firsts, lasts = starts[:-1].clip(min=start), starts[1:].clip(max=stop)
    return [(int(n), int(firsts[n] - starts[n]), int(lasts[n] - starts[n])) for n in np.flatnonzero(firsts < lasts)]


@lru_cache(maxsize=16)
def _footer(path: Path, _: Stamp) -> tuple[pq.FileMetaData, np.ndarray]:
    with reading(path):
        footer = pq.read_metadata(path)
    return footer, np.cumsum([0, *(footer.row_group(index).num_rows for index in range(footer.num_row_groups))])


@lru_cache(maxsize=4)
def _row_group(path: Path, as_of: Stamp, group: int, keys: tuple[str, ...]) -> pa.Table:
    with reading(path), pq.ParquetFile(path, metadata=_footer(path, as_of)[0]) as file:
        held = [field.name for field in file.schema_arrow if field.name in keys and is_numeric(field.type)]
        return file.read_row_group(group, held, use_threads=False)
