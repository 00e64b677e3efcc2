"""A label, and its stored form: two columns that carry its meaning, and an entry in the manifest for the rest."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from curate.dataset.columns import Column
from curate.errors import CurateError
from curate.labels.levels import UNDEFINED, Binning
from curate.scorers.registry import built_in

PREFIX = "curate."
MARK = "mark"
SUCCESS = "success"
INFLUENCE, JUDGE = "influence", "judge"
PROGRESS, COMPLETION = "progress", "completion"
RELATIVE = (INFLUENCE, PROGRESS, JUDGE)  # producers whose values only their own command can give again
SEGMENT = "_segment"
PER_FRAME = "frame_"  # before a relative score's name, for its values on each frame

ENDING = 0.1  # the share of an episode's frames that is its end

_SETTINGS = ("span", "tilt_axis", "window", "depends_on", "method", "match")
_RESERVED = {"progress", "completion", "influence", "frame_influence", "reward", "return", "all", "roboeval"}
_RESERVED |= {"frozen_video", "blur", "exposure", "duplicate", "video"}
_RESERVED |= {"episode_index", "task", "length", "reason", "none"}  # headings of results, and values of --by


@dataclass
class Label:
    name: str
    values: np.ndarray  # float32, for each episode or each frame; NaN where undefined
    producer: str  # "mark", "influence", "progress", "judge", "score:<attribute>" or "segment:<attribute>"
    unit: str
    binning: Binning
    per_frame: bool = False
    levels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    settings: dict[str, Any] = field(default_factory=dict)  # those that are not the default
    groups: list[dict] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)  # why the producer had no value, by episode
    parts: dict[int, dict[str, float]] = field(default_factory=dict)  # by episode: what its score is the worst of
    # For a score that is relative to a panel: the number of the run that gave each value, negative on the panel.
    runs: np.ndarray | None = None
    recipe: dict[str, Any] = field(default_factory=dict)  # options that a later command takes up, such as the encoder
    approximate: bool = False
    inputs: str | None = None  # fingerprint of what the values came from
    population: str | None = None  # and of what the levels came from

    @property
    def attribute(self) -> str:
        return self.producer.partition(":")[2]

    def columns(self) -> list[Column]:
        """Always finite, since lerobot's merge turns NaN into null: undefined becomes the worst defined value."""
        undefined = np.isnan(self.values)
        worst = np.nanmax if self.binning.prefer == "lower" else np.nanmin
        values = np.where(undefined, 0 if undefined.all() else worst(self.values), self.values).astype(np.float32)
        per = "frame" if self.per_frame else "episode"
        meaning = {"producer": self.producer, "unit": self.unit, "prefer": self.binning.prefer, "per": per}
        meaning |= self.settings
        ranking = {"level_of": PREFIX + self.name, "bins": self.binning.bins, "by": self.binning.by, "per": per}
        ranking |= {"prompt": True} if self.binning.prompt else {}
        value_key, level_key = column_keys(self.name)
        columns = [
            Column(value_key, values, self.per_frame, meaning),
            Column(level_key, self.levels, self.per_frame, ranking),
        ]
        if self.runs is not None:
            columns.append(Column(run_key(self.name), self.runs, False, {"run_of": value_key, "per": "episode"}))
        return columns

    @property
    def anchors(self) -> set[int]:
        """The trusted episodes, by position."""
        return set() if self.runs is None else set(np.flatnonzero(self.runs < 0).tolist())

    @property
    def apart(self) -> set[int]:
        """Those that get levels, but neither set the edges nor compete. A reference of progress has a fair score."""
        return set() if self.producer == PROGRESS else self.anchors

    def entry(self) -> dict[str, Any]:
        reasons = {str(episode): reason for episode, reason in self.reasons.items()}
        kept = {name: getattr(self, name) for name in ("settings", "approximate", "inputs", "population", "groups")}
        kept |= {"parts": {str(episode): parts for episode, parts in self.parts.items()}} if self.parts else {}
        return kept | {"reasons": reasons} | ({"recipe": self.recipe} if self.recipe else {})

    @classmethod
    def stored(
        cls, name: str, features: Mapping[str, Any], values: np.ndarray, levels: np.ndarray, entry: Mapping[str, Any]
    ) -> "Label":
        meaning, binning = _info(features, PREFIX + name), binning_of(features, name)
        levels = np.where(np.isfinite(values) & np.isfinite(levels), levels, UNDEFINED).astype(np.int64)
        label = cls(name, values.astype(np.float32), meaning["producer"], str(meaning.get("unit", "")), binning)
        label.values[levels == UNDEFINED] = np.nan
        label.per_frame, label.levels = is_per_frame(features, name), levels
        label.settings, label.groups = settings_of(features, name), entry.get("groups", [])
        label.reasons = {int(episode): reason for episode, reason in entry.get("reasons", {}).items()}
        label.parts = {int(episode): parts for episode, parts in entry.get("parts", {}).items()}
        label.approximate, label.recipe = bool(entry.get("approximate")), entry.get("recipe", {})
        label.inputs, label.population = entry.get("inputs"), entry.get("population")
        return label


