"""The posterior of a Bayesian linear model in its dual form, by Newton's method and Laplace's approximation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

STEPS, CONVERGED = 30, 0.01
LONGEST_STEP = 1.5  # in logits; a full step can overshoot where the likelihood is flat
FLATTEST = 1e-4

# From each example's logit to the slope and the negative curvature of its log-likelihood.
Likelihood = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass
class Fit:
    weights: np.ndarray  # of the examples: the logits are kernel @ weights
    noise: np.ndarray  # the variance of each example, seen as a Gaussian measurement of its logit
    precision: np.ndarray  # the inverse of the kernel plus that noise
    left_out: np.ndarray  # each example's logit, had it been left out


def logistic(logits: np.ndarray, signs: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    return signs * expit(-signs * logits), expit(logits) * expit(-logits)


def fit_posterior(kernel: np.ndarray, likelihood: Likelihood) -> Fit:
    logits = np.zeros(len(kernel))
    for _ in range(STEPS):
        slope, curvature = likelihood(logits)
        noise = 1 / curvature.clip(FLATTEST)
        targets = logits + noise * slope
        factor = cho_factor(kernel + np.diag(noise), check_finite=False)
        weights = cho_solve(factor, targets, check_finite=False)
        step = kernel @ weights - logits
        if (longest := np.abs(step).max(initial=0)) < CONVERGED:
            break
        logits += step * min(1, LONGEST_STEP / longest)
    precision = cho_solve(factor, np.eye(len(kernel)), check_finite=False)
    return Fit(weights, noise, precision, targets - weights / np.diag(precision))
