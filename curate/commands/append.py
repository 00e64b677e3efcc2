import dataclasses
from typing import Any

import numpy as np

from curate.commands.carrying import origins, require_lengths
from curate.commands.pair_tables import carried_pairs
from curate.commands.results import Results, collect, publish, tabular
from curate.commands.scoring import depends_on
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.columns import Piece
from curate.dataset.extend import require_compatible, write_extended
from curate.dataset.locate import Source, locate, with_videos
from curate.dataset.sidecar import sidecars
from curate.dataset.write import require_complete, revised_copy
from curate.episode_list import EpisodeList, format_episodes, parse_episodes
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.label import MARK, SUCCESS, Label
from curate.labels.summary import shift
from curate.robot.comparison import require_same_robot


@tabular
def append(
    dataset: Source,
    source: Source,
    *,
    episodes: EpisodeList | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Add another dataset's episodes, score them with the stored settings, and set everyone's levels again.

    It adds those that are not known to have failed, or exactly `episodes`, but never one that is already there.
    Returns every episode's row. attrs["added"] maps the source's numbers to the new ones, and attrs["moves"] tells
    how each label's bin edges moved.
    """
    with open_workspace(with_videos(locate(source))) as other:
        other.read()
        other.screen()
    if other.survey.success_column:  # among rollouts, a column that is never true may well be right
        other.success = [bool(outcome) for outcome in other.success]
    with open_workspace(dataset, dry_run, output) as base:
        base.read()
        require_complete(base.dataset, base.rows)
        labels = {*base.label_keys, *other.label_keys}
        require_compatible(base.dataset, other.dataset, labels)
        require_same_robot(base.robot, other.robot, other.dataset.root)
        base.refresh()
        if not (pieces := _new_pieces(base, other, episodes)):
            results = collect(base, list(base.episode_labels))
            results.written, results.details = base.output and base.save(), {"added": {}, "moves": []}
            return results
        with revised_copy(base.dataset, dry_run, base.output) as root:
            write_extended(base.dataset, other.dataset, other.rows, pieces, root, labels)
            with open_workspace(root, dry_run=False) as grown:
                results = _relabel(grown, base, other, pieces)
            other.dataset.require_unchanged()
    results.written = None if dry_run else base.output or base.dataset.root
    if stale := sidecars(base.dataset.root):
        note(f"{', '.join(stale)} does not cover the new episodes, which get full weight. Write the weights again.")
    return results


def _new_pieces(base: Workspace, other: Workspace, episodes: EpisodeList | None) -> list[Piece]:
    outcomes = dict(zip(other.episodes, other.success, strict=True))
    if episodes is not None:
        wanted = set(parse_episodes(episodes, outcomes))
    else:
        wanted = {episode for episode, outcome in outcomes.items() if outcome is not False}
        if failed := outcomes.keys() - wanted:
            note(f"Left out {counted(len(failed), 'episode')} that did not succeed: {format_episodes(failed, 12)}.")

    known = {content for episode in base.episodes for content in base.ids_of(episode)}
    pieces, again = [], []
    for episode, content, fact, length in zip(
        other.episodes, other.survey.ids, other.facts, other.rows.lengths, strict=True
    ):
        if episode in wanted and other.ids_of(episode) & known:
            again.append(episode)
        elif episode in wanted:
            # Without the column, nothing would keep the frames after success out of the scores.
            ends_early = fact.success_frame and base.survey.success_column != other.survey.success_column
            pieces.append(Piece(episode, 0, (fact.success_frame or 0) + 1 if ends_early else int(length)))
            known.add(content)
    if unknown := [piece.episode for piece in pieces if outcomes[piece.episode] is None and episodes is None]:
        note(f"Nothing says whether episodes {format_episodes(unknown, 12)} succeeded, so they are added.")
    if again:
        note(f"Left out {counted(len(again), 'episode')} that the dataset already has: {format_episodes(again, 12)}.")
    if any(piece.stop < other.rows.lengths[other.rows.position[piece.episode]] for piece in pieces):
        note("The new episodes end at their first success, since the dataset has no column to record it in.")
    return pieces


def _relabel(grown: Workspace, base: Workspace, other: Workspace, pieces: list[Piece]) -> Results:
    grown.robot, grown.original, grown.staged = base.robot, base, True
    plain = (label for label in base.labels.values() if label.producer != MARK and not depends_on(label))
    at_once = {scoring.name: scoring for scoring in map(grown.scoring_of, plain) if scoring}
    grown.read(list(at_once.values()))
    count = len(base.episodes)
    require_lengths(grown, pieces, count)
    added = dict(zip((piece.episode for piece in pieces), grown.episodes[count:], strict=True))
    marks = {name: label for name, label in other.labels.items() if label.producer == MARK and name != SUCCESS}
    for name, label in marks.items():
        if name in grown.producers and grown.producers[name] != MARK:
            raise CurateError(f"{name} is a mark in {other.dataset.root} but a score here. Drop it from one of them.")
        values = {new: label.values[other.rows.position[old]] for old, new in added.items()}
        grown.put_mark(name, values, dataclasses.replace(label.binning, prompt=False))  # the prompts are the base's
    outcomes = {new: other.success[other.rows.position[old]] for old, new in added.items()}
    recorded = {e: grown.facts[grown.rows.position[e]].recorded_success for e in outcomes}
    if told := {e: float(outcome) for e, outcome in outcomes.items() if outcome not in (None, recorded[e])}:
        grown.put_mark(SUCCESS, told)

    scores = [label for label in grown.labels.values() if label.producer != MARK and label.name not in at_once]
    grown.rescore(scores, np.arange(len(grown.episodes)) >= count)
    grown.screen()
    if any(now is False and before is None for now, before in zip(grown.success, base.success, strict=False)):
        raise CurateError(
            f"{base.survey.success_column} is never true in the dataset, so beside these rollouts its own episodes "
            "would count as failed. First run `curate mark --succeeded rest`."
        )
    known = grown.manifest.origins
    latest = 1 + max((entry.get("round", 0) for entry in known.values()), default=0)
    for number, origin in zip(added.values(), origins(other, pieces), strict=True):
        known[str(number)] = origin | {"round": latest}
    pairs = carried_pairs(other, {added[piece.episode]: piece for piece in pieces}, grown)
    results = publish(grown, list(grown.episode_labels), pairs)
    rounds = np.array([grown.round_of(episode) for episode in grown.episodes])
    moves = [_moves(base.labels[label.name], label, rounds) for label in results.labels if label.producer != MARK]
    results.details |= {"added": added, "round": latest, "moves": moves}
    return results


def _moves(before: Label, after: Label, rounds: np.ndarray) -> dict[str, Any]:
    first, newest = (after.values[(rounds == number) & (after.levels >= 0)] for number in (rounds.min(), rounds.max()))
    old = {group["group"]: group["edges"] for group in before.groups}
    edges = [{"group": g["group"], "before": old.get(g["group"]), "after": g["edges"]} for g in after.groups]
    return {"label": after.name, "edges": edges} | shift(first, newest, after.binning.prefer)
