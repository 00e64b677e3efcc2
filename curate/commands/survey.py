"""One pass over the frames, which gathers all that a command needs to know of each episode."""

import itertools
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from curate.dataset.columns import Rows
from curate.dataset.digests import Digests, identity_keys
from curate.dataset.frames import Frames, read_chosen, read_episodes, stored_twice, whole_runs
from curate.dataset.layout import Dataset
from curate.dataset.limits import MAX_EPISODES, require_within
from curate.dataset.signals import SignalColumn, column_widths, numeric_columns, success_column
from curate.dataset.tasks import pointer_columns, task_numbers, task_of
from curate.errors import Undefined
from curate.executor import Executor
from curate.feedback import track
from curate.labels.aborted import WAYPOINTS
from curate.labels.screening import Facts
from curate.robot.episode import Episode, active_span
from curate.robot.motion import Extractor, Motion
from curate.robot.reading import Robot

# Called for every episode with its frames, and with its motion and active span unless it is unusable.
Visitor = Callable[[Frames, Motion | None, slice], None]


class Measure(Protocol):
    """A visitor in two halves, of which the first may run on another machine."""

    def measure(self, frames: Frames, motion: Motion | None, span: slice) -> Any: ...
    def keep(self, episode: int, measured: Any) -> None: ...
    def definition(self) -> Any:
        """All that `measure` depends on, beside the episode."""


@dataclass
class Survey:
    rows: Rows
    facts: list[Facts]
    ids: list[str]
    digests: Digests
    input_columns: list[str]  # those that scores depend on
    success_column: str | None
    movements: np.ndarray  # a row for each, in order: its episode's position, its first frame and its last
    labels: dict[str, np.ndarray] = field(default_factory=dict)  # the stored columns that have one value an episode


def input_columns(dataset: Dataset, robot: Robot, others: Collection[str]) -> list[str]:
    """Those that scores depend on: the robot's own, and the `others` that scorers read."""
    wanted = {*others, *(channel.key for channel in robot.in_use), success_column(dataset), "timestamp"}
    return sorted(key for key in numeric_columns(dataset) if key in wanted)


def survey(
    dataset: Dataset,
    columns: list[SignalColumn],
    robot: Robot,
    inputs: list[str],
    extra: Mapping[str, int],
    measures: Sequence[Measure],
    visitors: Sequence[Visitor],
    executor: Executor,
) -> Survey:
    """`inputs` are read for scorers, and `extra` for the others."""
    success, extractor = success_column(dataset), Extractor(robot)
    instructions = [key for key, instructs in pointer_columns(dataset).items() if instructs]
    widths = {**robot.channels.widths, **dict.fromkeys(["timestamp", *instructions], 1), **extra}
    widths |= column_widths(dataset, [key for key in inputs if key not in widths])
    digests = Digests({*inputs, *identity_keys(columns)})

    def examine(runs: Sequence[Sequence[Path]]) -> Iterator[tuple]:
        for frames in read_episodes(dataset, widths, itertools.chain(*runs)):
            numbers = task_numbers(frames, instructions)
            fact = Facts(task_of(dataset, frames, numbers), numbers)
            with np.errstate(all="ignore"):  # a score that is not finite becomes undefined
                motion, span = _examine(frames, extractor, frames.columns.get(success or ""), fact)
                for visit in visitors:
                    visit(frames, motion, span)
                measured = [each.measure(frames, motion, span) for each in measures]
            moves = motion.movements if motion else []
            yield frames.episode, frames.file, len(frames), fact, moves, digests.of(frames), measured

    def definition() -> tuple:
        return dataset.stamps, robot.options, widths, [each.definition() for each in measures]

    if executor.remote and not visitors:
        examined = executor.over(examine, whole_runs(dataset), inputs=definition)
    else:
        examined = examine([dataset.data_files])
    files: dict[int, Path] = {}
    lengths, movements = [], array("i")
    facts: list[Facts] = []
    for episode, file, length, fact, moves, own, measured in track(
        examined, "Reading", dataset.declared("total_episodes") or None, "ep"
    ):
        if episode in files:
            raise stored_twice(episode, files[episode], file)
        files[episode] = file
        require_within(len(files), MAX_EPISODES, "episodes", dataset.root)
        for move in moves:
            movements.extend((len(facts), *move))
        lengths.append(length)
        facts.append(fact)
        digests.keep(own)
        for each, value in zip(measures, measured, strict=True):
            each.keep(episode, value)
    dataset.require_unchanged()
    rows = Rows(np.array(list(files)), np.array(lengths))
    ids = digests.combine(identity_keys(columns))
    return Survey(rows, facts, ids, digests, inputs, success, np.array(movements).reshape(-1, 3))


