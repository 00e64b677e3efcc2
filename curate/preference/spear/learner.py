"""Choosing comparisons, and learning a reward from the answers."""

import numpy as np
from numpy.typing import ArrayLike

from curate.errors import CurateError, require_choice
from curate.preference.spear.answerability import Looks, answer_chances
from curate.preference.spear.coverage import facility_location, pair_similarity
from curate.preference.spear.reward import MEMBERS, Embedding, RewardEnsemble, entropy, information_gain, relevance

FIRST, SECOND, ABSTAINED = 1, -1, 0
RULES = ("combined", "entropy", "answerability", "random")
CANDIDATES = 2000  # random pairs that are scored for a batch
SHORTLIST = 10  # times the batch: the best of them, which facility location thins out
POWER = 2  # on the chance of an answer: fewer abstentions than at 1, for about the same accuracy


class PreferenceLearner:
    """SPEAR's query choice and reward model over a fixed set of frames, for any judge.

    `features` is (frames, n). `patches` is (frames, patches, channels), such as a thumbnail's pixels; without it, each
    feature stands for a patch. `tasks` numbers the frames' tasks, and only frames of one task are compared.
    """

    def __init__(
        self,
        features: np.ndarray,
        patches: np.ndarray | None = None,
        tasks: np.ndarray | None = None,
        rule: str = "combined",
        seed: int = 0,
    ) -> None:
        require_choice("rule", rule, RULES)
        if np.ndim(features) != 2 or len(features) < 2 or not np.isfinite(features).all():
            raise CurateError("The features must be finite, with a row for each of two or more frames.")
        self._embed, self._rule, self._random = Embedding(features), rule, np.random.default_rng([seed, len(features)])
        self._points = self._embed(features)
        patches = (features / (features.std(axis=0) + 1e-6))[..., None] if patches is None else patches
        self._looks = Looks(self._points, patches)
        self._tasks = np.zeros(len(features), int) if tasks is None else np.asarray(tasks)
        self._ensemble = RewardEnsemble(self._points.shape[1], seed)
        self.learn([], [])

    def learn(self, pairs: ArrayLike, answers: ArrayLike) -> None:
        """From all comparisons so far, oldest first: two frame numbers, and 1 (first), -1 (second) or 0 (abstained)."""
        self._pairs, self._answers = np.asarray(pairs, int).reshape(-1, 2), np.asarray(answers, int)
        if self._answers.shape != (len(self._pairs),) or (np.abs(self._answers) > 1).any():
            raise CurateError("Give one answer for each pair: 1 for its first frame, -1 for its second, or 0.")
        first, second = self._pairs.T
        # Each pair's difference in reward, as predicted without its own answer.
        self.left_out = self._ensemble.fit(self._points[first], self._points[second], self._tasks[first], self._answers)

    def reward(self, features: np.ndarray, task: int = 0) -> np.ndarray:
        """Of any frames, in logits. Only differences within a task mean anything."""
        return self._ensemble.mean(self._embed(features), task)

    def choose(self, count: int, among: ArrayLike | None = None) -> np.ndarray:
        """Up to `count` pairs that have not been asked, as (pairs, 2). `among` limits the frames."""
        frames = np.arange(len(self._points)) if among is None else np.asarray(among, int)
        most = max(CANDIDATES, 2 * SHORTLIST * count)
        # Or the same few extreme frames would be asked about again and again, and their quirks learned.
        pairs = fresh_pairs(frames, self._tasks, most, self._pairs, self._random)
        if len(pairs) < SHORTLIST * count:
            pairs = random_pairs(frames, self._tasks, most, self._pairs, self._random)
        if self._rule == "random" or not 0 < count < len(pairs):
            return pairs[:count]
        worth = self._worth(pairs)
        best = np.argsort(-worth, kind="stable")[: SHORTLIST * count]
        similarity = pair_similarity(*self._points[pairs[best].T])
        return pairs[best[facility_location(similarity, worth[best], count)]]

    def _worth(self, pairs: np.ndarray) -> np.ndarray:
        means, members = np.zeros(len(self._points)), np.zeros((len(self._points), MEMBERS), np.float32)
        used = np.unique(pairs)
        for task in np.unique(self._tasks[used]).tolist():
            own = used[self._tasks[used] == task]
            means[own] = self._ensemble.mean(self._points[own], task)
            members[own] = self._ensemble.members(self._points[own], task)
        first, second = pairs.T
        gaps = members[first] - members[second]
        if self._rule == "entropy":
            return entropy(gaps)
        asked = self._looks.cues(self._pairs, self.left_out)  # a fitted gap would give its answer away
        candidates = self._looks.cues(pairs, means[first] - means[second])
        chances = answer_chances(asked, self._answers != ABSTAINED, candidates)
        if self._rule == "answerability":
            return chances
        return chances**POWER * information_gain(gaps) * relevance(gaps, members[used])


def ordered(pairs: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The pairs that were answered, each with its preferred frame first."""
    return np.where((answers == FIRST)[:, None], pairs, pairs[:, ::-1])[answers != ABSTAINED]


def fresh_pairs(
    frames: np.ndarray, tasks: np.ndarray, count: int, asked: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Up to `count` random pairs, each within a task, in which no frame serves twice or has been `asked` about."""
    frames = random.permutation(np.setdiff1d(frames, asked))
    pairs = frames[np.argsort(tasks[frames], kind="stable")][: len(frames) // 2 * 2].reshape(-1, 2)
    return random.permutation(pairs[tasks[pairs[:, 0]] == tasks[pairs[:, 1]]])[:count]


def random_pairs(
    frames: np.ndarray, tasks: np.ndarray, count: int, asked: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Up to `count` distinct pairs of these frames, each within a task, and none of them among the `asked`."""
    frames = frames[np.argsort(tasks[frames], kind="stable")]
    first = random.integers(len(frames), size=count) if len(frames) else np.zeros(0, int)
    starts, stops = (np.searchsorted(tasks[frames], tasks[frames[first]], side) for side in ("left", "right"))
    pairs = frames[np.column_stack([first, random.integers(starts, stops)])]
    codes, taken = (np.sort(each, axis=1) @ [len(tasks), 1] for each in (pairs, asked))
    fresh = np.sort(np.unique(codes, return_index=True)[1])
    return pairs[fresh[(pairs[fresh, 0] != pairs[fresh, 1]) & ~np.isin(codes[fresh], taken)]]
