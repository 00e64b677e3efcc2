"""A dataset on disk: its info, its files and what its metadata lists."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from curate.dataset.files import Stamp, each_jsonl, list_files, read_json, reading, stamp
from curate.dataset.limits import MAX_EPISODES, MAX_FRAMES, require_within
from curate.errors import CurateError

INFO = "meta/info.json"
STATS = "meta/stats.json"
MANIFEST = "meta/curate.json"
MODALITY = "meta/modality.json"
TASKS_V3 = "meta/tasks.parquet"
TASKS_V2 = "meta/tasks.jsonl"
EPISODES_V2 = "meta/episodes.jsonl"
EPISODE_STATS_V2 = "meta/episodes_stats.jsonl"

VERSIONS = ("v2.0", "v2.1", "v3.0")
INDEX_COLUMNS = ("timestamp", "frame_index", "episode_index", "index", "task_index")
MAX_FPS = 10_000


class Dataset:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._stamps = self._stamp_files()
        self.info = read_info(root)
        self.version: str = self.info["codebase_version"]
        self.fps = float(self.info["fps"])
        self.features: dict[str, dict[str, Any]] = self.info["features"]
        self.data_files = self._parquet_files("data")
        self.episode_files = self._parquet_files("meta/episodes")
        self._footer: tuple[Path, pq.FileMetaData] | None = None
        self._row_counts: dict[Path, int] = {}
        if not self.data_files:
            raise CurateError(f"{root} has no parquet files under data/. Download or record the frames first.")
        if self.declared("total_frames") > MAX_FRAMES:
            require_within(self.file_starts[-1], MAX_FRAMES, "frames", root)
        if (episodes := self.declared("total_episodes")) > MAX_EPISODES:
            require_within(min(episodes, self.file_starts[-1]), MAX_EPISODES, "episodes", root)

    def declared(self, total: str) -> int:
        """What info.json says, which may be wrong. 0 if it says nothing."""
        return max(0, count) if isinstance(count := self.info.get(total), int) else 0

    def _stamp_files(self) -> dict[Path, Stamp]:
        return {path: stamp(path) for folder in ("meta", "data") for path in list_files(self.root / folder)}

    def _parquet_files(self, folder: str) -> list[Path]:
        inside = self.root / folder
        return [path for path in self._stamps if path.suffix == ".parquet" and path.is_relative_to(inside)]

    def require_unchanged(self) -> None:
        if changed := sorted(set(self._stamps.items()) ^ set(self._stamp_files().items())):
            raise CurateError(
                f"{changed[0][0]} changed while curate was working, so nothing was written. "
                "Wait for the other program to finish, then run the command again."
            )

    def open_parquet(self, path: Path) -> pq.ParquetFile:
        """Keeps the last footer: with a row group for each episode, parsing it costs as much as a column."""
        last = self._footer
        with reading(path):
            file = pq.ParquetFile(path, metadata=last[1] if last and last[0] == path else None, pre_buffer=False)
        require_within(file.metadata.num_rows, MAX_FRAMES, "rows", path)
        self._footer = path, file.metadata
        self._row_counts[path] = file.metadata.num_rows
        return file

    def row_count(self, path: Path) -> int:
        if path not in self._row_counts:
            self.open_parquet(path).close()
        return self._row_counts[path]

    @cached_property
    def file_starts(self) -> np.ndarray:
        """The first row of each data file, and then the number of rows."""
        return np.cumsum([0, *map(self.row_count, self.data_files)])

    @property
    def stamps(self) -> list[tuple[str, Stamp]]:
        """Of meta/ and data/, when the dataset was opened."""
        return [(str(path), own) for path, own in self._stamps.items()]

    def optional_json(self, name: str) -> dict[str, Any]:
        return read_json(self.root / name) if (self.root / name).exists() else {}

    def _rows(
        self, parquet_files: list[Path], jsonl: str, key: str, wanted: Callable[[str], bool] = bool
    ) -> Iterator[tuple[int, dict]]:
        """The rows of a metadata table, which v3 keeps as parquet and v2 as JSON lines, with their numbers."""
        tables: dict[Path, Iterable[dict]] = {}
        for path in parquet_files:
            with reading(path), pq.ParquetFile(path) as file:
                names = [name for name in file.schema_arrow.names if name == key or wanted(name)]
                tables[path] = file.read(names).to_pylist()
        if not parquet_files and (path := self.root / jsonl).exists():
            tables[path] = ({k: v for k, v in row.items() if k == key or wanted(k)} for row in each_jsonl(path))
        for path, rows in tables.items():
            for row in rows:
                require_numbered(row, key, path)
                yield int(row[key]), row

    @cached_property
    def listed_episodes(self) -> dict[int, dict[str, Any]]:
        """What the metadata says of each episode. Where the frames disagree, the frames are right."""
        others = ("curate.", "stats/") if self.episode_files else "curate."  # v2 has its statistics in another file
        return dict(
            self._rows(self.episode_files, EPISODES_V2, "episode_index", lambda key: not key.startswith(others))
        )

    def listed_numbers(self) -> set[int]:
        """The keys of `listed_episodes`, without its memory."""
        return {number for number, _ in self._rows(self.episode_files, EPISODES_V2, "episode_index", lambda _: False)}

    @cached_property
    def task_rows(self) -> dict[int, dict[str, Any]]:
        return dict(self._rows(self._parquet_files(TASKS_V3), TASKS_V2, "task_index"))

    @cached_property
    def tasks(self) -> dict[int, str]:
        rows = self.task_rows
        return {n: str(row.get("task", row.get("__index_level_0__", f"task {n}"))) for n, row in rows.items()}

    def episode_stats(self, keys: Collection[str]) -> dict[int, dict[str, dict[str, Any]]]:
        """The stored statistics of these features, by episode."""
        found: dict[int, dict[str, dict[str, Any]]] = {}
        prefixes = tuple(f"stats/{key}/" for key in keys)
        rows = self._rows(
            self.episode_files,
            EPISODE_STATS_V2,
            "episode_index",
            lambda name: name == "stats" or name.startswith(prefixes),
        )
        for episode, row in rows if keys else ():
            stats = found[episode] = {key: dict(own) for key, own in (row.get("stats") or {}).items() if key in keys}
            for name, value in row.items():
                if name.startswith(prefixes) and value is not None:
                    key, _, statistic = name.removeprefix("stats/").rpartition("/")
                    stats.setdefault(key, {})[statistic] = value
        return found


def require_numbered(row: dict[str, Any], key: str, path: Path) -> None:
    if not (isinstance(row.get(key), int | float) and row[key] % 1 == 0):
        raise CurateError(f"{path} has a row without a whole number as its {key}. Repair the file.")


def read_info(root: Path) -> dict[str, Any]:
    path = root / INFO
    if not path.exists():
        raise CurateError(
            f"{root} is not a LeRobot dataset: it has no {INFO}. Give the folder that holds meta/ and data/, "
            "or a Hub id. `curate demo` makes a dataset to try."
        )
    info = read_json(path)
    if str(info.get("storage_format")).lower() == "lance" or (root / "frames.lance").exists():
        raise CurateError(f"{root} uses Lance storage, which curate cannot read or write. Use its parquet version.")
    if (version := info.get("codebase_version")) not in VERSIONS:
        raise CurateError(f"{path} says version {version!r}; curate reads {', '.join(VERSIONS)}. Convert the dataset.")
    fps = info.get("fps")
    if not isinstance(fps, int | float) or not 0 < fps <= MAX_FPS or not math.isfinite(1 / fps):
        raise CurateError(f"{path} gives fps as {fps!r}. Set it to the frame rate, a number up to {MAX_FPS:,}.")
    features = info.get("features")
    if not isinstance(features, dict) or not all(isinstance(feature, dict) for feature in features.values()):
        raise CurateError(f"{path} has no valid `features` table. Repair the file.")
    return info
