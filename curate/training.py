"""Levels in your own training loop. Nothing here imports torch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from curate.errors import CurateError
from curate.labels.label import column_keys


class LevelSampler:
    """A DataLoader's `sampler`: draws frames with replacement, as often as their level's weight says.

    `dataset` is a LeRobotDataset or a datasets.Dataset. `weights` has one entry for each level, from worst to best;
    by default level n weighs n + 1. Frames with a negative level are never drawn. Each epoch draws anew.
    """

    def __init__(self, dataset: Any, attr: str, weights: Sequence[float] | None = None, *, seed: int = 0) -> None:
        table, key = getattr(dataset, "hf_dataset", dataset), column_keys(attr)[1]
        if key not in table.column_names:
            raise CurateError(f"The dataset has no column {key}. Run `curate score --attr {attr}`, or give one split.")
        levels = table.select_columns(key).with_format("arrow")[:][key].to_numpy()
        by_level = np.arange(1, levels.max(initial=0) + 2) if weights is None else np.asarray(weights, dtype=float)
        if (
            by_level.ndim != 1
            or len(by_level) <= levels.max(initial=0)
            or not (np.isfinite(by_level) & (by_level >= 0)).all()
        ):
            raise CurateError(
                f"Give a weight of 0 or more for each level of {attr}, from 0 to {levels.max(initial=0)}."
            )
        self.weights = np.where(levels >= 0, by_level[levels.clip(0)], 0.0)
        if not self.weights.any():
            raise CurateError(f"No frame has a level of {attr} whose weight is above 0.")
        self._random = np.random.default_rng(seed)

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[int]:
        return map(int, self._random.choice(len(self), len(self), p=self.weights / self.weights.sum()))


def with_levels(batch: Mapping[str, Any], *attrs: str) -> dict[str, Any]:
    """The batch, with each level also as `observation.<attr>_level`: lerobot's processors drop other names."""
    if absent := [key for attr in attrs if (key := column_keys(attr)[1]) not in batch]:
        raise CurateError(f"The batch has no {absent[0]}. Call with_levels before the policy's preprocessor.")
    return {**batch, **{f"observation.{attr}_level": batch[column_keys(attr)[1]] for attr in attrs}}
