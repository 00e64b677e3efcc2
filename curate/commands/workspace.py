"""A dataset with its labels, open for one command: read them, change some, keep the rest current, save."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.scoring import Scoring, obstacle
from curate.commands.survey import StoredColumns, Survey, Visitor, survey
from curate.dataset.layout import MANIFEST, Dataset, read_info
from curate.dataset.locate import Source, locate, require_editable
from curate.dataset.signals import column_widths, find_signal_columns
from curate.dataset.tasks import Retasking
from curate.dataset.transaction import locked, settle
from curate.dataset.write import Edit, require_free, write_copy, write_in_place
from curate.errors import CurateError, did_you_mean
from curate.feedback import note
from curate.labels.identity import Identities
from curate.labels.label import MARK, PREFIX, SUCCESS, Label, column_keys, is_per_frame, producers
from curate.labels.levels import EVERYTHING, UNDEFINED, Binning, bin_episodes, bin_segments
from curate.labels.manifest import Manifest, fingerprint
from curate.labels.prompt import best_suffix, episode_suffixes
from curate.labels.screening import outcomes, unranked_reasons
from curate.robot.options import merge_options
from curate.robot.reading import Robot
from curate.scorers.registry import lookup

OUTDATED = "the episode, or how the robot is read, changed after it was scored; score it again"


@contextmanager
def open_workspace(
    source: Source, dry_run: bool = True, output: Source | None = None, options: Mapping[str, Any] | None = None
) -> Iterator["Workspace"]:
    """Holds the lock throughout if the dataset is to be written in place, so that a second writer waits its turn."""
    target = None if dry_run or output is None else Path(os.path.expanduser(output))
    root = locate(source, whole=target is not None)
    with ExitStack() as stack:
        if target:
            require_free(target, root)
        if dry_run or target:
            settle(root)
        else:
            read_info(root)
            require_editable(root)
            stack.enter_context(locked(root))
        yield Workspace(Dataset(root), dry_run, target, options or {})


class Workspace:
    def __init__(self, dataset: Dataset, dry_run: bool, output: Path | None, options: Mapping[str, Any]) -> None:
        self.dataset, self._dry_run, self._output = dataset, dry_run, output
        self.manifest = Manifest.parse(dataset.optional_json(MANIFEST), dataset.root / MANIFEST)
        self.producers = producers(dataset.features)
        self._columns = find_signal_columns(dataset)
        self._remembered = self.manifest.robot
        self.manifest.robot = merge_options(self._remembered, options)
        self.labels: dict[str, Label] = {}
        self._changed: set[str] = set()

    @cached_property
    def robot(self) -> Robot:
        return Robot(self.dataset, self._columns, self.manifest.robot)

    def read(self, scorings: Sequence[Scoring] = (), visitors: Sequence[Visitor] = ()) -> None:
        """Survey the episodes and load the stored labels. The scorings run in the same pass."""
        features = self.dataset.features
        keys = {key: is_per_frame(features, name) for name in self.producers for key in column_keys(name)}
        stored = StoredColumns([key for key in keys if not keys[key]], [key for key in keys if keys[key]])
        self.survey = self._survey(scorings, [stored, *visitors], stored.widths)
        self.rows, self.facts = self.survey.rows, self.survey.facts
        self.episodes: list[int] = self.rows.episodes.tolist()
        self.identities = Identities(dict(zip(self.episodes, self.survey.ids, strict=True)))
        for name in self.producers:
            values, levels = map(stored.values, column_keys(name))
            self.labels[name] = Label.stored(name, features, values, levels, self.manifest.labels.get(name, {}))
        self._forget_edited_episodes()
        for scoring in scorings:
            self._keep(scoring)

    def _survey(self, scorings: Sequence[Scoring], visitors: Sequence[Visitor], widths: Mapping[str, int]) -> Survey:
        needed = column_widths(self.dataset, [key for scoring in scorings for key in scoring.columns])
        return survey(self.dataset, self._columns, self.robot, {**widths, **needed}, [*scorings, *visitors])

    def _keep(self, scoring: Scoring) -> None:
        earlier = self.labels.get(scoring.name)
        label = scoring.label(self.robot, earlier.binning if earlier else None)
        label.inputs = self._inputs
        self.put(label)

    @cached_property
    def _inputs(self) -> str:
        return fingerprint(self.survey.ids, self.dataset.fps, self.manifest.robot)

    def _forget_edited_episodes(self) -> None:
        """A score of content that has since changed is no score. A mark is the user's own, and stays."""
        known, numbered = set(self.manifest.episodes.values()), self.manifest.episodes
        edited = np.array([bool(known) and content not in known for content in self.survey.ids])
        for label in self.labels.values():
            label.reasons = {
                e: why for e, why in label.reasons.items() if numbered.get(str(e)) == self.identities.ids.get(e)
            }
            if label.producer != MARK and edited.any():
                self._undefine(label, edited)

    def _undefine(self, label: Label, episodes: np.ndarray) -> None:
        where = np.repeat(episodes, self.rows.lengths) if label.per_frame else episodes
        label.values[where], label.levels[where] = np.nan, UNDEFINED
        label.reasons |= dict.fromkeys(self.rows.episodes[episodes].tolist(), OUTDATED)

    def stored_names(self, attr: str | Iterable[str]) -> list[str]:
        parts = [attr] if isinstance(attr, str) else attr
        names = [name.strip().removeprefix(PREFIX) for part in parts for name in str(part).split(",") if name.strip()]
        for name in names or [""]:
            if name not in self.producers:
                have = f"It has {', '.join(self.producers)}." if self.producers else "Run `curate score` first."
                raise CurateError(f"The dataset has no label {name!r}.{did_you_mean(name, self.producers)} {have}")
        return list(dict.fromkeys(names))

    def put(self, label: Label) -> None:
        self.labels[label.name] = label
        self._changed.add(label.name)

    def rebin(self, name: str, **given: Any) -> None:
        label = self.labels[name]
        label.binning = dataclasses.replace(label.binning, **{k: v for k, v in given.items() if v is not None})
        if (by := given.get("by")) not in (None, "task", "none") and (
            by not in self.labels or self.labels[by].per_frame
        ):
            raise CurateError(f"--by takes task, none, or the name of a stored mark; got {by!r}.")
        self.put(label)

    def screen(self) -> None:
        """Work out which episodes are unranked, given the marks as they now stand."""
        marked = self.labels.get(SUCCESS)
        self.success = outcomes(self.facts, marked.values if marked else None)
        self.unranked = unranked_reasons(self.facts, self.success)

    def _group_keys(self, binning: Binning) -> list[str]:
        if binning.by == "task":
            return [fact.task for fact in self.facts]
        if binning.by in self.labels:
            return [f"{binning.by} = {value}" for value in map(str, self.labels[binning.by].values)]
        return [EVERYTHING] * len(self.facts)

    def fresh_levels(self, label: Label) -> tuple[np.ndarray, list[dict]]:
        if label.producer == MARK:  # the user's own value holds whatever the motion looks like
            eligible = np.array([outcome is not False for outcome in self.success])
        else:
            eligible = np.array([not reason for reason in self.unranked])
        keys = self._group_keys(label.binning)
        if label.per_frame:
            return bin_segments(label.values, self.rows.offsets, eligible, keys, label.binning)
        return bin_episodes(label.values, eligible, keys, label.binning)

    def _population(self, label: Label) -> str:
        return fingerprint(self._inputs, self.success, self._group_keys(label.binning))

    def is_current(self, label: Label) -> bool:
        return label.population == self._population(label) or np.array_equal(label.levels, self.fresh_levels(label)[0])

    def refresh(self) -> None:
        """Leave no label stale: score again what other inputs produced, and bin again what other episodes set."""
        self._rescore()
        self.screen()
        moved = []
        for name, label in self.labels.items():
            if name in self._changed or label.population != self._population(label):
                before, (label.levels, label.groups) = label.levels, self.fresh_levels(label)
                moved += [name] * (name not in self._changed and not np.array_equal(before, label.levels))
                label.population = self._population(label)
                self._changed.add(name)
        if moved:
            note(f"Binned {', '.join(moved)} again, since the episodes that are ranked have changed.")
        self.manifest.labels = {name: label.entry() for name, label in self.labels.items()}
        self.manifest.episodes = {str(episode): content for episode, content in self.identities.ids.items()}

    def _rescore(self) -> None:
        """Without a manifest the values are trusted: lerobot's tools, which drop it, leave frames as they are."""
        reread = self.manifest.robot != self._remembered
        scorings = []
        for label in self.labels.values():
            if label.producer == MARK or label.inputs == self._inputs or not (label.inputs or reread):
                continue
            scorer = lookup(label.attribute)
            if (
                scorer
                and not obstacle(scorer, self.robot, self.dataset)
                and label.per_frame == ("window" in label.settings)
            ):
                settings = {
                    key: label.settings[key] for key in ("span", "tilt_axis", "window") if key in label.settings
                }
                scorings.append(Scoring(label.name, scorer, **settings))
                continue
            if reread:
                self._undefine(label, np.ones(len(self.episodes), bool))
                note(f"{label.name} depended on how the robot was read, and is now undefined. Score it again.")
            label.inputs = self._inputs
            self.put(label)
        if scorings:
            note(f"Scoring {', '.join(each.name for each in scorings)} again: the episodes or options have changed.")
            self._survey(scorings, (), {})
            for scoring in scorings:
                self._keep(scoring)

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
        if self._output:
            write_copy(self.dataset, edit, self._output)
        else:
            write_in_place(self.dataset, edit)
        return self._output or self.dataset.root

    @property
    def first_labels(self) -> bool:
        return not self.producers and self._output is None
