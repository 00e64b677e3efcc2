"""What the page knows of every episode at once. Lists are by position, and episodes are referred to by position."""

from typing import Any

import numpy as np

from curate.commands.pair_tables import stored_pairs
from curate.commands.panel import members
from curate.commands.trainer import repo_id_of
from curate.commands.workspace import Workspace
from curate.dataset.footage import video_keys
from curate.dataset.pair_table import SIDES, Pairs
from curate.labels.label import MARK, SUCCESS, Label
from curate.labels.screening import outcomes
from curate.review.packing import floats
from curate.scorers.registry import built_in

RELATIVE = {
    "influence": "How well its training gradients match those of the trusted episodes.",
    "progress": "How far, in order, it gets through the reference episodes.",
    "judge": "From a reward that was learned from a model's preferences.",
    MARK: "Your own value.",
}


def overview(space: Workspace, seconds: list[float], cameras: list[str]) -> dict[str, Any]:
    dataset, position = space.dataset, space.rows.position
    labels = [label for name, label in space.episode_labels.items() if name != SUCCESS]
    marked = space.labels[SUCCESS].values.tolist() if SUCCESS in space.labels else [np.nan] * len(position)
    name = repo_id_of(dataset.root)
    return {
        "name": dataset.root.resolve().name if name.startswith("local/") else name,
        "robot": str(dataset.info.get("robot_type") or ""),
        "format": dataset.version,
        "fps": dataset.fps,
        "cameras": cameras,
        "declaresCameras": bool(video_keys(dataset.features)),
        "episodes": space.episodes,
        "ids": space.survey.ids,
        "lengths": floats(space.rows.lengths),
        "seconds": floats(seconds),
        "marked": floats(marked),
        "recorded": floats(np.array(outcomes(space.facts, None), float)),
        "unranked": {at: reason for at, reason in enumerate(space.unranked) if reason},
        "groupings": {by: _grouping(space, by) for by in {"task", *(label.binning.by for label in labels)}},
        "labels": [_label(space, label) for label in labels],
        "panels": {name: [position[episode] for episode in members(space, name)] for name in space.manifest.panels},
        "pairs": [_pairs(space, name, pairs) for name, pairs in stored_pairs(space).items() if len(pairs)],
    }


def _grouping(space: Workspace, by: str) -> dict[str, Any]:
    numbers: dict[str, int] = {}
    of = [numbers.setdefault(key, len(numbers)) for key in space.group_keys(by)]
    return {"names": list(numbers), "of": floats(of)}


def _label(space: Workspace, label: Label) -> dict[str, Any]:
    scorer, position = built_in().get(label.attribute), space.rows.position
    return {
        "name": label.name,
        "unit": label.unit,
        "description": scorer.description if scorer else RELATIVE.get(label.producer, ""),
        "approximate": label.approximate,
        "prefer": label.binning.prefer,
        "bins": label.binning.bins,
        "by": label.binning.by,
        "values": floats(label.values),
        "levels": floats(label.levels),
        "edges": [[group["group"], floats(group["edges"])] for group in label.groups],
        "anchors": sorted(label.anchors),
        "reasons": {position[episode]: why for episode, why in label.reasons.items() if episode in position},
    }


def _pairs(space: Workspace, name: str, pairs: Pairs) -> dict[str, Any]:
    table: dict[str, Any] = {"name": name, "about": {key: str(value) for key, value in pairs.about.items()}}
    for side in SIDES:
        table[side] = {part: floats(pairs.columns[f"{side}_{part}"]) for part in ("start", "length", "score")}
        table[side]["at"] = floats([space.rows.position[e] for e in pairs.columns[f"{side}_episode"].tolist()])
    return table
