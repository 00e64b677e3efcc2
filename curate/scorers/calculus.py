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


def on_even_clock(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """As many samples over the same time, evenly spaced."""
    if time.ndim > 1:
        return np.array([on_even_clock(*window) for window in zip(values, time, strict=True)])
    even = np.linspace(time[0], time[-1], len(time))
    return np.array([np.interp(even, time, channel) for channel in values.T]).T
