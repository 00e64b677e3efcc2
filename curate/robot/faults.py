"""Faults that all episodes share, which no ranking can show."""

import numpy as np

from curate.dataset.frames import Frames
from curate.robot.actions import correlation, lagged_error
from curate.robot.channels import Channel, rows_of
from curate.robot.clock import JITTER
from curate.robot.motion import Motion
from curate.robot.reading import ArmReading, Robot

OUTLIER = 4  # times the other joints' error
NOTICEABLE = 0.03  # of the widest joint's range
STALE_SHARE = 0.4  # of the frames during motion


class SharedFaults:
    """Visits every episode, then reports."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.widest = np.zeros(len(robot.channels))  # each channel's largest range within one episode
        self.errors: list[list[np.ndarray]] = [[] for _ in robot.arms]
        self.steps = self.repeats = self.episodes = 0

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        if not motion or not self.robot.arms:
            return
        self.episodes += 1
        self.widest = np.fmax(self.widest, np.ptp(motion.matrix, axis=1))
        changed = (motion.path[:, 1:] != motion.path[:, :-1]).any(axis=0)
        for start, stop in motion.movements:
            self.steps += stop - start
            self.repeats += int((changed[start:stop][:-1] & ~changed[start:stop][1:]).sum())
        for arm, errors in zip(motion.arms, self.errors, strict=True):
            if arm.reading.commands:
                error = lagged_error(arm.command, arm.followed, self.robot.clock.fps)
                errors.append(
                    np.array([error.mean(axis=0), error.std(axis=0), arm.command.std(axis=0)]) / arm.command_scale
                )

    def faults(self) -> list[str]:
        found = self._dead_sensors() if self.episodes else []
        for arm, errors in zip(self.robot.arms, self.errors, strict=True):
            found += self._disobedient(arm, *np.median(errors, axis=0)) if errors else []
        for gripper in (arm.gripper for arm in self.robot.arms if arm.gripper):
            if len(gripper.measured) == len(gripper.commanded) == 1:
                state, command = self.robot.sample.values[rows_of([*gripper.measured, *gripper.commanded])]
                if np.ptp(command) > 10 * np.ptp(state) > 0 and abs(correlation(state, command)) < 0.3:
                    found.append(f"{gripper.measured[0]} ignores its command.")
        for channel in self.robot.channels:
            if channel.kind == "flattened":
                found.append(f"{channel} holds one value a frame, not one for each joint, so it is not used.")
        clock = self.robot.clock
        if clock.step and clock.ratio and abs(clock.ratio - 1) > JITTER / 2:
            found.append(
                f"Wrong fps? The dataset says {clock.fps:g}, but its timestamps advance at {1 / clock.step:.3g} fps."
            )
        if self.repeats > STALE_SHARE * self.steps:
            found.append("Wrong fps? During motion every other state repeats the one before: the sensors are slower.")
        return found

    def _dead_sensors(self) -> list[str]:
        found = []
        for arm in self.robot.arms:
            sensors = [*arm.parts.joints, *arm.pose.position, *arm.parts.unknown, *arm.parts.gripper]
            if dead := [str(channel) for channel in sensors if not self.widest[channel.row]]:
                found.append(
                    f"{', '.join(dead)} never changes in any episode: a dead sensor, or a part that is not used."
                )
        if empty := [str(channel) for channel in self.robot.channels if self.robot.sample.unused[channel.row]]:
            found.append(f"{', '.join(empty)} holds only NaN: a dead sensor. It is left out.")
        return found

    def _disobedient(self, arm: ArmReading, offset: np.ndarray, wander: np.ndarray, asked: np.ndarray) -> list[str]:
        path = arm.channels_in(self.robot.space)
        joints: list[Channel] = [path[place] for place in arm.commands]
        floor = NOTICEABLE * self.widest[rows_of([*joints, *arm.commands.values()])].max()
        offset, wander, asked = np.abs([offset, wander, asked])
        follows = wander < 0.7 * asked
        obedient = np.median(wander[follows]) if follows.any() else 0
        found = []
        for place, joint in enumerate(joints):
            others = np.median(np.delete(offset + wander, place)) if len(joints) > 1 else 0
            if wander[place] > 0.7 * asked[place] and asked[place] > max(floor / 3, 3 * obedient):
                found.append(f"{joint} ignores its command: in a typical episode it follows almost none of it.")
            elif offset[place] > max(floor, OUTLIER * others):
                found.append(
                    f"{joint} stays {offset[place]:.3g} units off its command in a typical episode: "
                    "it is blocked, or leader and follower are calibrated differently."
                )
        return found
