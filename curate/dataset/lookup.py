"""One episode's rows, read without walking through the others."""

from collections.abc import Mapping

import numpy as np

from curate.dataset.arrays import chunks_to_matrix, is_numeric
from curate.dataset.columns import Rows
from curate.dataset.files import stamp
from curate.dataset.frames import Frames
from curate.dataset.layout import Dataset
from curate.dataset.stretches import kept_footer, kept_group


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
            for group, begin, end in _overlaps(kept_footer(path, as_of)[1], first, last):
                tables.append(kept_group(path, as_of, group, tuple(self._widths))[begin:end])
        columns = {
            key: np.concatenate([chunks_to_matrix(table[key], width) for table in tables])
            for key, width in self._widths.items()
            if tables and all(key in table.column_names and is_numeric(table[key].type) for table in tables)
        }
        return Frames(episode, path, columns | {"episode_index": np.full((stop - start, 1), episode)})


def _overlaps(starts: np.ndarray, start: int, stop: int) -> list[tuple[int, int, int]]:
    """Of consecutive parts, those that hold some of these rows: each one's number, and the rows within it."""
    firsts, lasts = starts[:-1].clip(min=start), starts[1:].clip(max=stop)
    return [(int(n), int(firsts[n] - starts[n]), int(lasts[n] - starts[n])) for n in np.flatnonzero(firsts < lasts)]
