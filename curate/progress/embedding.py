"""Features on a common scale, in few dimensions, whichever encoder or sensor they came from."""

from collections.abc import Sequence

import numpy as np

COMPONENTS, COMPONENT_ROWS = 64, 400
IDLE = 0.5  # of the spread of a group's livelier dimensions: the least that any of them is divided by
OPENING = 3  # samples whose median is the start, since a camera's first frame is often dark


class Embedding:
    def __init__(self, references: Sequence[np.ndarray], units: np.ndarray | None) -> None:
        """`units` numbers a state's dimensions, alike where they share a unit. Image features have none."""
        evenly = np.vstack([each[np.linspace(0, len(each) - 1, COMPONENTS).astype(int)] for each in references])
        self._spread = None if units is None else _spread(evenly.astype(float), units)
        rows = self.scaled(evenly)
        self._centre = rows.mean(axis=0)
        self._axes = _principal_axes(rows - self._centre)

    def scaled(self, features: np.ndarray) -> np.ndarray:
        features = features.astype(np.float32)
        return features / (np.linalg.norm(features, axis=1)[:, None] + 1e-9 if self._spread is None else self._spread)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Where the episode is, and beside it how that has changed since its start, which no lighting shifts."""
        place = (self.scaled(features) - self._centre) @ self._axes
        return np.hstack([place, place - np.median(place[:OPENING], axis=0)])


def _spread(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A joint that the references leave idle must not have its noise magnified."""
    spread = rows.std(axis=0)
    moves = spread > 1e-5 * np.abs(rows).max(axis=0)
    for unit in np.unique(units[moves]):
        spread[units == unit] = spread[units == unit].clip(IDLE * np.quantile(spread[moves & (units == unit)], 0.75))
    return np.where(moves, spread, np.inf).astype(np.float32)


def _principal_axes(rows: np.ndarray) -> np.ndarray:
    if rows.shape[1] <= COMPONENTS:
        return np.eye(rows.shape[1], dtype=np.float32)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), COMPONENT_ROWS)).astype(int)]
    variances, axes = (each[..., -COMPONENTS:] for each in np.linalg.eigh(rows @ rows.T))
    return rows.T @ axes / np.sqrt(variances.clip(1e-5 * variances[-1] + 1e-12))
