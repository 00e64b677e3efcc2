"""Episodes as runs of rows, and the label columns laid along them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from curate.dataset.stats import QUANTILES, describe


@dataclass
class Rows:
    """The episodes, in the order in which their frames are stored."""

    episodes: np.ndarray
    lengths: np.ndarray

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def position(self) -> dict[int, int]:
        return {episode: position for position, episode in enumerate(self.episodes.tolist())}

    def repeat(self, values: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Per-episode values on the frames from `start` to `stop`."""
        first, last = np.searchsorted(self.offsets, [start, stop - 1], "right") - 1
        return np.repeat(values[first : last + 1], np.diff(self.offsets[first : last + 2].clip(start, stop)))


@dataclass(frozen=True)
class Piece:
    """Some consecutive frames of an episode."""

    episode: int
    start: int
    stop: int


@dataclass
class Column:
    key: str
    values: np.ndarray  # finite; one for each episode or, if per_frame, for each frame
    per_frame: bool
    info: dict[str, Any]

    def feature(self) -> dict[str, Any]:
        return {"dtype": self.values.dtype.name, "shape": [1], "names": None, "info": self.info}

    def on_frames(self, rows: Rows, start: int, stop: int) -> np.ndarray:
        return self.values[start:stop] if self.per_frame else rows.repeat(self.values, start, stop)

    def episode_stats(self, rows: Rows) -> dict[str, np.ndarray]:
        values = self.values.astype(float)
        if self.per_frame:
            each = [describe(part[None]) for part in np.split(values, rows.offsets[1:-1])]
            return {name: np.concatenate([stats[name] for stats in each]) for name in each[0]} | {"count": rows.lengths}
        constant = {"min": values, "max": values, "mean": values, "std": np.zeros(len(values)), "count": rows.lengths}
        return constant | dict.fromkeys(QUANTILES, values)

    def dataset_stats(self, rows: Rows) -> dict[str, list[float]]:
        counts = np.ones(len(self.values), int) if self.per_frame else rows.lengths
        return {name: [value] for name, value in _stats(self.values.astype(float), counts).items()}


def _stats(values: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """Exactly the statistics of np.repeat(values, counts), without building it."""
    order = np.argsort(values)
    ends, total = np.cumsum(counts[order]), int(counts.sum())
    ranks = np.array(list(QUANTILES.values())) * (total - 1)
    below, above = values[order[np.searchsorted(ends, [np.floor(ranks), np.ceil(ranks)], "right")]]
    mean = float(np.average(values, weights=counts))
    deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=counts)))
    moments = {"min": float(values.min()), "max": float(values.max()), "mean": mean, "std": deviation, "count": total}
    return moments | dict(zip(QUANTILES, (below + (above - below) * (ranks % 1)).tolist(), strict=True))
