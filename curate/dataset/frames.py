"""Reading frames, one episode at a time, in bounded memory."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from curate.dataset.arrays import is_numeric, to_matrix
from curate.dataset.columns import Rows
from curate.dataset.files import reading
from curate.dataset.footage import numbers_in_name
from curate.dataset.layout import Dataset
from curate.dataset.limits import MAX_EPISODE_FRAMES, MAX_EPISODE_VALUES, require_within
from curate.dataset.stretches import group_starts
from curate.errors import CurateError

T = TypeVar("T")

BATCH_ROWS = 32_768
SAMPLE_PLACES = 32
SAMPLE_ROWS = 32_768

_BOOKKEEPING = {"episode_index": 1, "frame_index": 1, "task_index": 1, "timestamp": 1}


@dataclass(slots=True)
class Frames:
    """An episode's rows: a (frames, width) array for each column that its file has."""

    episode: int
    file: Path
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.columns["episode_index"])

    def scalar(self, key: str) -> np.ndarray | None:
        return self.columns[key][:, 0] if key in self.columns else None

    def in_order(self) -> bool:
        numbers = self.scalar("frame_index")
        return numbers is None or np.count_nonzero(numbers[1:] > numbers[:-1]) == len(numbers) - 1


def read_episodes(dataset: Dataset, widths: Mapping[str, int], files: Iterable[Path] | None = None) -> Iterator[Frames]:
    """Every episode, in the order of storage. The rows' own episode_index is trusted over the metadata."""
    paths = dataset.data_files if files is None else files
    return _joined(batch for path in paths for batch in _read_pieces(dataset, path, widths, BATCH_ROWS))


def read_chosen(dataset: Dataset, widths: Mapping[str, int], rows: Rows, chosen: Iterable[int]) -> Iterator[Frames]:
    """Only those episodes, from only the row groups that hold them."""
    wanted = set(chosen)
    positions = np.sort([rows.position[episode] for episode in wanted]).astype(int)
    starts, stops = rows.offsets[positions], rows.offsets[positions + 1]

    def needed(bounds: np.ndarray) -> list[int]:
        return np.flatnonzero(
            np.searchsorted(starts, bounds[1:]) > np.searchsorted(stops, bounds[:-1], "right")
        ).tolist()

    def batches() -> Iterator[list[Frames]]:
        for number in needed(dataset.file_starts):
            footer = dataset.open_parquet(path := dataset.data_files[number]).metadata
            groups = needed(dataset.file_starts[number] + group_starts(footer))
            for run in np.split(groups, np.flatnonzero(np.diff(groups) > 1) + 1) if groups else ():
                for batch in _read_pieces(dataset, path, widths, BATCH_ROWS, run.tolist()):
                    yield [piece for piece in batch if piece.episode in wanted]

    return _joined(batches())


def whole_runs(dataset: Dataset) -> list[tuple[Path, ...]]:
    """The data files, joined wherever an episode goes on in the next."""
    runs: list[tuple[Path, ...]] = []
    before = -1
    for path in dataset.data_files:
        last = dataset.open_parquet(path).num_row_groups - 1
        ends = (_read_pieces(dataset, path, {}, BATCH_ROWS, [group]) for group in {0: 0, last: 0} if last >= 0)
        episodes = [piece.episode for batches in ends for batch in batches for piece in batch] or [before]
        runs.append((*runs.pop(), path) if runs and episodes[0] == before else (path,))
        before = episodes[-1]
    return runs


def stored_twice(episode: int, *places: Path) -> CurateError:
    return CurateError(
        f"Episode {episode} is stored in two places, in {' and '.join(map(str, dict.fromkeys(places)))}. "
        "Move stray copies out of data/, or sort the rows by episode."
    )


def _joined(batches: Iterable[list[Frames]]) -> Iterator[Frames]:
    pieces = itertools.chain.from_iterable(read_ahead(batches))
    seen: dict[int, Path] = {}
    for episode, run in itertools.groupby(pieces, lambda piece: piece.episode):
        parts = _within_limits(run)
        frames = _join(parts)
        if episode in seen or (frames.file != parts[-1].file and not frames.in_order()):
            raise stored_twice(episode, seen.get(episode, frames.file), parts[-1].file)
        seen[episode] = frames.file
        yield frames


