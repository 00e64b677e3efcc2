"""A stand-in for a vision-language model, for benchmarks and recipes."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

ABSTAINS, ACCURACY = 0.555, 0.923  # the paper's figures, for random queries and for the answers given
STEEPNESS = 3.0  # of the chance of an answer, against the logarithm of the gap


class SimulatedJudge:
    """Abstains and errs more often, the smaller the true gap in progress.

    It is calibrated on `gaps`, those of random pairs, to abstain and err on them as often as the paper's models did.
    """

    def __init__(self, gaps: np.ndarray, seed: int = 0) -> None:
        gaps = np.abs(gaps)
        bounds = 1e-6 * gaps.max(), 10 * gaps.max()
        self.threshold = brentq(lambda threshold: 1 - _answers(gaps / threshold).mean() - ABSTAINS, *bounds)
        answered = _answers(gaps / self.threshold)
        self.blur = brentq(lambda blur: np.average(expit(gaps / blur), weights=answered) - ACCURACY, *bounds)
        self._random = np.random.default_rng(seed)

    def answer_chance(self, gaps: np.ndarray) -> np.ndarray:
        return _answers(np.abs(gaps) / self.threshold)

    def __call__(self, gaps: np.ndarray) -> np.ndarray:
        """For each pair's first progress minus its second: 1 (first), -1 (second) or 0 (abstained)."""
        answers, picks_first = self._random.random((2, len(gaps))) < [self.answer_chance(gaps), expit(gaps / self.blur)]
        return np.where(picks_first, 1, -1) * answers


def _answers(ratios: np.ndarray) -> np.ndarray:
    return ratios**STEEPNESS / (1 + ratios**STEEPNESS)
