"""PGPG's labeler: pairs of segments, ordered by the progress made inside each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

THRESHOLDS = 0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6
LOWEST_DEFAULT, SHARE_KEPT = 0.1, 0.25
TRIES = 20  # for a partner in another episode


@dataclass
class Segments:
    """Some of the segments of a set of episodes, as parallel arrays."""

    episode: np.ndarray
    start: np.ndarray
    length: np.ndarray
    score: np.ndarray
    before: np.ndarray  # the progress at which it starts

    def __getitem__(self, rows: np.ndarray) -> "Segments":
        return Segments(*(values[rows] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.episode)

    @classmethod
    def joined(cls, parts: Sequence["Segments"]) -> "Segments":
        return cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))


def segment_scores(curves: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """The gain against each reference, and then the largest. `curves` is (references, frames)."""
    padded = np.pad(curves, ((0, 0), (1, 0)))
    return (padded[:, (starts + length).clip(max=curves.shape[1])] - padded[:, starts]).max(axis=0)


def draw_segments(
    episode: int, curves: np.ndarray, progress: np.ndarray, length: int, count: int, random: np.random.Generator
) -> Segments:
    """With uniform starts. An episode shorter than `length` is one segment."""
    length = min(length, len(progress))
    starts = random.integers(len(progress) - length + 1, size=count)
    scores, before = segment_scores(curves, starts, length), np.r_[0, progress][starts]
    return Segments(np.full(count, episode), starts, np.full(count, length), scores, before)


def draw_candidates(
    first: Segments, second: Segments, count: int, tolerance: float, random: np.random.Generator
) -> tuple[Segments, Segments]:
    """Up to `count` distinct pairs from different episodes, which start within `tolerance` of the same progress."""
    second = second[np.argsort(second.before, kind="stable")]
    low = np.searchsorted(second.before, first.before - tolerance, "left")
    high = np.searchsorted(second.before, first.before + tolerance, "right")
    ours = random.choice(len(first), count * TRIES)
    ours = ours[high[ours] > low[ours]]
    one, other = first[ours], second[random.integers(low[ours], high[ours])]
    names = np.sort([(side.episode << 32) + side.start for side in (one, other)], axis=0)
    distinct = np.sort(np.unique(names, axis=1, return_index=True)[1])
    chosen = distinct[one.episode[distinct] != other.episode[distinct]][:count]
    return one[chosen], other[chosen]


def default_threshold(margins: np.ndarray) -> float:
    """As PGPG does, the largest that keeps enough pairs."""
    return max([LOWEST_DEFAULT, *(each for each in THRESHOLDS if np.mean(margins > each) >= SHARE_KEPT)])


def ordered(one: Segments, other: Segments, threshold: float) -> tuple[Segments, Segments]:
    """The preferred and the rejected segments of the pairs whose scores differ by more than the threshold."""
    both, rows = Segments.joined([one, other]), np.flatnonzero(np.abs(one.score - other.score) > threshold)
    swapped = (other.score > one.score)[rows]
    return both[rows + len(one) * swapped], both[rows + len(one) * ~swapped]
