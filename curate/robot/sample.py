"""A few episodes' values, from which units and scales are worked out, and the test for unusable readings."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from curate.dataset.frames import Frames
from curate.dataset.signals import CORE_COLUMNS
from curate.robot.channels import Channel, Channels

FAILED_READ = -1.0


class SensorCheck:
    """Finds NaN, and the -1 that some drivers return when a read fails."""

    def __init__(self, channels: Channels, values: np.ndarray, in_use: Collection[Channel]) -> None:
        self.channels = channels
        finite = np.isfinite(values)
        self.unused = ~finite.any(axis=1)  # a placeholder column condemns no episode
        self.checked = (
            np.array([channel in in_use or channel.key in CORE_COLUMNS for channel in channels]) & ~self.unused
        )
        self.measured = np.array([c in in_use and c.role == "state" and not c.rate for c in channels])
        good = finite & (values != FAILED_READ)
        low, high = values.min(axis=1, where=good, initial=np.inf), values.max(axis=1, where=good, initial=-np.inf)
        self.measured &= ((values > low[:, None]) & (values < high[:, None]) & good).any(
            axis=1
        )  # a switch means its -1
        self.implausible = (low > FAILED_READ + 0.5) | (high < FAILED_READ - 0.5)
        self.passes_through = (low < FAILED_READ - 0.05) & (
            high > FAILED_READ + 0.05
        )  # so it cannot rest there as at a limit

    def fault(self, matrix: np.ndarray) -> str | None:
        if not math.isfinite(matrix.sum()) and (broken := ~np.isfinite(matrix) & self.checked[:, None]).any():
            row, frame = np.argwhere(broken)[0]
            return f"{self.channels[row]} is NaN or infinite at frame {frame}"
        if np.count_nonzero(suspect := matrix == FAILED_READ):
            for row in np.flatnonzero(suspect.any(axis=1) & self.measured):
                stuck = self.passes_through[row] and suspect[row].all() and suspect.shape[1] > 1
                if stuck or self.implausible[row] or _jumps_there(matrix[row], suspect[row]):
                    return f"{self.channels[row]} reads -1, a failed sensor read, at frame {suspect[row].argmax()}"
        return None


def _jumps_there(values: np.ndarray, suspect: np.ndarray) -> bool:
    """A joint that really passes through -1 gets there no faster than it moves elsewhere."""
    steps, border = np.abs(np.diff(values)), suspect[1:] != suspect[:-1]
    return bool(border.any() and steps[border].max() > 3 * steps[~border].max(initial=0) > 0)


@dataclass
class Sample:
    episodes: list[np.ndarray]  # each (channels, frames)
    values: np.ndarray  # all of them side by side
    unused: np.ndarray  # for each channel, whether it holds only NaN

    @classmethod
    def of(cls, channels: Channels, episodes: list[Frames]) -> "Sample":
        matrices = [channels.stack(frames) for frames in episodes]
        sensors = SensorCheck(
            channels, np.hstack(matrices), {c for c in channels if c.key in CORE_COLUMNS or c.kind != "unknown"}
        )
        sound = [matrix for matrix in matrices if not sensors.fault(matrix)] or matrices
        sound = [matrix if np.isfinite(matrix).all() else _fill(matrix) for matrix in sound]
        return cls(sound, np.hstack(sound), sensors.unused)

    def steps(self, rows: list[int]) -> np.ndarray:
        return np.hstack([np.diff(episode[rows]) for episode in self.episodes])

    def peak(self, rows: list[int]) -> float:
        return float(np.abs(self.values[rows]).max())

    def ranges(self, rows: list[int]) -> np.ndarray:
        return np.ptp(self.values[rows], axis=1)

    def two_valued(self, row: int) -> bool:
        values = self.values[row]
        low, high = values.min(), values.max()
        return bool(low < high and ((values == low) | (values == high)).all())


def _fill(matrix: np.ndarray) -> np.ndarray:
    finite = np.isfinite(matrix)
    means = matrix.sum(axis=1, where=finite) / finite.sum(axis=1).clip(1)
    return np.where(finite, matrix, means[:, None])
