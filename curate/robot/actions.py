"""How the action relates to the state. It may be positions, velocities or deltas, and of any width."""

import numpy as np

from curate.robot.channels import AXES, Channel, Channels, one_source, rows_of
from curate.robot.sample import Sample

MAX_LAG_SECONDS = 0.5


def find_commands(measured: list[Channel], channels: Channels, sample: Sample) -> dict[int, Channel]:
    """The position command of each measured channel that has one, by its place in `measured`."""
    if not measured or measured[0].role != "state":
        return {}
    first = measured[0]
    actions = [channel for channel in channels if channel.role == "action" and not channel.rate]
    alike = [c for c in actions if c.kind == first.kind and c.side in (first.side, "")]
    if first.kind == "pose":
        alike = [c for c in alike if {*c.own_words} & {*AXES} or (not c.name and c.position < 3)]
        alike = [c for c in alike if not c.words & {"rot", "rotation", "quat", "quaternion", "euler", "orientation"}]
    alike = one_source(alike)
    by_name = {channel.signature: channel for channel in alike if channel.signature}
    same_width = one_source(
        [c for c in actions if channels.widths[c.key] == channels.widths[first.key] and not c.scalar]
    )
    by_position = {channel.position: channel for channel in same_width}
    for pairs in (
        {place: by_name[c.signature] for place, c in enumerate(measured) if c.signature in by_name},
        dict(enumerate(alike)) if len(alike) == len(measured) else {},
        {place: by_position[c.position] for place, c in enumerate(measured) if c.position in by_position},
    ):
        if pairs and _followed([measured[place] for place in pairs], list(pairs.values()), sample):
            return pairs
    return {}


def _followed(measured: list[Channel], commands: list[Channel], sample: Sample) -> bool:
    """Most channels must follow, not all: one that does not is a fault to report."""
    state, command = sample.values[rows_of(measured)], sample.values[rows_of(commands)]
    spread = state.std(axis=1)
    moving = spread > 0.05 * spread.max()
    following = (command - state).std(axis=1) < 0.6 * spread
    if moving.any() and following[moving].mean() >= 0.5:
        return True
    # An arm that stays put whatever it is told. In another unit, it would move little but in step.
    widest = command.std(axis=1).argmax()
    alike = measured[0].kind == commands[0].kind == "joint"
    return bool(
        alike and spread.max() < 0.05 * command[widest].std() and abs(correlation(state[widest], command[widest])) < 0.3
    )


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def lagged_error(command: np.ndarray, state: np.ndarray, fps: float) -> np.ndarray:
    """Command minus state, (frames, channels), at the lag that aligns their movements best."""
    frames = len(state)
    errors = [
        command[: frames - lag] - state[lag:] for lag in range(min(round(MAX_LAG_SECONDS * fps), frames // 2) + 1)
    ]
    return min(errors, key=lambda error: error.var(axis=0).sum())


def arm_actions(channels: Channels, sample: Sample) -> list[Channel]:
    """The action without its grippers."""
    actions = [c for c in channels if c.role == "action" and c.kind not in ("gripper", "body") and c.rate != "other"]
    usable = [c for c in actions if not sample.unused[c.row]]
    return [c for c in one_source(usable) if not (c.kind == "unknown" and sample.two_valued(c.row))]


def are_positions(actions: list[Channel], sample: Sample) -> bool:
    """Velocities and deltas hover about zero; positions stay away from it."""
    if not actions or any(channel.rate for channel in actions):
        return False
    values = sample.values[rows_of(actions)]
    return bool((np.abs(values.mean(axis=1)) > 1.5 * values.std(axis=1)).any())
