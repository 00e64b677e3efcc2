"""What a reason is, and whom an episode is compared with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from curate.labels.levels import positions_by, split_small
from curate.labels.screening import Facts

# From the gravest down.
KINDS = (
    "unreadable",
    "video",
    "duplicate",
    "incomplete",
    "progress",
    "jerk",
    "idle",
    "pause",
    "length",
    "influence",
    "score",
)

FEWEST_PEERS = 5
SPREADS = 3.0  # an outlier lies at least so far from the median
NORMAL_SPREAD = 1.48  # standard deviations in a median absolute deviation


@dataclass(frozen=True)
class Reason:
    kind: str
    text: str
    size: float = 1.0  # orders the reasons of one kind, and means nothing between kinds


Found = tuple[int, Reason]  # with the episode's position


@dataclass
class Peers:
    """The episodes of the same task or, for a task of only a few, all episodes."""

    tasks: np.ndarray  # a number for each episode; -1 where the task is too small

    @classmethod
    def by_task(cls, facts: Sequence[Facts]) -> "Peers":
        large, _ = split_small(positions_by([fact.task for fact in facts], range(len(facts))), FEWEST_PEERS)
        tasks = np.full(len(facts), -1)
        for number, members in enumerate(large.values()):
            tasks[members] = number
        return cls(tasks)

    def median_name(self, position: int) -> str:
        return "the task's median" if self.tasks[position] >= 0 else "the dataset's median"

    def medians(self, values: np.ndarray) -> np.ndarray:
        """For each episode, that of its peers' finite values. One sort serves thousands of tasks."""
        finite = np.isfinite(values)
        if not finite.any():
            return np.full(len(values), np.nan)
        tasks, known = self.tasks[finite], values[finite]
        order = np.lexsort((known, tasks))
        first, stop = (np.searchsorted(tasks[order], self.tasks, side) for side in ("left", "right"))
        middle = known[order].take([(first + stop - 1) // 2, (first + stop) // 2], mode="clip").mean(axis=0)
        return np.where((self.tasks >= 0) & (stop - first >= FEWEST_PEERS), middle, np.median(known))

    def spreads(self, values: np.ndarray) -> np.ndarray:
        return NORMAL_SPREAD * self.medians(np.abs(values - self.medians(values)))

    def excesses(self, values: np.ndarray) -> Iterator[tuple[int, float]]:
        """The outliers above the median, and by how many spreads."""
        excess, spread = values - self.medians(values), self.spreads(values)
        for position in np.flatnonzero((excess > SPREADS * spread) & (spread > 0)).tolist():
            yield position, float(excess[position] / spread[position])

    def multiples(self, values: np.ndarray, times: float) -> Iterator[tuple[int, float]]:
        """The outliers over so many times the median, and how many times."""
        logs = np.log(np.where(values > 0, values, np.nan))
        excess = logs - self.medians(logs)
        for position in np.flatnonzero(excess > np.maximum(np.log(times), SPREADS * self.spreads(logs))).tolist():
            yield position, float(np.exp(excess[position]))