def visit_some(
    dataset: Dataset, robot: Robot, rows: Rows, episodes: Collection[int], visitors: Sequence[Visitor]
) -> None:
    """After a survey, for visitors that need only the motion."""
    extractor, success = Extractor(robot), success_column(dataset) or ""
    widths = {**robot.channels.widths, **column_widths(dataset, [success] if success else [])}
    for frames in read_chosen(dataset, widths, rows, episodes):
        with np.errstate(all="ignore"):
            motion, span = _examine(frames, extractor, frames.columns.get(success), Facts("", []))
            for visit in visitors:
                visit(frames, motion, span)


def _examine(
    frames: Frames, extractor: Extractor, success: np.ndarray | None, fact: Facts
) -> tuple[Motion | None, slice]:
    if success is not None and np.isfinite(success).any():
        fact.recorded_success = bool((success > 0.5).any())
        fact.success_frame = int((success > 0.5).any(axis=1).argmax()) if fact.recorded_success else None
    robot = extractor.robot
    fact.seconds = len(frames) / robot.clock.fps
    matrix = robot.channels.stack(frames)
    try:
        if fault := robot.sensors.fault(matrix):
            raise Undefined(fault)
        if not frames.in_order():
            raise Undefined("its frame numbers repeat or run backwards")
        motion = Motion(extractor, frames, matrix)
    except Undefined as reason:
        fact.fault = str(reason)
        return None, slice(0, len(frames))
    fact.seconds = motion.seconds(0, len(frames) - 1) + 1 / robot.clock.fps
    span = fact.span = active_span(motion, fact.success_frame)
    fact.between_idle_ends = span if fact.success_frame is None else active_span(motion, None)
    fact.moves, fact.active_frames = bool(motion.movements), span.stop - span.start
    fact.duration = Episode(motion, span).duration
    fact.outline = motion.outline((span.start + WAYPOINTS * (fact.active_frames - 1)).astype(int))
    fact.extent, distance = motion.reach_and_distance()
    fact.mean_speed = distance / fact.duration
    return motion, span


class StoredColumns:
    """Collects label columns: their first value in each episode, or all values of those that vary by frame."""

    def __init__(self, per_episode: Sequence[str], per_frame: Sequence[str]) -> None:
        self.per_frame = set(per_frame)
        self.widths = dict.fromkeys([*per_episode, *per_frame], 1)
        self._parts: dict[str, list[Any]] = {key: [] for key in self.widths}

    def measure(self, frames: Frames, motion: Motion | None, span: slice) -> list[Any]:
        found: list[Any] = []
        for key in self._parts:
            column = frames.columns.get(key)
            if key in self.per_frame:
                found.append(np.full(len(frames), np.nan, np.float32) if column is None else column[:, 0].astype("f4"))
            else:
                found.append(np.nan if column is None else column[0, 0])
        return found

    def keep(self, episode: int, measured: list[Any]) -> None:
        for parts, value in zip(self._parts.values(), measured, strict=True):
            parts.append(value)

    def definition(self) -> list[str]:
        return list(self._parts)

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        self.keep(frames.episode, self.measure(frames, motion, span))

    def read(self, dataset: Dataset) -> None:
        """In place of a survey."""
        for frames in read_episodes(dataset, self.widths) if self.widths else ():
            self(frames, None, slice(None))

    def values(self, key: str) -> np.ndarray:
        return np.concatenate(self._parts[key]) if key in self.per_frame else np.array(self._parts[key], dtype=float)
