"""Progress exactly as ORCA and PGPG define it. On real video it is vanishingly small."""

from collections.abc import Sequence

import numpy as np

from curate.errors import Undefined
from curate.progress.coverage import log_reward

CONTEXT = 3  # frames along the diagonal whose distances are averaged
TEMPERATURES = 0.05, 0.3
MOST_CELLS = 25_000_000  # an episode's frames times a reference's


def distances(episode: np.ndarray, reference: np.ndarray, epsilon: float = 0.0) -> np.ndarray:
    """(reference frames, episode frames)."""
    goals, frames = (each / (np.linalg.norm(each, axis=1)[:, None] + epsilon) for each in (reference, episode))
    plain = np.pad((1 - goals @ frames.T).clip(0, 2), (0, CONTEXT - 1), "edge")
    return np.mean([plain[k : k + len(goals), k : k + len(frames)] for k in range(CONTEXT)], axis=0)


def temperatures(costs: np.ndarray) -> np.ndarray:
    return (2 * costs.min(axis=1)).clip(*TEMPERATURES)


class Published:
    def __init__(self, references: Sequence[np.ndarray], method: str) -> None:
        self._references, self._method = [each.astype(float) for each in references], method

    def logs(self, episode: np.ndarray) -> np.ndarray:
        """(references, frames). ORCA keeps only the reference with the largest summed reward."""
        found = np.array([self._against(episode.astype(float), reference) for reference in self._references])
        return found if self._method == "pgpg" else found[[np.logaddexp.reduce(found, axis=1).argmax()]]

    def _against(self, episode: np.ndarray, reference: np.ndarray) -> np.ndarray:
        if len(episode) * len(reference) > MOST_CELLS:
            raise Undefined(f"it is too long for --method {self._method}")
        with np.errstate(invalid="ignore"):
            costs = distances(episode, reference, 1e-8 * (self._method == "pgpg"))
        if np.isnan(costs).any():
            raise Undefined("a frame's features are all zero, so it has no cosine distance")
        return log_reward(costs / temperatures(costs)[:, None] if self._method == "pgpg" else costs)
