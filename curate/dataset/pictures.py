"""An episode's camera frames, from a video file or from images inside parquet."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import xxhash

from curate.cache import cached
from curate.dataset.columns import Rows
from curate.dataset.files import Stamp, digest, reading, stamp
from curate.dataset.footage import video_files
from curate.dataset.layout import Dataset
from curate.errors import CurateError, Undefined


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
            with suppress(KeyError, TypeError):
                some = np.unique(np.linspace(0, self.length - 1, 5).astype(int))
                return self.camera, xxhash.xxh3_64_hexdigest(b"".join(self._images(some)))
        return self.camera, _digest(self.path.resolve(), stamp(self.path)), self.start

    def pictures(self, frames: np.ndarray, size: int) -> np.ndarray:
        """Those frames, which rise, as (frames, size, size, 3) RGB."""
        import av

        try:
            found = list((self._stored if self.path.suffix == ".parquet" else self._decoded)(frames, size))
        except (av.FFmpegError, CurateError, OSError, ValueError, TypeError, KeyError) as error:
            raise Undefined(f"its {self.camera} cannot be decoded") from error
        if len(found) < len(frames):
            raise Undefined(f"its {self.camera} ends early")
        return np.stack(found)

    def _decoded(self, frames: np.ndarray, size: int) -> Iterator[np.ndarray]:
        import av

        with av.open(str(self.path), format="mp4") as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            rate, base = float(stream.average_rate or 0), float(stream.time_base or 0)
            wanted = iter((round(self.start * rate) + frames).tolist())
            target = next(wanted)
            container.seek(int(max(0, target - 1) / rate / base) + (stream.start_time or 0), stream=stream)
            for frame in container.decode(stream):
                while round(((frame.pts or 0) - (stream.start_time or 0)) * base * rate) >= target:
                    yield frame.to_ndarray(width=size, height=size, format="rgb24", interpolation="AREA")
                    if (target := next(wanted, -1)) < 0:
                        return

    def _stored(self, frames: np.ndarray, size: int) -> Iterator[np.ndarray]:
        from PIL import Image

        for data in self._images(frames):
            image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG"])
            yield np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BOX))

    def _images(self, frames: np.ndarray) -> Iterator[bytes]:
        rows, first = frames + int(self.start), 0
        with reading(self.path), pq.ParquetFile(self.path) as file:
            for index in range(file.num_row_groups):
                count = file.metadata.row_group(index).num_rows
                if len(inside := rows[(rows >= first) & (rows < first + count)] - first):
                    column = file.read_row_group(index, [self.camera])[0]
                    yield from (column[row].as_py()["bytes"] for row in inside.tolist())
                first += count


def films(dataset: Dataset, rows: Rows) -> dict[str, dict[int, Film]]:
    """By camera and episode. Episodes whose video is absent are left out."""
    found, lengths = {}, dict(zip(rows.position, rows.lengths.tolist(), strict=True))
    for key, paths in video_files(dataset, rows.position).items():
        listed, name = dataset.listed_episodes, f"videos/{key}/from_timestamp"
        found[key] = {e: Film(key, path, listed.get(e, {}).get(name) or 0, lengths[e]) for e, path in paths.items()}
    starts = np.cumsum([0, *map(dataset.row_count, dataset.data_files)])
    files = np.searchsorted(starts, rows.offsets[:-1], "right") - 1
    for key in (key for key, feature in dataset.features.items() if feature.get("dtype") == "image"):
        places = zip(rows.position, files.tolist(), (rows.offsets[:-1] - starts[files]).tolist(), strict=True)
        found[key] = {
            episode: Film(key, dataset.data_files[file], row, lengths[episode]) for episode, file, row in places
        }
    return found
