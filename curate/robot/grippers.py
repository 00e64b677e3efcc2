"""Grippers and hands: their channels, and which way they close."""

from dataclasses import dataclass

import numpy as np

from curate.robot.channels import Channel, Channels, one_source, rows_of
from curate.robot.sample import Sample

_CLOSES_LOW = ("so100", "so101", "so_", "koch", "aloha", "inspire")


@dataclass
class Gripper:
    measured: list[Channel]
    commanded: list[Channel]
    watched: list[Channel]  # whichever shows that it moves: the sensor, unless that is dead
    signal: list[Channel]  # whichever shows the operator's intent: the command, if there is one
    closed: str | None  # "low" or "high"
    evidence: str
    weights: np.ndarray
    low: float
    travel: float

    def closure(self, matrix: np.ndarray) -> np.ndarray:
        """From about 0 (open) to about 1 (closed)."""
        share = (self.weights @ matrix[rows_of(self.signal)] - self.low) / self.travel
        return share if self.closed == "high" else 1 - share


def read_gripper(
    measured: list[Channel], side: str | None, channels: Channels, sample: Sample, robot: str, given: str | None
) -> Gripper | None:
    """`side` is None on a robot with one arm."""
    actions = [channel for channel in channels if channel.role == "action" and not channel.rate]
    commanded = one_source([c for c in actions if c.kind == "gripper" and side in (None, c.side)])
    if not commanded and measured and measured[0].kind != "gripper":
        width, places = channels.widths[measured[0].key], [channel.position for channel in measured]
        commanded = [c for c in one_source(actions) if channels.widths[c.key] == width and c.position in places]
    if not commanded and side is None:
        commanded = [c for c in one_source(actions)[-1:] if c.kind == "unknown" and sample.two_valued(c.row)]
    present = [group for group in (measured, commanded) if group]
    if not present:
        return None
    moving = [group for group in present if sample.ranges(rows_of(group)).any()] or present
    signal = moving[-1]
    values = sample.values[rows_of(signal)]
    centred = values - values.mean(axis=1, keepdims=True)
    weights = np.where(centred @ centred[np.ptp(values, axis=1).argmax()] < 0, -1.0, 1.0) / len(
        signal
    )  # mirrored fingers
    combined = weights @ values
    low, travel = float(combined.min()), float(np.ptp(combined))
    start = np.mean([weights @ episode[rows_of(signal), 0] for episode in sample.episodes])
    closed, evidence = (
        (given, "--gripper-closed") if given else _direction(signal, robot, (start - low) / (travel or 1))
    )
    return Gripper(measured, commanded, moving[0], signal, closed, evidence, weights, low, travel or 1)


def _direction(signal: list[Channel], robot: str, start: float) -> tuple[str | None, str]:
    words = frozenset().union(*(channel.words for channel in signal))
    if words & {"close", "closed", "closure", "closedness"}:
        return "high", "the name says so"
    if any(name in robot for name in _CLOSES_LOW):
        return "low", "the robot type"
    if len(signal) == 1 and words & {"open", "opening", "openness", "width", "distance", "aperture"}:
        return "low", "the name says so"
    if abs(start - 0.5) > 0.2:
        return "high" if start < 0.5 else "low", "episodes are taken to start with it open"
    return None, "episodes start with it half open"
