"""Which of a task's episodes do something else than the rest, when nobody recorded which succeeded.

Successes end alike in some respect, such as the object being at its goal, and failures each end in their own way.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from curate.distances import squared_distances
from curate.progress.embedding import Embedding
from curate.progress.paths import points_at, spaced_by_change

FEWEST = 10  # episodes, under which none can be called unusual
POINTS = 12
CORE, SMALLEST_CORE = 0.4, 6  # the share of the episodes that sets what is usual, and their least number
PEELED = 0.05  # of the core at each step towards that share
RIDGE = 0.01  # of the paths' variance
FAR, ALIKE = 2.5, 2.0  # times the core's own distance from its centre
CLOSE = 0.02  # of the paths' spread: the least taken for that distance, however alike the ends are
SECOND_WAY, FEWEST_COMPANIONS = 0.2, 4  # the share of episodes that, ending alike, show another way to do the task
CONTRARY = -0.5  # times the usual agreement on a direction
MINORITY = 1 / 3  # if more run backwards, the task goes both ways


def strays(episodes: Sequence[np.ndarray], units: np.ndarray | None) -> np.ndarray:
    if len(episodes) < FEWEST:
        return np.zeros(len(episodes), bool)
    embed = Embedding(episodes, units)
    paths = np.array([points_at(embed(each), spaced_by_change(embed.scaled(each), POINTS)) for each in episodes], float)
    places = np.split(paths, 2, axis=2)[0]
    return _run_backwards(places) | _end_apart(paths[:, -1] / np.sqrt(places.var(axis=(0, 1)).sum() + 1e-12))


def _run_backwards(paths: np.ndarray) -> np.ndarray:
    directions = (paths - paths[:, ::-1]).reshape(len(paths), -1)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
    agreement = (directions * (directions.sum(axis=0) - directions)).sum(axis=1)
    contrary = agreement < CONTRARY * np.median(agreement)
    return contrary & (contrary.mean() < MINORITY)


def _end_apart(ends: np.ndarray) -> np.ndarray:
    """The core is the subset with the least covariance determinant, found by peeling."""
    core, size = np.arange(len(ends)), max(SMALLEST_CORE, round(CORE * len(ends)))
    while len(core) > size:
        core = core[np.argsort(_whitened(ends, core)[1][core])[: max(size, int((1 - PEELED) * len(core)))]]
    for _ in range(3):  # some were peeled off while failures still set the metric
        core = np.argsort(_whitened(ends, core)[1])[:size]
    for _ in range(2):  # a core is narrower than the episodes it stands for, so all that are near it then join it
        whitened, distances = _whitened(ends, core)
        usual = max(np.median(distances[core]), CLOSE / RIDGE**0.5)
        far = distances > FAR * usual
        core = np.flatnonzero(~far)
    companions = (squared_distances(whitened, whitened[far]) < (ALIKE * usual) ** 2).sum(axis=1)
    return far & (companions < max(FEWEST_COMPANIONS, SECOND_WAY * len(ends)))


def _whitened(ends: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In the core's metric, and each one's distance from the core without it."""
    centred = ends - ends[core].mean(axis=0)
    scatter = centred[core].T @ centred[core] + RIDGE * np.eye(ends.shape[1])
    whitened = solve_triangular(np.linalg.cholesky(scatter), centred.T, lower=True).T
    squares = np.square(whitened).sum(axis=1)
    squares[core] /= 1 - 1 / len(core) - squares[core]
    return whitened, np.sqrt(squares)
