"""Each dimension of the state and action columns, and what its name says it is."""

import dataclasses
import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from curate.dataset.frames import Frames
from curate.dataset.signals import CORE_COLUMNS, SignalColumn
from curate.errors import CurateError

AXES = ("x", "y", "z")
EULER = ("roll", "pitch", "yaw")

_RATES = {
    "velocity": r"vel|vels|velocity|velocities|qvel|speed|twist|dq|v[xyz]",
    "delta": r"delta|deltas|rel|relative|d[xyz]|dr[xyz]|droll|dpitch|dyaw",
    "other": r"effort|efforts|eff|torque|torques|tau|force|forces|wrench|load|temp|temperature|voltage|acc|accel"
    r"|acceleration|qacc|imu|ft|stiffness|pressure|contact",
}
_COMMANDED = {"leader", "target", "desired", "commanded", "cmd", "goal", "prev", "previous"}
_TOOL = {"ee", "eef", "tcp", "cartesian", "effector", "endpose", "flange", "tool"}
_POSE = {*_TOOL, *AXES, "xyz", "pose", "quat", "quaternion", "euler", "rpy", "rotvec", "rx", "ry", "rz", "rw"}
_POSE |= {"qx", "qy", "qz", "qw", "wx", "wy", "wz"}
_GRIPPER = {"gripper", "grippers", "grip", "jaw", "claw", "finger", "fingers", "hand", "thumb", "pinky"}
_GRIPPER |= {"robotiq", "knuckle"}
_BODY = {"leg", "hip", "knee", "ankle", "neck", "head", "torso", "wheel", "chassis", "spine", "body", "odom"}
_JOINT = {"joint", "joints", "j", "q", "qpos", "shoulder", "elbow", "forearm", "wrist", "waist"}
_ROTATION = {*EULER, "rot", "rotation", "ori", "orientation", "axis", "w"}
_OF_THE_ROBOT = {"observation", "obs", "state", "states", "robot", "arm", "left", "right", "l", "r", "agent", "motors"}
_OF_THE_ROBOT |= {"pos", "position", "angle", "axes", "rad", "deg", "m", "mm", "cm", "wrist", "hand", "gripper", "q"}


@dataclass(frozen=True)
class Channel:
    row: int  # in the matrix that Channels.stack returns
    key: str
    position: int
    role: str
    name: str
    group: str
    scalar: bool
    words: frozenset[str]  # of the key, the group and the name together
    kind: str  # "joint", "gripper", "pose", "body", "flattened" or "unknown"
    rate: str  # "velocity", "delta", "other", or "" for a position
    side: str

    def __str__(self) -> str:
        return self.key if self.scalar else self.name or f"{self.key}[{self.position}]"

    @property
    def own_words(self) -> list[str]:
        """What tells the channel from its neighbours."""
        return split_words(self.key if self.scalar and not self.name else self.name)

    @property
    def of_an_object(self) -> bool:
        """A pose named after something that is not the robot, such as cube_pose."""
        foreign = {word for word in self.words if word.isalpha()} - _OF_THE_ROBOT - _POSE - _ROTATION
        return self.kind == "pose" and bool(foreign) and not self.words & _TOOL

    @property
    def signature(self) -> tuple[str, ...]:
        """Equal for a joint's position, its command and its link in a URDF."""
        return bare_words(self.own_words)


def split_words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def bare_words(words: Iterable[str]) -> tuple[str, ...]:
    filler = {"observation", "state", "action", "pos", "position", "joint", "main", "k"}
    return tuple(word for word in words if word not in filler)


def rows_of(channels: Iterable[Channel]) -> list[int]:
    return [channel.row for channel in channels]


def describe(channels: list[Channel]) -> str:
    """Channels as the user would select them."""
    first, last = channels[0], channels[-1]
    if len(channels) == 1:
        return str(first)
    if first.key != last.key or rows_of(channels) != list(range(first.row, last.row + 1)):
        return ", ".join(map(str, channels))
    names = f" ({first.name} .. {last.name})" if first.name else ""
    return f"{first.key}[{first.position}:{last.position + 1}]{names}"


