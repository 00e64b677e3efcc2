"""What curate understands of a dataset's robot, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from curate.dataset.frames import read_sample
from curate.dataset.layout import Dataset
from curate.dataset.signals import SignalColumn
from curate.errors import CurateError
from curate.robot import models
from curate.robot.actions import are_positions, arm_actions, find_commands
from curate.robot.channels import Channel, Channels, describe, rows_of
from curate.robot.clock import Clock
from curate.robot.grippers import Gripper, read_gripper
from curate.robot.kinematics import Joint
from curate.robot.parts import Parts, find_parts, mirrored
from curate.robot.pose import Pose, read_pose
from curate.robot.sample import Sample, SensorCheck
from curate.robot.units import METRES, JointUnit, joint_units, length_unit

NEEDS = ("motion", "joints", "position", "orientation", "gripper", "action", "command", "two_arms")


@dataclass
class ArmReading:
    parts: Parts
    pose: Pose
    joint_unit: JointUnit | None = None
    length_unit: str | None = None
    length_evidence: str = ""
    chain: Sequence[Joint] = ()
    chain_evidence: str = ""
    gripper: Gripper | None = None
    commands: dict[int, Channel] = field(default_factory=dict)  # by place among the path's channels

    @property
    def has_kinematics(self) -> bool:
        return bool(self.chain and self.joint_unit and self.joint_unit.name and self.joint_unit.zero_known)

    @property
    def has_position(self) -> bool:
        return len(self.pose.position) == 3 and self.length_unit is not None

    @property
    def has_orientation(self) -> bool:
        return self.pose.orientation is not None and self.pose.orientation.settled

    def channels_in(self, space: str) -> list[Channel]:
        by_space = {"joint": self.parts.joints, "Cartesian": self.pose.position}
        return by_space.get(space) or self.parts.joints or self.pose.position or self.parts.unknown or self.parts.pose


class Robot:
    def __init__(self, dataset: Dataset, columns: list[SignalColumn], options: Mapping[str, Any]) -> None:
        self.channels, self.options = Channels(columns), options
        episodes = read_sample(dataset, self.channels.widths)
        self.sample = sample = Sample.of(self.channels, episodes)
        self.clock = Clock.of(dataset.fps, episodes)
        robot_type = str(dataset.info.get("robot_type")).lower()
        self.model: str = options.get("robot") or models.model_of(robot_type)
        name = f"{self.model} {robot_type}"
        self.arms = [
            self._read_pose(parts, options) for parts in find_parts(self.channels, sample, self.model, name, options)
        ]
        if "rotation" in options and not any(arm.pose.orientation for arm in self.arms):
            raise CurateError("--rotation describes a recorded orientation, and none was found. Name it with --pose.")
        self._read_joints(options)
        self.space = "state"
        if self.arms and all(arm.parts.joints for arm in self.arms):
            self.space = "joint"
        elif self.arms and all(arm.pose.position for arm in self.arms):
            self.space = "Cartesian"
        for arm in self.arms:
            side = arm.parts.side if len(self.arms) > 1 else None
            arm.gripper = read_gripper(
                arm.parts.gripper, side, self.channels, sample, name, options.get("gripper_closed")
            )
            arm.commands = find_commands(arm.channels_in(self.space), self.channels, sample)

    def _read_pose(self, parts: Parts, options: Mapping[str, Any]) -> ArmReading:
        fingers = [*parts.pose[6:], *parts.gripper]
        libero = mirrored(fingers, self.sample) and parts.pose[0].key == fingers[0].key if parts.pose else False
        arm = ArmReading(parts, read_pose(parts.pose, self.sample, options.get("rotation"), libero))
        if libero:
            parts.gripper = fingers
        if arm.pose.position:
            arm.length_unit, arm.length_evidence = length_unit(
                arm.pose.position, self.sample, options.get("length_unit")
            )
        return arm

    def _read_joints(self, options: Mapping[str, Any]) -> None:
        arms = [arm for arm in self.arms if arm.parts.joints]
        chain = models.CHAINS.get(self.model, ())
        size = sum(joint.source is not None for joint in chain)
        fits = bool(arms) and all(len(arm.parts.joints) == size for arm in arms)
        if chain and not fits and "robot" in options:
            found = " and ".join(str(len(arm.parts.joints)) for arm in arms) or "none"
            raise CurateError(f"--robot {self.model} has {size} joints an arm, but curate found {found}. Use --joints.")
        so_arm = fits and self.model != "franka"
        units = joint_units([arm.parts.joints for arm in arms], self.sample, so_arm, options.get("joint_unit"))
        links = options.get("eef_link") or [None]
        if "eef_link" in options and "urdf" not in options:
            raise CurateError("--eef-link names a link of a URDF. Add --urdf FILE.")
        for number, (arm, unit) in enumerate(zip(arms, units, strict=True)):
            arm.joint_unit = unit
            if "urdf" in options:
                from curate.robot.urdf import chain_for

                arm.chain, arm.chain_evidence = chain_for(options["urdf"], arm.parts.joints, links[number % len(links)])
                unit.zero_known |= unit.name == "radians"
                sliding = [joint.source for joint in arm.chain if joint.slides and joint.source is not None]
                unit.scale[sliding], unit.period[sliding] = METRES[options.get("length_unit", "m")], np.inf
            elif fits:
                arm.chain, arm.chain_evidence = chain, f"the built-in {models.TITLES[self.model]} model"

    @cached_property
    def actions(self) -> list[Channel]:
        """The action without grippers; empty where the arms' position commands serve."""
        return [] if self.lacks("command") is None else arm_actions(self.channels, self.sample)

    @cached_property
    def actions_are_positions(self) -> bool:
        measured = {channel for arm in self.arms for channel in arm.parts.joints}
        return bool(measured & set(self.actions)) or are_positions(self.actions, self.sample)

    @cached_property
    def body(self) -> list[Channel]:
        """Legs, waist, head or mobile base: they are not scored, but while they move the robot is not idle."""
        taken = {channel for arm in self.arms for channel in arm.channels_in(self.space)}
        free = [c for c in self.channels if c.role == "state" and c not in taken and not self.sample.unused[c.row]]
        placed = [c for c in free if not c.rate and (c.kind == "body" or (c.kind == "joint" and not c.side and taken))]
        placed = [c for c in placed if c.kind == "body" or len(self.arms) > 1]
        driven = [
            c for c in free if c.rate == "velocity" and c.own_words in (["x", "vel"], ["y", "vel"], ["theta", "vel"])
        ]
        moving = placed + driven * any("theta" in channel.words for channel in driven)
        return [channel for channel in moving if self.sample.ranges(rows_of([channel]))[0] > 0]

    @cached_property
    def in_use(self) -> set[Channel]:
        """The channels that some attribute reads."""
        used = {*self.actions, *self.body}
        for arm in self.arms:
            used |= {*arm.channels_in(self.space), *arm.parts.joints, *arm.parts.velocities, *arm.pose.position}
            used |= {*arm.commands.values(), *(arm.pose.orientation.channels if arm.pose.orientation else ())}
            used |= {*arm.gripper.watched, *arm.gripper.signal} if arm.gripper else set()
        return used

    @cached_property
    def sensors(self) -> SensorCheck:
        sensors = SensorCheck(self.channels, self.sample.values, self.in_use)
        sensors.checked &= ~self.sample.unused
        return sensors

    @property
    def units(self) -> dict[str, str]:
        """For the placeholders in a scorer's unit."""
        joint = "rad" if all(arm.joint_unit and arm.joint_unit.name for arm in self.arms) else "native"
        length = "m" if all(arm.length_unit for arm in self.arms) else "native"
        return {"joint": joint, "motion": {"joint": joint, "Cartesian": length}.get(self.space, "native")}

    def approximate(self, needs: Sequence[str]) -> bool:
        def derived(arm: ArmReading) -> bool:
            return ("position" in needs and not arm.has_position) or (
                "orientation" in needs and not arm.has_orientation
            )

        return any(arm.joint_unit.approximate and derived(arm) for arm in self.arms if arm.joint_unit)

    def lacks(self, need: str) -> str | None:
        """Why the dataset cannot meet a scorer's need, and what would help. None if it can."""
        if need == "action":
            return None if self.actions or not self.lacks("command") else "the dataset has no action for the arms"
        if not self.arms:
            return "the dataset records no positions; if some columns are, name them with --joints or --pose"
        if need == "two_arms":
            return None if len(self.arms) == 2 else f"it compares two arms, and the dataset has {len(self.arms)}"
        if need == "joints":
            return None if self.space == "joint" else "no joints were found; name them with --joints"
        if need == "command":
            return (
                None
                if all(arm.commands for arm in self.arms)
                else "the action is not a position that the state follows"
            )
        if need == "gripper":
            grippers = [arm.gripper for arm in self.arms if arm.gripper]
            if any(gripper.closed for gripper in grippers):
                return None
            return "say which way the gripper closes with --gripper-closed" if grippers else "no gripper was found"
        if need in ("position", "orientation"):
            return next(filter(None, (_lacks_pose(arm, need) for arm in self.arms)), None)
        return None


def _lacks_pose(arm: ArmReading, need: str) -> str | None:
    if arm.has_kinematics or (arm.has_position if need == "position" else arm.has_orientation):
        return None
    if need == "position" and len(arm.pose.position) == 3:
        return f"the unit of {describe(arm.pose.position)} is not settled ({arm.length_evidence}); give --length-unit"
    if need == "orientation" and (found := arm.pose.orientation):
        forms = " or ".join(found.formats)
        return f"{describe(found.channels)} is not settled ({found.evidence}); give --rotation {forms}"
    if arm.chain and arm.joint_unit and arm.joint_unit.name:
        return f"the joints' zeros are unknown; give --joint-unit {arm.joint_unit.name} if they are mid-range"
    if arm.chain and arm.joint_unit:
        return f"the joint unit is not settled ({arm.joint_unit.evidence}); give --joint-unit"
    if arm.parts.joints:
        return "no end-effector pose is recorded and the robot has no built-in model; give --urdf FILE or --robot"
    return f"no end-effector {need} in three dimensions was found; name it with --pose"
