"""Balasubramanian's smoothness measures. They are defined for one movement, so they are averaged over an episode's."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from curate.errors import Undefined
from curate.robot.activity import motion_weighted, smoothed_speeds
from curate.robot.episode import Episode
from curate.scorers.calculus import even_steps, norm
from curate.scorers.registry import scorer

FEWEST_FRAMES = 6
DIP_SHARE = 0.5  # of the speed on both sides
DIP_SMOOTHING_SECONDS = 0.3  # long enough that tremor does not cut a movement up


@scorer(unit="ratio", prefer="higher")
def sparc(episode: Episode) -> float:
    """Spectral arc length of each movement's speed. Closer to zero is smoother."""
    return _over_movements(episode, spectral_arc_length)


@scorer(unit="ratio", prefer="higher")
def ldlj(episode: Episode) -> float:
    """Log dimensionless jerk of each movement's speed. Closer to zero is smoother."""
    return _over_movements(episode, log_dimensionless_jerk)


def _over_movements(episode: Episode, measure: Callable[[np.ndarray, float], float]) -> float:
    """Weighted by distance, so that a moment when only the gripper moves adds no noise."""
    values, weights = [], []
    for frames in _single_movements(episode):
        path, time = episode.path[frames], episode.time[frames]
        if len(path) >= FEWEST_FRAMES:
            moves, rate = even_steps(path, time)
            speeds = norm(moves) * rate
            if speeds.any() and np.isfinite(value := measure(speeds, episode.fps if episode.regular else float(rate))):
                values.append(value)
                weights.append(speeds.sum() / rate)
    if not values:
        raise Undefined(f"it has no arm movement of {FEWEST_FRAMES} frames or more with a changing speed")
    return float(np.average(values, weights=weights))


def _single_movements(episode: Episode) -> Iterator[slice]:
    """Operators seldom stop dead between two movements, so a deep dip in the smoothed speed ends one too."""
    from scipy.signal import find_peaks

    speeds = smoothed_speeds(episode.path.T, episode.fps, DIP_SMOOTHING_SECONDS)
    for frames in episode.movements:
        inner = speeds[frames.start : frames.stop - 1]
        dips = find_peaks(-np.log(inner + 0.05 * motion_weighted(speeds) + 1e-300), prominence=-np.log(DIP_SHARE))[0]
        for first, last in itertools.pairwise([0, *dips.tolist(), len(inner)]):
            yield slice(frames.start + first, frames.start + last + 1)


def spectral_arc_length(
    speeds: np.ndarray, rate: float, padding: int = 4, cutoff: float = 10.0, threshold: float = 0.05
) -> float:
    """The spectrum is one-sided, so the cutoff never passes rate / 2."""
    size = 2 ** (int(np.ceil(np.log2(len(speeds)))) + padding)
    spectrum = np.abs(np.fft.rfft(speeds, size))
    spectrum = spectrum[np.arange(len(spectrum)) * (rate / size) <= cutoff] / spectrum.max()
    first, last = np.flatnonzero(spectrum >= threshold)[[0, -1]]
    return -float(np.hypot(1 / (last - first), np.diff(spectrum[first : last + 1])).sum())


def log_dimensionless_jerk(speeds: np.ndarray, rate: float) -> float:
    squared_jerk = np.sum((np.diff(speeds, 2) * rate**2) ** 2) / rate
    return -float(np.log((len(speeds) / rate) ** 3 / np.abs(speeds).max() ** 2 * squared_jerk))
