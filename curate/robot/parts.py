"""Sorting the state's channels into arms: by option, by name or, where names say nothing, by value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curate.robot.channels import Channel, Channels, one_source, rows_of
from curate.robot.models import SO_JOINTS, joint_count
from curate.robot.pose import unit_length
from curate.robot.sample import Sample
from curate.robot.units import BEYOND_RADIANS


@dataclass
class Parts:
    """One arm's channels."""

    side: str
    evidence: str = "the names"
    joints: list[Channel] = field(default_factory=list)
    velocities: list[Channel] = field(default_factory=list)
    gripper: list[Channel] = field(default_factory=list)
    pose: list[Channel] = field(default_factory=list)
    unknown: list[Channel] = field(default_factory=list)


def find_parts(
    channels: Channels, sample: Sample, model: str, robot_type: str, options: Mapping[str, Any]
) -> list[Parts]:
    usable = [channel for channel in channels if not sample.unused[channel.row]]
    state = [channel for channel in usable if channel.role == "state"]
    if not any(not channel.rate for channel in state):
        state = [channel for channel in usable if channel.role == "action" and channel.kind in ("joint", "gripper")]
    own = [channel for channel in state if not channel.of_an_object]
    state = own if any(not channel.rate and not channel.scalar for channel in own) else state
    arms = _by_name(state)
    if not any(arm.joints for arm in arms):
        by_value = _by_value(state, sample, model)
        if len(arms) == len(by_value) and by_value[0].joints:  # an unnamed state beside a named pose
            for arm, named in zip(by_value, arms, strict=True):
                arm.pose = named.pose
            arms = by_value
        arms = arms or by_value
    for arm in arms:
        if not arm.gripper and _ends_in_a_gripper(arm.joints, sample, robot_type):
            arm.joints, arm.gripper, arm.velocities = arm.joints[:-1], arm.joints[-1:], arm.velocities[:-1]
    for part in ("joints", "pose", "gripper"):
        if selectors := options.get(part):
            if part != "gripper" and len(selectors) != len(arms):
                sides = ["left", "right"] if len(selectors) == 2 else [f"arm {n}" for n in range(len(selectors))]
                arms = [Parts(side if len(selectors) > 1 else "") for side in sides]
            for arm, selector in zip(arms, selectors, strict=False):
                setattr(arm, part, channels.select(selector, f"--{part}"))
                arm.evidence = "the options"
                if part == "joints":
                    arm.velocities = []
    for arm in arms:
        arm.joints = _in_so_order([channel for channel in arm.joints if channel not in arm.gripper])
        arm.unknown = [] if arm.joints or arm.pose else [c for c in arm.unknown if c not in arm.gripper]
    return [arm for arm in arms if arm.joints or arm.pose or arm.unknown]


def _by_name(state: list[Channel]) -> list[Parts]:
    limbs = [channel for channel in state if channel.kind in ("joint", "pose") and not channel.rate]
    if not limbs:
        return []
    sides = sorted({channel.side for channel in limbs} - {""}) or [""]

    def pick(side: str, kind: str, rate: str = "") -> list[Channel]:
        return [c for c in state if (c.kind, c.rate) == (kind, rate) and (c.side == side or len(sides) == 1)]

    arms = []
    for side in sides:
        joints, velocities = one_source(pick(side, "joint")), one_source(pick(side, "joint", "velocity"))
        pose = pick(side, "pose")
        arm = Parts(side, joints=joints, pose=pose)
        arm.gripper, arm.velocities = one_source(pick(side, "gripper")), velocities * (len(velocities) == len(joints))
        arms.append(arm)
    return arms


def _by_value(state: list[Channel], sample: Sample, model: str) -> list[Parts]:
    positions = [channel for channel in state if not channel.rate]
    rest = one_source([channel for channel in positions if channel.kind == "unknown"])
    named = one_source([channel for channel in positions if channel.kind == "gripper"])
    if not rest:  # a hand alone, or a mobile base
        return [Parts("", "the names", unknown=positions)]
    whole = rest + [channel for channel in named if channel.key == rest[0].key]
    if model in ("so100", "so101") and len(whole) in (6, 12):
        whole.sort(key=lambda channel: channel.row)
        sides = [""] if len(whole) == 6 else ["left", "right"]
        evidence = "the robot type and the number of values"
        return [Parts(s, evidence, whole[6 * n : 6 * n + 5], gripper=[whole[6 * n + 5]]) for n, s in enumerate(sides)]
    if len(whole) == 8 and mirrored(whole[6:], sample) and sample.peak(rows_of(whole[:3])) < 2:
        return [Parts("", "LIBERO's layout: a pose and two mirrored fingers", pose=whole[:6], gripper=whole[6:])]
    if model == "franka" and len(whole) in (7, 8, 9) and _within_franka_limits(sample.values[rows_of(whole)]):
        return [Parts("", "the robot type and its joint limits", whole[:7], gripper=whole[7:] or named)]
    if len(whole) in (7, 8) and unit_length(whole[3:7], sample):
        return [
            Parts("", "four values of unit length, taken for a quaternion", pose=whole[:7], gripper=whole[7:] or named)
        ]
    switches = [channel for channel in rest if sample.two_valued(channel.row)]
    unknown = [channel for channel in rest if channel not in switches]
    return [Parts("", "no names to go by", unknown=unknown, gripper=named or switches)]


def _ends_in_a_gripper(joints: list[Channel], sample: Sample, robot_type: str) -> bool:
    """Many drivers number the gripper as one more joint."""
    if len(joints) < 5:
        return False
    if (count := joint_count(robot_type)) and len(joints) == count + 1:
        return True
    last, others = sample.values[joints[-1].row], sample.peak(rows_of(joints[:-1]))
    on_its_own_scale = 0.01 < last.max() < 0.12 < others / 4 or others < BEYOND_RADIANS < last.max() / 2
    return bool(sample.two_valued(joints[-1].row) or (last.min() > -0.01 * last.max() and on_its_own_scale))


def mirrored(pair: list[Channel], sample: Sample) -> bool:
    """Two fingers of a parallel gripper, in metres and of opposite sign."""
    if len(pair) != 2:
        return False
    first, second = sample.values[rows_of(pair)]
    return bool(0 < np.abs(first).max() < 0.1 and np.abs(first + second).mean() < 0.2 * np.abs(first).mean())


def _within_franka_limits(values: np.ndarray) -> bool:
    """Its fourth joint is always negative and its sixth positive; the first three of a pose would stay small."""
    elbow, wrist = values[3], values[5]
    bent = np.median(elbow) < -1 and np.median(wrist) > 1
    return bool(bent and elbow.min() > -3.1 and elbow.max() < 0 and wrist.min() > -0.1 and np.abs(values).max() < 4.7)


def _in_so_order(joints: list[Channel]) -> list[Channel]:
    """Datasets with a column for each joint often list them alphabetically."""
    named = [channel for name in SO_JOINTS for channel in joints if name in "_".join(channel.own_words)]
    return named if len(named) == len(joints) == len(SO_JOINTS) else joints
