"""What the user can say about the robot, overriding what curate works out."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from curate.errors import CurateError, did_you_mean, require_choice

AUTO = "auto"

CHOICES = {
    "robot": ("so100", "so101", "franka", "other"),
    "joint_unit": ("radians", "degrees", "normalized", "ticks"),
    "length_unit": ("m", "cm", "mm"),
    "rotation": ("xyzw", "wxyz", "euler", "axis-angle"),
    "gripper_closed": ("low", "high"),
}
PER_ARM = ("joints", "gripper", "pose", "eef_link")


class RobotOptions(TypedDict, total=False):
    robot: str | None
    joint_unit: str | None
    length_unit: str | None
    rotation: str | None
    gripper_closed: str | None
    joints: str | Sequence[str] | None
    gripper: str | Sequence[str] | None
    pose: str | Sequence[str] | None
    urdf: str | os.PathLike[str] | None
    eef_link: str | Sequence[str] | None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def merge_options(remembered: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in force, as plain JSON. `auto` forgets one. A URDF is kept as its joints, not as a path."""
    merged = dict(remembered)
    for name, value in given.items():
        if name not in (known := RobotOptions.__annotations__):
            raise CurateError(f"There is no option {name!r}.{did_you_mean(name, known)}")
        if value in (AUTO, [AUTO], (AUTO,)):
            merged.pop(name, None)
        elif value and name == "urdf":
            from curate.robot.urdf import read_urdf

            merged[name] = read_urdf(value)
        elif value:
            merged[name] = value if name not in PER_ARM else [value] if isinstance(value, str) else list(value)
    for name in CHOICES.keys() & merged.keys():
        require_choice(flag(name), merged[name], CHOICES[name])
    return merged
