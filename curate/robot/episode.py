"""What a scorer is given."""

from collections.abc import Mapping

import numpy as np

from curate.robot.motion import ArmMotion, Motion

IDLE_SECONDS = 0.5  # a shorter stillness at either end is part of the episode

Rows = slice | np.ndarray


def active_span(motion: Motion, success_frame: int | None) -> slice:
    """The frames between the idle ends, up to the first success. An episode that never moves keeps all."""
    last = motion.length - 1
    start, end = (motion.movements[0][0], motion.movements[-1][1]) if motion.movements else (0, last)
    # A still stretch of n frames has n - 1 steps.
    start = start if motion.seconds(0, min(start + 1, last)) >= IDLE_SECONDS - 1e-6 else 0
    end = end if motion.seconds(max(end - 1, 0), last) >= IDLE_SECONDS - 1e-6 else last
    if success_frame is not None and success_frame > start:
        end = min(end, success_frame)
    return slice(start, end + 1)


class Arm:
    """One arm over the measured frames. Angles are in radians and lengths in metres wherever the unit is settled."""

    def __init__(self, motion: ArmMotion, rows: Rows) -> None:
        self._motion, self._rows = motion, rows

    def _optional(self, values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values[self._rows]

    @property
    def side(self) -> str:
        return self._motion.reading.parts.side

    @property
    def path(self) -> np.ndarray:
        """(frames, n): the joints where there are joints, else the position, else the state. Needs "motion"."""
        return self._motion.path[self._rows]

    @property
    def joints(self) -> np.ndarray:
        """(frames, joints), unwrapped and without the gripper. Needs "joints"."""
        return self._motion.joints[self._rows]

    @property
    def joint_velocity(self) -> np.ndarray | None:
        """(frames, joints), where the dataset records it."""
        return self._optional(self._motion.joint_velocity)

    @property
    def position(self) -> np.ndarray:
        """(frames, 3) of the end effector. Needs "position"."""
        return self._motion.position[self._rows]

    @property
    def rotation(self) -> np.ndarray:
        """(frames, 3, 3) of the end effector, whose axes are the columns. Needs "orientation"."""
        return self._motion.rotation[self._rows]

    @property
    def gripper(self) -> np.ndarray | None:
        """(frames,) from about 0 (open) to about 1 (closed): the command, if recorded. Needs "gripper"."""
        return self._optional(self._motion.gripper)

    @property
    def command(self) -> np.ndarray:
        """(frames, n): the commanded positions. Needs "command"."""
        return self._motion.command[self._rows]

    @property
    def followed(self) -> np.ndarray:
        """(frames, n): the measured positions that correspond to `command`."""
        return self._motion.followed[self._rows]


class Episode:
    """An episode over the measured frames: its active span, unless `--span full`."""

    def __init__(
        self, motion: Motion, rows: Rows, tilt_axis: str = "z", video: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self._motion, self._rows, self._video = motion, rows, video
        self.index = motion.frames.episode
        self.fps = motion.robot.clock.fps
        self.tilt_axis = tilt_axis
        self.arms = [Arm(arm, rows) for arm in motion.arms]

    def __len__(self) -> int:
        return self._rows.stop - self._rows.start if isinstance(self._rows, slice) else self._rows.shape[-1]

    @property
    def path(self) -> np.ndarray:
        """(frames, n): the paths of all arms, side by side."""
        return self._motion.path.T[self._rows]

    @property
    def action(self) -> np.ndarray:
        """(frames, n): the action without grippers, as deltas or velocities. Needs "action"."""
        return self._motion.action[self._rows]

    @property
    def regular(self) -> bool:
        """Whether frames are 1/fps apart."""
        return self._motion.times is None

    @property
    def time(self) -> np.ndarray:
        """(frames,): seconds since the recording began."""
        times = self._motion.times
        return (np.arange(self._motion.length) / self.fps if times is None else times)[self._rows]

    @property
    def duration(self) -> float:
        """Seconds, counting one step for each frame."""
        if self.regular or len(self) < 2:
            return len(self) / self.fps
        return float(np.ptp(self.time)) * len(self) / (len(self) - 1)

    @property
    def movements(self) -> list[slice]:
        """The measured frames, split at the pauses. Empty if the robot never moves."""
        assert isinstance(self._rows, slice), "windows have no movements"
        start, stop = self._rows.start, self._rows.stop
        runs = [[a - start, b + 1 - start] for a, b in self._motion.movements if a < stop - 1 and b > start]
        if runs:
            runs[0][0], runs[-1][1] = 0, len(self)
        return [slice(*run) for run in runs]

    @property
    def idle_start(self) -> float:
        """Seconds before the recording's first movement, whatever the span."""
        motion = self._motion
        return motion.seconds(0, motion.movements[0][0] if motion.movements else motion.length - 1)

    @property
    def idle_end(self) -> float:
        """Seconds after the recording's last movement, whatever the span."""
        motion = self._motion
        return motion.seconds(motion.movements[-1][1] if motion.movements else 0, motion.length - 1)

    @property
    def video(self) -> dict[str, np.ndarray]:
        """By camera, (frames, ...): what the scorer's `watch` function made of each picture."""
        assert self._video is not None, "only a scorer with `watch` sees the video"
        return {camera: values[self._rows] for camera, values in self._video.items()}

    def column(self, key: str) -> np.ndarray:
        """(frames, width): a numeric column as it is stored. Needs its key."""
        return self._motion.frames.columns[key][self._rows].astype(float)
