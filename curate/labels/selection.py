"""Choosing a share of the episodes, and saying what the cut loses."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from curate.distances import squared_distances
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import counted
from curate.labels.screening import Facts

CHANCE = 0.05  # a loss is reported if a random cut of the same size would have it less often than this
FEWEST_LOST = 3
MOST_COMPARED = 2000
FAR = 3  # times the usual distance between the kept episodes' starts


def how_many(top: str | int | float, available: int) -> int:
    """A count, a percentage such as "70%", or a share below 1."""
    match = re.fullmatch(r"([0-9]{0,12}[.,]?[0-9]{1,18})\s*(%?)", str(top).strip())
    amount = Fraction(match[1].replace(",", ".")) if match else Fraction(0)
    if match and not match[2] and match[1].isdigit() and amount > 0:
        return int(amount)
    share = amount / 100 if match and match[2] else amount if amount < 1 else 0
    if not 0 < share <= 1:
        raise CurateError(f"--top takes a count such as 30, or a percentage up to 100%; got {top!r}.")
    return max(1, math.floor(share * available + Fraction(1, 2)))


def choose(groups: Sequence[list[int]], count: int, badness: np.ndarray) -> list[int]:
    """The least bad of each group. The count is shared by size, and a group that would get none rounds up first."""
    sizes = np.array([len(group) for group in groups])
    quotas, remainders = np.divmod(sizes * min(count, sizes.sum()), sizes.sum())
    quotas[np.lexsort([-remainders, quotas > 0])[: min(count, sizes.sum()) - quotas.sum()]] += 1
    best = (sorted(group, key=badness.__getitem__)[:quota] for group, quota in zip(groups, quotas, strict=True))
    return sorted(position for group in best for position in group)


def tied_at_the_cut(groups: Sequence[list[int]], chosen: list[int], badness: np.ndarray) -> int:
    """How many were left out that are no worse than one that was chosen from their group."""
    kept = np.isin(np.arange(len(badness)), chosen)
    return sum(int(np.isin(badness[own][~kept[own]], badness[own][kept[own]]).sum()) for own in groups)


def losses(episodes: np.ndarray, facts: Sequence[Facts], kept: np.ndarray, usable: np.ndarray) -> list[str]:
    """`usable` marks the episodes whose absence is a loss: failed ones are not missed."""
    found = []
    lost = sorted({fact.task for fact in facts} - {fact.task for fact, stays in zip(facts, kept, strict=True) if stays})
    if lost:
        names = "; ".join(repr(task[:60]) for task in lost[:3]) + "; ..." * (len(lost) > 3)
        found.append(f"The cut loses {counted(len(lost), 'task')} entirely: {names}.")
    places = np.array([at for at in np.argsort(episodes) if usable[at] and facts[at].outline is not None], dtype=int)
    if not kept[places].any() or kept[places].all():
        return found
    if len(stretch := _lost_stretch(kept[places])):
        first, last = episodes[places[stretch[[0, -1]]]]
        found.append(f"The cut loses a stretch of the recording: nothing is kept of episodes {first}-{last}.")
    places = places[:: -(-len(places) // MOST_COMPARED)]
    starts = np.array([outline[0] for at in places if (outline := facts[at].outline) is not None])
    if kept[places].sum() > 1 and len(region := _lost_region(starts, kept[places])):
        which = format_episodes(episodes[places[region]].tolist(), 12)
        found.append(f"The cut loses a region of start states: no kept episode starts as episodes {which} do.")
    return found


def _beyond_chance(size: int, kept: np.ndarray, tries: float) -> bool:
    """Whether a random cut would seldom drop that many given episodes, in so many tries."""
    dropped = len(kept) - kept.sum()
    return size >= FEWEST_LOST and tries * np.prod((dropped - np.arange(size)) / (len(kept) - np.arange(size))) < CHANCE


def _lost_stretch(kept: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(np.r_[True, kept, True])
    longest = np.diff(edges).argmax()
    stretch = np.arange(edges[longest], edges[longest + 1] - 1)
    return stretch if _beyond_chance(len(stretch), kept, kept.sum() + 1) else stretch[:0]


def _lost_region(starts: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The largest neighbourhood that is dropped whole; failing that, episodes that start far from all kept ones."""
    distances = squared_distances(starts, starts).round(9)
    np.fill_diagonal(distances, np.where(kept, np.inf, 0))
    to_kept = distances[:, kept].min(axis=1)
    inside = (distances < to_kept[:, None]) & ~kept[:, None]
    region = np.flatnonzero(inside[inside.sum(axis=1).argmax()])
    if _beyond_chance(len(region), kept, len(kept)):
        return region
    far = np.flatnonzero(~kept & (to_kept > max(FAR**2 * np.quantile(to_kept[kept], 0.9), 0.25)))
    return far if len(far) > 1 else far[:0]