class Channels(list[Channel]):
    def __init__(self, columns: list[SignalColumn]) -> None:
        self.widths = {column.key: len(column.names) for column in columns}
        for column in columns:
            names = enumerate(zip(column.names, column.groups, strict=True))
            self.extend(_among_joints([_read_name(len(self) + at, column, at, *name) for at, name in names]))

    def stack(self, frames: Frames) -> np.ndarray:
        """A (channels, frames) array, so that each channel is contiguous. A column that the file lacks is NaN."""
        matrix, row = np.empty((len(self), len(frames))), 0
        for key, width in self.widths.items():
            matrix[row : row + width] = frames.columns[key].T if key in frames.columns else np.nan
            row += width
        return matrix

    def select(self, selectors: str, option: str) -> list[Channel]:
        """Comma-separated columns, slices such as `observation.state[0:6]`, or names with wildcards."""
        chosen: list[Channel] = []
        for selector in (part.strip() for part in selectors.split(",")):
            if match := re.fullmatch(r"(.+)\[(-?[0-9]{1,6})?(:)?(-?[0-9]{1,6})?\]", selector):
                column = [channel for channel in self if channel.key == match[1]]
                start, stop = int(match[2] or 0), int(match[4]) if match[4] else None
                found = column[start:stop] if match[3] else column[start:][:1]
                if stop is not None and stop > len(column):
                    found = []
            else:
                found = [c for c in self if any(fnmatch.fnmatchcase(text, selector) for text in (c.key, c.name))]
                found = [channel for channel in found if channel.role == "state"] or found
            if not found:
                columns = ", ".join(f"{key}[0:{width}]" for key, width in self.widths.items())
                raise CurateError(f"{option} {selector!r} matches nothing. Give dimension names, or part of {columns}.")
            chosen += found
        return chosen


def one_source(channels: list[Channel]) -> list[Channel]:
    """The same quantity is often stored twice. Keep one column's copy; one-value columns count as one column."""

    def source(channel: Channel) -> tuple[bool, int, str]:
        key = "" if channel.scalar else channel.key
        return key not in CORE_COLUMNS, len(key) or 1000, key

    best = min(map(source, channels), default=None)
    return [channel for channel in channels if source(channel) == best]


def _among_joints(column: list[Channel]) -> list[Channel]:
    """An odd name that stands before well-named joints, such as base or Pitch, is a joint's too."""
    last = max((channel.position for channel in column if channel.kind == "joint" and not channel.rate), default=0)
    before = column[:last]
    if any(channel.words & {*AXES, *_TOOL} for channel in before):
        return column
    odd = [c for c in before if c.name and c.group == column[last].group and c.kind in ("unknown", "pose")]
    return [dataclasses.replace(channel, kind="joint") if channel in odd else channel for channel in column]


def _read_name(row: int, column: SignalColumn, position: int, name: str, group: str) -> Channel:
    texts = (name, group, column.key)
    levels = [set(split_words(text)) for text in texts]
    words = frozenset().union(*levels)
    kinds = [kind for level in levels if (kind := _kind(level))]
    kind = kinds[0] if kinds else "joint" if "arm" in words else "unknown"
    if (
        kind == "joint"
        and len(kinds) > 1
        and kinds[1] in ("gripper", "body")
        and not levels[0] & (_JOINT - {"joint", "j"})
    ):
        kind = kinds[1]  # joint_0 in a group called hand
    if kind == "pose" and "body" in kinds and not words & _TOOL:
        kind = "body"
    rate = next((rate for rate, pattern in _RATES.items() if any(re.fullmatch(pattern, word) for word in words)), "")
    if (
        (column.role == "state" and words & _COMMANDED)
        or name.lower().endswith("current")
        or column.key.endswith("current")
    ):
        rate = "other"
    scalar = len(column.names) == 1
    if scalar and kind == "joint" and set(bare_words(words)) <= {"joints", "positions"}:
        kind, rate = "flattened", "other"  # all the joints in one value a frame: a converter's mistake
    return Channel(row, column.key, position, column.role, name, group, scalar, words, kind, rate, _side(texts))


def _kind(words: set[str]) -> str:
    if words & _BODY or ("base" in words and not words & (_TOOL | _JOINT) and words & {*AXES, "theta", "pose", "vel"}):
        return "body"
    if words & _GRIPPER and not words & (_POSE - _TOOL):
        return "gripper"
    if words & _JOINT and not words & {*_TOOL, "pose", "quat", "quaternion"} and not words >= {"q", "w"}:
        return "pose" if words & {*AXES} and words & {"wrist", "q"} else "joint"
    return "pose" if words & (_POSE | _ROTATION) else ""


def _side(texts: tuple[str, ...]) -> str:
    for text in texts:
        words = split_words(text)
        for side in ("left", "right"):
            if side in words or (side[0] in words[:1] and len(words) > 1 and words[1] not in (*AXES, "w")):
                return side
        if numbered := re.search(r"(?:arm|robot|eef)_?([0-9])[_.][a-z]{1,}(?<!pos)(?![a-z])", text.lower()):
            return f"arm {numbered[1]}"
    return ""
