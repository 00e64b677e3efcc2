"""Differences and lengths of (..., frames, n) arrays, shared by the scorers."""

import numpy as np

from curate.errors import Undefined
from curate.robot.episode import Episode


def norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def steps(values: np.ndarray, order: int = 1) -> np.ndarray:
    if values.shape[-2] <= order:
        raise Undefined(f"it needs at least {order + 1} frames")
    for _ in range(order):
        values = values[..., 1:, :] - values[..., :-1, :]
    return values


def length(values: np.ndarray) -> np.ndarray:
    return norm(steps(values)).sum(axis=-1)


def derivative(values: np.ndarray, episode: Episode, order: int = 1) -> np.ndarray:
    """Successive finite differences, over the real time steps if the clock is irregular."""
    if episode.regular or len(episode) <= order:
        return steps(values, order) * episode.fps**order
    time = episode.time[..., None]
    for k in range(1, order + 1):
        values = steps(values) * k / (time[..., k:, :] - time[..., :-k, :])
    return values


def even_steps(values: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps as they would be on an even clock, and its rate. Resampling instead would smooth them."""
    intervals = np.diff(time, axis=-1)
    rate = 1 / intervals.mean(axis=-1)
    return steps(values) / (intervals * rate[..., None])[..., None], rate
