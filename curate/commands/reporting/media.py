"""What the page asks of one episode: its plots, its thumbnail and its clips."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.workspace import Workspace
from curate.dataset.digests import Digests
from curate.dataset.frames import Frames
from curate.dataset.lookup import Lookup
from curate.dataset.pictures import Film, films
from curate.errors import CurateError, Undefined
from curate.feedback import counted, note
from curate.influence.moments import recall, weakest
from curate.labels.label import INFLUENCE, Label
from curate.review.packing import curve, floats, stride_for
from curate.review.traces import plots_of, sketch

THUMBNAIL_SIDE = 192
THUMBNAIL_AT = 0.55  # of the active span: takes start and end alike
# Each form's encoding and largest side. A browser that cannot play one asks for the next.
FORMS = {"copy": ("h264", 720), "h264": ("h264", 720), "vp9": ("vp9", 640), "small": ("small", 320)}

CHANGED = "The dataset has changed since this page read it."


class Media:
    def __init__(self, space: Workspace) -> None:
        self.space, self._plots = space, plots_of(space.robot)
        self._lookup = Lookup(space.dataset, space.rows, space.robot.channels.widths)
        self._reading = threading.Lock()  # or each of a page's first thumbnails would parse the same footer
        self._checked = [key for key in space.survey.input_columns if key in space.robot.channels.widths]
        self._films = _own_films(space)
        self.cameras = list(self._films)

    @cached_property
    def _digests(self) -> list[str]:
        return self.space.survey.digests.combine(self._checked)

    def _frames(self, episode: int) -> Frames:
        """Checked by content, so that episodes can be read while labels are being written."""
        with self._reading:
            frames, digests = self._lookup(episode), Digests(self._checked)
        digests.add(frames)
        if digests.combine(self._checked)[0] != self._digests[self.space.rows.position[episode]]:
            raise CurateError(CHANGED)
        return frames

    def details(self, episode: int) -> dict[str, Any]:
        space, at = self.space, self.space.rows.position[episode]
        frames, fact, rows = self._frames(episode), space.facts[at], slice(*space.rows.offsets[at : at + 2])
        times, matrix = space.robot.clock.times(frames), space.robot.channels.stack(frames)
        labels = [label for label in space.labels.values() if label.per_frame and np.isfinite(label.values[rows]).any()]
        return {
            "stride": stride_for(len(frames)),
            "times": None if times is None else floats(times),
            "active": (fact.between_idle_ends or slice(None)).indices(len(frames))[:2],
            "success": fact.success_frame,
            "cameras": [number for number, found in enumerate(self._films.values()) if episode in found],
            "labels": [self._on_frames(label, at, label.values[rows]) for label in labels],
            "plots": [plot.drawn(matrix) for plot in self._plots],
        }

    def _on_frames(self, label: Label, at: int, values: np.ndarray) -> dict[str, Any]:
        drawn: dict[str, Any] = {"name": label.name, "unit": label.unit, "producer": label.producer}
        drawn["values"] = curve(values)
        if label.producer == INFLUENCE and (found := recall(self.space.survey.ids[at], values)) is not None:
            named = list(zip(found["anchor"].tolist(), found["anchor_id"].tolist(), strict=True))
            anchors = {anchor: number for number, anchor in enumerate(dict.fromkeys(named))}
            now = self.space.identities.find({"episode_index": number, "id": id.decode()} for number, id in anchors)
            drawn["matches"] = {
                "anchors": [
                    {"episode": then if episode is None else episode, "at": self.space.rows.position.get(episode)}  # type: ignore[arg-type]
                    for (then, _), episode in zip(anchors, now, strict=True)
                ],
                "frames": floats(found["frame"]),
                "anchor": floats([anchors[anchor] for anchor in named]),
                "anchorFrames": floats(found["anchor_frame"]),
                "weakest": weakest(found["frame"], values[found["frame"]], self.space.dataset.fps),
            }
        return drawn

    def thumbnail(self, episode: int) -> tuple[str, bytes]:
        """Its media type and content."""
        from curate.dataset.clips import still

        at = self.space.rows.position[episode]
        active = range(self.space.rows.lengths[at])[self.space.facts[at].span]
        for film in (found[episode] for found in self._films.values() if episode in found):
            try:
                return "image/jpeg", still(film, active[int(THUMBNAIL_AT * len(active))], THUMBNAIL_SIDE)
            except Undefined:
                continue
        return "image/svg+xml", sketch(self.space.robot, self.space.robot.channels.stack(self._frames(episode)))

    def clip(self, episode: int, camera: int, form: str) -> tuple[str, bytes]:
        from curate.dataset.clips import ENCODINGS, copied_clip, encoded_clip

        if form not in FORMS or camera >= len(self.cameras) or episode not in self._films[self.cameras[camera]]:
            raise Undefined("there is no such footage")
        film, fps, (encoding, side) = self._films[self.cameras[camera]][episode], self.space.dataset.fps, FORMS[form]
        copy = copied_clip(film, fps) if form == "copy" else None
        return f"video/{ENCODINGS[encoding][0]}", copy or encoded_clip(film, fps, encoding, side)


def _own_films(space: Workspace) -> dict[str, dict[int, Film]]:
    """Views of the scene come before those from a wrist, since the first gives the thumbnail."""
    root, found = space.dataset.root, films(space.dataset, space.rows)
    paths = {film.path for each in found.values() for film in each.values()}
    if strangers := {path for path in paths if not _belongs(path, root)}:
        note(f"The page leaves out footage in {counted(len(strangers), 'linked file')} from outside the dataset.")
    return {
        camera: own
        for camera in sorted(found, key=lambda camera: any(word in camera for word in ("wrist", "hand", "depth")))
        if (own := {episode: film for episode, film in found[camera].items() if film.path not in strangers})
    }


def _belongs(path: Path, root: Path) -> bool:
    """A link must not put someone's other files on the page. Those of the Hub cache, and a moved videos/, are sound."""
    real, home, name = path.resolve(), root.resolve(), path.relative_to(root).parts
    hub_blob = home.parent.name == "snapshots" and real.parent == home.parents[1] / "blobs"
    return real.is_relative_to(home) or hub_blob or real.parts[-len(name) :] == name
