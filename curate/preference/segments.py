"""Preference pairs in your own training loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from curate.dataset.pair_table import SIDES
from curate.errors import CurateError


class PairDataset(Dataset):
    """Yields each pair's two segments: under each key a (2, steps, ...) tensor, with the preferred segment first.

    `frames` is a LeRobotDataset, or a dict of arrays by frame that includes episode_index. `pairs` comes from
    `read_pairs`. Every `stride`-th frame is taken; the length of an action chunk gives chunks that do not overlap.
    A shorter segment repeats its last frame, and "mask" is false there. Text, such as the task, is given once.
    """

    def __init__(self, frames: Any, pairs: Any, keys: Sequence[str] | None = None, stride: int = 1) -> None:
        if stride < 1:
            raise CurateError(f"The stride is 1 or more; got {stride}.")
        self._frames, self._keys = frames, keys
        table = getattr(frames, "hf_dataset", frames)
        if not isinstance(table, Mapping):
            table = table.select_columns("episode_index").with_format("arrow")[:]
        episodes, first, counts = np.unique(np.asarray(table["episode_index"]), return_index=True, return_counts=True)
        numbers, starts, lengths = (
            np.stack([pairs[f"{side}_{part}"] for side in SIDES], axis=1) for part in ("episode", "start", "length")
        )
        at = np.searchsorted(episodes, numbers).clip(max=len(episodes) - 1)
        loaded = (episodes[at] == numbers).all(axis=1)  # a LeRobotDataset may hold only some of the episodes
        if not loaded.any() or ((starts < 0) | (starts + lengths > counts[at]))[loaded].any():
            raise CurateError("These pairs are not of these frames. Read both from the same dataset.")
        self._starts, self._lengths = (first[at] + starts)[loaded], lengths[loaded]
        self._steps = np.arange(0, self._lengths.max(), stride)
        self._stride = stride

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        lengths = self._lengths[index, :, None]
        rows = self._starts[index, :, None] + np.minimum(self._steps, (lengths - 1) // self._stride * self._stride)
        if isinstance(self._frames, Mapping):
            item = {key: torch.as_tensor(self._frames[key][rows]) for key in self._keys or self._frames}
        else:
            loaded = {row: self._frames[row] for row in np.unique(rows).tolist()}
            samples = [loaded[row] for row in rows.ravel().tolist()]
            item = {key: _stacked([sample[key] for sample in samples]) for key in self._keys or samples[0]}
        return item | {"mask": torch.from_numpy(self._steps < lengths)}


def _stacked(values: list[Any]) -> Any:
    return torch.stack(values).unflatten(0, (2, -1)) if isinstance(values[0], Tensor) else values[0]
