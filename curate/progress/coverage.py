"""ORCA's ordered coverage, in logs."""

import numpy as np


def coverage_costs(costs: np.ndarray) -> np.ndarray:
    """costs[j, ..., t], 0 or more, is -log of the chance that frame t is at subgoal j.

    The result there is -log of the chance that subgoals 0 to j have been covered, in order, by frame t.
    """
    totals, step = np.empty(costs.shape), np.empty(costs.shape[1:])
    before, running_minimum = np.zeros(step.shape), np.minimum.accumulate
    # Floats that are not negative sort as their bits do, and integers have the faster running minimum.
    step_bits = step.view(np.int64)
    for cost, total, bits in zip(costs, totals, totals.view(np.int64), strict=True):
        np.add(before, cost, step)
        running_minimum(step_bits, -1, None, bits)
        before = total
    return totals


def log_reward(costs: np.ndarray) -> np.ndarray:
    """All but the last subgoal are covered, and the frame is at the last."""
    return -coverage_costs(costs[:-1])[-1] - costs[-1]
