"""Whether two datasets' columns mean the same."""

from pathlib import Path

from curate.errors import CurateError
from curate.robot.reading import Robot


def require_same_robot(ours: Robot, theirs: Robot, where: Path) -> None:
    advice = "It must be recorded with the dataset's own set-up."
    for key in ours.channels.widths.keys() & theirs.channels.widths.keys():
        first, second = ([channel for channel in robot.channels if channel.key == key] for robot in (ours, theirs))
        if len(first) != len(second):
            raise CurateError(f"{key} has {len(second)} values in {where}, and {len(first)} in the dataset. {advice}")
        names = {channel.name for channel in first}
        for own, twin in zip(first, second, strict=True):
            known = "unknown" not in (own.kind, twin.kind)
            if (known and (own.kind, own.rate) != (twin.kind, twin.rate)) or twin.name in names - {own.name}:
                raise CurateError(f"Where the dataset's {key} has {own}, that of {where} has {twin}. {advice}")
    for arms in zip(ours.arms, theirs.arms, strict=False):
        units = [arm.joint_unit and arm.joint_unit.name for arm in arms]
        if all(units) and units[0] != units[1]:
            raise CurateError(
                f"The dataset's joints are in {units[0]}, and those of {where} in {units[1]}. Convert one or, if a "
                "reading is wrong, correct it with `curate inspect --joint-unit`."
            )
