"""Features of an episode's frames from a frozen backbone, cached by content."""

import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from curate.cache import cached
from curate.dataset.files import list_files, stamp
from curate.dataset.pictures import Film
from curate.errors import Undefined
from curate.executor import cores, in_threads
from curate.extras import choose_device, require_extra
from curate.vision.sampled import Sampled, sample_frames

if TYPE_CHECKING:
    from curate.vision.backbones import Backbone

DEFAULT = "resnet18.a1_in1k"
PER_SECOND, FEWEST = 3, 32  # frames encoded; those between are interpolated
PART = 256  # of these to a cache file: a long video is resumed, and shared among the cores, in such parts
ON_DISK = "(on disk)"
BATCH = 32
VERSION = 3  # of the features, for the cache


class Encoder:
    """Imports torch only when something is not in the cache."""

    def __init__(self, name: str | None, device: str | None) -> None:
        path = Path(name or DEFAULT)
        on_disk = path.is_file() or (path / "config.json").is_file()
        self.name, self.device = str(path.absolute()) if on_disk else name or DEFAULT, device
        files = (list_files(path) or [path]) if on_disk else []  # they may be replaced under the same name
        self.key = self.name, [*map(stamp, files)]
        self._loaded: Backbone | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple:
        """A worker loads its own copy."""
        return Encoder, (self.name, self.device)

    @property
    def public_name(self) -> str:
        """For the manifest, which is published: never a path."""
        return ON_DISK if self.key[1] or self.name.startswith("local-dir:") else self.name

    def features(self, film: Film, fps: float, frames: np.ndarray) -> np.ndarray:
        """(frames, n)."""
        sampled = sample_frames(film.length, fps, PER_SECOND, FEWEST)
        return Sampled(sampled, np.vstack([self.of_frames(film, part) for part in _parts(sampled)])).at(frames)

    def sampled(self, films: Iterable[Film], fps: float) -> Iterator[Sampled | str]:
        """Each film's features, or why it has none. Each core decodes and encodes parts of its own."""
        plans = [(film, sample_frames(film.length, fps, PER_SECOND, FEWEST)) for film in films]

        workers = cores()

        def attempt(film: Film, frames: np.ndarray) -> np.ndarray | str:
            try:
                return self.of_frames(film, frames, workers)
            except Undefined as reason:
                return str(reason)

        jobs = ((film, part) for film, frames in plans for part in _parts(frames))
        done = in_threads(lambda job: attempt(*job), jobs, workers)
        for _, frames in plans:
            parts = [next(done) for _ in _parts(frames)]
            failure = next((part for part in parts if isinstance(part, str)), None)
            yield failure or Sampled(frames, np.vstack(parts))

    def of_frames(self, film: Film, frames: np.ndarray, workers: int = 1) -> np.ndarray:
        key = VERSION, self.key, film.content_key, frames.tolist()
        return cached("features", key, lambda: self._encode(film, frames, workers))

    def _encode(self, film: Film, frames: np.ndarray, workers: int) -> np.ndarray:
        with self._loading:
            if self._loaded is None:
                require_extra("torch", "torch", "timm")
                from curate.vision.backbones import Backbone

                self._loaded = Backbone(self.name, choose_device(self.device))
        pictures = film.pictures(frames, self._loaded.size)
        return np.vstack([self._loaded(batch, workers) for batch in np.array_split(pictures, -(-len(frames) // BATCH))])


def _parts(frames: np.ndarray) -> list[np.ndarray]:
    return np.array_split(frames, -(-len(frames) // PART))
