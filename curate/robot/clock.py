"""When each frame was taken: every 1/fps on a regular clock, at its timestamp on an irregular one."""

from dataclasses import dataclass

import numpy as np

from curate.dataset.frames import Frames

JITTER = 0.1  # of a step; covers timestamps rounded to milliseconds at up to 100 fps


@dataclass
class Clock:
    fps: float
    step: float | None  # the timestamps' usual step, if they advance
    irregular: bool
    _even_stamps: bytes = b""

    @classmethod
    def of(cls, fps: float, sample: list[Frames]) -> "Clock":
        steps = [found for frames in sample if (found := _steps(frames)) is not None]
        if not steps:
            return cls(fps, None, False)
        ordered = np.sort(np.concatenate(steps))
        uneven = sum(not _even(found) for found in steps)
        return cls(fps, float(ordered[len(ordered) // 2]), uneven > len(steps) / 2)

    @property
    def ratio(self) -> float | None:
        return self.step and self.step * self.fps

    @property
    def _trusted(self) -> bool:
        """Steps far from 1/fps are not seconds; nor may one episode's timestamps be set against the others' fps."""
        tolerance = 10 if self.irregular else 1 + JITTER
        return self.ratio is not None and 1 / tolerance < self.ratio < tolerance

    @property
    def uses_timestamps(self) -> bool:
        return self.irregular and self._trusted

    def times(self, frames: Frames) -> np.ndarray | None:
        """Seconds since the first frame, or None where 1/fps holds."""
        stamps = frames.scalar("timestamp")
        if not self.irregular and stamps is not None and self._even_stamps.startswith(stamps.tobytes()):
            return None  # lerobot gives every episode the same timestamps
        if not self._trusted or (steps := _steps(frames)) is None:
            return None
        if self.irregular or not _even(steps):
            return np.concatenate([[0], np.cumsum(steps)])
        self._even_stamps = max(self._even_stamps, frames.columns["timestamp"].tobytes(), key=len)
        return None


def _steps(frames: Frames) -> np.ndarray | None:
    """Steps that do not advance, as after a repeated timestamp, take the usual length."""
    stamps = frames.scalar("timestamp")
    if stamps is None or len(stamps) < 2:
        return None
    steps = np.subtract(stamps[1:], stamps[:-1], dtype=float)
    if steps.min() > 0 and steps.max() < np.inf:
        return steps
    good = np.isfinite(steps) & (steps > 0)
    return np.where(good, steps, np.median(steps[good])) if good.mean() > 0.9 else None


def _even(steps: np.ndarray) -> bool:
    return bool(steps.max() < (1 + 2 * JITTER) * steps.min())
