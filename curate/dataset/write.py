"""The one writer: label columns into the frames, the features, the episode metadata and the statistics."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.arrays import to_arrow, to_matrix, to_singleton_lists
from curate.dataset.columns import Column, Rows
from curate.dataset.files import (
    each_jsonl,
    link_or_copy,
    list_files,
    read_json,
    read_jsonl,
    reading,
    stamp,
    write_json,
    write_jsonl,
)
from curate.dataset.layout import EPISODE_STATS_V2, EPISODES_V2, INFO, MANIFEST, STATS, Dataset, require_numbered
from curate.dataset.rewrite import rewrite_parquet
from curate.dataset.tasks import Retasking, write_tasks
from curate.dataset.transaction import WORK, scratch_beside, transaction, writing
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.executor import in_threads
from curate.feedback import track

WORKERS = 2  # each holds a row group in memory
LARGE_FILE = 32 << 20


@dataclass
class Edit:
    rows: Rows
    manifest: dict[str, Any] | None  # None removes it
    columns: list[Column] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    tasks: Retasking | None = None
    deleted_files: list[str] = field(default_factory=list)
    side_files: dict[str, Callable[[Path], None]] = field(default_factory=dict)


def write_in_place(dataset: Dataset, edit: Edit) -> None:
    """The caller holds the lock."""
    deleted = edit.deleted_files + [MANIFEST] * (not edit.manifest)
    with transaction(dataset.root, dataset.require_unchanged, deleted) as staging:
        _stage(dataset, edit, staging)


def require_free(output: Path, source: Path | None = None) -> None:
    with writing(output):
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise CurateError(f"{output} already has content, and curate does not overwrite it. Choose another folder.")
    if source and output.resolve().is_relative_to(source.resolve()):
        raise CurateError(f"{output} is inside the dataset. Choose a folder beside it.")


@contextmanager
def new_folder(output: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then appears at `output` whole or not at all."""
    output = output.resolve()
    with writing(output), scratch_beside(output) as built:
        yield built
        if output.exists():  # empty, and perhaps where the user's shell stands: keep the folder itself
            require_free(output)
            for entry in sorted(built.iterdir(), key=lambda entry: entry.name == "meta"):
                entry.rename(output / entry.name)
        else:
            built.rename(output)


def write_copy(dataset: Dataset, edit: Edit, output: Path) -> None:
    with new_folder(output) as copy:
        _stage(dataset, edit, copy)
        _copy_the_rest(dataset, copy, [MANIFEST, *edit.deleted_files])


@contextmanager
def revised_copy(dataset: Dataset, dry_run: bool, output: Path | None) -> Iterator[Path]:
    """Yield a folder for new versions of the dataset's files. They then replace its own, or complete `output`."""
    if dry_run:
        with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
    elif output:
        with new_folder(output) as copy:
            yield copy
            _copy_the_rest(dataset, copy, ())
    else:
        with transaction(dataset.root, dataset.require_unchanged) as staging:
            yield staging


def _copy_the_rest(dataset: Dataset, copy: Path, but: Collection[str]) -> None:
    """The dataset's files that the copy does not have yet."""
    names = [path.relative_to(dataset.root) for path in list_files(dataset.root, hidden=True)]
    names = [name for name in names if name.parts[0] not in (WORK, ".git", ".cache") and name.as_posix() not in but]
    for name in track(names, "Copying", len(names), "file"):
        if not (copy / name).exists():
            stamp(dataset.root / name)  # names a link that leads nowhere
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (link_or_copy if name.parts[0] == "videos" else shutil.copyfile)(dataset.root / name, copy / name)
    dataset.require_unchanged()


def _stage(dataset: Dataset, edit: Edit, folder: Path) -> None:
    if edit.columns or edit.removed:
        require_complete(dataset, edit.rows)
        jobs: list[Callable[[], None]] = [
            partial(_stage_metadata, dataset, edit, folder),
            *_frame_jobs(dataset, edit, folder),
        ]
        # A large file keeps two cores busy by itself, and its footers take much memory.
        several_large = len(dataset.data_files) > 1 and dataset.data_files[0].stat().st_size > LARGE_FILE
        run_jobs(jobs, "Writing", 1 if several_large else WORKERS)
    for name, write in edit.side_files.items():
        write(folder / name)
    if edit.manifest:  # last: the kept survey relies on that
        write_json(folder / MANIFEST, edit.manifest, indent=1)


def run_jobs(jobs: list[Callable[[], None]], description: str, workers: int = WORKERS) -> None:
    for _ in track(in_threads(lambda job: job(), jobs, workers), description, len(jobs), "file"):
        pass


def require_complete(dataset: Dataset, rows: Rows) -> None:
    if absent := dataset.listed_numbers() - rows.position.keys():
        raise CurateError(
            f"The metadata lists episodes {format_episodes(absent, 12)}, but data/ has no frames of them. Labelling "
            "part of a dataset would leave it unloadable. Restore their files or remove them from the metadata; "
            "--dry-run scores the rest."
        )


