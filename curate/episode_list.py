"""Episode lists as people type them: `0-9,14`."""

import numbers
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable

from curate.errors import CurateError

EpisodeList = str | int | Iterable[int]

_ITEM = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def parse_episodes(episodes: EpisodeList, existing: Collection[int]) -> list[int]:
    """The distinct episodes named, in order. A range may span a gap in the numbering, but its ends must exist."""
    chosen: set[int] = set()
    ordered = sorted(existing)
    for first, last in _ranges(episodes):
        for end in (first, last):
            if end not in existing:
                raise CurateError(f"There is no episode {end}. The dataset has {format_episodes(existing, 12)}.")
        chosen.update(ordered[bisect_left(ordered, first) : bisect_right(ordered, last)])
    if not chosen:
        raise CurateError("The episode list is empty. Write it like 0-9,14.")
    return sorted(chosen)


def _ranges(episodes: EpisodeList) -> list[tuple[int, int]]:
    if not isinstance(episodes, str):
        items = list(episodes) if isinstance(episodes, Iterable) else [episodes]
        for item in items:
            if isinstance(item, bool) or not isinstance(item, numbers.Integral):
                raise CurateError(f"Episode numbers are integers; got {item!r}.")
        return [(int(item), int(item)) for item in items]
    ranges = []
    text = re.sub(r"\s*[-\u2010-\u2015]\s*", "-", episodes.strip().strip("[]()"))
    for part in filter(None, re.split(r"[,;\s]+", text)):
        match = _ITEM.fullmatch(part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise CurateError(f"{part!r} is not an episode number or a rising range. Write the list like 0-9,14.")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return ranges


def format_episodes(episodes: Iterable[int], limit: int | None = None) -> str:
    """The shortest list that names the episodes, cut after `limit` ranges."""
    runs: list[list[int]] = []
    for episode in sorted(episodes):
        if runs and episode == runs[-1][1] + 1:
            runs[-1][1] = episode
        else:
            runs.append([episode, episode])
    text = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs[:limit])
    return f"{text},..." if limit and len(runs) > limit else text
