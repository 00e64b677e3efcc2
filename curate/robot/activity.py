"""When the robot moves, despite sensor noise."""

import itertools
from dataclasses import dataclass

import numpy as np

WINDOW_SECONDS = 0.15  # speed is the difference between the mean positions of two such windows
STILL_SHARE = 0.06  # of the episode's typical speed
STILL_TRAVEL_PER_SECOND = 0.1  # for grippers and the body, as a share of their travel
SHORTEST_PAUSE_SECONDS = 0.25
SMALLEST_MOVE_SECONDS = 0.5  # a movement covers at least as much as this long at the still speed; less is a twitch
NOISE_REACH = 7  # noise is estimated from at least this many frames on either side
NOISE_SIGMAS = 3.5


@dataclass
class Activity:
    """Finds movements in (channels, frames) values: the arms' channels first, then others in shares of their travel."""

    fps: float
    arm_channels: int
    channels: int
    usual_speed: float = (
        0.0  # the dataset's typical speed, a step; keeps an episode of noise from setting its own scale
    )

    def __post_init__(self) -> None:
        self.window = _window(WINDOW_SECONDS, self.fps)
        self.reach = max(self.window, NOISE_REACH)
        is_arm = np.arange(self.channels) < self.arm_channels
        self.groups = np.array([is_arm, ~is_arm], dtype=float)
        # The tail of a chi-squared distribution, which is longer for few channels.
        margin = (1 + NOISE_SIGMAS / np.sqrt(self.groups.sum(axis=1, keepdims=True).clip(1))) ** 2
        self._noise_weights = self.groups * margin / (2 * self.window**3 * 2 * self.reach)
        self._speed_weights = self.groups / self.window**4

    def movements(self, values: np.ndarray) -> list[tuple[int, int]]:
        """The first and last frame of each stretch of motion between pauses."""
        frames = values.shape[1]
        steps = values[:, 1:] - values[:, :-1]
        if frames < 3:
            return [(0, frames - 1)] if steps.any() else []
        squared, squared_steps = self._speed_weights @ _squared_shifts(values, self.window), steps * steps
        typical = max(motion_weighted(np.sqrt(squared[0])), self.usual_speed / 4, 1e-9)
        still = np.array([[(STILL_SHARE * typical) ** 2], [(STILL_TRAVEL_PER_SECOND / self.fps) ** 2]])
        moving = squared > np.maximum(self._noise(steps, squared_steps), still)
        flags = np.zeros(frames + 1, bool)
        np.logical_or(moving[0], moving[1], out=flags[1:-1])
        edges = (flags[1:] != flags[:-1]).nonzero()[0].tolist()

        squared *= moving
        weights = 1 / still[:, 0]
        travel = np.sqrt(weights @ squared).cumsum()
        pause = SHORTEST_PAUSE_SECONDS * self.fps
        runs = [
            (start, stop)
            for start, stop in _bridge(list(zip(edges[::2], edges[1::2], strict=True)), pause - self.window)
            if travel[stop - 1] - (travel[start - 1] if start else 0) >= SMALLEST_MOVE_SECONDS * self.fps
        ]
        return _bridge(self._sharpen(runs, weights @ self.groups @ squared_steps), pause)

    def _noise(self, steps: np.ndarray, squared_steps: np.ndarray) -> np.ndarray:
        """The squared speed that white noise as rough as the nearby frames would reach.

        For noise, the squared bend exceeds the squared step by four variances; for smooth motion it falls short.
        """
        bends = steps[:, 1:] - steps[:, :-1]
        bends *= bends
        bends -= squared_steps[:, 1:]
        sums = (self._noise_weights @ bends).cumsum(axis=1)
        span = min(2 * self.reach, sums.shape[1] - 1)
        windowed = sums[:, span:] - sums[:, : sums.shape[1] - span]
        noise = _extend(windowed, span // 2 + 1)[:, : steps.shape[1]]
        noise[:, : self.window] *= self.window  # there, one end frame stands in for a whole window
        noise[:, -self.window :] *= self.window
        return noise

    def _sharpen(self, runs: list[tuple[int, int]], sizes: np.ndarray) -> list[tuple[int, int]]:
        """Averaging spreads a movement into the stillness around it: give back the steps that are no larger."""
        reach, sharpened = self.reach, []
        for number, (start, stop) in enumerate(runs):
            before = runs[number - 1][1] if number else 0
            after = runs[number + 1][0] if number + 1 < len(runs) else len(sizes)
            floor, limit = max([1.0, *sizes[max(before, start - 2 * reach) : start].tolist()]), start + reach
            while start < limit and start < stop - 1 and sizes[start] <= floor:
                start += 1
            floor, limit = max([1.0, *sizes[stop : min(after, stop + 2 * reach)].tolist()]), stop - reach
            while stop > limit and stop > start + 1 and sizes[stop - 1] <= floor:
                stop -= 1
            sharpened.append((start, stop))
        return sharpened


def smoothed_speeds(values: np.ndarray, fps: float, seconds: float = WINDOW_SECONDS) -> np.ndarray:
    """The length of each step of (channels, frames) values, averaged over that long on either side."""
    window = _window(seconds, fps)
    return np.sqrt(_squared_shifts(values, window).sum(axis=0)) / window**2


def _window(seconds: float, fps: float) -> int:
    return max(2, round(seconds * fps))


def _squared_shifts(values: np.ndarray, window: int) -> np.ndarray:
    """At each step, the sum of the next frames minus the sum of the last ones, squared."""
    extended = _extend(values, window)
    sums = extended.cumsum(axis=1).ravel()  # as one long row, numpy's fastest case; what straddles two is cut off
    sums = sums[window:] - sums[:-window]
    shifts = extended.ravel()[: -2 * window]
    np.subtract(sums[window:], sums[:-window], out=shifts)
    shifts *= shifts
    return extended[:, : values.shape[1] - 1]


def _extend(values: np.ndarray, count: int) -> np.ndarray:
    """np.pad's "edge" mode, at a tenth of its cost."""
    extended = np.empty((len(values), values.shape[1] + 2 * count))
    extended[:, :count], extended[:, count:-count], extended[:, -count:] = values[:, :1], values, values[:, -1:]
    return extended


def _bridge(runs: list[tuple[int, int]], gap: float) -> list[tuple[int, int]]:
    joined = runs[:1]
    for (_, stop), (start, end) in itertools.pairwise(runs):
        joined.append((joined.pop()[0] if start - stop < gap else start, end))
    return joined


def motion_weighted(speeds: np.ndarray) -> float:
    """The mean speed over the distance covered, not over time, so that standing still leaves it unchanged."""
    total = speeds.sum()
    return float(speeds @ speeds / total) if total else 0.0
