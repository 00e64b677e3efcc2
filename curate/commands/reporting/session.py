"""The dataset behind a report, read again whenever it has changed on disk."""

import secrets
import shlex
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from curate.commands.flags.checks import Checker
from curate.commands.flags.listing import flag_episodes
from curate.commands.reporting.media import CHANGED, Media
from curate.commands.reporting.overview import overview
from curate.commands.reporting.saving import Change, apply_changes, parse_changes
from curate.commands.workspace import open_workspace
from curate.dataset.files import Stamp, list_files, stamp
from curate.dataset.layout import Dataset
from curate.dataset.locate import Source
from curate.errors import CurateError
from curate.labels.manifest import fingerprint


class Snapshot:
    """The labels as `select` would see them now, which is up to date even where the stored ones are not."""

    def __init__(self, dataset: Source, changes: Sequence[Change] = (), earlier: "Snapshot | None" = None) -> None:
        """Any `changes` are saved on the way, which spares a large dataset a second pass."""
        with open_workspace(dataset, dry_run=not changes, videos=not changes) as space:
            self._videos = _video_stamps(space.dataset)
            space.read()
            space.screen()
            stale = [name for name, label in space.labels.items() if not changes and not space.is_current(label)]
            self.gone = apply_changes(space, changes)
            if space.labels:
                space.refresh()
            if space.save():
                space.dataset = Dataset(space.dataset.root)
        self.space, self.media, self.version = space, Media(space), secrets.token_hex(8)
        self._checker: Checker = earlier._checker if earlier else Checker()
        self.overview = overview(space, [fact.seconds for fact in space.facts], self.media.cameras)
        self.overview["stale"] = stale

    @cached_property
    def flagged(self) -> list[tuple[int, list[str]]]:
        """Positions and their reasons. These may take a pass over the frames, for which the table need not wait."""
        found, position = flag_episodes(self.space, self._checker(self.space)), self.space.rows.position
        return [(position[each.episode], [reason.text for reason in each.reasons]) for each in found]

    def is_current(self) -> bool:
        try:
            self.space.dataset.require_unchanged()
        except CurateError:
            return False
        return self._videos == _video_stamps(self.space.dataset)


def _video_stamps(dataset: Dataset) -> dict[Path, Stamp]:
    return {path: stamp(path) for path in list_files(dataset.root / "videos") if path.exists()}


class Session:
    def __init__(self, dataset: Source) -> None:
        """Refuses what is no dataset, and leaves the frames for later."""
        with open_workspace(dataset, videos=True) as space:
            self.root = space.dataset.root
        self.key, self._lock = fingerprint(str(self.root.resolve())), threading.Lock()
        self._snapshot: Snapshot | None = None

    def overview(self) -> dict[str, Any]:
        with self._lock:
            if not self._snapshot or not self._snapshot.is_current():
                self._snapshot = Snapshot(self.root, earlier=self._snapshot)
            snapshot = self._snapshot
        return snapshot.overview | {"version": snapshot.version, "key": self.key, "path": shlex.quote(str(self.root))}

    def flagged(self, version: str) -> list[tuple[int, list[str]]]:
        """Without the lock, so that a save need not wait for it."""
        snapshot = self._snapshot
        if not snapshot or snapshot.version != version:
            raise CurateError(CHANGED)
        return snapshot.flagged

    def version(self) -> str | None:
        """That of the overview, or None if the dataset has changed since."""
        snapshot = self._snapshot
        return snapshot.version if snapshot and snapshot.is_current() else None

    def media(self, episode: int, content: str) -> Media:
        """A page that was loaded before the episodes were renumbered must not be shown another one."""
        snapshot = self._snapshot
        if not snapshot or snapshot.space.identities.ids.get(episode) != content:
            raise CurateError(CHANGED)
        return snapshot.media

    def save(self, body: bytes) -> dict[str, Any]:
        changes = parse_changes(body)
        with self._lock:
            self._snapshot = Snapshot(self.root, changes, self._snapshot)
            return {"gone": self._snapshot.gone}
