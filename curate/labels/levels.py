"""QCP's equal-frequency levels."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from curate.errors import CurateError, require_choice
from curate.scorers.registry import DIRECTIONS

UNRANKED = -1
UNDEFINED = -2
MAX_BINS = 100
STAGES = 10
POOL = "(pooled)"
EVERYTHING = "(all episodes)"


@dataclass(frozen=True)
class Binning:
    prefer: str
    bins: int = 4
    by: str = "task"  # "task", "none", or the name of a mark
    prompt: bool = False  # whether the level is also in the task text

    def __post_init__(self) -> None:
        require_choice("--prefer", self.prefer, DIRECTIONS)
        if not isinstance(self.bins, int) or not 2 <= self.bins <= MAX_BINS:
            raise CurateError(f"--bins takes a whole number from 2 to {MAX_BINS}; got {self.bins!r}.")

    def edges(self, values: np.ndarray) -> np.ndarray:
        """From the worst level's edge to the best's."""
        sign = 1 if self.prefer == "higher" else -1
        return sign * np.quantile(sign * values.astype(float), np.arange(1, self.bins) / self.bins) + 0.0

    def levels(self, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """A value on an edge gets the better level."""
        sign = 1 if self.prefer == "higher" else -1
        return np.searchsorted(sign * edges, sign * values.astype(float), "right")


def positions_by(keys: Sequence[str], positions: Iterable[int]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for position in positions:
        groups.setdefault(keys[position], []).append(position)
    return groups


def split_small(groups: dict[str, list[int]], fewest: int) -> tuple[dict[str, list[int]], list[int]]:
    """The groups that are large enough, and the members of the others."""
    large = {key: members for key, members in groups.items() if len(members) >= fewest}
    return large, sorted(member for key, members in groups.items() if key not in large for member in members)


def _comparisons(
    keys: Sequence[str], ranked: np.ndarray, bins: int, anchors: Collection[int]
) -> list[tuple[str, list[int], list[int]]]:
    """Each group's name, its episodes, and the episodes that set its edges."""
    members = np.flatnonzero(ranked).tolist()
    everyone = [position for position in members if position not in anchors] or members
    groups = positions_by(keys, everyone)
    large, pool = split_small(groups, bins if len(set(map(keys.__getitem__, members))) > 1 else 0)
    peers = large | {POOL: pool if len(pool) >= bins else everyone}
    binned = positions_by([key if key in large else POOL for key in keys], members)
    return [(key, binned[key], peers[key]) for key in peers if key in binned]


def bin_episodes(
    values: np.ndarray, eligible: np.ndarray, keys: Sequence[str], binning: Binning, anchors: Collection[int] = ()
) -> tuple[np.ndarray, list[dict]]:
    levels, groups = np.where(np.isnan(values), UNDEFINED, UNRANKED).astype(np.int64), []
    for key, members, peers in _comparisons(keys, eligible & ~np.isnan(values), binning.bins, anchors):
        edges = binning.edges(values[peers])
        levels[members] = binning.levels(values[members], edges)
        groups.append({"group": key, "episodes": len(members), "edges": edges.tolist()})
    return levels, groups


def bin_segments(
    values: np.ndarray,
    offsets: np.ndarray,
    eligible: np.ndarray,
    keys: Sequence[str],
    binning: Binning,
    anchors: Collection[int] = (),
) -> tuple[np.ndarray, list[dict]]:
    """Frames are compared with those at the same stage, a tenth of the stretch that has values, of other episodes."""
    defined = ~np.isnan(values)
    levels, stages = np.where(defined, UNRANKED, UNDEFINED).astype(np.int64), np.zeros(len(values), np.int8)
    frames = [start + np.flatnonzero(defined[start:stop]) for start, stop in itertools.pairwise(offsets)]
    for own in filter(len, frames):
        stages[own] = (own - own[0]) * STAGES // (own[-1] + 1 - own[0])
    groups = []
    for key, members, peers in _comparisons(
        keys, eligible & np.array([len(own) > 0 for own in frames]), binning.bins, anchors
    ):
        binned, compared = (np.concatenate([frames[position] for position in group]) for group in (members, peers))
        for stage in np.unique(stages[binned]).tolist():
            edges, here = binning.edges(values[compared[stages[compared] == stage]]), binned[stages[binned] == stage]
            levels[here] = binning.levels(values[here], edges)
            groups.append({"group": key, "stage": stage, "episodes": len(members), "edges": edges.tolist()})
    return levels, groups
