"""Matching every episode against the anchor, and turning that into labels, a sanity check and explanations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from curate.commands.gradients import Gradients
from curate.commands.takes import Episodes
from curate.commands.workspace import Workspace
from curate.errors import CurateError
from curate.executor import Executor
from curate.feedback import counted, note, track
from curate.influence.matching import Match, Sketched, centring, match
from curate.influence.moments import remember, weakest
from curate.labels.label import INFLUENCE, Label, frames_name, run_numbers
from curate.labels.levels import Binning, positions_by, split_small
from curate.labels.manifest import fingerprint
from curate.labels.summary import FEWEST_TO_CORRELATE, TRACKS, rank_correlation

REDRAWN = 40  # episodes that are scored a second time, with other draws
UNRELIABLE = 0.5  # rank correlation between the two
APART, DRIFT = "distance from an anchor in the recording", 0.5  # and the rank correlation that is worth a note
FLAT = 1e-4  # spread of the scores


@dataclass
class _Matching:
    """The work on a shard of episodes: by position, the frames measured and their match, or why there is none."""

    space: Workspace
    gradients: Gradients
    panels: tuple[list[Sketched], list[Sketched]]
    method: str
    how: str
    again: bool

    def __call__(self, numbers: Sequence[int]) -> Iterator[tuple[int, tuple[np.ndarray, Match] | str]]:
        for position, own in self.gradients.sketches(Episodes(self.space, numbers), self.again):
            if isinstance(own, str):
                yield position, own
            else:
                found = match(own, *self._on_device, self.method, self.how)
                yield position, (own.frames, found) if found else "it is the only anchor"

    @cached_property
    def _on_device(self) -> tuple[list[Sketched], list[Sketched]]:
        anchors, avoided = ([each.to(self.gradients.device) for each in panel] for panel in self.panels)
        return anchors, avoided


class Scores:
    def __init__(
        self,
        space: Workspace,
        gradients: Gradients,
        anchors: Episodes,
        avoided: Episodes,
        trusted: Sequence[int],
        method: str,
        how: str,
    ) -> None:
        self.space, self._gradients, self._panels = space, gradients, (anchors, avoided)
        self._method, self._how = method, how
        self.reasons: dict[int, str] = {}
        self._matches = self._match(Episodes(space, space.episodes), again=False)
        count = len(space.episodes)
        self.values = np.array([self._matches[at][1].score if at in self._matches else np.nan for at in range(count)])
        self._trusted = np.isin(space.rows.episodes, trusted)
        ranked = np.flatnonzero(~np.isnan(self.values) & ~self._trusted)
        strangers = [at for at in ranked.tolist() if not self._matches[at][1].same_task]
        anchored, tasks = np.setdiff1d(ranked, strangers), positions_by([fact.task for fact in space.facts], strangers)
        # Where every instruction is worded anew, no task has an anchor, and the pool is the real task.
        large, pool = split_small(tasks, 1 if len(anchored) else Binning("higher").bins)
        self._offsets = centring(self.values, anchored if len(anchored) else ranked, [*large.values(), pool])
        self.values += self._offsets
        if strangers:
            note(
                f"No anchor has the task of {counted(len(strangers), 'episode')}. They are matched against all "
                "anchors, and centred on the usual score. Add anchors of their task to rank them well."
            )

    def _match(self, episodes: Episodes, again: bool) -> dict[int, tuple[np.ndarray, Match]]:
        anchors, avoided = (self._panel(panel, again) for panel in self._panels)
        if not anchors:
            raise CurateError("None of the anchor's episodes can be used. `curate inspect` shows their faults.")
        found, executor = {}, Executor() if again else self.space.executor
        work = _Matching(self.space, self._gradients, (anchors, avoided), self._method, self._how, again)
        results = executor.over(work, episodes.in_order(), gpu=self._gradients.recipe.device != "cpu")
        for position, result in track(results, "Checking" if again else "Matching", len(episodes.numbers), "ep"):
            if isinstance(result, str):
                self.reasons[self.space.episodes[position]] = result
            else:
                found[position] = result
        return found

    def _panel(self, panel: Episodes, again: bool) -> list[Sketched]:
        sketches = track(self._gradients.sketches(panel, again), "Sketching", len(panel.numbers), "ep")
        found = [each.to("cpu") if isinstance(each, Sketched) else each for _, each in sketches]
        usable = [sketched for sketched in found if isinstance(sketched, Sketched)]
        if len(usable) < len(panel.numbers) and not again:
            why = next((reason for reason in found if isinstance(reason, str)), "it holds a bad reading")
            note(f"Left out {counted(len(panel.numbers) - len(usable), 'episode')} of the panel. For one, {why}.")
        return usable

    def labels(self, name: str) -> list[Label]:
        offsets = self.space.rows.offsets
        by_frame = np.full(offsets[-1], np.nan, np.float32)
        for position, (frames, found) in self._matches.items():
            span = np.arange(self.space.rows.lengths[position])
            span = span if self._method == "qoq" else span[self.space.facts[position].span]
            by_frame[offsets[position] + span] = np.interp(span, frames, found.by_frame) + self._offsets[position]
        settings = {"method": "qoq", "span": "full"} if self._method == "qoq" else {}
        settings |= {"match": "mean"} if self._how == "mean" else {}
        common: dict[str, Any] = {
            "producer": INFLUENCE,
            "unit": "cosine",
            "binning": Binning("higher"),
            "settings": settings,
        }
        made_by = fingerprint(self._gradients.key, *(sorted(panel.ids) for panel in self._panels), settings)
        runs = run_numbers(made_by, self._trusted)
        return [
            Label(name, self.values.astype(np.float32), reasons=dict(self.reasons), runs=runs, **common),
            Label(frames_name(name), by_frame, per_frame=True, **common),
        ]

    def remember_matches(self, by_frame: Label) -> None:
        space, anchor_ids = self.space, self._panels[0].space.identities.ids
        for position, (frames, found) in self._matches.items():
            own = by_frame.values[slice(*space.rows.offsets[position : position + 2])]
            remember(space.survey.ids[position], own, frames, found.anchors, found.anchor_frames, anchor_ids)

    def sanity(self, name: str) -> dict[str, Any]:
        space = self.space
        ranked = np.array([at for at in self._matches if not self._trusted[at]], dtype=int)
        report: dict[str, Any] = {"correlations": {}, "draw_agreement": None, "degenerate": None}
        if len(ranked) < FEWEST_TO_CORRELATE:
            return report
        others = {label.name: label.values for label in space.labels.values() if label.producer.startswith("score:")}
        if len(trusted := space.rows.episodes[self._trusted]):
            others[APART] = np.min([np.abs(space.rows.episodes - anchor) for anchor in trusted], axis=0)
        for key, values in {"length": space.rows.lengths, **others}.items():
            if len(known := ranked[~np.isnan(values[ranked])]) >= FEWEST_TO_CORRELATE:
                report["correlations"][key] = rank_correlation(self.values[known], values[known])
        second = self._match(
            Episodes(space, space.rows.episodes[ranked[:: -(-len(ranked) // REDRAWN)]].tolist()), again=True
        )
        pairs = np.array([(self._matches[at][1].score, found.score) for at, (_, found) in second.items()])
        agreement = report["draw_agreement"] = rank_correlation(*pairs.T)
        if np.ptp(self.values[ranked]) < FLAT:
            report["degenerate"] = "every episode scores the same"
        elif agreement < UNRELIABLE:
            report["degenerate"] = (
                f"independent draws rank the episodes differently ({agreement:+.2f}); try more --draws"
            )
        elif abs(report["correlations"]["length"]) >= TRACKS:
            report["degenerate"] = "it only tracks the episodes' length"
        elif report["correlations"].get(APART, 0) <= -DRIFT:
            note("Episodes recorded close to an anchor score higher. Spread the anchor over the whole recording.")
        if report["degenerate"]:
            note(f"The ranking by {name} is degenerate: {report['degenerate']}. Do not select by it.")
        return report

    def weakest(self, episodes: Sequence[int]) -> list[dict[str, Any]]:
        fps, moments = self.space.dataset.fps, []
        for episode in episodes:
            if (position := self.space.rows.position[episode]) not in self._matches:
                why = self.reasons.get(episode) or self.space.facts[position].fault
                note(f"Episode {episode} has no influence: {why}.")
                continue
            frames, found = self._matches[position]
            for at in weakest(frames, found.by_frame, fps):
                value = float(found.by_frame[at] + self._offsets[position])
                moment = {
                    "episode_index": episode,
                    "frame": int(frames[at]),
                    "seconds": float(frames[at] / fps),
                    "influence": value,
                }
                moments.append(
                    moment | {"anchor_episode": int(found.anchors[at]), "anchor_frame": int(found.anchor_frames[at])}
                )
        return moments
