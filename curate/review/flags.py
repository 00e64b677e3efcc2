"""Which episodes to look at first, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from curate.dataset.frames import Frames
from curate.errors import Undefined
from curate.labels.levels import positions_by, split_small
from curate.robot.episode import Episode
from curate.robot.motion import Motion
from curate.scorers.basic import jerk

if TYPE_CHECKING:
    from curate.commands.workspace import Workspace

# From the gravest down.
KINDS = ("unreadable", "video", "duplicate", "incomplete", "progress", "jerk", "idle", "pause", "length", "influence")


@dataclass(frozen=True)
class Reason:
    kind: str
    text: str
    size: float = 1.0  # how far past its limit; it orders reasons of one kind only


@dataclass(frozen=True)
class Flagged:
    episode: int
    reasons: list[Reason]


class Checks:
    """A visitor that measures what the list needs, so that it works before anything is scored."""

    def __init__(self, space: "Workspace") -> None:
        self.rows: list[tuple[float, float, float]] = []

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        row = (np.nan, np.nan, np.nan)
        if motion and motion.arms and motion.movements:
            episode = Episode(motion, span)
            try:
                row = (float(jerk(episode)), episode.idle_start, episode.idle_end)
            except Undefined:
                pass
        self.rows.append(row)


def flag_episodes(space: "Workspace", checks: Checks) -> list[Flagged]:
    """The episodes worth a look, gravest kind of reason first. Call `space.screen()` before."""
    found: dict[int, list[Reason]] = {}
    for position, reason in _reasons(space, checks):
        found.setdefault(space.episodes[position], []).append(reason)
    flagged = [Flagged(episode, sorted(reasons, key=_order)) for episode, reasons in found.items()]
    return sorted(flagged, key=lambda each: (_order(each.reasons[0]), each.episode))


def _order(reason: Reason) -> tuple[int, float]:
    return KINDS.index(reason.kind), -reason.size


def _reasons(space: "Workspace", checks: Checks) -> Iterator[tuple[int, Reason]]:
    for position, why in enumerate(space.unranked):
        if why and space.success[position] is not False:
            yield position, Reason("unreadable" if space.facts[position].fault else "incomplete", why)
    values = np.array(checks.rows)
    sound = np.flatnonzero(np.isfinite(values).all(axis=1)).tolist()
    tasks, pool = split_small(positions_by([fact.task for fact in space.facts], sound), 5)
    for group in filter(None, [*tasks.values(), pool]):
        usual = np.median(values[group], axis=0)
        for position in group:
            shake, before, after = values[position]
            if shake > 2 * usual[0] > 0:
                yield position, Reason("jerk", f"jerk {shake / usual[0]:.1f}x the task's median", shake / usual[0])
            for seconds, typical, where in ((before, usual[1], "start"), (after, usual[2], "end")):
                if seconds > typical + 2:
                    yield position, Reason("idle", f"{seconds:.1f} s idle at the {where}", seconds)
    if completion := space.labels.get("completion"):
        for position in np.flatnonzero(completion.values < 0.7).tolist():
            share = float(completion.values[position])
            yield position, Reason("progress", f"progress stops at {share:.0%}", 1 - share)
