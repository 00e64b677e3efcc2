"""What was marked on the page.

The page sends changes, not lists, and names episodes by content. So whatever happened to the dataset meanwhile, a mark
reaches its own episode, and other people's marks stay.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

from curate.commands.workspace import Workspace
from curate.errors import CurateError
from curate.labels.label import SUCCESS, require_name

Change = dict[str, Any]  # episode_index, id, panel (None for the outcome), and value (1, 0, or None for no outcome)


def apply_changes(space: Workspace, changes: Sequence[Change]) -> list[int]:
    """Returns the places, among the changes, of those whose episode is gone."""
    named = list(dict.fromkeys((change["episode_index"], change["id"]) for change in changes))
    found = space.identities.find({"episode_index": number, "id": id} for number, id in named)
    present, gone = dict(zip(named, found, strict=True)), []
    values: dict[str | None, dict[int, float]] = {}
    for place, change in enumerate(changes):
        if (episode := present[change["episode_index"], change["id"]]) is None:
            gone.append(place)
        else:
            values.setdefault(change["panel"], {})[episode] = math.nan if change["value"] is None else change["value"]
    for panel, own in values.items():
        if panel is None:
            space.put_mark(SUCCESS, own)
        else:
            _change_panel(space, panel, own)
    return gone


def _change_panel(space: Workspace, name: str, wanted: dict[int, float]) -> None:
    before = space.manifest.panels.pop(name, [])
    kept = [member for member, now in zip(before, space.identities.find(before), strict=True) if now not in wanted]
    added = [space.identities.reference(episode) for episode, value in wanted.items() if value == 1]
    if kept or added:
        space.manifest.panels[name] = sorted(kept + added, key=lambda member: member["episode_index"])


def parse_changes(body: bytes) -> list[Change]:
    try:
        changes = json.loads(body)
    except (ValueError, RecursionError):
        changes = None
    if not isinstance(changes, list) or not all(map(_is_change, changes)):
        raise CurateError("That is not a list of changes, so nothing was saved. Load the page again.")
    for change in changes:
        if change["panel"] is not None:
            require_name(change["panel"], "panel")
    return changes


def _is_change(change: object) -> bool:
    match change:
        case {"episode_index": int(), "id": str(), "panel": str() | None, "value": 0 | 1 | None}:
            return True
    return False
