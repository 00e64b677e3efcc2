"""Running one scorer over the episodes of a survey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from curate.commands.watching import Footage, nothing_to_watch
from curate.dataset.frames import Frames
from curate.dataset.layout import Dataset
from curate.dataset.signals import numeric_columns
from curate.errors import CurateError, Undefined, require_choice
from curate.executor import Executor
from curate.labels.label import PREFIX, Label
from curate.labels.levels import Binning
from curate.robot.episode import Episode
from curate.robot.motion import Motion
from curate.robot.reading import NEEDS, Robot
from curate.scorers.registry import Scorer, built_in

WINDOWS_AT_ONCE = 2048
MAX_WINDOW = 1000
VIDEO, OTHERS = "video", "other episodes"  # what else than an episode's own columns a score can depend on


def obstacle(scorer: Scorer, robot: Robot, dataset: Dataset) -> str | None:
    """Why the dataset cannot be scored on this attribute. None if it can."""
    if scorer.watch and (reason := nothing_to_watch(dataset)):
        return reason
    for need in scorer.needs:
        if need in NEEDS and (reason := robot.lacks(need)):
            return reason
        if need.startswith(PREFIX):
            return f"it needs {need!r}, and a score cannot rest on a label, which any command may change"
        if need not in NEEDS and need not in numeric_columns(dataset):
            return f"it needs {need!r}, which is neither a numeric column nor one of {', '.join(NEEDS)}"
    return None


class _Measured(NamedTuple):
    result: Any  # None if there is none
    reason: str | None = None


def _numbers(result: Any) -> float | dict[str, float]:
    if not isinstance(result, dict):
        return float(result)
    return {str(part): float(f"{value:.7g}") for part, value in result.items() if np.isfinite(value)}


@dataclass
class Scoring:
    name: str
    scorer: Scorer
    span: str = "active"
    tilt_axis: str = "z"
    window: int | None = None  # frames on either side, for a segment label
    _values: dict[int, Any] = field(default_factory=dict)
    _summaries: dict[int, Any] = field(default_factory=dict)
    _parts: dict[int, dict[str, float]] = field(default_factory=dict)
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

    @classmethod
    def as_stored(cls, name: str, scorer: Scorer, settings: Mapping[str, Any]) -> "Scoring":
        return cls(name, scorer, **{key: settings[key] for key in ("span", "tilt_axis", "window") if key in settings})

    @property
    def producer(self) -> str:
        return f"{'segment' if self.window else 'score'}:{self.scorer.name}"

    @property
    def _tilts(self) -> bool:
        return self.scorer.name == "tilt" or ("orientation" in self.scorer.needs and self.scorer.name not in built_in())

    @property
    def columns(self) -> list[str]:
        return [need for need in self.scorer.needs if need not in NEEDS]

    def measure(
        self, frames: Frames, motion: Motion | None, span: slice, video: Mapping[str, np.ndarray] | None = None
    ) -> _Measured:
        rows = span if self.span == "active" else slice(0, len(frames))
        values = np.full(len(frames), np.nan, np.float32) if self.window else None
        try:
            if motion and self.window and values is not None:
                self._fill_windows(values, motion, rows, self.window)
            elif motion:
                result = self.scorer(Episode(motion, rows, self.tilt_axis, video))
                return _Measured(result if self.scorer.compare else _numbers(result))
        except Undefined as reason:
            return _Measured(values, str(reason))
        except Exception as error:
            raise CurateError(
                f"The scorer {self.scorer.name} failed on episode {frames.episode}: {error!r}. It must return "
                "one number or raise curate.Undefined, and list what it reads in `needs`."
            ) from error
        return _Measured(values)

    def keep(self, episode: int, measured: _Measured) -> None:
        self.skip(episode, measured.reason)
        if measured.result is not None and self.scorer.compare:
            self._summaries[episode] = measured.result
        elif measured.result is not None:
            self._values[episode] = self._number(episode, measured.result)

    def definition(self) -> tuple:
        return self.scorer, self.scorer.source_stamp, self.span, self.tilt_axis, self.window

    def __call__(
        self, frames: Frames, motion: Motion | None, span: slice, video: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self.keep(frames.episode, self.measure(frames, motion, span, video))

    def skip(self, episode: int, reason: str | None = None) -> None:
        self._values[episode] = np.nan
        if reason:
            self._reasons[episode] = reason

    def _number(self, episode: int, result: Any) -> Any:
        """Of several parts, the worst."""
        if not isinstance(result, dict):
            return result
        if result:
            self._parts[episode] = result
        return (max if self.scorer.prefer == "lower" else min)(result.values(), default=np.nan)

    def _compare(self) -> None:
        assert self.scorer.compare
        summaries, self._summaries = self._summaries, {}  # they may be large
        try:
            results = self.scorer.compare(dict(summaries)) if summaries else {}
            self._values |= {e: self._number(e, _numbers(results.get(e, np.nan))) for e in summaries}
        except Exception as error:
            raise CurateError(
                f"The compare function of {self.scorer.name} failed: {error!r}. It must return a dict from episode "
                "index to number."
            ) from error

    def _fill_windows(self, values: np.ndarray, motion: Motion, rows: slice, reach: int) -> None:
        """Near the ends the window slides inwards, so that all are equally long."""
        width = min(2 * reach + 1, rows.stop - rows.start)
        for first in range(rows.start, rows.stop, WINDOWS_AT_ONCE):
            centres = np.arange(first, min(first + WINDOWS_AT_ONCE, rows.stop))
            windows = (centres - reach).clip(rows.start, rows.stop - width)[:, None] + np.arange(width)
            values[centres] = self.scorer(Episode(motion, windows, self.tilt_axis))

    def label(self, robot: Robot) -> Label:
        if self.scorer.compare:
            self._compare()
        found = list(self._values.values())
        with np.errstate(over="ignore"):
            values = np.concatenate(found) if self.window else np.array(found).astype(np.float32)
        values[~np.isfinite(values)] = np.nan
        unit = self.scorer.unit
        for placeholder, settled in robot.units.items():
            unit = unit.replace(f"{{{placeholder}}}", settled)
        label = Label(self.name, values, self.producer, unit, Binning(self.scorer.prefer), bool(self.window))
        label.settings = {"span": self.span} if self.span != "active" else {}
        label.settings |= {"tilt_axis": self.tilt_axis} if self.tilt_axis != "z" and self._tilts else {}
        label.settings |= {"window": self.window} if self.window else {}
        if self.scorer.watch or self.scorer.compare:
            label.settings["depends_on"] = VIDEO if self.scorer.watch else OTHERS
        label.reasons, label.approximate = self._reasons, robot.approximate(self.scorer.needs)
        label.parts = self._parts
        return label


def depends_on(label: Label) -> str:
    return label.settings.get("depends_on", "")


@dataclass
class Watching:
    """A visitor that shows the video of some episodes to several scorings."""

    scorings: Sequence[Scoring]
    footage: Footage
    episodes: list[int]  # in the order of storage
    executor: Executor

    def __post_init__(self) -> None:
        self._wanted = set(self.episodes)
        self._scorers = list(dict.fromkeys(scoring.scorer for scoring in self.scorings))
        work = partial(self.footage.watch, self._scorers)
        self._seen = iter(self.executor.over(work, self.episodes, inputs=self._definition))

    def _definition(self) -> tuple:
        return [scoring.definition() for scoring in self.scorings], self.footage.stamps()

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        seen = next(self._seen) if frames.episode in self._wanted else None
        if self.episodes and frames.episode == self.episodes[-1]:
            next(self._seen, None)  # lets the executor finish
        for scoring in self.scorings:
            if isinstance(seen, list):
                scoring(frames, motion, span, seen[self._scorers.index(scoring.scorer)])
            else:
                scoring.skip(frames.episode, seen)