def column_keys(name: str) -> tuple[str, str]:
    return PREFIX + name, f"{PREFIX}{name}_level"


def run_key(name: str) -> str:
    return f"{PREFIX}{name}_run"


def frames_name(name: str) -> str:
    """Of the label that holds a relative score's values on each frame."""
    return {COMPLETION: PROGRESS, "return": "reward"}.get(name, PER_FRAME + name)


def stored_keys(features: Mapping[str, Any], name: str) -> list[str]:
    return [*column_keys(name), *[run_key(name)] * ("run_of" in _info(features, run_key(name)))]


def _info(features: Mapping[str, Any], key: str) -> dict[str, Any]:
    info = features.get(key, {}).get("info")
    return info if isinstance(info, dict) else {}


def producers(features: Mapping[str, Any]) -> dict[str, str]:
    """The stored labels, by name."""
    found = {
        key.removeprefix(PREFIX): _info(features, key).get("producer") for key in features if key.startswith(PREFIX)
    }
    return {name: producer for name, producer in found.items() if isinstance(producer, str)}


def binning_of(features: Mapping[str, Any], name: str) -> Binning:
    meaning, ranking = (_info(features, key) for key in column_keys(name))
    by, prompt = str(ranking.get("by", "task")), bool(ranking.get("prompt"))
    return Binning(meaning.get("prefer", ""), ranking.get("bins", 4), by, prompt)


def settings_of(features: Mapping[str, Any], name: str) -> dict[str, Any]:
    """They are part of a label's meaning: scores made with other settings must not merge with it."""
    return {key: value for key, value in _info(features, PREFIX + name).items() if key in _SETTINGS}


def is_per_frame(features: Mapping[str, Any], name: str) -> bool:
    return _info(features, PREFIX + name).get("per") == "frame"


def require_name(name: str, what: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        raise CurateError(
            f"{name!r} cannot name a {what}. Use up to 64 lower-case letters, digits and _, starting with a letter."
        )


def is_reserved(name: str) -> bool:
    return name in _RESERVED or name in built_in() or name.endswith(("_level", SEGMENT))


def require_relative_writable(name: str, default: str, producer: str, features: Mapping[str, Any]) -> None:
    """For a relative score, which takes three names: its own, its frames' and its run's."""
    if name != default and (is_reserved(name) or name == SUCCESS or name.startswith(PER_FRAME)):
        raise CurateError(f"The name {name} is reserved. Choose another with --as.")
    for each in (name, frames_name(name)):
        require_writable(each, producer, features)
    if run_key(name) in features and name not in producers(features):
        raise CurateError(f"The dataset already has a column {run_key(name)}. Choose another name with --as.")


def run_numbers(made_by: str, trusted: np.ndarray) -> np.ndarray:
    """A label's `runs`, from a fingerprint of all that made it."""
    return np.where(trusted, -1, 1) * (1 + int(made_by[:5], 16))  # small enough to survive float32


def require_writable(name: str, producer: str, features: Mapping[str, Any]) -> None:
    """Only a label's own producer may replace it."""
    require_name(name, "label")
    owner = producers(features).get(name)
    if owner != producer and any(key in features for key in column_keys(name)):
        made_by = f"by {owner.replace(':', ' --attr ')}" if owner else "by another program"
        raise CurateError(f"{PREFIX}{name} was written {made_by}. Choose another name, or drop that label first.")


def episode_return(rewards: np.ndarray) -> float:
    """The reward is how much of the task is done. Its sum would favour episodes that are long."""
    return float(rewards[-max(1, round(ENDING * len(rewards))) :].mean())
