"""RoboEval's eight metrics, as published."""

import numpy as np

from curate.robot.episode import Episode
from curate.robot.kinematics import turn_angles
from curate.scorers.calculus import derivative, length, norm
from curate.scorers.registry import scorer


@scorer(unit="s", prefer="lower", needs=(), group="roboeval")
def completion_time(episode: Episode) -> float:
    """The duration."""
    return episode.duration


@scorer(unit="{joint}", prefer="lower", needs="joints", group="roboeval", windows=True)
def joint_path_length(episode: Episode) -> np.ndarray | int:
    """Distance travelled by the joints, summed over the arms."""
    return sum(length(arm.joints) for arm in episode.arms)


@scorer(unit="m", prefer="lower", needs="position", group="roboeval", windows=True)
def cartesian_path_length(episode: Episode) -> np.ndarray | int:
    """Distance travelled by the end effectors, summed over the arms."""
    return sum(length(arm.position) for arm in episode.arms)


@scorer(unit="rad", prefer="lower", needs="orientation", group="roboeval", windows=True)
def orientation_path_length(episode: Episode) -> np.ndarray | int:
    """Angle turned by the end effectors, summed over the arms."""
    rotations = [arm.rotation for arm in episode.arms]
    return sum(turn_angles(each[..., :-1, :, :], each[..., 1:, :, :]).sum(axis=-1) for each in rotations)


@scorer(unit="{joint}/s^3", prefer="lower", needs="joints", group="roboeval", windows=True)
def joint_jerk(episode: Episode) -> np.ndarray:
    """Mean joint jerk, unfiltered. It favours slow episodes; see jerk."""
    return np.mean([norm(derivative(arm.joints, episode, 3)) for arm in episode.arms], axis=(0, -1))


@scorer(unit="m/s^3", prefer="lower", needs="position", group="roboeval", windows=True)
def cartesian_jerk(episode: Episode) -> np.ndarray:
    """Mean end-effector jerk, unfiltered. It favours slow episodes; see jerk."""
    return np.mean([norm(derivative(arm.position, episode, 3)) for arm in episode.arms], axis=(0, -1))


@scorer(unit="{joint}/s", prefer="lower", needs=("two_arms", "joints"), group="roboeval", windows=True)
def arm_velocity_difference(episode: Episode) -> np.ndarray:
    """Mean difference between the two arms' joint speeds."""
    recorded = [velocity for arm in episode.arms if (velocity := arm.joint_velocity) is not None]
    left, right = recorded if len(recorded) == 2 else [derivative(arm.joints, episode) for arm in episode.arms]
    return np.abs(norm(left) - norm(right)).mean(axis=-1)


@scorer(unit="m", prefer="lower", needs=("two_arms", "position"), group="roboeval", windows=True)
def gripper_height_difference(episode: Episode) -> np.ndarray:
    """Mean difference between the two end effectors' heights."""
    left, right = episode.arms
    return np.abs(left.position[..., 2] - right.position[..., 2]).mean(axis=-1)
