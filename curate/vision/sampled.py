"""Features of some of an episode's frames."""

from dataclasses import dataclass

import numpy as np


def sample_frames(length: int, fps: float, per_second: float, fewest: int) -> np.ndarray:
    """Evenly spaced, with the first and the last."""
    count = min(length, max(fewest, round(per_second * length / fps)))
    return np.linspace(0, length - 1, count).round().astype(int)


@dataclass
class Sampled:
    frames: np.ndarray  # rising, from the episode's first to its last
    values: np.ndarray  # (frames, n)

    def at(self, frames: np.ndarray) -> np.ndarray:
        """Interpolated, as float32."""
        place = np.interp(frames, self.frames, np.arange(len(self.frames)))
        share = (place % 1)[:, None].astype(np.float32)
        return (1 - share) * self.values[place.astype(int)] + share * self.values[np.ceil(place).astype(int)]
