"""Which episodes show how each task is done."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from curate.commands.features import Features
from curate.commands.takes import Episodes, Panel, resolve_panel
from curate.commands.workspace import Workspace
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.levels import positions_by
from curate.labels.screening import FEWEST_FRAMES
from curate.vision.sampled import Sampled

USUAL, MOST = 10, 50  # for each task
LISTED_TASKS = 5


@dataclass
class Reference:
    episode: int
    ids: set[str]
    frames: int
    features: np.ndarray


class References:
    """`by_group` has them under the keys of `space.group_keys(within)`."""

    def __init__(self, space: Workspace, features: Features, panel: Panel | None, within: str) -> None:
        self._features, self._within = features, within
        self.by_group: dict[str, list[Reference]] = defaultdict(list)
        self._unusable: dict[int, str] = {}
        if panel is None:
            self.space = space
            self._take_shortest()
        else:
            given = resolve_panel(space, panel, "--reference", same_rate=False, same_robot=not features.cameras)
            self.space = given.space
            self._take_panel(given, space)
        if not self.by_group:
            why = next((f" For one, {reason}." for reason in self._unusable.values()), "")
            raise CurateError(f"No episode can serve as a reference.{why} `curate inspect` shows their faults.")

    def _take_shortest(self) -> None:
        """As PGPG does. Where any episode of a task is known to have succeeded, only such are taken."""
        space = self.space
        sound = [at for at in np.argsort(space.rows.lengths, kind="stable").tolist() if not space.unranked[at]]
        groups = positions_by(space.group_keys(self._within), sound)
        waiting = {key: [at for at in own if space.success[at]] or own for key, own in groups.items()}
        while wanted := [
            space.episodes[own.pop(0)]
            for key, own in waiting.items()
            for _ in range(min(len(own), USUAL - len(self.by_group.get(key, ()))))
        ]:
            self._take(wanted)
        for key, own in list(self.by_group.items())[:LISTED_TASKS]:
            whose = f' for "{key}"' * (len(self.by_group) > 1)
            known = "successful " * bool(space.success[space.rows.position[own[0].episode]])
            note(f"The references{whose} are the shortest {known}episodes: {format_episodes(r.episode for r in own)}.")
        if len(self.by_group) > LISTED_TASKS:
            note(f"Those of {counted(len(self.by_group) - LISTED_TASKS, 'more task')} were chosen the same way.")
        if any(not space.success[space.rows.position[own[0].episode]] for own in self.by_group.values()):
            note("Nothing says that they succeeded. Watch them, or give --reference or `curate mark` the failures.")

    def _take_panel(self, given: Episodes, scored: Workspace) -> None:
        space = self.space
        groups = positions_by(space.group_keys(self._within), map(space.rows.position.__getitem__, given.numbers))
        if any(len(own) > MOST for own in groups.values()):
            note(f"Of a task's references, only {MOST} are used, evenly spread.")
        spread = (
            own[at * len(own) // min(len(own), MOST)]
            for own in map(sorted, groups.values())
            for at in range(MOST)[: len(own)]
        )
        self._take([space.episodes[at] for at in spread])
        if self._unusable and self.by_group:
            episode, why = next(iter(self._unusable.items()))
            note(f"Left out the references {format_episodes(self._unusable, 12)}. Episode {episode}: {why}.")
        if doubtful := [e for e in self.numbers() if space.unranked[space.rows.position[e]]]:
            note(f"The references include episodes that failed or cannot be ranked: {format_episodes(doubtful, 12)}.")
        ours = set(scored.group_keys(self._within))
        if space is not scored and len(ours) == len(self.by_group) == 1 and ours != self.by_group.keys():
            note("The references word their one task differently. It is taken to be the dataset's.")
            self.by_group = {ours.pop(): self.by_group.popitem()[1]}

    def _take(self, numbers: list[int]) -> None:
        space = self.space
        episodes, keys = Episodes(space, numbers), space.group_keys(self._within)
        for position, found in self._features.of(episodes, "References"):
            episode, ids = space.episodes[position], episodes.ids_of(space.episodes[position])
            values = found if isinstance(found, str) else _until_success(found, space.facts[position].success_frame)
            if isinstance(values, str):
                self._unusable[episode] = values
            elif any(ids & other.ids for other in self.by_group.get(keys[position], ())) and not self._features.cameras:
                self._unusable[episode] = "it is a copy of another reference"
            else:
                self.by_group[keys[position]].append(Reference(episode, ids, int(space.rows.lengths[position]), values))

    def numbers(self) -> list[int]:
        return sorted(reference.episode for own in self.by_group.values() for reference in own)


def _until_success(found: Sampled, success_frame: int | None) -> np.ndarray | str:
    """What a reference does afterwards is no part of the task."""
    if found.frames[-1] + 1 < FEWEST_FRAMES:
        return f"it is too short: under {FEWEST_FRAMES} frames"
    ends_late = (success_frame or 0) >= FEWEST_FRAMES
    values = found.values[: np.searchsorted(found.frames, success_frame) + 1] if ends_late else found.values  # type: ignore[arg-type]
    return values if np.ptp(values, axis=0).any() else "nothing in it changes"
