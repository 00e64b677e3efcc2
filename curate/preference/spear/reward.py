"""A Bradley-Terry reward ensemble: draws from the posterior of a model that is linear in fixed, random features."""

from functools import partial

import numpy as np
from scipy.special import entr, expit

from curate.preference.spear.laplace import fit_posterior, logistic

MEMBERS = 64
COMPONENTS = 64
WAVES = 256  # random Fourier features, which let the reward bend
PRIOR = 1.5  # the reward's standard deviation before any answer, in logits
SHARED = 0.5  # the part of its variance that all tasks have in common
MARGIN = 1.5  # a smaller difference in reward is likely to be a tie
LAPSES = np.linspace(0.0, 0.95, 20)[:, None]  # chances that the judge abstains whatever the difference
FITTED_FRAMES = 2000  # for the principal components


class Embedding:
    """Frame features, reduced to their principal components and scaled to a mean square length of 1."""

    def __init__(self, features: np.ndarray) -> None:
        sample = features[:: -(-len(features) // FITTED_FRAMES)].astype(np.float32)
        self._centre, spread = sample.mean(axis=0), sample.std(axis=0)
        spread = spread + np.median(spread) / 2 + 1e-6  # a feature that hardly varies is not blown up
        sample = (sample - self._centre) / spread
        mixing = np.random.default_rng(0).standard_normal((len(sample), 2 * COMPONENTS), np.float32)
        rows = np.linalg.qr(sample @ (sample.T @ mixing))[0].T @ sample  # a randomised SVD
        axes = np.linalg.svd(rows, full_matrices=False)[2][:COMPONENTS].T
        length = np.sqrt(np.square(sample @ axes).sum(axis=1).mean()) or 1
        self._axes = (axes / spread[:, None] / length).astype(np.float32)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return ((features - self._centre) @ self._axes).astype(np.float32)


class RewardEnsemble:
    """Frames are given as embedded points, each with the number of its task."""

    def __init__(self, width: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._waves = random.standard_normal((width, WAVES), np.float32)
        self._phases = random.uniform(0, 2 * np.pi, WAVES).astype(np.float32)
        self._seed = seed

    def _basis(self, points: np.ndarray) -> np.ndarray:
        waves = np.cos(points @ self._waves + self._phases) * (2 / WAVES) ** 0.5
        return np.hstack([points, waves]) * (PRIOR / 2**0.5)

    def _prior(self, task: int) -> np.ndarray:
        """Each member's weights before any answer."""
        shape = sum(self._waves.shape), MEMBERS
        shared, own = (np.random.default_rng([self._seed, stream]).normal(size=shape) for stream in (1, 2 + task))
        return np.sqrt(SHARED) * shared + np.sqrt(1 - SHARED) * own

    def fit(self, first: np.ndarray, second: np.ndarray, tasks: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Returns each pair's difference in reward, as predicted without its own answer."""
        self._gaps, self._tasks = (self._basis(first) - self._basis(second)).astype(np.float64), tasks
        kernel = self._gaps @ self._gaps.T * np.where(tasks[:, None] == tasks, 1, SHARED)
        fit = fit_posterior(kernel, partial(_with_ties, answers=answers))
        # A draw from the prior becomes one from the posterior when what the answers say of it is taken away.
        seen = np.random.default_rng([self._seed, 0]).normal(size=(len(tasks), MEMBERS)) * np.sqrt(fit.noise)[:, None]
        for task in np.unique(tasks).tolist():
            seen[tasks == task] += self._gaps[tasks == task] @ self._prior(task)
        self._mean, self._members = fit.weights, fit.weights[:, None] - fit.precision @ seen
        return fit.left_out

    def _combined(self, weights: np.ndarray, task: int) -> np.ndarray:
        return self._gaps.T @ (weights.T * np.where(self._tasks == task, 1, SHARED)).T

    def mean(self, points: np.ndarray, task: int) -> np.ndarray:
        return self._basis(points) @ self._combined(self._mean, task)

    def members(self, points: np.ndarray, task: int) -> np.ndarray:
        """(frames, members)."""
        return self._basis(points) @ (self._prior(task) + self._combined(self._members, task)).astype(np.float32)


def outcome_chances(gaps: np.ndarray) -> np.ndarray:
    """Of the first frame, the second and a tie: Rao and Kupper's extension of Bradley-Terry."""
    first, second = expit(gaps - MARGIN), expit(-gaps - MARGIN)
    return np.stack([first, second, (1 - first - second).clip(1e-9)])


def _with_ties(gaps: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An abstention counts as a tie, as far as it is not one of those that the judge makes regardless of the gap."""
    abstained, tie = answers == 0, outcome_chances(gaps)[2]
    abstains = LAPSES + (1 - LAPSES) * tie
    lapse = np.log(np.where(abstained, abstains, 1 - abstains)).sum(axis=1).argmax()
    share = (1 - LAPSES[lapse]) * tie / abstains[lapse]
    within = share * np.add(logistic(gaps + MARGIN, 1), logistic(gaps - MARGIN, -1))
    slope, curvature = np.where(abstained, within, logistic(gaps - answers * MARGIN, answers))
    return slope, curvature


def information_gain(gaps: np.ndarray) -> np.ndarray:
    """BALD, in nats, from each member's difference in reward: (pairs, members)."""
    chances = outcome_chances(gaps)
    return (entr(chances.mean(axis=2)).sum(axis=0) - entr(chances).sum(axis=0).mean(axis=1)).clip(0)


def relevance(gaps: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The variance of the rewards (frames, members) that each pair's gap explains. It is low for a freak frame."""
    gaps, rewards = gaps - gaps.mean(axis=1, keepdims=True), rewards - rewards.mean(axis=1, keepdims=True)
    rewards = rewards - rewards.mean(axis=0)
    return (gaps @ (rewards.T @ rewards / rewards.size) * gaps).sum(axis=1) / (np.square(gaps).sum(axis=1) + 1e-9)


def entropy(gaps: np.ndarray) -> np.ndarray:
    """Of the ensemble's belief about which frame is ahead."""
    chance = expit(gaps).mean(axis=1)
    return entr(chance) + entr(1 - chance)
