"""ORCA's ordered coverage, in logs."""

import numpy as np


def log_coverage(costs: np.ndarray) -> np.ndarray:
    """costs[j, ..., t] is -log of the chance that frame t is at subgoal j.

    The result there is the log of the chance that subgoals 0 to j have been covered, in order, by frame t.
    """
    covered, before = np.empty_like(costs), np.zeros_like(costs[0])
    for cost, row in zip(costs, covered, strict=True):
        before = np.fmax.accumulate(np.subtract(before, cost, out=row), axis=-1, out=row)
    return covered


def log_reward(costs: np.ndarray) -> np.ndarray:
    """All but the last subgoal are covered, and the frame is at the last."""
    return log_coverage(costs[:-1])[-1] - costs[-1]
