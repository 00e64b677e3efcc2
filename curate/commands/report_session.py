"""The dataset behind a report, read again whenever it has changed on disk."""

import secrets
import shlex
import threading
from pathlib import Path
from typing import Any

from curate.commands.report_media import CHANGED, Media
from curate.commands.report_overview import overview
from curate.commands.report_saving import save_draft
from curate.commands.workspace import open_workspace
from curate.dataset.frames import Frames
from curate.dataset.locate import Source
from curate.errors import CurateError
from curate.labels.manifest import fingerprint
from curate.review.flags import Checks, flag_episodes
from curate.robot.motion import Motion


class Snapshot:
    """The labels as `select` would see them now, which is up to date even where the stored ones are not."""

    def __init__(self, dataset: Source) -> None:
        seconds: list[float] = []

        def clock(frames: Frames, motion: Motion | None, _: slice) -> None:
            last, step = len(frames) - 1, 1 / space.dataset.fps
            seconds.append(step + (motion.seconds(0, last) if motion else last * step))

        with open_workspace(dataset, videos=True) as space:
            checks = Checks(space)
            space.read(visitors=[checks, clock])
            space.screen()
            stale = [name for name, label in space.labels.items() if not space.is_current(label)]
            space.refresh()
        self.space, self.media, self.version = space, Media(space), secrets.token_hex(8)
        self.overview = overview(space, seconds, flag_episodes(space, checks), self.media.cameras) | {"stale": stale}

    def is_current(self) -> bool:
        try:
            self.space.dataset.require_unchanged()
        except CurateError:
            return False
        return True


class Session:
    def __init__(self, dataset: Source) -> None:
        self._snapshot, self._lock = Snapshot(dataset), threading.Lock()
        self.root: Path = self._snapshot.space.dataset.root
        self.key = fingerprint(str(self.root.resolve()))

    def overview(self) -> dict[str, Any]:
        with self._lock:
            if not self._snapshot.is_current():
                self._snapshot = Snapshot(self.root)
            snapshot = self._snapshot
        return snapshot.overview | {"version": snapshot.version, "key": self.key, "path": shlex.quote(str(self.root))}

    def version(self) -> str | None:
        """That of the overview, or None if the dataset has changed since."""
        snapshot = self._snapshot
        return snapshot.version if snapshot.is_current() else None

    def media(self, episode: int, content: str) -> Media:
        """A page that was loaded before the episodes were renumbered must not be shown another one."""
        snapshot = self._snapshot
        if snapshot.space.identities.ids.get(episode) != content:
            raise CurateError(CHANGED)
        return snapshot.media

    def save(self, body: bytes) -> dict[str, Any]:
        with self._lock:
            return save_draft(self.root, body)
