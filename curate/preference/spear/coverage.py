"""Facility location: a batch that stands for all the good candidates, and holds no near-duplicates."""

import numpy as np
from scipy.spatial.distance import cdist


def pair_similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From 0 to 1, between every two pairs of points. The order within a pair does not count."""
    straight, crossed = np.hstack([first, second]), np.hstack([second, first])
    distances = np.minimum(cdist(straight, straight, "sqeuclidean"), cdist(straight, crossed, "sqeuclidean"))
    return np.exp(-distances / (np.median(distances) or 1))


def facility_location(similarity: np.ndarray, worth: np.ndarray, count: int) -> np.ndarray:
    """Greedily maximises the sum, over candidates, of their worth times their likeness to the nearest one chosen."""
    covered, chosen = np.zeros(len(worth)), []  # type: ignore[var-annotated]
    for _ in range(min(count, len(worth))):
        gains = (similarity - covered).clip(0) @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, similarity[chosen[-1]])
    return np.array(chosen, int)
