"""Per-episode results. The command line prints them as they are; Python callers get a DataFrame."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, ParamSpec

import numpy as np

from curate.commands.workspace import Workspace
from curate.dataset.tasks import without_suffix
from curate.episode_list import format_episodes
from curate.feedback import counted, note
from curate.labels.label import MARK, Label
from curate.labels.levels import UNDEFINED, UNRANKED
from curate.labels.prompt import best_suffix_of
from curate.labels.screening import FAILED
from curate.labels.summary import caveats

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")


@dataclass
class Results:
    records: list[dict[str, Any]]  # episode_index, then each label and its level, then the reason
    labels: list[Label]
    tasks: dict[int, str] = field(default_factory=dict)
    written: Path | None = None
    details: dict[str, Any] = field(default_factory=dict)  # what else the command found; the DataFrame's attrs

    def ranked(self, label: Label) -> list[dict[str, Any]]:
        """Best first: by level, since levels compare within a task, and then by value."""
        sign, name = -1 if label.binning.prefer == "higher" else 1, label.name
        return sorted(self.records, key=lambda record: (-record[f"{name}_level"], sign * (record[name] or 0)))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.records).astype({label.name: float for label in self.labels})
        frame.attrs["labels"] = {
            label.name: {"unit": label.unit, **vars(label.binning), "groups": label.groups} for label in self.labels
        }
        frame.attrs |= self.details
        return frame


class tabular(Generic[P]):
    """Makes a command a public function that returns a DataFrame. `.results` skips that, and pandas' import."""

    def __init__(self, command: Callable[P, Results]) -> None:
        self.results = command
        functools.update_wrapper(self, command)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "pd.DataFrame":
        return self.results(*args, **kwargs).to_frame()


def collect(space: Workspace, names: Sequence[str], written: Path | None = None) -> Results:
    labels = [space.labels[name] for name in names]
    records: list[dict[str, Any]] = [{"episode_index": episode} for episode in space.episodes]
    reasons: list[list[str | None]] = [[] for _ in records]
    for label in labels:
        values, levels = _by_episode(label, space.rows.offsets)
        for position, (record, value, level) in enumerate(zip(records, values.tolist(), levels.tolist(), strict=True)):
            record[label.name], record[f"{label.name}_level"] = None if level == UNDEFINED else value, level
            if level < 0:
                reasons[position].append(_reason(space, label, position, level))
    for record, own in zip(records, reasons, strict=True):
        record["reason"] = "; ".join(filter(None, dict.fromkeys(own))) or None
    tasks = {episode: fact.task for episode, fact in zip(space.episodes, space.facts, strict=True)}
    return Results(sorted(records, key=lambda record: record["episode_index"]), labels, tasks, written)


def _by_episode(label: Label, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A segment label is shown as the mean of its values and of its levels."""
    if not label.per_frame:
        return label.values, label.levels
    defined = label.levels != UNDEFINED
    counts, values, levels = (
        np.add.reduceat(np.where(defined, each, 0.0), offsets[:-1]) for each in (1.0, label.values, label.levels)
    )
    return values / counts.clip(1), np.where(counts > 0, np.round(levels / counts.clip(1)), UNDEFINED).astype(int)


def _reason(space: Workspace, label: Label, position: int, level: int) -> str | None:
    general = space.unranked[position]
    if label.producer == MARK:
        return FAILED if level == UNRANKED else None
    if level == UNRANKED:
        return general or "it was unranked when the levels were set"
    own = label.reasons.get(space.episodes[position])
    return space.facts[position].fault or (
        f"{label.name}: {own}" if own else general or f"{label.name} has no finite value"
    )


def publish(
    space: Workspace, names: Sequence[str], side_files: Mapping[str, Callable[[Path], None]] | None = None
) -> Results:
    """The end of every command that changes labels: bring all up to date, write, and say what the user should know."""
    space.refresh()
    written = space.save(side_files=side_files)
    if (column := space.survey.success_column) and not any(fact.recorded_success for fact in space.facts):
        note(f"The success column {column} is never true, so it is ignored.")
    if absent := space.dataset.listed_episodes.keys() - set(space.episodes):
        note(f"Episodes {format_episodes(absent, 12)} are in the metadata, but data/ has no frames of them.")
    for caveat in dict.fromkeys(text for name in names for text in caveats(space.labels[name], space.facts)):
        note(caveat)
    aborted = [episode for episode, why in zip(space.episodes, space.unranked, strict=True) if why and "aborted" in why]
    if aborted:
        note(
            f"Left unranked {counted(len(aborted), 'episode')} that may have been cut short. To rank those that "
            f"are complete: curate mark --succeeded {format_episodes(aborted, 12)}"
        )
    if written and space.first_labels:
        note(
            "To record more episodes into this dataset, run `curate drop --all` first: lerobot cannot resume otherwise."
        )
    results = collect(space, names, written)
    if best := best_suffix_of({name: label.binning for name, label in space.labels.items()}):
        texts = (space.dataset.tasks[number] for fact in space.facts for number in fact.task_numbers)
        results.details["prompts"] = [task + best for task in dict.fromkeys(map(without_suffix, texts))]
    return results