def _frame_jobs(dataset: Dataset, edit: Edit, folder: Path) -> list[Callable[[], None]]:
    types = pa.schema({column.key: pa.from_numpy_dtype(column.values.dtype) for column in edit.columns})

    def stage(path: Path, offset: int) -> None:
        def new(table: pa.Table, start: int) -> dict[str, pa.Array]:
            rows, span = edit.rows, (offset + start, offset + start + len(table))
            columns = {column.key: to_arrow(column.on_frames(rows, *span)) for column in edit.columns}
            if edit.tasks:
                columns |= edit.tasks.frames(table, rows.repeat(np.arange(len(rows.lengths)), *span))
            return columns

        with dataset.open_parquet(path) as source:
            rewrite_parquet(source, path, folder / path.relative_to(dataset.root), new, types, edit.removed)

    *offsets, total = dataset.file_starts.tolist()
    if total != edit.rows.offsets[-1]:
        dataset.require_unchanged()
        raise CurateError(f"data/ holds {total} frames, but {edit.rows.offsets[-1]} were read. Nothing was written.")
    return [partial(stage, path, offset) for path, offset in zip(dataset.data_files, offsets, strict=True)]


def _stage_metadata(dataset: Dataset, edit: Edit, folder: Path) -> None:
    def edited(content: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in content.items() if key not in edit.removed} | new

    root, position = dataset.root, edit.rows.position
    features = edited(dataset.features, {column.key: column.feature() for column in edit.columns})
    info: dict[str, Any] = dataset.info | {"features": features}
    if edit.tasks:
        write_tasks(folder, edit.tasks.rows, dataset.version, dataset)
        if isinstance(info.get("total_tasks"), int):
            info["total_tasks"] += len(edit.tasks.rows) - len(dataset.tasks)
    write_json(folder / INFO, info)
    if (root / STATS).exists():
        totals = {column.key: column.dataset_stats(edit.rows) for column in edit.columns}
        write_json(folder / STATS, edited(read_json(root / STATS), totals))

    values = {column.key: column.values for column in edit.columns if not column.per_frame}
    stats = {column.key: column.episode_stats(edit.rows) for column in edit.columns}
    for path in dataset.episode_files:
        _stage_episode_table(path, folder / path.relative_to(root), edit, values, stats)
        pa.default_memory_pool().release_unused()  # or it would add to what the frames take
    if (root / EPISODES_V2).exists():
        rows = read_jsonl(root / EPISODES_V2)
        for number, row in enumerate(rows):
            if (at := position.get(row.get("episode_index", -1))) is not None:
                rows[number] = edited(row, {key: column[at].item() for key, column in values.items()})
                if edit.tasks and "tasks" in row:
                    rows[number]["tasks"] = edit.tasks.listed(row["tasks"], at)
        write_jsonl(folder / EPISODES_V2, rows)

    def with_stats(row: dict[str, Any]) -> dict[str, Any]:
        require_numbered(row, "episode_index", root / EPISODE_STATS_V2)
        if (at := position.get(row["episode_index"])) is not None and isinstance(row.get("stats"), dict):
            own = {key: {name: [each[at].item()] for name, each in named.items()} for key, named in stats.items()}
            row["stats"] = edited(row["stats"], own)
        return row

    if (root / EPISODE_STATS_V2).exists():
        write_jsonl(folder / EPISODE_STATS_V2, map(with_stats, each_jsonl(root / EPISODE_STATS_V2)))


def _stage_episode_table(
    path: Path, target: Path, edit: Edit, values: dict[str, np.ndarray], stats: dict[str, dict[str, np.ndarray]]
) -> None:
    with reading(path):
        source = pq.ParquetFile(path)
        episodes = [to_matrix(batch[0], 1)[:, 0] for batch in source.iter_batches(columns=["episode_index"])]
    at = np.array([edit.rows.position[episode] for batch in episodes for episode in batch.tolist()], dtype=int)
    arrays = {key: to_arrow(column[at]) for key, column in values.items()}
    for key, named in stats.items():
        arrays |= {f"stats/{key}/{name}": to_singleton_lists(each[at]) for name, each in named.items()}
    prefixes = tuple(f"stats/{key}/" for key in edit.removed)
    removed = [name for name in source.schema_arrow.names if name in edit.removed or name.startswith(prefixes)]
    types = pa.schema({key: array.type for key, array in arrays.items()})

    def new(table: pa.Table, start: int) -> dict[str, pa.Array]:
        columns = {key: array[start : start + len(table)] for key, array in arrays.items()}
        if edit.tasks and "tasks" in table.column_names:
            texts = map(edit.tasks.listed, table["tasks"].to_pylist(), at[start:].tolist())
            columns["tasks"] = pa.array(list(texts), table["tasks"].type)
        return columns

    with source:
        rewrite_parquet(source, path, target, new, types, removed)
