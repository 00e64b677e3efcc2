"""Which episodes show how each task is done."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np

from curate.commands.features import Features
from curate.commands.takes import Episodes, Panel, resolve_panel
from curate.commands.workspace import Workspace
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.levels import positions_by
from curate.labels.screening import FAILED, FEWEST_FRAMES, within_time
from curate.progress.strays import FEWEST, strays
from curate.vision.sampled import Sampled

FEW, USUAL, MOST = 5, 10, 50  # for each task
LISTED_TASKS = 5
COMPARED, TASKS_AT_ONCE = 100, 20  # each task's shortest episodes that are held against each other
SAME = 0.05  # relative difference in features that encoding a video again may make


@dataclass
class Reference:
    episode: int
    id: str
    former_ids: list[str]
    frames: int
    features: np.ndarray

    def is_same(self, other: "Reference") -> bool:
        """A trimmed or renumbered copy is the same episode. Ids hash no video, so equal ones must also look alike."""
        if self.id != other.id:
            return bool({self.id, *self.former_ids} & {other.id, *other.former_ids})
        ours, theirs = self.features.astype(float), other.features.astype(float)
        return ours.shape == theirs.shape and bool(np.abs(ours - theirs).sum() <= SAME * np.abs(ours).sum())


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
        if few := [own for own in self.by_group.values() if len(own) < FEW]:
            note(f"Under {FEW} references, as for {counted(len(few), 'task')} here, give a rough scale. Ten do well.")

    def _take_shortest(self) -> None:
        """As PGPG does: of those known to have succeeded and, where those are few, of those that look like it."""
        space = self.space
        sound = [at for at in np.argsort(space.rows.lengths, kind="stable").tolist() if not space.unranked[at]]
        groups = positions_by(space.group_keys(self._within), sound)
        groups = {key: within_time(space.facts, own, space.success) for key, own in groups.items()}
        self._take_first({key: [at for at in own if space.success[at]] for key, own in groups.items()})
        short = {key: own for key, own in groups.items() if len(self.by_group.get(key, ())) < FEW}
        passed_over = {at for at in self._strays(list(short.values())) if not space.success[at]}
        self._take_first(
            {key: [at for at in own if not space.success[at] and at not in passed_over] for key, own in short.items()}
        )
        self._announce(groups, passed_over)

    def _announce(self, groups: dict[str, list[int]], passed_over: set[int]) -> None:
        space = self.space
        chosen = {key: [space.rows.position[each.episode] for each in own] for key, own in self.by_group.items()}
        for key, own in list(chosen.items())[:LISTED_TASKS]:
            known, unknown = ([space.episodes[at] for at in own if bool(space.success[at]) == k] for k in (True, False))
            parts = {"the shortest successful episodes": known, "the shortest episodes": unknown}
            text = ", and ".join(f"{which}: {format_episodes(numbers)}" for which, numbers in parts.items() if numbers)
            odd = [space.episodes[at] for at in groups[key][: max(map(groups[key].index, own))] if at in passed_over]
            but = f" Passed over, since they end or run unlike most: {format_episodes(odd)}." if odd else ""
            whose = f' for "{key}"' * (len(chosen) > 1)
            note(f"The references{whose} are {text}.{but}")
        if len(chosen) > LISTED_TASKS:
            note(f"Those of {counted(len(chosen) - LISTED_TASKS, 'more task')} were chosen the same way.")
        if not all(space.success[at] for own in chosen.values() for at in own):
            note(
                "Where nothing records success, what most episodes do is taken for the task. Watch the references in "
                "`curate report`. If any failed, mark it or give --reference, and run this again."
            )

    def _take_first(self, waiting: dict[str, list[int]]) -> None:
        """Until each group has the usual number."""
        while wanted := [
            self.space.episodes[own.pop(0)]
            for key, own in waiting.items()
            for _ in range(min(len(own), USUAL - len(self.by_group.get(key, ()))))
        ]:
            self._take(wanted)

    def _strays(self, groups: list[list[int]]) -> set[int]:
        """Among the first positions of each group, which are the shortest."""
        space, found = self.space, set()
        pools = [own[:COMPARED] for own in groups if len(own) >= FEWEST]
        for start in range(0, len(pools), TASKS_AT_ONCE):
            batch = pools[start : start + TASKS_AT_ONCE]
            episodes = Episodes(space, [space.episodes[at] for pool in batch for at in pool])
            seen = {at: own.values for at, own in self._features.of(episodes, "Comparing") if isinstance(own, Sampled)}
            for pool in batch:
                read = [at for at in pool if at in seen]
                found |= set(compress(read, strays([seen[at] for at in read], self._features.units)))
        return found

    def _take_panel(self, given: Episodes, scored: Workspace) -> None:
        space = self.space
        positions = [space.rows.position[episode] for episode in given.numbers]
        self._unusable = {space.episodes[at]: FAILED for at in positions if space.success[at] is False}
        sound = [at for at in positions if space.success[at] is not False]
        groups = positions_by(space.group_keys(self._within), sound)
        if any(len(own) > MOST for own in groups.values()):
            note(f"Of a task's references, only {MOST} are used, evenly spread.")
        spread = (np.array_split(sorted(own), min(len(own), MOST)) for own in groups.values())
        self._take([space.episodes[part[0]] for parts in spread for part in parts])
        if self._unusable and self.by_group:
            episode, why = next(iter(self._unusable.items()))
            note(f"Left out the references {format_episodes(self._unusable, 12)}. Episode {episode}: {why}.")
        if doubtful := [e for e in self.numbers() if space.unranked[space.rows.position[e]]]:
            note(f"The references include episodes that cannot be ranked: {format_episodes(doubtful, 12)}.")
        ours = set(scored.group_keys(self._within))
        if space is not scored and len(ours) == len(self.by_group) == 1 and ours != self.by_group.keys():
            note("The references word their one task differently. It is taken to be the dataset's.")
            self.by_group = {ours.pop(): self.by_group.popitem()[1]}

    def _take(self, numbers: list[int]) -> None:
        space, keys = self.space, self.space.group_keys(self._within)
        for position, found in self._features.of(Episodes(space, numbers), "References"):
            taken = found if isinstance(found, str) else self.as_reference(space, position, found)
            if why := (taken if isinstance(taken, str) else _flaw(taken, self.by_group.get(keys[position], []))):
                self._unusable[space.episodes[position]] = why
            elif isinstance(taken, Reference):
                self.by_group[keys[position]].append(taken)

    @staticmethod
    def as_reference(space: Workspace, position: int, found: Sampled) -> Reference:
        """What it does after its success is no part of the task."""
        episode, success = space.episodes[position], space.facts[position].success_frame or 0
        length = success + 1 if success >= FEWEST_FRAMES else int(found.frames[-1]) + 1
        values = found.values[: np.searchsorted(found.frames, length - 1) + 1]
        return Reference(episode, space.identities.ids[episode], space.former_ids(episode), length, values)

    def numbers(self) -> list[int]:
        return sorted(reference.episode for own in self.by_group.values() for reference in own)


def _flaw(reference: Reference, others: list[Reference]) -> str | None:
    if reference.frames < FEWEST_FRAMES:
        return f"it is too short: under {FEWEST_FRAMES} frames"
    if not np.ptp(reference.features, axis=0).any():
        return "nothing in it changes"
    return "it is a copy of another reference" if any(map(reference.is_same, others)) else None
