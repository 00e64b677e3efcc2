"""Sequences of features as paths: spacing points along one, and lining several up."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

STEP_COSTS = 0.3, 0.05, 0.0, 0.02, 0.1, 0.2, 0.3  # of advancing 0, 1, 2 ... points from one stage to the next


def smoothed(values: np.ndarray, width: float) -> np.ndarray:
    return gaussian_filter1d(values, width, axis=0, mode="nearest")


def spaced_by_change(path: np.ndarray, count: int) -> np.ndarray:
    """Places along the path between which it changes equally, so that pauses and pace do not count."""
    steps = np.linalg.norm(np.diff(smoothed(path, max(1, len(path) / 100)), axis=0), axis=1)
    travelled = np.r_[0, np.cumsum(steps + 1e-9, dtype=float)]
    return np.interp(np.linspace(0, travelled[-1], count), travelled, np.arange(len(path)))


def points_at(path: np.ndarray, places: np.ndarray) -> np.ndarray:
    share = (places % 1)[:, None].astype(np.float32)
    return (1 - share) * path[places.astype(int)] + share * path[np.ceil(places).astype(int)]


def warp(distances: np.ndarray) -> np.ndarray:
    """Dynamic time warping. From (paths, points, stages) to each path's point at each stage, first to last."""
    paths, points, stages = distances.shape
    detours = (np.linspace(0, 1, points)[:, None] - np.linspace(0, 1, stages)) ** 2
    costs, longest = distances / (np.median(distances) + 1e-12) + detours, len(STEP_COSTS) - 1
    totals, steps = np.full((paths, longest + points), np.inf), []
    totals[:, longest] = 0
    for stage in range(1, stages):
        ways = np.stack([totals[:, longest - k : longest - k + points] + cost for k, cost in enumerate(STEP_COSTS)])
        steps.append(ways.argmin(axis=0))
        totals[:, longest:] = ways.min(axis=0) + costs[:, :, stage]
    places = [np.full(paths, points - 1)]
    for step in reversed(steps):
        places.append(places[-1] - step[np.arange(paths), places[-1]])
    return np.array(places[::-1]).T
