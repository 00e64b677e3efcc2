"""Referring to episodes by content, so that panels and saved marks survive renumbering."""

from collections.abc import Iterable, Mapping
from typing import Any


class Identities:
    def __init__(self, ids: Mapping[int, str]) -> None:
        self.ids = dict(ids)
        self._holders: dict[str, list[int]] = {}
        for episode, content in self.ids.items():
            self._holders.setdefault(content, []).append(episode)

    def reference(self, episode: int) -> dict[str, Any]:
        return {"episode_index": episode, "id": self.ids[episode]}

    def find(self, references: Iterable[Mapping[str, Any]]) -> list[int | None]:
        """Each reference's present number, or None if it is gone. Among exact copies, the old number decides."""
        references = list(references)
        found = [
            ref["episode_index"] if self.ids.get(ref["episode_index"]) == ref["id"] else None for ref in references
        ]
        taken = set(found)
        for place, ref in enumerate(references):
            if found[place] is None:
                found[place] = next((e for e in self._holders.get(ref["id"], []) if e not in taken), None)
                taken.add(found[place])
        return found
