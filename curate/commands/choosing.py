"""The options by which `select` and `weights` choose episodes."""

from dataclasses import dataclass

import numpy as np

from curate.commands.workspace import Workspace
from curate.episode_list import EpisodeList, format_episodes, parse_episodes
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.label import SUCCESS
from curate.labels.levels import Binning, positions_by, split_small
from curate.labels.selection import choose, how_many, losses, tied_at_the_cut
from curate.labels.where import matches


@dataclass(frozen=True)
class Choice:
    by: str | None
    top: str | int | float | None
    where: str | None
    episodes: EpisodeList | None
    random: bool
    seed: int
    within: str | None

    def __post_init__(self) -> None:
        if self.top is None and (self.by or self.random):
            raise CurateError("Say how many episodes to keep, such as --top 70% or --top 30.")
        if self.top is not None and not (self.by or self.random):
            raise CurateError("--top needs a ranking: give --by LABEL, or --random.")
        if self.seed < 0:
            raise CurateError("--seed takes a number from 0 up.")

    @property
    def given(self) -> bool:
        return any(option is not None for option in (self.top, self.where, self.episodes))

    def apply(self, space: Workspace) -> list[int]:
        """The positions of the chosen episodes. The labels must be up to date."""
        kept = np.ones(len(space.episodes), bool)
        if self.episodes is not None:
            kept = np.isin(space.rows.episodes, parse_episodes(self.episodes, space.rows.position))
        if self.where is not None:
            kept &= matches(self.where, _columns(space))
        sound = np.array([not reason for reason in space.unranked])
        chosen = np.flatnonzero(kept).tolist() if self.top is None else self._best(space, kept, sound, self.top)
        if not chosen:
            raise CurateError("No episode meets those conditions. `curate show` lists the labels, and who is unranked.")
        if doubtful := [space.episodes[at] for at in chosen if not sound[at]]:
            note(
                f"The selection includes {counted(len(doubtful), 'episode')} that failed or cannot be ranked: "
                f"{format_episodes(doubtful, 12)}."
            )
        for loss in losses(space.rows.episodes, space.facts, np.isin(np.arange(len(kept)), chosen), sound):
            note(loss)
        return chosen

    def _best(self, space: Workspace, allowed: np.ndarray, sound: np.ndarray, top: str | int | float) -> list[int]:
        label = space.labels[space.stored_names(self.by)[0]] if self.by else None
        if self.by and "," in self.by:
            raise CurateError("--by takes one label. To combine several, add a condition with --where.")
        if label and label.per_frame:
            raise CurateError(f"{label.name} varies by frame. Select by a label of whole episodes.")
        binning = label.binning if label else Binning("higher")
        trusted = label.apart if label else ()
        anchors = [at for at in trusted if allowed[at] and space.success[at] is not False]
        ranked = np.setdiff1d(np.flatnonzero(allowed & (label.levels >= 0 if label else sound)), anchors).tolist()
        if label and not ranked and not np.delete(label.levels >= 0, list(trusted)).any():
            raise CurateError(
                f"No episode{' besides the anchor' * bool(trusted)} is ranked by {label.name}. "
                f"`curate show --attr {label.name}` says why; if it is undefined, score it again."
            )
        if not ranked:
            return sorted(anchors)
        if anchors:
            note(f"The anchor's {counted(len(anchors), 'episode')} are kept too, beside those that --top counts.")
        keys = space.group_keys(space.require_grouping(self.within or binning.by, "--within"))
        large, pool = split_small(positions_by(keys, ranked), binning.bins)
        count = how_many(top, len(ranked))
        if count > len(ranked):
            note(f"Only {counted(len(ranked), 'episode')} can be ranked, so all of those are kept.")
        elif len(large) + bool(pool) > 1:
            note(f"The {count} places are shared by size among {len(large) + bool(pool)} tasks or groups.")
        if label and not self.random:
            badness = label.values * (1 if binning.prefer == "lower" else -1)
        else:
            badness = np.random.default_rng(self.seed).random(len(allowed))
        groups = [*large.values(), pool] if pool else [*large.values()]
        best = choose(groups, count, badness)
        if label and (tied := tied_at_the_cut(groups, best, badness)):
            note(
                f"{counted(tied, 'episode')} that are left out have the same {label.name} as one that is kept, since "
                "ties go to the earlier episode. To keep them all, select by value with --where."
            )
        return sorted(anchors + best)


def _columns(space: Workspace) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, label in space.episode_labels.items():
        columns |= {name: label.values, f"{name}_level": label.levels}
    if any(outcome is not None for outcome in space.success):
        columns[SUCCESS] = np.array(space.success, dtype=float)
    tasks = np.array([fact.task for fact in space.facts])
    return columns | {"episode_index": space.rows.episodes, "length": space.rows.lengths, "task": tasks}
