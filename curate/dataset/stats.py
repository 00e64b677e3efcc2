"""lerobot's statistics of any feature, for episodes and for a whole dataset."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
MOMENTS = ("min", "max", "mean", "std", "count")
KEPT_VALUES = 16_000_000  # beyond this many, dataset quantiles come from an even sample of the frames

Stats = dict[str, Any]

_SHARES = np.array(list(QUANTILES.values()))[:, None]


def describe(values: np.ndarray) -> dict[str, np.ndarray]:
    """Of each row of a (dimensions, frames) array, over its finite values; 0 where there is none."""
    finite = np.isfinite(values)
    counts = finite.sum(axis=1).clip(1)
    ordered = np.sort(values if finite.all() else np.where(finite, values, np.nan), axis=1)
    ranks, rows = np.vstack([[0], [1], _SHARES]) * (counts - 1), np.arange(len(values))
    below, above = ordered[rows, ranks.astype(int)], ordered[rows, np.ceil(ranks).astype(int)]
    low, high, *quantiles = np.nan_to_num(below + (above - below) * (ranks % 1))
    mean = values.sum(axis=1, where=finite, dtype=float) / counts
    deviation = np.sqrt(np.square(values - mean[:, None]).sum(axis=1, where=finite) / counts)
    return {"min": low, "max": high, "mean": mean, "std": deviation} | dict(zip(QUANTILES, quantiles, strict=True))


def combine(parts: Iterable[Mapping[str, Any]]) -> Stats | None:
    """The moments of several episodes together. Quantiles cannot be combined; their weighted mean stands in."""
    usable = [part for part in parts if all(part.get(name) is not None for name in MOMENTS[:4])]
    if not usable:
        return None
    counts = np.array([np.sum(part.get("count", 1)) for part in usable])
    names = [name for name in (*MOMENTS[:4], *QUANTILES) if all(part.get(name) is not None for part in usable)]
    stacked = {name: np.array([part[name] for part in usable], float) for name in names}
    whole = {name: np.average(values, axis=0, weights=counts) for name, values in stacked.items()}
    whole["std"] = (
        np.average(stacked["std"] ** 2 + (stacked["mean"] - whole["mean"]) ** 2, axis=0, weights=counts) ** 0.5
    )
    whole |= {"min": stacked["min"].min(axis=0), "max": stacked["max"].max(axis=0)}
    return {name: values.tolist() for name, values in whole.items()} | {"count": [int(counts.sum())]}


class Tally:
    """Takes each episode's numeric columns, and gives their statistics over all frames."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.widths = {key: int(np.prod(shape)) for key, shape in shapes.items()}
        self._episodes: list[tuple[np.ndarray, int]] = []  # as lists, their statistics take far more memory
        self._sample: list[np.ndarray] = []
        self._frames = self._kept = 0
        self._stride = 1

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        values = np.ascontiguousarray(np.hstack([columns[key] for key in self.shapes], dtype=float).T)
        frames = values.shape[1]
        self._episodes.append((np.array(list(describe(values).values())), frames))
        self._sample.append(values[:, -self._frames % self._stride :: self._stride].copy())
        self._frames, self._kept = self._frames + frames, self._kept + self._sample[-1].size
        if self._kept > KEPT_VALUES:
            self._sample, self._stride = [np.hstack(self._sample)[:, ::2].copy()], 2 * self._stride
            self._kept = self._sample[0].size

    def of_the_last(self, count: int) -> Iterator[dict[str, Stats]]:
        """Each of those episodes' own statistics."""
        return itertools.starmap(self._by_column, self._episodes[-count:])

    def totals(self) -> dict[str, Stats]:
        moments = (dict(zip(MOMENTS, [*table[:4], frames], strict=True)) for table, frames in self._episodes)
        sample, exact = np.hstack(self._sample), combine(moments) or {}
        each = [describe(row[None]) for row in sample]
        quantiles = (np.concatenate([found[name] for found in each]) for name in QUANTILES)
        return self._by_column(np.array([*(exact[name] for name in MOMENTS[:4]), *quantiles]), self._frames)

    def _by_column(self, table: np.ndarray, frames: int) -> dict[str, Stats]:
        names, by_column, start = (*MOMENTS[:4], *QUANTILES), {}, 0
        for key, width in self.widths.items():
            rows = table[:, start : start + width].reshape(-1, *self.shapes[key]).tolist()
            by_column[key] = dict(zip(names, rows, strict=True)) | {"count": [frames]}
            start += width
        return by_column
