"""Holding episodes out, and deciding from them whether a reward was learned."""

from dataclasses import dataclass, field

import numpy as np
import scipy  # whose stats load when first used, which a dry run is spared

from curate.feedback import counted
from curate.preference.spear.learner import ABSTAINED, PreferenceLearner, fresh_pairs

HELD_OUT = 0.25  # of the episodes
BATCH, GROWTH = 16, 0.1  # a batch is this large, or this share of the comparisons so far
FEWEST_ANSWERS = 10  # in training, and again among the held-out episodes
CHANCE = 0.01  # at most, of an accuracy this high from a judge that guesses


def hold_out(keys: list[str]) -> np.ndarray:
    """Which episodes, by hashes of their content: copies fall on one side, and new episodes move few others."""
    distinct = sorted(set(keys))
    return np.isin(keys, distinct[: max(1, round(HELD_OUT * len(distinct)))])


@dataclass
class Verdict:
    answers: int  # on pairs of held-out episodes
    correct: int
    refusal: str | None
    tasks: set[int] = field(default_factory=set)  # those that get a reward

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.answers if self.answers else None

    @property
    def interval(self) -> list[float] | None:
        if not self.answers:
            return None
        return list(map(float, scipy.stats.binomtest(self.correct, self.answers).proportion_ci()))


class Trial:
    """`held` marks the frames of held-out episodes. Their pairs are drawn at random, and never steer the choice."""

    def __init__(self, features: np.ndarray, patches: np.ndarray, tasks: np.ndarray, held: np.ndarray, seed: int):
        self.learner = PreferenceLearner(features, patches, tasks, seed=seed)
        self._features, self._tasks, self._held = features, tasks, held
        self._random = np.random.default_rng([seed, 1])

    def _learn(self, pairs: np.ndarray, answers: np.ndarray) -> np.ndarray:
        training = ~self._held[pairs].any(axis=1)
        self.learner.learn(pairs[training], answers[training])
        return answers[training]

    def is_untestable(self, pairs: np.ndarray, answers: np.ndarray) -> bool:
        """Whether the held-out frames, which serve once each, can no longer give enough answers."""
        tested = self._held[pairs].all(axis=1)
        unused = np.setdiff1d(np.flatnonzero(self._held), pairs[tested])
        possible = np.count_nonzero(answers[tested]) + (np.bincount(self._tasks[unused]) // 2).sum()
        return int(possible) < FEWEST_ANSWERS

    def next_batch(self, pairs: np.ndarray, answers: np.ndarray, most: int) -> np.ndarray:
        count = min(most, max(BATCH, round(GROWTH * len(pairs))))
        total, tests = len(pairs) + count, pairs[self._held[pairs].all(axis=1)]
        due = int(min(total / 3, 40 + total / 10))  # a third at first, since the test needs a fixed number
        wanted = int(np.clip(due - len(tests), 0, count))
        tests = fresh_pairs(np.flatnonzero(self._held), self._tasks, wanted, tests, self._random)  # so, independent
        self._learn(pairs, answers)
        return np.vstack([self.learner.choose(count - len(tests), np.flatnonzero(~self._held)), tests])

    def conclude(self, pairs: np.ndarray, answers: np.ndarray) -> Verdict:
        """Test a reward that has not seen the held-out episodes. Then leave the learner with all the answers."""
        trained = int(np.count_nonzero(self._learn(pairs, answers)))
        tested = self._held[pairs].all(axis=1) & (answers != ABSTAINED)
        gaps = np.array(
            [np.subtract(*self.learner.reward(self._features[p], self._tasks[p[0]])) for p in pairs[tested]]
        )
        verdict = Verdict(len(gaps), int(np.sum(gaps * answers[tested] > 0)), None)
        self.learner.learn(pairs, answers)
        if min(trained, verdict.answers) < FEWEST_ANSWERS:
            verdict.refusal = (
                f"too few answers: {trained:,} to learn from and {verdict.answers:,} to test on, where each needs "
                f"{FEWEST_ANSWERS}"
            )
        elif not _beats_chance(gaps * answers[tested]):
            verdict.refusal = (
                f"it agrees with {verdict.correct:,} of {counted(verdict.answers, 'held-out answer')}, which is no "
                "better than chance could do"
            )
        else:  # a task with poor answers must not ride on the others
            agreement, tasks = self.learner.left_out * answers, np.where(answers, self._tasks[pairs[:, 0]], -1)
            verdict.tasks = {t for t in set(tasks.tolist()) - {-1} if _beats_chance(agreement[tasks == t])}
            verdict.refusal = None if verdict.tasks else "no single task has answers that are better than chance"
        return verdict


def _beats_chance(agreement: np.ndarray) -> bool:
    return scipy.stats.binomtest(int(np.sum(agreement > 0)), len(agreement), alternative="greater").pvalue < CHANCE
