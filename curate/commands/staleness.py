"""Noticing which stored scores no longer hold, since their episodes or videos were changed from outside."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from curate.commands.scoring import VIDEO, depends_on
from curate.commands.watching import colour_cameras, replaced
from curate.feedback import note
from curate.labels.label import MARK, PROGRESS, Label, frames_name
from curate.labels.levels import UNDEFINED

if TYPE_CHECKING:
    from curate.commands.workspace import Workspace

OUTDATED = "the episode, or how the robot is read, changed after it was scored; score it again"
REPLACED = "its video changed after it was scored; score it again"


class Staleness:
    """Makes such scores undefined as soon as they are read."""

    def __init__(self, space: "Workspace") -> None:
        self.space, self.labels, self.episodes = space, space.labels, space.episodes
        self.voided: set[str] = set()  # labels whose stored columns are wrong
        self.replaced: dict[str, np.ndarray] = {}  # by label, the episodes whose video it has not seen
        self._forget_edited_episodes()
        self._forget_replaced_videos()
        self._forget_incomparable_runs()

    def _episode_inputs(self, keys: Iterable[str]) -> list[str]:
        return self.space.survey.digests.combine(keys, self.space.dataset.fps)

    def _forget_edited_episodes(self) -> None:
        """A score of values that have since changed is no score. A mark is the user's own, and stays."""
        then = self.space.manifest.episodes
        now = dict(zip(self.episodes, self._episode_inputs(self.space.manifest.input_columns), strict=True))
        known = set(then.values())
        self.edited = np.array([bool(known) and inputs not in known for inputs in now.values()])
        for label in self.labels.values():
            label.reasons = {e: reason for e, reason in label.reasons.items() if then.get(str(e)) == now.get(e)}
            label.parts = {e: parts for e, parts in label.parts.items() if then.get(str(e), "") == now.get(e)}
            if label.producer != MARK and self.edited.any():
                self.undefine(label, self.edited)
                label.inputs = label.population = None

    def _forget_incomparable_runs(self) -> None:
        """Scores that are relative to a panel hold only among themselves, and only while it stays as it was."""
        for name, label in self.labels.items():
            if label.runs is None:
                continue
            merged = len(set(np.abs(label.runs[label.runs != 0]).tolist())) > 1
            if merged or (self.edited | self.replaced.get(name, False))[label.runs < 0].any():
                self._void(label, "it comes from several runs" if merged else "its anchor was edited")

    def forget_failed_references(self) -> None:
        """Progress towards a failure's end is no progress. Call it once the marks are screened."""
        for label in self.labels.values():
            if label.producer == PROGRESS and any(self.space.success[at] is False for at in label.anchors):
                self._void(label, "one of its references failed", "one of its references failed; score it again")

    def _void(self, label: Label, cause: str, reason: str = OUTDATED) -> None:
        note(f"The stored {label.name} is undefined, since {cause}. Score it again.")
        label.runs = np.zeros(len(self.episodes), np.int64)
        for each in filter(None, (label, self.labels.get(frames_name(label.name)))):
            self.undefine(each, np.ones(len(self.episodes), bool), reason)
            each.population = None
            self.voided.add(each.name)

    @cached_property
    def _film_digests(self) -> dict[str, dict[str, str]]:
        return self.space.footage.digests(self.space.identities.ids)

    def _cameras_behind(self, label: Label) -> list[str]:
        """A relative score names its cameras in its recipe, for its per-frame partner too."""
        if depends_on(label) == VIDEO:
            return colour_cameras(self.space.dataset)
        whole = next((each for each in self.labels.values() if frames_name(each.name) == label.name), label)
        return cameras if isinstance(cameras := whole.recipe.get("cameras"), list) else []

    def _forget_replaced_videos(self) -> None:
        for name, label in self.labels.items():
            if cameras := self._cameras_behind(label):
                now = [own for camera, own in self._film_digests.items() if camera in cameras]
                if (changed := replaced(self.episodes, self.space.manifest.footage.values(), now)).any():
                    self.undefine(label, changed & ~self.edited, REPLACED)
                    label.inputs = label.population = None
                    self.replaced[name] = changed
                    self.voided.add(name)

    def undefine(self, label: Label, episodes: np.ndarray, reason: str = OUTDATED) -> None:
        where = np.repeat(episodes, self.space.rows.lengths) if label.per_frame else episodes
        label.values[where], label.levels[where] = np.nan, UNDEFINED
        label.reasons |= dict.fromkeys(self.space.rows.episodes[episodes].tolist(), reason)
        label.parts = {episode: parts for episode, parts in label.parts.items() if episode not in label.reasons}

    def record(self) -> None:
        """Note in the manifest what the labels now rest on."""
        self.space.manifest.input_columns = self.space.survey.input_columns
        inputs = self._episode_inputs(self.space.survey.input_columns)
        self.space.manifest.episodes = dict(zip(map(str, self.episodes), inputs, strict=True))
        if any(map(self._cameras_behind, self.labels.values())):  # videos that are not here keep their record
            then = self.space.manifest.footage
            self.space.manifest.footage = then | {
                key: then.get(key, {}) | own for key, own in self._film_digests.items()
            }
        else:
            self.space.manifest.footage = {}
