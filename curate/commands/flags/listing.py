"""Which episodes to look at first, and why. Each reason stands alone: nothing is added up into a grade."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from curate.commands.flags.basis import KINDS, Found, Peers, Reason
from curate.commands.flags.checks import Checks
from curate.commands.flags.video import unwatchable, video_reasons
from curate.commands.workspace import Workspace
from curate.labels.label import INFLUENCE, MARK, PROGRESS
from curate.scorers.copies import duplicate

__all__ = ["KINDS", "Checks", "Flagged", "Reason", "flag_episodes", "found_by"]

# Limits, against the median of the episode's task.
JERK_TIMES = 1.5
NOISE_TIMES = 2.5
LENGTH_TIMES = 2.0
SCORE_TIMES = 3.0
IDLE_SECONDS_MORE = 1.0
PAUSE_SECONDS_MORE = 2.0
SHORTEST_WAIT_SECONDS = 1.5
COMPLETE_ENOUGH = 0.75

# What the list measures itself, or has better words for.
_COVERED = {"jerk", "speed", "completion_time", "idle_start", "idle_end", "pauses", "duplicate"}
_COVERED |= {"frozen_video", "blur", "exposure"}


@dataclass(frozen=True)
class Flagged:
    episode: int
    reasons: list[Reason]


def flag_episodes(space: Workspace, checks: Checks) -> list[Flagged]:
    """The episodes worth a look, by their gravest kind of reason and then its size. Call `space.screen()` first."""
    peers = Peers.by_task(space.facts)
    reasons = [_unusable(space), unwatchable(space), _copies(space, checks.copies), _motion(space, checks, peers)]
    reasons += [video_reasons(space, label, peers) for label in space.episode_labels.values()]
    return _in_order(space, *reasons, _stored(space, peers))


def found_by(space: Workspace, names: Sequence[str]) -> list[Flagged]:
    """The part of the list that comes from the parts of these stored scores: cameras, and copies."""
    if not (labels := [label for name in names if (label := space.labels[name]).parts]):
        return []
    peers = Peers.by_task(space.facts)
    copies = [_copies(space, label.parts) for label in labels if label.attribute == duplicate.name]
    return _in_order(space, *copies, *(video_reasons(space, label, peers) for label in labels))


def _in_order(space: Workspace, *reasons: Iterator[Found]) -> list[Flagged]:
    def gravity(reason: Reason) -> tuple[int, float]:
        return KINDS.index(reason.kind), -reason.size

    found: dict[int, list[Reason]] = {}
    for position, reason in itertools.chain(*reasons):
        found.setdefault(space.episodes[position], []).append(reason)
    flagged = [Flagged(episode, sorted(own, key=gravity)) for episode, own in found.items()]
    return sorted(flagged, key=lambda each: (gravity(each.reasons[0]), each.episode))


def _unusable(space: Workspace) -> Iterator[Found]:
    """A known failure needs no second look."""
    for position, (fact, why, outcome) in enumerate(zip(space.facts, space.unranked, space.success, strict=True)):
        if fact.fault:
            yield position, Reason("unreadable", fact.fault)
        elif why and outcome is not False:
            yield position, Reason("incomplete", why, 1 / (1 + fact.duration))


def _copies(space: Workspace, copies: Mapping[int, Mapping[str, float]]) -> Iterator[Found]:
    for episode, parts in copies.items():
        for source, share in parts.items():
            text = f"a copy of {source}" if share > 0.9 else f"{share:.0%} of it repeats {source}"
            yield space.rows.position[episode], Reason("duplicate", text, share)


def _motion(space: Workspace, checks: Checks, peers: Peers) -> Iterator[Found]:
    shake, noise, before, after, pause = checks.columns
    shaky = dict(peers.multiples(shake, JERK_TIMES))
    for position, times in (dict(peers.multiples(noise, NOISE_TIMES)) | shaky).items():
        what = "jerk" if position in shaky else "frame-to-frame jitter"
        yield position, Reason("jerk", f"{what} {times:.1f}x {peers.median_name(position)}", times)
    for seconds, kind, more, words in (
        (before, "idle", IDLE_SECONDS_MORE, "{:.1f} s idle at the start"),
        (after, "idle", IDLE_SECONDS_MORE, "{:.1f} s idle at the end"),
        (pause, "pause", PAUSE_SECONDS_MORE, "a pause of {:.1f} s"),
    ):
        for position in np.flatnonzero(seconds > (peers.medians(seconds) + more).clip(SHORTEST_WAIT_SECONDS)).tolist():
            yield position, Reason(kind, words.format(seconds[position]), float(seconds[position]))
    durations = np.array([fact.duration or np.nan for fact in space.facts])
    for position, times in peers.multiples(durations, LENGTH_TIMES):
        if space.success[position] is not False:
            text = f"takes {durations[position]:.1f} s, {times:.1f}x {peers.median_name(position)}"
            yield position, Reason("length", text, times)


def _stored(space: Workspace, peers: Peers) -> Iterator[Found]:
    for name, label in space.episode_labels.items():
        values = label.values.astype(float)
        if label.producer == PROGRESS:
            whose = "" if name == "completion" else f" ({name})"
            for position in np.flatnonzero(values < COMPLETE_ENOUGH).tolist():
                if space.success[position] is not False:
                    share = float(values[position])
                    yield position, Reason("progress", f"progress stops at {share:.0%}{whose}", 1 - share)
        elif label.runs is not None:  # a relative score has no zero to take multiples from
            kind = "influence" if label.producer == INFLUENCE else "score"
            for position, spreads in peers.excesses(-values):
                yield position, Reason(kind, f"{name} far below {peers.median_name(position)}", spreads)
        elif label.producer != MARK and label.attribute not in _COVERED and label.binning.prefer == "lower":
            for position, times in peers.multiples(values, SCORE_TIMES):
                yield position, Reason("score", f"{name} {times:.1f}x {peers.median_name(position)}", times)
