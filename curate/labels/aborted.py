"""Telling a take that was cut short from one that was merely fast, when nobody recorded which succeeded."""

import numpy as np

from curate.distances import squared_distances

WAYPOINTS = np.array([0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 1])  # shares of the active span
FEWEST_PEERS = 4
MOST_REFERENCES = 256
NEIGHBOURS = 3
ALIKE = 0.5  # the spread of the ends, over that of the paths
SHORT = 0.75  # of the references' median duration
AT_THE_LIMIT, FEWEST_AT_IT, FEWEST_BEFORE_IT = 0.98, 3, 5  # of the longest recording; and episodes
BEFORE_IT = 0.25  # a smaller share may as well be aborted takes among recordings of a fixed length
STUCK = 0.5  # how far the second half of an episode gets, over how far the first does


def timed_out(seconds: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Rollouts that ran to a common time limit and got nowhere at last. They do not show the task."""
    at_limit = seconds >= AT_THE_LIMIT * seconds.max(initial=0)
    if at_limit.sum() < FEWEST_AT_IT or (~at_limit).sum() < max(FEWEST_BEFORE_IT, BEFORE_IT * len(seconds)):
        return np.zeros(len(seconds), bool)
    halves = np.diff(outlines[at_limit][:, np.isin(WAYPOINTS, (0, 0.5, 1))], axis=1)
    first, second = np.median(np.linalg.norm(halves, axis=2), axis=0)
    return at_limit & (second < STUCK * first)


def look_aborted(durations: np.ndarray, outlines: np.ndarray, succeeded: np.ndarray, one_task: bool) -> np.ndarray:
    """Which episodes are short, and end where the others are still under way.

    `outlines` is (episodes, waypoints, n). The references are the longer half, and any known successes.
    """
    aborted = np.zeros(len(durations), bool)
    if len(durations) < FEWEST_PEERS:
        return aborted
    references = np.flatnonzero(succeeded | (durations >= np.median(durations)))
    references = references[:: -(-len(references) // MOST_REFERENCES)]
    shares = durations / np.median(durations[references])
    suspects = np.flatnonzero((shares < SHORT) & ~succeeded)
    if not len(suspects):
        return aborted

    # A value counts for more the better the references' ends agree on it.
    paths = outlines[references, 1:]
    overall = paths.std(axis=(0, 1))
    at_end = 1.48 * np.median(np.abs(paths[:, -1] - np.median(paths[:, -1], axis=0)), axis=0)
    scale = np.maximum(at_end, 0.3 * overall.clip(0.1 * overall.max() + 1e-12))
    paths, ends = paths / scale, outlines[suspects, -1] / scale

    # Between tasks, an end says something only if they all end alike, as when the arm returns home.
    if not one_task and np.linalg.norm(paths[:, -1].std(axis=0)) > ALIKE * np.linalg.norm(paths.std(axis=(0, 1))):
        return aborted
    count = min(NEIGHBOURS, len(references) - 1)
    usual = np.quantile(_nearest(paths[:, -1], paths[:, -1], count + 1)[:, 1:].mean(axis=1), 0.75)
    from_ends = _nearest(ends, paths[:, -1], count).mean(axis=1)
    from_middles = _nearest(ends, np.concatenate(paths[:, :-1]), count).mean(axis=1)
    # The shorter the take, the less unusual its end needs to be.
    aborted[suspects] = (from_ends > usual * (2 * shares[suspects]) ** 2) & (from_ends > from_middles)
    return aborted


def _nearest(points: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """Each point's distances to its nearest others, in rising order."""
    found = []
    for block in np.array_split(points, len(points) // 1024 + 1):
        squared = squared_distances(block, others)
        found.append(np.sort(np.partition(squared, count - 1, axis=1)[:, :count], axis=1))
    return np.sqrt(np.vstack(found))
