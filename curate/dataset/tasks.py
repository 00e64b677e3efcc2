"""The table of task texts, the columns that point into it, and the quality suffix that a text may carry."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.arrays import chunks_to_matrix, to_arrow_like
from curate.dataset.files import write_jsonl
from curate.dataset.frames import Frames
from curate.dataset.layout import MODALITY, TASKS_V2, TASKS_V3, Dataset
from curate.dataset.signals import numeric_columns
from curate.errors import CurateError

_LEVEL = r"([a-z][a-z0-9_]* )?quality level: [0-9]+"
_SUFFIX = re.compile(rf" \({_LEVEL}(, {_LEVEL})*\)\Z")


def suffix(levels: Mapping[str, int]) -> str:
    """Levels are named only when there are several. A negative one is left out."""
    named = {f"{name} " * (len(levels) > 1): level for name, level in sorted(levels.items())}
    parts = [f"{name}quality level: {level}" for name, level in named.items() if level >= 0]
    return f" ({', '.join(parts)})" if parts else ""


def without_suffix(text: str) -> str:
    return _SUFFIX.sub("", text) if text.endswith(")") else text


def pointer_columns(dataset: Dataset) -> dict[str, bool]:
    """The columns whose values are task numbers, each with whether a policy reads it as its instruction."""
    annotations = dataset.optional_json(MODALITY).get("annotation")
    pointers = {"task_index": True}
    for name, entry in annotations.items() if isinstance(annotations, dict) else ():
        key = str(
            entry.get("original_key") if isinstance(entry, dict) and entry.get("original_key") else f"annotation.{name}"
        )
        if str(dataset.features.get(key, {}).get("dtype")).startswith("int"):
            pointers[key] = pointers.get(key, False) or bool(re.search("task|instruction|language|action", name))
    numeric = numeric_columns(dataset)
    return {key: instructs for key, instructs in pointers.items() if key in numeric}


def task_numbers(frames: Frames, keys: Iterable[str]) -> list[int]:
    found: set[int] = set()
    for numbers in (frames.columns[key] for key in keys if key in frames.columns):
        found.update((np.unique(numbers) if np.count_nonzero(numbers != numbers[0, 0]) else numbers[0]).tolist())
    return sorted(number for number in found if number == number)  # a null is NaN


def task_of(dataset: Dataset, frames: Frames, numbers: list[int]) -> str:
    """The episode's task, without any suffix. The texts of an episode with several tasks are joined."""
    texts = [dataset.tasks.get(n, f"task {n}") for n in numbers] or listed_tasks(
        dataset.listed_episodes.get(frames.episode)
    )
    return " | ".join(sorted(set(map(without_suffix, texts))))


def listed_tasks(row: Mapping[str, Any] | None) -> list[str]:
    listed = (row or {}).get("tasks") or []
    return [str(text) for text in (listed if isinstance(listed, list) else [listed])]


def write_tasks(folder: Path, rows: list[dict[str, Any]], version: str, like: Dataset | None = None) -> None:
    """Rows have task_index and task. `like` lends its file's layout and other columns."""
    if version != "v3.0":
        return write_jsonl(folder / TASKS_V2, rows)
    (folder / "meta").mkdir(parents=True, exist_ok=True)
    if like and (like.root / TASKS_V3).exists():
        schema = pq.read_schema(like.root / TASKS_V3)
    else:  # lerobot reads it with pandas, and takes the texts from the index
        index = '{"index_columns": ["task"], "column_indexes": [], "columns": [{"name": "task", "field_name": "task", '
        index += '"pandas_type": "unicode", "numpy_type": "object", "metadata": null}]}'
        schema = pa.schema({"task_index": pa.int64(), "task": pa.string()}, {"pandas": index})
    rows = [row | {"__index_level_0__": row["task"]} if "task" not in schema.names else row for row in rows]
    try:
        table = pa.Table.from_pylist(rows, schema)
    except pa.ArrowException as error:
        raise CurateError(f"{TASKS_V3} must hold whole numbers and texts: {error}. Repair the file.") from error
    pq.write_table(table, folder / TASKS_V3)


class Retasking:
    """Gives each episode's instructions its suffix, in place of any that they have.

    The plain texts keep their rows, and their numbers where they can, so that empty suffixes restore the original.
    """

    def __init__(self, dataset: Dataset, numbers: Sequence[list[int]], suffixes: Sequence[str]) -> None:
        self.pointers = pointer_columns(dataset)
        if not self.pointers or not all(numbers) or any(n not in dataset.tasks for own in numbers for n in own):
            raise CurateError(
                "Some frames have no task_index that the table of tasks knows, so they have no task text."
            )
        old = dataset.tasks
        plain = {number: without_suffix(text) for number, text in old.items()}
        self._renames = [{plain[n]: plain[n] + own for n in used} for used, own in zip(numbers, suffixes, strict=True)]
        kept = [number for number in old if old[number] == plain[number]]
        in_place = max(kept, default=-1) < min(old.keys() - set(kept), default=np.inf)
        self.rows: list[dict[str, Any]] = [
            dataset.task_rows[n] | {"task_index": n if in_place else at, "task": old[n]} for at, n in enumerate(kept)
        ]
        index = {row["task"]: row["task_index"] for row in reversed(self.rows)}
        moved = {number: row["task_index"] for number, row in zip(kept, self.rows, strict=True)}
        source = {text: number for number, text in plain.items()}
        added = {text: text for text in plain.values()}
        added |= dict(sorted((new, text) for renames in self._renames for text, new in renames.items()))
        following = max(moved.values(), default=-1) + 1
        for number, new in enumerate((text for text in list(added) if text not in index), following):
            index[new] = number
            self.rows.append(dataset.task_rows[source[added[new]]] | {"task_index": number, "task": new})
        self._unsuffixed = {number: moved.get(number, index[text]) for number, text in plain.items()}
        self._plain, self._index, self._suffixes = plain, index, suffixes

    def frames(self, table: pa.Table, positions: np.ndarray) -> dict[str, pa.Array]:
        """The pointer columns of some rows, given each row's episode by its position."""
        columns = {}
        for key in self.pointers.keys() & table.column_names:
            old = chunks_to_matrix(table[key], 1)[:, 0]
            starts = np.flatnonzero(np.r_[True, (old[1:] != old[:-1]) | (positions[1:] != positions[:-1])])
            new = [
                self._index[self._plain[number] + own]
                if own and self.pointers[key]
                else self._unsuffixed.get(number, number)
                for number, own in zip(
                    old[starts].tolist(), (self._suffixes[at] for at in positions[starts]), strict=True
                )
            ]
            columns[key] = to_arrow_like(np.repeat(new, np.diff(np.r_[starts, len(old)])), table[key].type)
        return columns

    def listed(self, tasks: Any, position: int) -> Any:
        """An episode's `tasks` entry. Texts that are no instruction, such as GR00T's "valid", stay."""
        if isinstance(tasks, list):
            return [self.listed(text, position) for text in tasks]
        return (
            self._renames[position].get(without_suffix(tasks), without_suffix(tasks))
            if isinstance(tasks, str)
            else tasks
        )
