"""A dataset with its labels, open for one command: read them, change some, keep the rest current, save."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.scoring import OTHERS, Scoring, Watching, depends_on, obstacle
from curate.commands.staleness import Staleness
from curate.commands.survey import Measure, StoredColumns, Survey, Visitor, input_columns, survey
from curate.commands.survey_cache import KeptSurvey
from curate.commands.watching import Footage
from curate.dataset.layout import MANIFEST, Dataset, read_info
from curate.dataset.locate import Source, locate, require_editable, with_videos
from curate.dataset.pictures import Film, films
from curate.dataset.signals import find_signal_columns
from curate.dataset.tasks import Retasking
from curate.dataset.transaction import locked, settle
from curate.dataset.write import Edit, require_free, write_copy, write_in_place
from curate.episode_list import parse_episodes
from curate.errors import CurateError, did_you_mean
from curate.executor import Executor, open_executor
from curate.feedback import counted, note
from curate.labels.identity import Identities
from curate.labels.label import (
    INFLUENCE,
    MARK,
    PREFIX,
    RELATIVE,
    SUCCESS,
    Label,
    column_keys,
    is_per_frame,
    is_reserved,
    producers,
    require_writable,
    run_key,
    stored_keys,
)
from curate.labels.levels import EVERYTHING, Binning, bin_episodes, bin_segments
from curate.labels.manifest import Manifest, fingerprint
from curate.labels.prompt import best_suffix, episode_suffixes
from curate.labels.screening import outcomes, unranked_reasons
from curate.names import listed
from curate.robot.options import merge_options
from curate.robot.reading import Robot
from curate.scorers.registry import lookup


@contextmanager
def open_workspace(
    source: Source,
    dry_run: bool = True,
    output: Source | None = None,
    options: Mapping[str, Any] | None = None,
    videos: bool = False,
    ray: str | None = None,
) -> Iterator["Workspace"]:
    """Holds the lock throughout if the dataset is to be written in place, so that a second writer waits its turn."""
    target = None if dry_run or output is None else Path(os.path.expanduser(output))
    root = with_videos(locate(source)) if target or videos else locate(source)
    with ExitStack() as stack:
        if target:
            require_free(target, root)
        if dry_run or target:
            settle(root)
        else:
            read_info(root)
            require_editable(root)
            stack.enter_context(locked(root))
        space = Workspace(Dataset(root), dry_run, target, options or {})
        space.executor = stack.enter_context(open_executor(ray))
        yield space


class Workspace:
    def __init__(self, dataset: Dataset, dry_run: bool, output: Path | None, options: Mapping[str, Any]) -> None:
        self.dataset, self._dry_run, self.output = dataset, dry_run, output
        self.manifest = Manifest.parse(dataset.optional_json(MANIFEST), dataset.root / MANIFEST)
        self.producers = producers(dataset.features)
        self.label_keys = [key for name in self.producers for key in stored_keys(dataset.features, name)]
        self._columns = find_signal_columns(dataset)
        self._remembered = self.manifest.robot
        self.manifest.robot = merge_options(self._remembered, options)
        self.labels: dict[str, Label] = {}
        self._changed: set[str] = set()
        self.original: Workspace | None = None  # has the videos that a staged revision of it lacks
        self.staged = False  # a revision or a subset: its folder will move, and its robot is another dataset's
        self.executor = Executor()

    def __getstate__(self) -> dict[str, Any]:
        """For workers, which need the episodes but not their labels."""
        return {**vars(self), "labels": {}, "_stale": None}

    @cached_property
    def robot(self) -> Robot:
        return Robot(self.dataset, self._columns, self.manifest.robot)

    @cached_property
    def films(self) -> dict[str, dict[int, Film]]:
        return films(self.dataset, self.rows)

    @cached_property
    def footage(self) -> Footage:
        return Footage(self.dataset, self.films, self.original.footage if self.original else None)

    def read(
        self,
        scorings: Sequence[Scoring] = (),
        visitors: Sequence[Visitor] = (),
        widths: Mapping[str, int] | None = None,
    ) -> None:
        """Survey the episodes and load the stored labels. Scorings and visitors run in the same pass."""
        features = self.dataset.features
        keys = {key: is_per_frame(features, name) for name in self.producers for key in stored_keys(features, name)}
        whole, varying = [key for key in keys if not keys[key]], [key for key in keys if keys[key]]
        kept = None if scorings or visitors else self._kept.recall(self._input_columns(()))
        stored = StoredColumns(() if kept else whole, varying)
        if kept:
            self.survey = kept
            stored.read(self.dataset)
        else:
            self.survey = self._survey(scorings, [stored], visitors, {**stored.widths, **(widths or {})})
            self.survey.labels = {key: stored.values(key) for key in whole}
            self._kept.remember(self.survey)
        columns = self.survey.labels | {key: stored.values(key) for key in varying}
        self.rows, self.facts = self.survey.rows, self.survey.facts
        self.episodes: list[int] = self.rows.episodes.tolist()
        self.identities = Identities(dict(zip(self.episodes, self.survey.ids, strict=True)))
        for name in self.producers:
            values, levels = (columns[key] for key in column_keys(name))
            self.labels[name] = Label.stored(name, features, values, levels, self.manifest.labels.get(name, {}))
            if run_key(name) in stored_keys(features, name):
                self.labels[name].runs = np.nan_to_num(columns[run_key(name)]).astype(np.int64)
        self._stale = Staleness(self)
        self._keep(scorings, self._everywhere)
        self._compare_again()

    @property
    def _kept(self) -> KeptSurvey:
        return KeptSurvey(self.dataset, self.robot, self.staged)

    def _input_columns(self, scorings: Sequence[Scoring]) -> list[str]:
        others = {*self.manifest.input_columns, *(key for scoring in scorings for key in scoring.columns)}
        return input_columns(self.dataset, self.robot, others)

    def _survey(
        self,
        scorings: Sequence[Scoring],
        measures: Sequence[Measure],
        visitors: Sequence[Visitor],
        widths: Mapping[str, int],
    ) -> Survey:
        inputs, blind = self._input_columns(scorings), [scoring for scoring in scorings if not scoring.scorer.watch]
        executor = self.executor if blind else Executor()  # mere reading is not worth starting workers for
        return survey(self.dataset, self._columns, self.robot, inputs, widths, [*blind, *measures], visitors, executor)

    def _keep(self, scorings: Sequence[Scoring], watched: np.ndarray) -> None:
        """After their survey. Those that need video run now, on the `watched` episodes; the rest keep their values."""
        if watching := [scoring for scoring in scorings if scoring.scorer.watch]:
            watcher = Watching(watching, self.footage, self.rows.episodes[watched].tolist(), self.executor)
            self._survey(watching, (), [watcher], {})
        for scoring in scorings:
            label = scoring.label(self.robot)
            if scoring.scorer.watch and not watched.all():
                earlier, kept = self.labels[label.name], set(self.rows.episodes[~watched].tolist())
                label.values[~watched] = earlier.values[~watched]
                label.reasons |= {episode: why for episode, why in earlier.reasons.items() if episode in kept}
                label.parts |= {episode: parts for episode, parts in earlier.parts.items() if episode in kept}
            self.put_result(label)

    @property
    def _everywhere(self) -> np.ndarray:
        return np.ones(len(self.episodes), bool)

    def put_result(self, label: Label) -> None:
        """Freshly computed values. How the label was binned stays."""
        if earlier := self.labels.get(label.name):
            label.binning = earlier.binning
        label.inputs = self._inputs
        self.put(label)

    @cached_property
    def _inputs(self) -> str:
        return fingerprint(self.survey.ids, self.manifest.robot)

    def _compare_again(self) -> None:
        """A score that depends on the other episodes cannot be trusted once any came or went, manifest or not."""
        stale = [each for each in self.labels.values() if depends_on(each) == OTHERS and each.inputs != self._inputs]
        if not stale:
            return
        stored = {label.name: np.array([label.values, label.levels]) for label in stale}
        self.rescore(stale, self._everywhere)
        self.screen()
        for name, before in stored.items():
            label = self.labels[name]
            label.levels, label.groups = self.fresh_levels(label)
            if np.array_equal(before, [label.values, label.levels], equal_nan=True) and not self._stale.edited.any():
                self._changed.remove(name)
            else:
                self._stale.voided.add(name)

    @property
    def episode_labels(self) -> dict[str, Label]:
        """Those with one value for a whole episode."""
        return {name: label for name, label in self.labels.items() if not label.per_frame}

    def stored_names(self, attr: str | Iterable[str]) -> list[str]:
        names = [name.removeprefix(PREFIX) for name in listed(attr)]
        if not names:
            raise CurateError(f"Say which label, with --attr. The dataset has {', '.join(self.producers) or 'none'}.")
        if names == ["all"] and self.producers:
            return list(self.producers)
        for name in names:
            if name not in self.producers:
                have = f"It has {', '.join(self.producers)}." if self.producers else "Run `curate score` first."
                raise CurateError(f"The dataset has no label {name!r}.{did_you_mean(name, self.producers)} {have}")
        return list(dict.fromkeys(names))

    def former_ids(self, episode: int) -> list[str]:
        """What the episode was before each trimming."""
        entry = self.manifest.origins.get(str(episode), {})
        return sorted({*entry.get("earlier_ids", ()), entry.get("id", "")} - {"", self.identities.ids[episode]})

    def ids_of(self, episode: int) -> set[str]:
        """A trimmed copy is still the same episode."""
        return {self.identities.ids[episode], *self.former_ids(episode)}

    def round_of(self, episode: int) -> int:
        """Which `append` brought it; 0 for none."""
        return self.manifest.origins.get(str(episode), {}).get("round", 0)

    def put(self, label: Label) -> None:
        self.labels[label.name] = label
        self._changed.add(label.name)

    def put_mark(self, name: str, values: Mapping[int, float], binning: Binning | None = None) -> None:
        """Episodes that are not mentioned keep their values."""
        if is_reserved(name):
            raise CurateError(f"The name {name} is reserved. Rename that column.")
        require_writable(name, MARK, self.dataset.features)
        blank = np.full(len(self.episodes), np.nan, np.float32)
        label = self.labels.get(name) or Label(name, blank, MARK, "", binning or Binning("higher"))
        for episode in parse_episodes(values, self.rows.position) if values else ():
            label.values[self.rows.position[episode]] = values[episode]
        self.put(label)

    def rebin(self, name: str, **given: Any) -> None:
        label = self.labels[name]
        label.binning = dataclasses.replace(label.binning, **{k: v for k, v in given.items() if v is not None})
        self.require_grouping(given.get("by") or "task", "--by")
        self.put(label)

    def require_grouping(self, by: str, option: str) -> str:
        if by not in ("task", "none") and by not in self.episode_labels:
            raise CurateError(f"{option} takes task, none, or the name of a stored mark; got {by!r}.")
        return by

    def screen(self) -> None:
        """Work out which episodes are unranked, given the marks as they now stand."""
        self.success = self.outcomes()
        self.unranked = unranked_reasons(self.facts, self.success)

    def outcomes(self) -> list[bool | None]:
        marked = self.labels.get(SUCCESS)
        return outcomes(self.facts, marked.values if marked else None)

    def group_keys(self, by: str) -> list[str]:
        if by == "task":
            return [fact.task for fact in self.facts]
        if by in self.labels:
            return [f"{by} = {value}" for value in map(str, self.labels[by].values)]
        return [EVERYTHING] * len(self.facts)

    def fresh_levels(self, label: Label) -> tuple[np.ndarray, list[dict]]:
        if label.producer == MARK:  # the user's own value holds whatever the motion looks like
            eligible = np.array([outcome is not False for outcome in self.success])
        else:
            eligible = np.array([not reason for reason in self.unranked])
        keys = self.group_keys(label.binning.by)
        if label.per_frame:
            return bin_segments(label.values, self.rows.offsets, eligible, keys, label.binning, label.apart)
        return bin_episodes(label.values, eligible, keys, label.binning, label.apart)

    def _population(self, label: Label) -> str:
        return fingerprint(self._inputs, self.success, self.group_keys(label.binning.by))

    def is_current(self, label: Label) -> bool:
        if label.name in self._stale.voided or (label.producer != MARK and self._stale.edited.any()):
            return False
        return label.population == self._population(label) or np.array_equal(label.levels, self.fresh_levels(label)[0])

    def refresh(self) -> None:
        """Leave no label stale: score again what other inputs produced, and bin again what other episodes set.

        Without a manifest the values are trusted: lerobot's tools, which drop it, leave frames as they are.
        """
        reread = self.manifest.robot != self._remembered
        influence = [label for label in self.labels.values() if label.producer == INFLUENCE]
        if reread and influence and not self._read_as_before():  # progress and rewards hold under any reading
            self.rescore(influence, self._everywhere)
        outdated = [label for label in self.labels.values() if label.producer != MARK and label.inputs != self._inputs]
        edited = self._stale.edited
        touched = [label for label in outdated if edited.any() or label.name in self._stale.replaced]
        self.rescore([label for label in touched if label.producer in RELATIVE], edited)
        if stale := [label for label in (outdated if reread else touched) if label.producer not in RELATIVE]:
            note(f"Scoring {', '.join(label.name for label in stale)} again: the episodes or options have changed.")
            self.rescore(stale, edited | reread)
        self.screen()
        self._stale.forget_failed_references()
        moved = []
        for name, label in self.labels.items():
            if name in self._changed or label.population != self._population(label):
                before, (label.levels, label.groups) = label.levels, self.fresh_levels(label)
                moved += [name] * (name not in self._changed and not np.array_equal(before, label.levels))
                self._changed.add(name)
        if moved:
            note(f"Binned {', '.join(moved)} again, since the episodes that are ranked have changed.")
        self.seal()

    def _read_as_before(self) -> bool:
        """Whether new options leave what influence rests on: the channels in use, the commands and the active spans."""
        try:
            earlier = Robot(self.dataset, self._columns, self._remembered)
            before = survey(self.dataset, self._columns, earlier, self.survey.input_columns, {}, (), (), Executor())
        except CurateError:  # the old options no longer fit the dataset
            return False
        then, now = (
            (robot.in_use, [(arm.commands, arm.channels_in(robot.space)) for arm in robot.arms], [f.span for f in own])
            for robot, own in ((earlier, before.facts), (self.robot, self.facts))
        )
        return then == now

    def seal(self) -> None:
        """Record that the labels, as they now stand, belong to these episodes."""
        for label in self.labels.values():
            label.inputs, label.population = self._inputs, self._population(label)
        self.manifest.labels = {name: label.entry() for name, label in self.labels.items()}
        self._stale.record()

    def scoring_of(self, label: Label) -> Scoring | None:
        """What gives the label again, if its scorer is at hand."""
        scorer = lookup(label.attribute)
        usable = scorer and not obstacle(scorer, self.robot, self.dataset)
        return Scoring.as_stored(label.name, scorer, label.settings) if scorer and usable else None

    def rescore(self, labels: Sequence[Label], affected: np.ndarray) -> None:
        """With the stored settings. A label whose scorer is not at hand becomes undefined on the affected episodes."""
        scorings = []
        for label in labels:
            if scoring := self.scoring_of(label):
                scorings.append(scoring)
                continue
            lost = affected | self._stale.replaced.get(label.name, depends_on(label) == OTHERS)
            self._stale.undefine(label, lost)
            label.inputs = self._inputs
            self.put(label)
            note(f"{label.name} is now undefined on {counted(lost.sum(), 'episode')}. Score it again.")
        if scorings:
            self._survey(scorings, (), (), {})
            self._keep(
                scorings, np.any([affected, *(self._stale.replaced.get(s.name, affected) for s in scorings)], axis=0)
            )

    def save(
        self,
        removed: Sequence[str] = (),
        side_files: Mapping[str, Callable[[Path], None]] | None = None,
        deleted_files: Sequence[str] = (),
    ) -> Path | None:
        """Returns the folder that was written, if any."""
        columns = [c for name, label in self.labels.items() if name in self._changed for c in label.columns()]
        prompted = [label for label in self.labels.values() if label.binning.prompt]
        tasks = None
        if (columns or removed) and (prompted or best_suffix(self.dataset.features)):
            numbers = [fact.task_numbers for fact in self.facts]
            tasks = Retasking(self.dataset, numbers, episode_suffixes(prompted, len(numbers)))
        if self._dry_run:
            return None
        manifest = self.manifest.content()
        edit = Edit(self.rows, manifest, columns, [*removed], tasks, [*deleted_files], {**(side_files or {})})
        if self.output:
            write_copy(self.dataset, edit, self.output)
        else:
            write_in_place(self.dataset, edit)
            self._kept.follow(self.survey, edit)
        return self.output or self.dataset.root

    @property
    def first_labels(self) -> bool:
        return bool(self.labels) and not self.producers and self.output is None
