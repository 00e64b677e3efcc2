"""meta/curate.json: all that is not a column. Other tools drop it, so nothing may depend on its presence."""

import json
from dataclasses import dataclass, field
from typing import Any

import xxhash

from curate.errors import CurateError

FORMAT_VERSION = 1

_JOINT = {"name": str, "type": str, "parent": str, "child": str, "xyz": [float], "rpy": [float], "axis": [float]}
MEMBER = {"episode_index": int, "id": str}
ROBOT = {"urdf": [_JOINT], "joints": [str], "gripper": [str], "pose": [str], "eef_link": [str]}
_GROUP = {"group": str, "episodes": int, "edges": [float]}
_SHAPE = {
    "robot": ROBOT,
    "panels": {...: [MEMBER]},
    "labels": {...: {"groups": [_GROUP], "reasons": {int: str}, "recipe": {...: object}, "parts": {int: {...: float}}}},
    "input_columns": [str],
    "episodes": {int: str},
    "footage": {...: {int: str}},
    "origins": {int: {"id": str, "round": int, "earlier_ids": [str]}},
}


@dataclass
class Manifest:
    robot: dict[str, Any] = field(default_factory=dict)
    panels: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    labels: dict[str, dict[str, Any]] = field(default_factory=dict)
    input_columns: list[str] = field(default_factory=list)
    episodes: dict[str, str] = field(default_factory=dict)  # a hash of each one's inputs, when the labels were written
    footage: dict[str, dict[str, str]] = field(default_factory=dict)  # by camera, of the videos that were scored
    origins: dict[str, dict[str, Any]] = field(default_factory=dict)
    unknown: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, content: dict[str, Any], where: object) -> "Manifest":
        if not content:
            return cls()
        require_format(content, _SHAPE, where)
        known = {key: content[key] for key in _SHAPE if key in content}
        return cls(**known, unknown={key: value for key, value in content.items() if key not in _SHAPE})

    def content(self) -> dict[str, Any] | None:
        if not (self.robot or self.panels or self.labels or self.origins):
            return None
        return self.unknown | {"format_version": FORMAT_VERSION} | {key: getattr(self, key) for key in _SHAPE}


def require_format(content: dict[str, Any], shape: dict, where: object) -> None:
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise CurateError(
            f"{where} is in format {version!r}, and this curate reads format {FORMAT_VERSION}. Upgrade curate."
        )
    if not _fits(content, shape):
        raise CurateError(f"{where} is damaged: it is not laid out as curate wrote it. Restore it, or move it away.")


def _fits(value: Any, shape: Any, complete: bool = False) -> bool:
    """A key of ... stands for any key, and int for a numeral. Records in lists have every key; others may lack some."""
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0], True) for item in value)
    if not isinstance(shape, dict):
        return isinstance(value, int | float if shape is float else shape)
    if not isinstance(value, dict):
        return False
    if int in shape:
        return all(key.removeprefix("-").isdecimal() and _fits(item, shape[int]) for key, item in value.items())
    if ... in shape:
        return all(_fits(item, shape[...]) for item in value.values())
    return all(_fits(value[key], inner) if key in value else not complete for key, inner in shape.items())


def fingerprint(*parts: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())
