"""The references' subgoals, and a distance to them that ignores what differs between the references anyway."""

import numpy as np

from curate.distances import squared_distances
from curate.progress.paths import smoothed, warp

STAGES = 24
ROUNDS = 2  # of lining the references up
DIRECTIONS = 16  # that best tell the stages apart
SHRINKAGE, STAGE_SHRINKAGE = 0.2, 0.3  # a few references give a poor estimate of their scatter
WEAK = 0.5  # spread between stages over spread within one, under which a direction fades out
FLOOR = 1e-3  # of the features' variance: all the scatter that a single reference has


def line_up(paths: np.ndarray) -> np.ndarray:
    """From (references, points, n) to (references, STAGES, n), with each stage the same moment in all of them."""
    count, points, _ = paths.shape
    goals = paths[:, np.linspace(0, points - 1, STAGES).round().astype(int)]
    for _ in range(ROUNDS * (count > 1)):
        view, others = _telling_directions(goals), (goals.sum(axis=0) - goals) / (count - 1)
        goals = np.take_along_axis(paths, warp(squared_distances(paths @ view, others @ view))[..., None], axis=1)
    return goals


class Subgoals:
    def __init__(self, goals: np.ndarray) -> None:
        """Each stage has its own metric: where the references agree closely, as at a grasp, a miss weighs more."""
        self._view = _telling_directions(goals)
        seen = (goals @ self._view).swapaxes(0, 1)
        scatter = smoothed(_scatter(seen - seen.mean(axis=1, keepdims=True), seen), 2)
        self._metrics = _whitening(scatter, STAGE_SHRINKAGE * np.linalg.eigvalsh(scatter.mean(axis=0)).max())
        self._goals = seen @ self._metrics
        unit = np.median(self.distances(goals.mean(axis=0))) + 1e-12
        self._metrics, self._goals = self._metrics / unit, self._goals / unit

    def distances(self, frames: np.ndarray) -> np.ndarray:
        """(stages, references, frames), in units of the usual distance between two stages."""
        return np.sqrt(squared_distances(self._goals, frames @ self._view @ self._metrics))


def _telling_directions(goals: np.ndarray) -> np.ndarray:
    """Linear discriminant analysis, with the stages as classes."""
    course = goals.mean(axis=0)
    scatter = _scatter((goals - course).reshape(-1, goals.shape[2]), goals)
    whitening = _whitening(scatter, SHRINKAGE * np.diag(scatter).mean())
    between = (course - course.mean(axis=0)) @ whitening / STAGES**0.5
    _, strengths, directions = np.linalg.svd(between, full_matrices=False)
    return whitening @ (directions.T * strengths / np.hypot(strengths, WEAK))[:, :DIRECTIONS]


def _scatter(residuals: np.ndarray, values: np.ndarray) -> np.ndarray:
    floor = FLOOR * values.var(axis=(0, 1)).mean() + 1e-12
    return residuals.swapaxes(-1, -2) @ residuals / residuals.shape[-2] + floor * np.eye(values.shape[2])


def _whitening(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    variances, axes = np.linalg.eigh(scatter)
    return (axes / np.sqrt(variances + shrinkage)[..., None, :]).astype(np.float32)
