"""An episode's camera frames, from a video file or from images inside parquet."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from curate.cache import cached
from curate.dataset.columns import Rows
from curate.dataset.files import Stamp, digest, stamp
from curate.dataset.footage import video_files
from curate.dataset.layout import Dataset
from curate.dataset.stretches import kept_footer, kept_group
from curate.dataset.video.index import read_index
from curate.dataset.video.reader import Reader
from curate.errors import CurateError, Undefined

Size = int | tuple[int, int]  # a square's side, or width and height

MISSING_AT_THE_END = 2  # frames that a recorder may fail to flush; the last one stands in for them


@cache
def _digest(path: Path, as_of: Stamp) -> str:
    """A file is read whole only once, however many runs ask."""
    return str(cached("files", (str(path), as_of), lambda: np.array(digest(path))))


@dataclass(frozen=True)
class Film:
    """One camera's view of one episode."""

    camera: str
    path: Path
    start: float  # seconds into a video, or rows into a parquet file
    length: int

    @cached_property
    def content_key(self) -> tuple:
        if self.path.suffix == ".parquet":  # the file itself changes with every label
            with suppress(KeyError, TypeError, IndexError):
                some = np.unique(np.linspace(0, self.length - 1, 5).astype(int))
                return self.camera, xxhash.xxh3_64_hexdigest(b"".join(self._images(some)))
        return self.camera, _digest(self.path.resolve(), stamp(self.path)), self.start

    def pictures(self, frames: np.ndarray, size: Size) -> np.ndarray:
        """Those frames, which rise, as (frames, height, width, 3) RGB."""
        return np.stack(list(self.stream(frames, size)))

    def stream(self, frames: np.ndarray, size: Size) -> Iterator[np.ndarray]:
        """The same, one at a time. Raises Undefined if they cannot all be had."""
        import av

        width, height = (size, size) if isinstance(size, int) else size
        try:
            yield from (self._stored if self.path.suffix == ".parquet" else self._decoded)(frames, width, height)
        except (av.FFmpegError, CurateError, OSError, ValueError, TypeError, LookupError) as error:
            raise Undefined(f"its {self.camera} cannot be decoded") from error

    def _decoded(self, frames: np.ndarray, width: int, height: int) -> Iterator[np.ndarray]:
        """By frame number, not by timestamp: recorders that log the wall clock still write every frame."""
        from av.video.reformatter import VideoReformatter

        index, scaler = read_index(self.path, salvage=True), VideoReformatter()
        first = index.frame_at(self.start)
        if first < 0 or first + frames[-1] >= len(index) + MISSING_AT_THE_END:
            raise Undefined(f"its {self.camera} ends early")
        positions, repeats = np.unique((first + frames).clip(max=len(index) - 1), return_counts=True)
        with Reader(index) as reader:
            for frame, count in zip(reader.frames(positions.tolist()), repeats.tolist(), strict=True):
                scaled = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA")
                yield from [scaled.to_ndarray()] * count

    def _stored(self, frames: np.ndarray, width: int, height: int) -> Iterator[np.ndarray]:
        import av
        from av.video.reformatter import VideoReformatter

        scaler = VideoReformatter()
        for data in self._images(frames):
            decoder: Any = av.CodecContext.create("png" if data.startswith(b"\x89PNG") else "mjpeg", "r")
            (frame,) = decoder.decode(av.Packet(data)) + decoder.decode(None)
            yield scaler.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()

    def _images(self, frames: np.ndarray) -> Iterator[bytes]:
        as_of, rows = stamp(self.path), frames + int(self.start)
        starts = kept_footer(self.path, as_of)[1]
        for row, group in zip(rows.tolist(), (np.searchsorted(starts, rows, "right") - 1).tolist(), strict=True):
            yield kept_group(self.path, as_of, group, (self.camera,))[self.camera][row - starts[group]].as_py()["bytes"]


def films(dataset: Dataset, rows: Rows) -> dict[str, dict[int, Film]]:
    """By camera and episode. Episodes whose video is absent are left out."""
    found, lengths = {}, dict(zip(rows.position, rows.lengths.tolist(), strict=True))
    for key, paths in video_files(dataset, rows.position).items():
        listed, name = dataset.listed_episodes, f"videos/{key}/from_timestamp"
        found[key] = {e: Film(key, path, listed.get(e, {}).get(name) or 0, lengths[e]) for e, path in paths.items()}
    for key in (key for key, feature in dataset.features.items() if feature.get("dtype") == "image"):
        starts = dataset.file_starts
        files = np.searchsorted(starts, rows.offsets[:-1], "right") - 1
        places = zip(rows.position, files.tolist(), (rows.offsets[:-1] - starts[files]).tolist(), strict=True)
        found[key] = {
            episode: Film(key, dataset.data_files[file], row, lengths[episode]) for episode, file, row in places
        }
    return found
