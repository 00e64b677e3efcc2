"""What the list measures in the frames themselves, so that it works before anything is scored."""

import itertools
import threading
from contextlib import suppress
from functools import cached_property

import numpy as np
import xxhash

from curate.commands.scoring import Scoring
from curate.commands.survey_cache import Slot, is_worth_keeping
from curate.commands.workspace import Workspace
from curate.dataset.files import stamp
from curate.dataset.frames import Frames, read_episodes
from curate.errors import CurateError, Undefined
from curate.labels.manifest import fingerprint
from curate.robot.episode import Episode
from curate.robot.motion import Extractor, Motion
from curate.scorers.basic import jerk
from curate.scorers.calculus import steps
from curate.scorers.copies import duplicate

CHANGED = "The dataset changed while its episodes were being checked."


class Checks:
    """A visitor."""

    def __init__(self, space: Workspace) -> None:
        self._robot = space.robot
        self._rows: list[tuple[float, ...]] = []
        self._copies = Scoring(duplicate.name, duplicate)

    def __call__(self, frames: Frames, motion: Motion | None, span: slice) -> None:
        row, motion = (np.nan,) * 5, motion if self._robot.arms else None
        if motion and motion.movements:
            episode = Episode(motion, span)
            gaps = [(stop, start) for (_, stop), (start, _) in itertools.pairwise(motion.movements) if stop < span.stop]
            with suppress(Undefined):
                pause = max(itertools.starmap(motion.seconds, gaps), default=0)
                tremor = steps(episode.path, 4)  # jerk smooths this away, and passes over a short burst
                noise = (np.vdot(tremor, tremor) / len(tremor)) ** 0.5
                row = (jerk(episode), noise, episode.idle_start, episode.idle_end, pause)
        self._rows.append(row)
        self._copies(frames, motion, span)

    @cached_property
    def columns(self) -> np.ndarray:
        """Jerk, noise, both idle ends and the longest pause."""
        return np.array(self._rows, dtype=float).T

    @cached_property
    def copies(self) -> dict[int, dict[str, float]]:
        """By episode, the one that it repeats and how much of it does."""
        return self._copies.label(self._robot).parts


class Checker:
    """Gives the checks of a surveyed dataset. They outlast any change to its labels, here and in the cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[str, Checks] | None = None

    def __call__(self, space: Workspace) -> Checks:
        key = _basis(space)
        with self._lock:
            if not self._last or self._last[0] != key:
                self._last = key, _kept_or_measured(space, Slot("checks", space.dataset.root, key))
            return self._last[1]


def _basis(space: Workspace) -> str:
    """The frames' values, and enough of what the survey made of them to tell if the robot is now read another way."""
    survey = space.survey
    found = np.array([(fact.duration, fact.extent, fact.mean_speed) for fact in survey.facts])
    arrays = (survey.rows.episodes, survey.digests.to_array(), survey.movements, found)
    return fingerprint(space.dataset.fps, space.manifest.robot, [xxhash.xxh3_64_hexdigest(a.tobytes()) for a in arrays])


def _kept_or_measured(space: Workspace, slot: Slot) -> Checks:
    checks = Checks(space)
    if kept := slot.get():
        checks.copies, checks.columns = dict(kept[0]), kept[1]["columns"]
        return checks
    _retrace(space, checks)
    copies = list(checks.copies.items())
    if is_worth_keeping(space.survey):
        slot.put(copies, columns=checks.columns)
    return checks


def _retrace(space: Workspace, checks: Checks) -> None:
    """Reads the arms' columns alone. Only a change to data/ spoils it, so a panel may be saved meanwhile."""
    dataset, robot, extractor = space.dataset, space.robot, Extractor(space.robot)
    widths = {key: robot.channels.widths[key] for key in {robot.channels[row].key for row in extractor.rows}}
    bounds = np.searchsorted(space.survey.movements[:, 0], range(len(space.episodes) + 1)).tolist()
    movements, lengths = space.survey.movements[:, 1:], space.rows.lengths.tolist()
    with np.errstate(all="ignore"):
        for at, frames in zip(range(len(lengths)), read_episodes(dataset, widths), strict=False):
            if len(frames) != lengths[at]:
                raise CurateError(CHANGED)
            fact, own = space.facts[at], movements[bounds[at] : bounds[at + 1]].tolist()
            motion = None if fact.fault else Motion(extractor, frames, robot.channels.stack(frames), own)
            checks(frames, motion, fact.span)
    then = dict(dataset.stamps)
    if any(stamp(path) != then[str(path)] for path in dataset.data_files):
        raise CurateError(CHANGED)
