"""ORCA's ordered coverage, in logs."""

from collections.abc import Iterator

import numpy as np


def coverage_costs(costs: np.ndarray) -> np.ndarray:
    """costs[j, ..., t], 0 or more, is -log of the chance that frame t is at subgoal j.

    The result there is -log of the chance that subgoals 0 to j have been covered, in order, by frame t.
    """
    return np.fromiter(_by_subgoal(costs), (float, costs.shape[1:]), len(costs))


def log_reward(costs: np.ndarray) -> np.ndarray:
    """All but the last subgoal are covered, and the frame is at the last."""
    *_, covered = _by_subgoal(costs[:-1])
    return -covered - costs[-1]


def _by_subgoal(costs: np.ndarray) -> Iterator[np.ndarray]:
    """The same array each time, which so stays in the processor's cache."""
    total, step = np.zeros(costs.shape[1:]), np.empty(costs.shape[1:])
    # Floats that are not negative sort as their bits do, and integers have the faster running minimum.
    total_bits, step_bits, running_minimum = total.view(np.int64), step.view(np.int64), np.minimum.accumulate
    for cost in costs:
        np.add(total, cost, step)
        running_minimum(step_bits, -1, None, total_bits)
        yield total