def _within_limits(pieces: Iterable[Frames]) -> list[Frames]:
    parts, length = [], 0
    for piece in pieces:
        parts.append(piece)
        if (length := length + len(piece)) > BATCH_ROWS:
            width = sum(values.shape[1] for values in piece.columns.values())
            limit = min(MAX_EPISODE_FRAMES, MAX_EPISODE_VALUES // width)
            require_within(length, limit, "frames", f"Episode {piece.episode}", "Cut it into shorter ones.")
    return parts


def read_sample(dataset: Dataset, widths: Mapping[str, int]) -> list[Frames]:
    """Some episodes, whole or in part, from places spread over the dataset."""
    files = spread(dataset.data_files, SAMPLE_PLACES)
    sample: list[Frames] = []
    for path in files:
        groups = spread(list(range(dataset.open_parquet(path).num_row_groups)), SAMPLE_PLACES // len(files))
        for group in groups:
            rows = max(SAMPLE_ROWS // (len(files) * len(groups)), 4096)
            sample += next(_read_pieces(dataset, path, widths, rows, [group]), [])
    return sample


def spread(items: list[T], count: int) -> list[T]:
    return items if len(items) <= count else [items[i * len(items) // count] for i in range(count)]


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """Fetch the next item on another core while the caller works on this one."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, source, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, source, None)
            yield item


def _read_pieces(
    dataset: Dataset, path: Path, widths: Mapping[str, int], rows: int, groups: list[int] | None = None
) -> Iterator[list[Frames]]:
    """Batches of rows, each cut where the episode changes. `groups` are consecutive row groups."""
    widths = {**widths, **_BOOKKEEPING}
    with dataset.open_parquet(path) as file, reading(path):
        keys = [field.name for field in file.schema_arrow if field.name in widths and is_numeric(field.type)]
        start = int(group_starts(file.metadata)[groups[0]]) if groups and "episode_index" not in keys else 0
        for batch in file.iter_batches(rows, groups, keys, use_threads=False):
            columns = {key: to_matrix(batch[key], widths[key]) for key in keys}
            if "episode_index" not in columns:
                columns["episode_index"] = _implied_episodes(dataset, path, file.metadata.num_rows, start, batch)
            start += len(batch)
            episodes = columns["episode_index"][:, 0]
            if episodes.dtype.kind == "f" and (episodes % 1 != 0).any():
                raise ValueError("some rows have no whole number as their episode_index")
            cuts = [0, *(np.flatnonzero(episodes[1:] != episodes[:-1]) + 1).tolist(), len(batch)]
            yield [
                Frames(int(episodes[first]), path, {key: values[first:stop] for key, values in columns.items()})
                for first, stop in itertools.pairwise(cuts)
            ]


def _implied_episodes(dataset: Dataset, path: Path, total: int, start: int, batch: pa.RecordBatch) -> np.ndarray:
    """For a file without episode_index: the number in its name (v2), or the listed lengths (v3)."""
    if named := re.fullmatch(r"episode_([0-9]+)", path.stem):
        return np.full((len(batch), 1), int(named[1]))
    place = list(numbers_in_name(path))
    lengths = {
        episode: row.get("length", 0)
        for episode, row in sorted(dataset.listed_episodes.items())
        if [row.get("data/chunk_index"), row.get("data/file_index")] == place
    }
    if sum(lengths.values()) != total:
        raise ValueError("it has no episode_index column, and the listed episode lengths do not add up to its rows")
    rows = np.arange(start, start + len(batch))
    return np.array(list(lengths))[np.searchsorted(np.cumsum(list(lengths.values())), rows, "right"), None]


def _join(parts: list[Frames]) -> Frames:
    if len(parts) == 1:
        return parts[0]
    shared = [key for key in parts[0].columns if all(key in part.columns for part in parts)]
    return Frames(parts[0].episode, parts[0].file, {k: np.concatenate([p.columns[k] for p in parts]) for k in shared})
