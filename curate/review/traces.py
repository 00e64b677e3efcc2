"""An episode's signals as they were recorded, sorted into plots by the part of the robot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curate.review.packing import curve
from curate.robot.channels import Channel, rows_of
from curate.robot.reading import Robot

MOST_CURVES = 16  # in one plot
MOST_PLOTS = 12
SKETCH_POINTS = 48
SKETCH_COLOURS = ("#4c78d8", "#e8833a", "#2aa889", "#d6536d", "#8f6bd0")

_WORD_START = re.compile(r"(?<=[._/ ])[A-Za-z]|(?<=[a-z])[A-Z]")


@dataclass
class Plot:
    title: str
    unit: str | None
    channels: list[Channel]
    commands: Mapping[Channel, Channel] = field(default_factory=dict)

    def drawn(self, matrix: np.ndarray) -> dict[str, Any]:
        curves = [
            {"name": name, "values": curve(matrix[channel.row])}
            | ({"command": curve(matrix[self.commands[channel].row])} if channel in self.commands else {})
            for channel, name in zip(self.channels, _short_names(self.channels), strict=True)
        ]
        return {"title": self.title, "unit": self.unit, "curves": curves}


def plots_of(robot: Robot) -> list[Plot]:
    plots = [plot for plot in _parts(robot) if plot.channels]
    shown = {channel for plot in plots for channel in (*plot.channels, *plot.commands.values())}
    others: dict[str, list[Channel]] = {}
    for channel in sorted(robot.channels, key=lambda channel: channel.role == "environment"):
        wanted = channel.role != "state" or not shown
        if wanted and channel not in shown and robot.sample.ranges([channel.row])[0] > 0:
            others.setdefault(channel.role if channel.scalar else channel.key, []).append(channel)
    plots += [Plot(title.removeprefix("observation."), None, channels) for title, channels in others.items()]
    return [
        Plot(plot.title, plot.unit, plot.channels[first : first + MOST_CURVES], plot.commands)
        for plot in plots
        for first in range(0, len(plot.channels), MOST_CURVES)
    ][:MOST_PLOTS]


def _parts(robot: Robot) -> Iterator[Plot]:
    """The arm that moves most comes first."""
    travel = {id(arm): robot.sample.ranges(rows_of(arm.channels_in(robot.space))).sum() for arm in robot.arms}
    for arm in sorted(robot.arms, key=lambda arm: -travel[id(arm)]):
        side, path = f"{arm.parts.side} ".lstrip(), arm.channels_in(robot.space)
        commands = {path[place]: command for place, command in arm.commands.items()}
        yield Plot(f"{side}joints", arm.joint_unit.name if arm.joint_unit else None, arm.parts.joints, commands)
        yield Plot(f"{side}position", arm.length_unit, arm.pose.position, commands)
        yield Plot(f"{side}orientation", None, arm.pose.orientation.channels if arm.pose.orientation else [])
        if not arm.parts.joints and not arm.pose.position:
            yield Plot(f"{side}state", None, path, commands)
        if arm.gripper:
            measured, commanded = arm.gripper.measured, arm.gripper.commanded
            paired = dict(zip(measured, commanded, strict=True)) if len(measured) == len(commanded) else {}
            title = "hand" if len(measured) > 2 else "gripper"
            yield Plot(side + title, None, measured or commanded, paired)
    yield Plot("body", None, robot.body)


def _short_names(channels: Sequence[Channel]) -> list[str]:
    """Without the words that all start with, such as left_ or kRightHand. A number keeps the word before it."""
    names = [str(channel).removeprefix("observation.").removesuffix(".pos") for channel in channels]
    starts = [{name[: match.start()] for match in _WORD_START.finditer(name)} for name in names]
    cut = max(map(len, set.intersection(*starts)), default=0) if len(names) > 1 else 0
    return [name[cut:] for name in names]


def sketch(robot: Robot, matrix: np.ndarray) -> bytes:
    """An SVG of the channels that move most, which stands in for the thumbnail of an episode without footage."""
    rows = rows_of([channel for arm in robot.arms for channel in arm.channels_in(robot.space)] or robot.channels)
    rows = [rows[place] for place in np.argsort(-robot.sample.ranges(rows))[: len(SKETCH_COLOURS)]]
    frames = np.linspace(0, matrix.shape[1] - 1, SKETCH_POINTS).astype(int)
    values = np.nan_to_num(matrix[rows][:, frames], posinf=0, neginf=0)
    values = values - values[:, :1]
    low, high = values.min(initial=0), values.max(initial=0)
    lines = "".join(
        f'<polyline stroke="{colour}" points="{" ".join(f"{4 + 2 * x},{y:.0f}" for x, y in enumerate(row))}"/>'
        for row, colour in zip(68 - 60 * (values - low) / (high - low or 1), SKETCH_COLOURS, strict=False)
    )
    style = 'fill="none" stroke-width="2" stroke-linejoin="round"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 102 76" {style}>{lines}</svg>'.encode()
