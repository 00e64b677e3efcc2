"""The default progress: ordered coverage of subgoals, on a scale that the references set among themselves."""

import math
from collections.abc import Sequence

import numpy as np

from curate.progress.coverage import coverage_costs
from curate.progress.embedding import Embedding
from curate.progress.paths import points_at, smoothed, spaced_by_change
from curate.progress.subgoals import STAGES, Subgoals, line_up

POINTS = 2 * STAGES
FOLDS = 10
NEARBY = 0.2  # of the way: how far from its stage a held-out reference may match a subgoal
MATCHED = 0.9  # quantile of those matches, which still counts as reaching the subgoal
RAMP = 0.25  # of the way from there to the usual distance, at which it counts as missed
FAR = 1.5  # times a match's distance, at which a frame begins to be astray; at twice that it is wholly so
CLOSE = 0.1  # the least distance taken for a match, however alike the references are
SLACK = 0.05  # of the usual distance, which always counts as reaching: a subgoal may fall between two samples
SUPPORT = 0.2


class Calibrated:
    def __init__(self, references: Sequence[np.ndarray], units: np.ndarray | None) -> None:
        self._embed = Embedding(references, units)
        places = [spaced_by_change(self._embed.scaled(each), POINTS) for each in references]
        paths = np.stack([points_at(self._embed(each), own) for each, own in zip(references, places, strict=True)])
        goals = line_up(paths)
        self._subgoals = Subgoals(goals)
        self._calibrate(paths, goals)

    def _calibrate(self, paths: np.ndarray, goals: np.ndarray) -> None:
        """How close a reference comes to the subgoals of the others says what counts as reaching one."""
        if alone := len(goals) == 1:
            distances = self._subgoals.distances(paths[0])
        else:
            folds = np.arange(len(goals)) % FOLDS
            others = [Subgoals(goals[folds != fold]) for fold in np.unique(folds)]
            distances = np.hstack([others[fold].distances(path) for fold, path in zip(folds, paths, strict=True)])
        nearby = np.abs(np.linspace(0, 1, STAGES)[:, None, None] - np.linspace(0, 1, POINTS)) < NEARBY

        def matched(values: np.ndarray) -> np.ndarray:
            return smoothed(np.quantile(np.where(nearby, values, np.inf).min(axis=2), MATCHED, axis=1), 2)

        excess = distances - distances.min(axis=0)
        usual = smoothed(np.median(excess, axis=(1, 2)), 2)
        reached = matched(excess).clip(SLACK * usual, 0.8 * usual)
        self._reached, self._ramp = reached[:, None, None], RAMP * (usual - reached)[:, None, None] + 1e-9
        self._far = np.inf if alone else FAR * matched(distances).clip(CLOSE)[:, None, None]

    def curves(self, features: np.ndarray) -> np.ndarray:
        """(references, frames): the share of each one's subgoals reached in order, less those missed on the way."""
        distances = self._subgoals.distances(self._embed(features))
        elsewhere = (distances - distances.min(axis=0) - self._reached) / self._ramp
        missed = np.maximum(elsewhere, distances / self._far - 1).clip(0, 1)
        covered = (np.arange(1, STAGES + 1)[:, None, None] - 2 * coverage_costs(missed)).max(axis=0).clip(0)
        return (covered - covered[:, :1]) / (STAGES - covered[:, :1]).clip(1)


def consensus(curves: np.ndarray) -> np.ndarray:
    """The progress that a fifth of the references vouch for, so that one stray among them excuses nothing."""
    return np.sort(curves, axis=0)[-math.ceil(SUPPORT * len(curves) - 1e-9)]
