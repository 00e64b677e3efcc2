"""Running one scorer over the episodes of a survey."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curate.dataset.frames import Frames
from curate.dataset.layout import Dataset
from curate.dataset.signals import numeric_columns
from curate.errors import CurateError, Undefined, require_choice
from curate.labels.label import Label
from curate.labels.levels import Binning
from curate.robot.episode import Episode
from curate.robot.motion import Motion
from curate.robot.reading import NEEDS, Robot
from curate.scorers.registry import Scorer, built_in

WINDOWS_AT_ONCE = 2048
MAX_WINDOW = 1000


def obstacle(scorer: Scorer, robot: Robot, dataset: Dataset) -> str | None:
    """Why the dataset cannot be scored on this attribute. None if it can."""
    for need in scorer.needs:
        if need in NEEDS and (reason := robot.lacks(need)):
            return reason
        if need not in NEEDS and need not in numeric_columns(dataset):
            return f"it needs {need!r}, which is neither a numeric column nor one of {', '.join(NEEDS)}"
    return None


@dataclass
class Scoring:
    name: str
    scorer: Scorer
    span: str = "active"
    tilt_axis: str = "z"
    window: int | None = None  # frames on either side, for a segment label
    _values: list[Any] = field(default_factory=list)
    _reasons: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("--span", self.span, ("active", "full"))
        require_choice("--tilt-axis", self.tilt_axis, "xyz")
        if self.window is not None and not (isinstance(self.window, int) and 2 <= self.window <= MAX_WINDOW):
            raise CurateError(f"--window takes 2 to {MAX_WINDOW} frames; got {self.window!r}.")
        if self.window and not self.scorer.windows:
            raise CurateError(
                f"{self.scorer.name} describes a whole episode, so it has no segments. Try jerk or eef_speed."
            )

    @property
    def producer(self) -> str:
        return f"{'segment' if self.window else 'score'}:{self.scorer.name}"

    @property
    def _tilts(self) -> bool:
        return self.scorer.name == "tilt" or ("orientation" in self.scorer.needs and self.scorer.name not in built_in())

    @property
    def columns(self) -> list[str]:
        return [need for need in self.scorer.needs if need not in NEEDS]

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        value: Any = np.full(len(frames), np.nan, np.float32) if self.window else np.nan
        rows = span if self.span == "active" else slice(0, len(frames))
        try:
            if motion and self.window:
                self._fill_windows(value, motion, rows, self.window)
            elif motion:
                value = float(self.scorer(Episode(motion, rows, self.tilt_axis)))
        except Undefined as reason:
            self._reasons[frames.episode] = str(reason)
        except Exception as error:
            raise CurateError(
                f"The scorer {self.scorer.name} failed on episode {frames.episode}: {error!r}. It must return "
                "one number or raise curate.Undefined, and list what it reads in `needs`."
            ) from error
        self._values.append(value)

    def _fill_windows(self, values: np.ndarray, motion: Motion, rows: slice, reach: int) -> None:
        """Near the ends the window slides inwards, so that all are equally long."""
        width = min(2 * reach + 1, rows.stop - rows.start)
        for first in range(rows.start, rows.stop, WINDOWS_AT_ONCE):
            centres = np.arange(first, min(first + WINDOWS_AT_ONCE, rows.stop))
            windows = (centres - reach).clip(rows.start, rows.stop - width)[:, None] + np.arange(width)
            values[centres] = self.scorer(Episode(motion, windows, self.tilt_axis))

    def label(self, robot: Robot) -> Label:
        with np.errstate(over="ignore"):
            values = np.concatenate(self._values) if self.window else np.array(self._values).astype(np.float32)
        values[~np.isfinite(values)] = np.nan
        unit = self.scorer.unit
        for placeholder, settled in robot.units.items():
            unit = unit.replace(f"{{{placeholder}}}", settled)
        label = Label(self.name, values, self.producer, unit, Binning(self.scorer.prefer), bool(self.window))
        label.settings = {"span": self.span} if self.span != "active" else {}
        label.settings |= {"tilt_axis": self.tilt_axis} if self.tilt_axis != "z" and self._tilts else {}
        label.settings |= {"window": self.window} if self.window else {}
        label.reasons, label.approximate = self._reasons, robot.approximate(self.scorer.needs)
        return label
