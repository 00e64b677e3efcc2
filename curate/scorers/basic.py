"""The attributes to start with."""

import math
from functools import cache

import numpy as np

from curate.robot.episode import Episode
from curate.scorers.calculus import even_steps, length, norm, steps
from curate.scorers.registry import scorer

SMOOTHING_SECONDS = 0.02  # damps encoder steps and repeated readings, but passes tremor
MOVING_SHARE = 0.05  # of the typical speed


@scorer(unit="1/s", prefer="higher", needs=())
def speed(episode: Episode) -> float:
    """One over the duration."""
    return 1 / episode.duration


@scorer(unit="1/s^2", prefer="lower", windows=True)
def jerk(episode: Episode) -> np.ndarray:
    """Shakiness: jerk per unit of moving time, over the typical speed."""
    moves, rate = (steps(episode.path), episode.fps) if episode.regular else even_steps(episode.path, episode.time)
    velocity = _smooth(moves, episode.fps)
    speeds = norm(velocity)
    typical = np.vecdot(speeds, speeds) / speeds.sum(axis=-1)
    # Standing still adds neither time nor weight, so hesitating does not make an episode look smooth.
    moving_steps = (speeds > MOVING_SHARE * typical[..., None]).sum(axis=-1)
    return norm(steps(velocity, 2)).sum(axis=-1) / moving_steps / typical * rate**2


def _smooth(values: np.ndarray, fps: float) -> np.ndarray:
    frames = values.shape[-2]
    weights = _gaussian(SMOOTHING_SECONDS * fps, max(0, (frames - 3) // 2))
    kept = frames - len(weights) + 1
    smoothed = weights[0] * values[..., :kept, :]
    for shift, weight in enumerate(weights[1:], 1):
        smoothed += weight * values[..., shift : shift + kept, :]
    return smoothed


@cache
def _gaussian(sigma: float, widest: int) -> list[float]:
    radius = min(round(2.4 * sigma), widest)
    weights = [math.exp(-0.5 * (shift / sigma) ** 2) for shift in range(-radius, radius + 1)]
    return [weight / sum(weights) for weight in weights]


@scorer(unit="{motion}", prefer="lower", windows=True)
def path_length(episode: Episode) -> np.ndarray | int:
    """Distance travelled, summed over the arms: by the joints, else the end effector, else the state."""
    return sum(length(arm.path) for arm in episode.arms)


@scorer(unit="rad", prefer="lower", needs="orientation", windows=True)
def tilt(episode: Episode) -> np.ndarray:
    """Mean angle between an end-effector axis and the vertical line, up or down."""
    heights = [arm.rotation[..., 2, "xyz".index(episode.tilt_axis)] for arm in episode.arms]
    return np.arccos(np.abs(heights).clip(max=1)).mean(axis=(0, -1))
