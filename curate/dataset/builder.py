"""Laying out episodes as a dataset, in any version: a new one, or more episodes for a copy of an existing one."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.arrays import chunks_to_matrix, is_vector, to_arrow, to_arrow_like
from curate.dataset.files import read_jsonl, write_json, write_jsonl
from curate.dataset.footage import numbers_in_name, video_keys
from curate.dataset.frames import read_episodes
from curate.dataset.layout import EPISODE_STATS_V2, EPISODES_V2, INFO, STATS, Dataset
from curate.dataset.stats import Stats, Tally, combine
from curate.dataset.tasks import write_tasks
from curate.errors import CurateError

CHUNK_FILES = 1000
DATA_FILE_MB = 100
ROWS_AT_ONCE = 1000  # of the episode table, as Python objects

_V3 = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_V2 = "chunk-{episode_chunk:03d}/", "episode_{episode_index:06d}"
TEMPLATES = {
    True: {"data_path": f"data/{_V3}.parquet", "video_path": f"videos/{{video_key}}/{_V3}.mp4"},
    False: {"data_path": f"data/{_V2[0]}{_V2[1]}.parquet", "video_path": f"videos/{_V2[0]}{{video_key}}/{_V2[1]}.mp4"},
}


def index_feature(key: str) -> dict[str, Any]:
    return {"dtype": "float32" if key == "timestamp" else "int64", "shape": [1], "names": None}


class Builder(ExitStack):
    """Add the episodes inside a `with` block, fill in their videos, then call `finish`.

    With `base`, the folder already holds that dataset's tables, and the episodes go after its own.
    """

    def __init__(self, root: Path, info: dict[str, Any], base: Dataset | None = None) -> None:
        super().__init__()
        self.root, self.base, self.v3 = root, base, info["codebase_version"] == "v3.0"
        self.info: dict[str, Any] = info if base else info | TEMPLATES[self.v3] | {"chunks_size": CHUNK_FILES}
        self.rows: list[dict[str, Any]] = []  # as in episodes.jsonl, with any untallied "stats" and places of videos
        self._task_rows = [row | {"task": base.tasks[n]} for n, row in base.task_rows.items()] if base else []
        self._tasks = {row["task"]: row["task_index"] for row in reversed(self._task_rows)}
        self._next_task = itertools.count(max(self._tasks.values(), default=-1) + 1)
        self._episode = max(base.listed_episodes, default=-1) + 1 if base else 0
        self._frames = int(base.file_starts[-1]) if base else 0
        self._chunk_files = math.ceil(self._setting("chunks_size", CHUNK_FILES))
        self._files = {"data": self._first_free([numbers_in_name(path) for path in base.data_files] if base else [])}
        self._tally: Tally | None = None
        self._writer: pq.ParquetWriter | None = None
        self._written_bytes = 0

    def _setting(self, key: str, default: float) -> float:
        value = self.info.get(key) or default
        if not isinstance(value, int | float) or not 0 < value < 2**40:
            raise CurateError(f"{INFO} gives {key} as {value!r}. Set it to a positive number, such as {default}.")
        return value

    def _first_free(self, taken: list[tuple]) -> int:
        return max((p[-2] * self._chunk_files + p[-1] + 1 for p in taken if len(p) > 1 and None not in p), default=0)

    def _place(self, number: int) -> dict[str, int]:
        return dict(zip(("chunk_index", "file_index"), divmod(number, self._chunk_files), strict=True))

    def _path(self, kind: str, episode: int = 0, **fields: Any) -> Path:
        """Always by the standard template: an existing dataset's own could lead anywhere."""
        fields |= {"episode_index": episode, "episode_chunk": episode // self._chunk_files}
        path = self.root / TEMPLATES[self.v3][f"{kind}_path"].format(**fields)
        if not path.resolve().is_relative_to(self.root.resolve()) or path.exists():
            raise CurateError(
                f"Cannot add {path.name} for {fields.get('video_key', 'data')}: its place is taken or invalid."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def task_number(self, text: str) -> int:
        if text not in self._tasks:
            self._tasks[text] = next(self._next_task)
            self._task_rows.append({"task_index": self._tasks[text], "task": text})
        return self._tasks[text]

    def add(self, table: pa.Table, row: dict[str, Any]) -> dict[str, Any]:
        """Numbers the episode and its frames. Returns its row of metadata."""
        steps = np.arange(len(table))
        numbers = {
            "frame_index": steps,
            "episode_index": np.full(len(steps), self._episode),
            "index": self._frames + steps,
        }
        for key, values in numbers.items():
            if key in table.column_names:
                place = table.column_names.index(key)
                table = table.set_column(place, table.schema.field(place), to_arrow_like(values, table[key].type))
            elif not self.base:
                table = table.append_column(key, to_arrow(values))
        tally = self._tally = self._tally or self._start_tally(table)
        tally.add({key: chunks_to_matrix(table[key], width) for key, width in tally.widths.items()})
        row = {"episode_index": self._episode} | row | {"length": len(table), "stats": dict(row.get("stats", {}))}
        if self.v3:
            self._write_with_others(table)
            row |= {f"data/{name}": number for name, number in self._place(self._files["data"]).items()}
            row |= {"dataset_from_index": self._frames, "dataset_to_index": self._frames + len(table)}
        else:
            pq.write_table(table, self._path("data", self._episode))
        self.rows.append(row)
        self._episode, self._frames = self._episode + 1, self._frames + len(table)
        return row

    def _start_tally(self, table: pa.Table) -> Tally:
        shapes = {}
        for field in table.schema:
            if is_vector(field.type):
                shapes[field.name] = max(map(np.shape, table[field.name][:32].to_pylist()), key=np.prod) or (1,)
        tally = Tally(shapes)
        for frames in read_episodes(self.base, tally.widths) if self.base else ():
            tally.add(frames.columns)
        return tally

    def _write_with_others(self, table: pa.Table) -> None:
        if self._writer and self._written_bytes > self._setting("data_files_size_in_mb", DATA_FILE_MB) * 2**20:
            self._writer.close()
            self._writer, self._written_bytes = None, 0
            self._files["data"] += 1
        if not self._writer:
            path = self._path("data", **self._place(self._files["data"]))
            self._writer = self.enter_context(pq.ParquetWriter(path, table.schema))
        self._writer.write_table(table, len(table))
        self._written_bytes += table.nbytes

    def video_file(self, key: str, rows: list[dict[str, Any]]) -> Path:
        """Where the video of these episodes, one after another, belongs. In v2, a file holds one episode."""
        if not self.v3:
            return self._path("video", rows[0]["episode_index"], video_key=key)
        if (folder := f"videos/{key}") not in self._files:
            listed = self.base.listed_episodes.values() if self.base else ()
            self._files[folder] = self._first_free(
                [(r.get(f"{folder}/chunk_index"), r.get(f"{folder}/file_index")) for r in listed]
            )
        place, start = self._place(self._files[folder]), 0
        self._files[folder] += 1
        for row in rows:
            span = {
                "from_timestamp": start / self.info["fps"],
                "to_timestamp": (start + row["length"]) / self.info["fps"],
            }
            row |= {f"{folder}/{name}": value for name, value in (place | span).items()}
            start += row["length"]
        return self._path("video", video_key=key, **place)

    def finish(self, other_stats: dict[str, Stats]) -> None:
        """`other_stats` are the dataset's so far, for features whose episodes have none or that `base` holds."""
        assert self._tally, "no episode was added"
        totals = other_stats | self._tally.totals()
        for key in self.info["features"].keys() - self._tally.shapes.keys():
            parts = [row["stats"][key] for row in self.rows if key in row["stats"]]
            if parts and (combined := combine([*parts, *[other_stats.get(key, {})] * bool(self.base)])):
                totals[key] = combined
        if not self.base or (self.root / STATS).exists():
            write_json(self.root / STATS, totals)
        write_tasks(self.root, self._task_rows, self.info["codebase_version"], self.base)
        tallied = zip(self.rows, self._tally.of_the_last(len(self.rows)), strict=True)
        rows = (row | {"stats": row["stats"] | own} for row, own in tallied)
        self._write_episode_table(rows) if self.v3 else self._write_episode_lines(rows)

        count = len(self.rows) + (len(self.base.listed_episodes) if self.base else 0)
        info: dict[str, Any] = self.info | {
            "total_episodes": count,
            "total_frames": self._frames,
            "total_tasks": len(self._task_rows),
        }
        if not self.base or not isinstance(info.get("splits"), dict) or len(info["splits"]) < 2:
            info["splits"] = {"train": f"0:{count}"}
        videos = len(video_keys(info["features"]))
        only_v2 = {"total_videos": count * videos, "total_chunks": -(-self._episode // self._chunk_files)}
        only_v3 = {"data_files_size_in_mb": DATA_FILE_MB, "video_files_size_in_mb": 200}
        if not self.base:
            info = {key: value for key, value in info.items() if key not in (only_v2 if self.v3 else only_v3)}
        write_json(self.root / INFO, only_v3 | info if self.v3 else info | only_v2)

    def _write_episode_table(self, rows: Iterator[dict[str, Any]]) -> None:
        earlier = self.base.episode_files if self.base else []
        place = self._place(self._first_free([numbers_in_name(path) for path in earlier]))
        flat = (
            {key: value for key, value in row.items() if key != "stats"}
            | {f"stats/{key}/{name}": value for key, stats in row["stats"].items() for name, value in stats.items()}
            | {f"meta/episodes/{name}": number for name, number in place.items()}
            for row in rows
        )
        batches = iter(lambda: list(itertools.islice(flat, ROWS_AT_ONCE)), [])
        if earlier:  # lerobot reads every file with the first one's columns
            try:
                schema = pq.read_schema(earlier[0])
                tables = [pa.Table.from_pylist(some, schema) for some in batches]
            except pa.ArrowException as error:
                raise CurateError(
                    f"The new episodes' metadata does not fit the columns of {earlier[0]}: {error}."
                ) from error
        else:
            tables = [
                pa.table({key: [row.get(key) for row in some] for key in dict.fromkeys(itertools.chain(*some))})
                for some in batches
            ]
        path = self.root / f"meta/episodes/{_V3}.parquet".format(**place)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.concat_tables(tables, promote_options="permissive"), path)

    def _write_episode_lines(self, rows: Iterator[dict[str, Any]]) -> None:
        files = {EPISODES_V2: ({key: value for key, value in row.items() if key != "stats"} for row in self.rows)}
        if self.info["codebase_version"] == "v2.1":
            files[EPISODE_STATS_V2] = ({key: row[key] for key in ("episode_index", "stats")} for row in rows)
        for name, lines in files.items():
            path = self.root / name
            write_jsonl(path, itertools.chain(read_jsonl(path) if path.exists() else (), lines))
