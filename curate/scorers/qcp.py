"""The other attributes of the QCP paper."""

import numpy as np

from curate.errors import Undefined
from curate.robot.episode import Episode
from curate.scorers.calculus import derivative, norm, steps
from curate.scorers.registry import scorer

CLOSING_SHARE = 0.25  # of the gripper's travel


@scorer(unit="ratio", prefer="lower", needs="action", windows=True)
def action_jerk(episode: Episode) -> np.ndarray:
    """Mean squared change of the delta action, over its mean square."""
    return (norm(steps(episode.action)) ** 2).mean(axis=-1) / (norm(episode.action) ** 2).mean(axis=-1)


@scorer(unit="m", prefer="lower", needs="position", windows=True)
def eef_jerk(episode: Episode) -> np.ndarray:
    """Mean squared second difference of the end effector's position, over its mean step."""
    bends = [norm(derivative(arm.position, episode, 2)) ** 2 for arm in episode.arms]
    return np.mean(bends, axis=(0, -1)) / eef_speed(episode) / episode.fps**3


@scorer(unit="m/s", prefer="higher", needs="position", windows=True)
def eef_speed(episode: Episode) -> np.ndarray:
    """Mean speed of the end effectors."""
    distance = np.mean([norm(steps(arm.position)).sum(axis=-1) for arm in episode.arms], axis=0)
    return distance / np.ptp(episode.time, axis=-1)


@scorer(unit="share", prefer="lower", needs="gripper")
def grasp_timing(episode: Episode) -> float:
    """When the gripper first closes, as a share of the episode."""
    closures = [closure for arm in episode.arms if (closure := arm.gripper) is not None]
    closing = [closure - np.minimum.accumulate(closure) > CLOSING_SHARE for closure in closures]
    if not (firsts := [frames.argmax() for frames in closing if frames.any()]):
        raise Undefined("the gripper never closes")
    return float(np.mean(firsts)) / len(episode)


@scorer(unit="m", prefer="lower", needs="position", windows=True)
def lift_amplitude(episode: Episode) -> np.ndarray:
    """Range of the end effector's height, averaged over the arms."""
    return np.mean([np.ptp(arm.position[..., 2], axis=-1) for arm in episode.arms], axis=0)
