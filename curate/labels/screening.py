"""Which episodes take no part in a ranking, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from curate.labels.aborted import FEWEST_PEERS, look_aborted, timed_out
from curate.labels.levels import positions_by, split_small

FEWEST_FRAMES = 8
BARELY = 0.1  # of the task's median extent

FAILED = "it failed"


@dataclass(slots=True)
class Facts:
    """What screening needs to know of an episode."""

    task: str
    task_numbers: list[int]
    fault: str | None = None
    recorded_success: bool | None = None
    success_frame: int | None = None
    span: slice = field(default_factory=lambda: slice(None))
    between_idle_ends: slice | None = None
    active_frames: int = 0
    seconds: float = 0.0  # of the whole recording
    duration: float = 0.0  # of the active span
    extent: float = 0.0
    mean_speed: float = 0.0
    moves: bool = False
    outline: np.ndarray | None = None


def outcomes(facts: Sequence[Facts], marked: np.ndarray | None) -> list[bool | None]:
    """A mark overrides the success column. A column that is never true says nothing."""
    recorded = [fact.recorded_success for fact in facts]
    if not any(recorded):
        recorded = [None] * len(facts)
    if marked is None:
        return recorded
    return [old if np.isnan(mark) else bool(mark) for old, mark in zip(recorded, marked, strict=True)]


def unranked_reasons(facts: Sequence[Facts], success: Sequence[bool | None]) -> list[str | None]:
    reasons = [_own_reason(fact, outcome) for fact, outcome in zip(facts, success, strict=True)]
    sound = (position for position, reason in enumerate(reasons) if not reason)
    tasks, pool = split_small(positions_by([fact.task for fact in facts], sound), FEWEST_PEERS)
    for group in filter(None, [*tasks.values(), pool]):
        one_task = group is not pool
        usual = sorted(facts[position].extent for position in group)[len(group) // 2]
        for position in group:
            if facts[position].extent < BARELY * usual:
                reasons[position] = "it barely moves"
        group = within_time(facts, [position for position in group if not reasons[position]], success)
        durations = np.array([facts[position].duration for position in group])
        outlines = np.array([facts[position].outline for position in group])
        succeeded = np.array([bool(success[position]) for position in group])
        for place in np.flatnonzero(look_aborted(durations, outlines, succeeded, one_task)):
            reasons[group[place]] = f"it looks aborted: it stops part-way, after {durations[place]:.1f} s"
    return reasons


def within_time(facts: Sequence[Facts], group: list[int], success: Sequence[bool | None]) -> list[int]:
    """Of one task's sound episodes, those that did not run out of time."""
    seconds, outlines = (np.array([getattr(facts[at], name) for at in group]) for name in ("seconds", "outline"))
    return [at for at, late in zip(group, timed_out(seconds, outlines), strict=True) if success[at] or not late]


def _own_reason(fact: Facts, success: bool | None) -> str | None:
    if fact.fault:
        return fact.fault
    if success is False:
        return FAILED
    if fact.active_frames < FEWEST_FRAMES:
        return f"it is too short: under {FEWEST_FRAMES} frames"
    return None if fact.moves else "it barely moves"
