"""The chance that the judge answers a comparison, from how different its two frames look."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from curate.preference.spear.laplace import fit_posterior, logistic

LEADING = 8  # principal components whose differences count singly
ZONES = 16  # runs of neighbouring patches, likewise
RECENT = 64  # queries that set the temperature
REMEMBERED = 1024  # and that are learned from
TEMPERATURES = 0.5, 5.0
BIAS, SUMMARY, DETAIL, GAP = 1.0, 0.3, 0.1, 1.5  # prior standard deviations of the weights, in logits
SUMMARIES = 3
EXPECTED = 0.7  # the prior mean of the weights on the gap and the summaries, in standard deviations


@dataclass
class Looks:
    points: np.ndarray  # the frames' global features
    patches: np.ndarray  # (frames, patches, channels)

    def cues(self, pairs: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """A row for each pair: the difference in predicted reward, three summaries of the visual one, and details."""
        first, second = pairs.T
        overall = np.abs(self.points[first] - self.points[second])
        local = np.abs(self.patches[first].astype(np.float32) - self.patches[second]).sum(axis=2)
        most = np.sort(local, axis=1)[:, -max(1, local.shape[1] // 16) :]  # a small thing that moved
        summaries = np.linalg.norm(overall, axis=1), local.mean(axis=1), most.mean(axis=1)
        zones = (zone.mean(axis=1) for zone in np.array_split(local, min(ZONES, local.shape[1]), axis=1))
        return np.column_stack([np.abs(gaps), np.sqrt(np.column_stack([*summaries, overall[:, :LEADING], *zones]))])


def temperature(logits: np.ndarray, signs: np.ndarray) -> float:
    """The one that gives the least log loss."""
    return minimize_scalar(lambda value: -log_expit(signs * logits / value).sum(), bounds=TEMPERATURES).x


def answer_chances(asked: np.ndarray, answered: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From the cues of the pairs asked, oldest first. Until answers say otherwise, what differs more is easier."""
    priors = np.r_[GAP, [SUMMARY] * SUMMARIES, [DETAIL] * (candidates.shape[1] - 1 - SUMMARIES)]
    scales = priors / np.r_[1, candidates[:, 1:].std(axis=0) + 1e-9]
    past, future = ((cues - candidates.mean(axis=0)) * scales for cues in (asked[-REMEMBERED:], candidates))
    expected, guesses = (cues[:, : 1 + SUMMARIES].sum(axis=1) * EXPECTED for cues in (past, future))
    signs = np.where(answered[-REMEMBERED:], 1, -1)
    fit = fit_posterior(past @ past.T + BIAS**2, lambda logits: logistic(logits + expected, signs))
    logits = guesses + future @ (past.T @ fit.weights) + BIAS**2 * fit.weights.sum()
    if len(past) < RECENT / 2:
        return expit(logits)
    return expit(logits / temperature((expected + fit.left_out)[-RECENT:], signs[-RECENT:]))
