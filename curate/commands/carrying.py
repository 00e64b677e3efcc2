"""Taking labels, panels and origins along to episodes that were copied."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.pair_tables import carried_pairs
from curate.commands.scoring import OTHERS, depends_on
from curate.commands.trainer import repo_id_of
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.columns import Piece
from curate.errors import CurateError
from curate.labels.label import INFLUENCE, JUDGE, MARK, PROGRESS, Label, episode_return, frames_name
from curate.labels.levels import POOL, UNDEFINED, UNRANKED


def origins(source: Workspace, pieces: Sequence[Piece]) -> Iterator[dict[str, Any]]:
    """The dataset is named by its Hub id or its folder's name, never by a path."""
    name = repo_id_of(source.dataset.root)
    for piece in pieces:
        where = {"dataset": name, **source.identities.reference(piece.episode), "frames": [piece.start, piece.stop]}
        yield where | {"earlier_ids": source.former_ids(piece.episode)}


def require_lengths(space: Workspace, pieces: Sequence[Piece], before: int = 0) -> None:
    if space.rows.lengths[before:].tolist() != [piece.stop - piece.start for piece in pieces]:
        raise CurateError("The copied episodes did not read back as they were written, so nothing was changed.")


def carry_labels(source: Workspace, pieces: Sequence[Piece], root: Path) -> None:
    """A subset keeps its levels and edges. Trimmed episodes are scored again, and placed between the same edges."""
    positions = np.array([source.rows.position[piece.episode] for piece in pieces])
    trimmed = source.rows.lengths[positions] != [piece.stop - piece.start for piece in pieces]
    numbers = {piece.episode: number for number, piece in enumerate(pieces)}
    with open_workspace(root, dry_run=False) as subset:
        subset.robot, subset.manifest.robot = source.robot, source.manifest.robot  # a few episodes are less evidence
        subset.manifest.input_columns, subset.staged = source.survey.input_columns, True
        subset.read()
        require_lengths(subset, pieces)
        carried = {name: _restricted(label, source, pieces, numbers) for name, label in source.labels.items()}
        for label in carried.values():
            subset.put(label)
        if trimmed.any():
            subset.rescore([label for label in carried.values() if _depends_on_the_ends(label)], trimmed)
            _complete_at_the_new_end(subset)
        else:
            subset.rescore([label for label in carried.values() if depends_on(label) == OTHERS], trimmed)
        subset.screen()
        for name, label in subset.labels.items():
            if label is not carried[name]:
                keys = source.group_keys(label.binning.by)
                _keep_edges(subset, label, carried[name], trimmed, [keys[position] for position in positions])
        subset.seal()

        for name, members in source.manifest.panels.items():
            kept = [numbers[episode] for episode in source.identities.find(members) if episode in numbers]
            if kept:
                subset.manifest.panels[name] = [subset.identities.reference(number) for number in kept]
        for piece, number, origin in zip(pieces, subset.episodes, origins(source, pieces), strict=True):
            subset.manifest.origins[str(number)] = origin | {"round": source.round_of(piece.episode)}
        subset.save(side_files=carried_pairs(source, dict(zip(subset.episodes, pieces, strict=True)), subset))


def _depends_on_the_ends(label: Label) -> bool:
    return label.producer not in (MARK, PROGRESS, JUDGE) and (label.producer != INFLUENCE or "span" in label.settings)


def _complete_at_the_new_end(subset: Workspace) -> None:
    for name, label in subset.episode_labels.items():
        if label.producer in (PROGRESS, JUDGE) and (by_frame := subset.labels.get(frames_name(name))):
            curves = np.split(by_frame.values, subset.rows.offsets[1:-1])
            ends = [own[-1] if label.producer == PROGRESS else episode_return(own) for own in curves]
            subset.put(dataclasses.replace(label, values=np.array(ends, np.float32)))


def _restricted(label: Label, source: Workspace, pieces: Sequence[Piece], numbers: dict[int, int]) -> Label:
    positions = [source.rows.position[piece.episode] for piece in pieces]
    rows: Any = positions
    if label.per_frame:
        starts = source.rows.offsets[positions]
        rows = np.concatenate([start + np.arange(p.start, p.stop) for start, p in zip(starts, pieces, strict=True)])
    reasons = {numbers[episode]: reason for episode, reason in label.reasons.items() if episode in numbers}
    keys = source.group_keys(label.binning.by)
    used = {POOL, *(keys[position] for position in positions)}  # the text of a dropped task must not travel
    groups = [group for group in label.groups if group["group"] in used]
    runs = None if label.runs is None else label.runs[positions]
    restricted = dataclasses.replace(label, values=label.values[rows], levels=label.levels[rows], runs=runs)
    restricted.reasons, restricted.groups = reasons, groups
    restricted.parts = {numbers[episode]: parts for episode, parts in label.parts.items() if episode in numbers}
    return restricted


def _keep_edges(subset: Workspace, label: Label, before: Label, trimmed: np.ndarray, keys: list[str]) -> None:
    if label.per_frame or depends_on(label) == OTHERS:  # the stages, or everyone's values, have moved
        label.levels, label.groups = subset.fresh_levels(label)
        return
    edges = {group["group"]: np.array(group["edges"]) for group in before.groups}
    label.values = np.where(trimmed, label.values, before.values)
    label.levels, label.groups = before.levels.copy(), before.groups
    for position, key in enumerate(keys):
        if np.isnan(value := label.values[position]):
            label.levels[position] = UNDEFINED
        elif before.levels[position] < 0:
            label.levels[position] = UNRANKED
        elif trimmed[position]:
            label.levels[position] = label.binning.levels(value, edges[key if key in edges else POOL])
