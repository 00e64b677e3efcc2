"""One episode's signals, in settled units, each computed when first asked for."""

from functools import cached_property

import numpy as np

from curate.dataset.frames import Frames
from curate.robot.activity import Activity, motion_weighted, smoothed_speeds
from curate.robot.channels import rows_of
from curate.robot.kinematics import forward
from curate.robot.reading import ArmReading, Robot
from curate.robot.units import BEYOND_RADIANS, METRES, unwrap

LEVER = 0.3  # turning the tool by a radian counts as moving it by this share of its reach


class Extractor:
    """What is the same for every episode: which rows to take from the (channels, frames) matrix, and their scales."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        paths = [arm.channels_in(robot.space) for arm in robot.arms]
        bounds = np.cumsum([0, *map(len, paths)]).tolist()
        self.arm_rows = [slice(*bounds[number : number + 2]) for number in range(len(paths))]
        self.rows = np.array(rows_of(channel for path in paths for channel in path), dtype=int)
        terms = np.hstack(
            [np.empty((3, 0)), *(self._conversion(arm, len(p)) for arm, p in zip(robot.arms, paths, strict=True))]
        )
        self.scale, self.offset, self.period = terms[0, :, None], terms[1, :, None], terms[2]
        self._shifted = bool(self.offset.any())
        finite = np.flatnonzero(np.isfinite(self.period))
        self._wrapping = slice(finite[0], finite[-1] + 1) if len(finite) else None
        self._prepare_activity()
        self._prepare_outline()

    def _conversion(self, arm: ArmReading, width: int) -> np.ndarray:
        if self.robot.space != "Cartesian" and arm.joint_unit:
            return np.array([arm.joint_unit.scale, arm.joint_unit.offset, arm.joint_unit.period])
        terms = np.tile([[METRES.get(arm.length_unit or "", 1.0)], [0], [np.inf]], width)
        if not arm.pose.position:  # an unknown state may hold angles, and nothing else jumps by a whole turn
            peaks = np.abs(self.robot.sample.values[rows_of(arm.channels_in(self.robot.space))]).max(axis=1)
            terms[2] = np.select([peaks < BEYOND_RADIANS, peaks <= 360], [2 * np.pi, 360], np.inf)
        return terms

    def path(self, matrix: np.ndarray) -> np.ndarray:
        values = matrix.take(self.rows, axis=0)
        values *= self.scale
        if self._shifted:
            values += self.offset
        if self._wrapping:
            values[self._wrapping] = unwrap(values[self._wrapping], self.period[self._wrapping])
        return values

    def _prepare_activity(self) -> None:
        robot, sample = self.robot, self.robot.sample
        grippers = [rows_of(arm.gripper.watched) for arm in robot.arms if arm.gripper]
        # The widest travel serves all, so that a gripper which is never used is not judged by its own noise.
        travel = max((max(sample.ranges(rows).max(), 0.1 * sample.peak(rows)) for rows in grippers), default=0) or 1
        if robot.model.startswith("so1") and robot.arms and sample.peak(list(self.rows)) > 10:
            travel = max(travel, 10)
        scales = [1 / travel / len(rows) ** 0.5 for rows in grippers for _ in rows]
        arm_range = sample.ranges(list(self.rows)).max(initial=0)
        for channel in robot.body:
            own = sample.peak([channel.row]) * robot.clock.fps if channel.rate else arm_range
            scales.append(1 / (own or 1))
        self.extra_rows = np.array([row for rows in grippers for row in rows] + rows_of(robot.body), dtype=int)
        self.extra_scale = np.array(scales)[:, None]
        self.rates = [place for place, row in enumerate(self.extra_rows) if robot.channels[row].rate]
        self.turning = [
            arm.pose.orientation for arm in robot.arms if robot.space == "Cartesian" and arm.has_orientation
        ]
        self.lever = LEVER * arm_range * self.scale.max(initial=0) / 2**0.5
        arm_channels = len(self.rows) + 9 * len(self.turning)
        self.activity = Activity(robot.clock.fps, arm_channels, arm_channels + len(self.extra_rows))
        if robot.arms:
            speeds = sorted(motion_weighted(smoothed_speeds(self.path(e), robot.clock.fps)) for e in sample.episodes)
            self.activity.usual_speed = speeds[len(speeds) // 2]

    def _prepare_outline(self) -> None:
        """Scales under which the arms, the grippers and each value of the environment have a spread of about 1."""
        values = self.robot.sample.values
        self.scene_rows = np.array([c.row for c in self.robot.channels if c.role == "environment"], dtype=int)
        arms = (values[self.rows] * self.scale).std(axis=1).max(initial=0)
        spreads = np.r_[
            [arms] * self.activity.arm_channels, [0.5] * len(self.extra_rows), values[self.scene_rows].std(axis=1)
        ]
        self.outline_scale = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 1e-9)

    def watched(self, matrix: np.ndarray, path: np.ndarray) -> np.ndarray:
        """Everything whose change counts as motion."""
        turns = [self.lever * found.matrices(matrix).reshape(-1, 9).T for found in self.turning if found]
        extras = matrix.take(self.extra_rows, axis=0) * self.extra_scale
        if self.rates:
            extras[self.rates] = extras[self.rates].cumsum(axis=1)
        return np.concatenate([path, *turns, extras])


class ArmMotion:
    """Arrays here have frames first."""

    def __init__(self, reading: ArmReading, extractor: Extractor, rows: slice, matrix: np.ndarray, path: np.ndarray):
        self.reading, self._extractor, self._rows, self._matrix = reading, extractor, rows, matrix
        self.path = path[rows].T

    @cached_property
    def joints(self) -> np.ndarray:
        if self._extractor.robot.space != "Cartesian":
            return self.path
        unit, values = self.reading.joint_unit, self._matrix[rows_of(self.reading.parts.joints)].T
        return values * unit.scale + unit.offset if unit else values

    @cached_property
    def joint_velocity(self) -> np.ndarray | None:
        channels, unit = self.reading.parts.velocities, self.reading.joint_unit
        robot = self._extractor.robot
        alive = channels and any(robot.sample.values[rows_of(arm.parts.velocities)].any() for arm in robot.arms)
        return self._matrix[rows_of(channels)].T * unit.scale if alive and unit else None

    @cached_property
    def _kinematics(self) -> tuple[np.ndarray, np.ndarray]:
        return forward(self.reading.chain, self.joints)

    @cached_property
    def position(self) -> np.ndarray:
        if self.reading.has_position:
            return self._matrix[rows_of(self.reading.pose.position)].T * METRES[self.reading.length_unit or "m"]
        return self._kinematics[0]

    @cached_property
    def rotation(self) -> np.ndarray:
        recorded = self.reading.pose.orientation
        return recorded.matrices(self._matrix) if recorded and recorded.settled else self._kinematics[1]

    @cached_property
    def gripper(self) -> np.ndarray | None:
        gripper = self.reading.gripper
        return gripper.closure(self._matrix) if gripper and gripper.closed else None

    @cached_property
    def followed(self) -> np.ndarray:
        return self.path[:, list(self.reading.commands)]

    @property
    def _commanded(self) -> np.ndarray:
        return np.array(list(self.reading.commands), dtype=int) + self._rows.start

    @property
    def command_scale(self) -> np.ndarray:
        return self._extractor.scale[self._commanded, 0]

    @cached_property
    def command(self) -> np.ndarray:
        extractor, places = self._extractor, self._commanded
        values = (
            self._matrix[rows_of(self.reading.commands.values())] * extractor.scale[places] + extractor.offset[places]
        )
        # Unwrapped together with the state's first frame, so that both start on the same turn.
        return unwrap(np.hstack([self.followed[:1].T, values]), extractor.period[places])[:, 1:].T


class Motion:
    def __init__(
        self, extractor: Extractor, frames: Frames, matrix: np.ndarray, movements: list[tuple[int, int]] | None = None
    ) -> None:
        """Finding the `movements` takes most of the time, so give them if they are known."""
        robot = extractor.robot
        self.robot, self.frames, self.matrix, self.length = robot, frames, matrix, matrix.shape[1]
        self._extractor = extractor
        self.times = robot.clock.times(frames)
        self.path = extractor.path(matrix) if robot.arms else matrix[:0]
        self.arms = [
            ArmMotion(arm, extractor, rows, matrix, self.path)
            for arm, rows in zip(robot.arms, extractor.arm_rows, strict=True)
        ]
        if movements is None:
            movements = extractor.activity.movements(self.watched) if robot.arms else [(0, self.length - 1)]
        self.movements = movements

    @cached_property
    def watched(self) -> np.ndarray:
        return self._extractor.watched(self.matrix, self.path)

    def reach_and_distance(self) -> tuple[float, float]:
        """How far the arms get from their start, and how far they travel. Long strides leave out sensor noise."""
        points = self.path[:, :: max(1, round(self.robot.clock.fps / 10))].copy()
        away, strides = points - points[:, :1], points[:, 1:] - points[:, :-1]
        return float((away * away).sum(axis=0).max()) ** 0.5, float(np.sqrt((strides * strides).sum(axis=0)).sum())

    def outline(self, frames: np.ndarray) -> np.ndarray:
        """The robot and its scene at a few frames, (frames, n), on scales that compare across episodes."""
        values, scene = self.watched.take(frames, axis=1), self._extractor.scene_rows
        if len(scene):
            values = np.vstack([values, np.nan_to_num(self.matrix[scene[:, None], frames], posinf=0, neginf=0)])
        return values.T * self._extractor.outline_scale

    def seconds(self, first: int, last: int) -> float:
        return (
            (last - first) / self.robot.clock.fps if self.times is None else float(self.times[last] - self.times[first])
        )

    @cached_property
    def action(self) -> np.ndarray:
        """The arms' action as a rate: position commands become their change since the frame before."""
        robot = self.robot
        if not robot.actions:
            values = np.hstack([arm.command for arm in self.arms])
        elif robot.actions_are_positions:
            values = self.matrix[rows_of(robot.actions)].T
        else:
            return self.matrix[rows_of(robot.actions)].T
        changes = np.diff(values, axis=0)
        return np.vstack([changes[:1], changes]) if len(changes) else 0 * values
