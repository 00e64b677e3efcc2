"""What a dataset on the Hub has that the local one lacks, judged by content."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from curate.dataset.digests import identity_keys
from curate.dataset.files import read_json, reading
from curate.dataset.frames import Frames, read_episodes
from curate.dataset.layout import EPISODE_STATS_V2, EPISODES_V2, INFO, MANIFEST, STATS, TASKS_V2, TASKS_V3, Dataset
from curate.dataset.signals import MAX_WIDTH, column_widths, find_signal_columns, numeric_columns
from curate.dataset.tasks import listed_tasks, pointer_columns, without_suffix

# Compared through Dataset, or computed from what is. Their bytes change with every label.
_UNDERSTOOD = (INFO, STATS, MANIFEST, TASKS_V2, TASKS_V3, EPISODES_V2, EPISODE_STATS_V2, "meta/episodes/", "data/")


def other_episodes(theirs: Dataset, ours: Dataset) -> str | None:
    """None if theirs are our first episodes under the same numbers, so that whatever points into them still holds."""
    keys = identity_keys(find_signal_columns(theirs))
    pairs = itertools.zip_longest(_episodes(theirs, keys), _episodes(ours, keys))
    for their, our in pairs:
        if their is None:
            break
        if our is None:
            return f"more episodes, from {their.episode} on"
        if their.episode != our.episode or not all(_same(their, our, key, "f4") for key in keys):
            return f"other episodes, from {their.episode} on"
    return None


def _same(their: Frames, our: Frames, key: str, dtype: str | None = None) -> bool:
    a, b = (np.asarray(frames.columns.get(key, ()), dtype) for frames in (their, our))
    return np.array_equal(a, b, equal_nan=True)


def _episodes(dataset: Dataset, keys: list[str]) -> Iterator[Frames]:
    numeric = numeric_columns(dataset)
    return read_episodes(dataset, column_widths(dataset, [key for key in keys if key in numeric]))


def other_columns(theirs: Dataset, ours: Dataset) -> list[str]:
    """Given the same episodes. Task numbers are left to `other_metadata`, which compares the texts."""
    keys = [key for key in _stored(theirs) if key not in pointer_columns(theirs)]
    differing = set(keys) - set(_stored(ours))
    widths = column_widths(theirs, [key for key in numeric_columns(theirs) if key in keys and key not in differing])
    narrow = [key for key, width in widths.items() if 0 < width <= MAX_WIDTH]
    for their, our in zip(_episodes(theirs, narrow), _episodes(ours, narrow), strict=False):
        differing |= {key for key in narrow if not _same(their, our, key)}
    for key in set(keys) - set(narrow) - differing:  # text, images and the like
        if any(a != b and repr(a) != repr(b) for a, b in zip(_values(theirs, key), _values(ours, key), strict=False)):
            differing.add(key)
    return sorted(differing)


def _stored(dataset: Dataset) -> list[str]:
    return dataset.open_parquet(dataset.data_files[0]).schema_arrow.names


def _values(dataset: Dataset, key: str) -> Iterator[Any]:
    for path in dataset.data_files:
        with dataset.open_parquet(path) as file, reading(path):
            for batch in file.iter_batches(64, columns=[key]):
                yield from batch.to_pylist()


def other_metadata(theirs: Dataset, ours: Dataset) -> list[str]:
    their, our = _described(theirs), _described(ours)
    return [what for what in their if not _within(their[what], our.get(what))]


def _described(dataset: Dataset) -> dict[str, Any]:
    info = {key: value for key, value in dataset.info.items() if not key.startswith(("total_", "splits", "features"))}
    manifest, rows = dataset.optional_json(MANIFEST), dataset.listed_episodes
    return {
        **dataset.features,
        INFO: info,
        "panels": manifest.get("panels", {}),
        "robot options": manifest.get("robot", {}),
        "task texts": {
            "all": {without_suffix(text): True for text in dataset.tasks.values()},
            **{episode: sorted(set(map(without_suffix, listed_tasks(row)))) for episode, row in rows.items()},
        },
        "episode metadata": {
            episode: {key: value for key, value in row.items() if not key.startswith("tasks")}
            for episode, row in rows.items()
        },
    }


def other_files(names: list[str], theirs: Path, ours: Path) -> list[str]:
    """Of the files that would be replaced or deleted, those that hold something of their own."""

    def kept(name: str) -> bool:
        in_both = name.endswith(".json") and (ours / name).exists()
        return name.startswith(_UNDERSTOOD) or (in_both and _within(read_json(theirs / name), read_json(ours / name)))

    return [name for name in names if not kept(name)]


def _within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict):
        return all(_within(value, whole.get(key) if isinstance(whole, dict) else None) for key, value in part.items())
    return part is None or part == whole or repr(part) == repr(whole)  # in text, NaN equals itself
