"""Decoding each video once for all the scorers that watch it, and noticing when one is replaced."""

import glob
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import xxhash

from curate.dataset.files import reading, stamp
from curate.dataset.hub.record import partial_source
from curate.dataset.layout import Dataset
from curate.dataset.pictures import Film
from curate.errors import CurateError, Undefined
from curate.executor import cores, in_threads
from curate.scorers.registry import Scorer

PICTURE_SIZE = (256, 192)
PICTURES_AT_ONCE = 16
SAMPLED_BYTES = 4096

Seen = list[dict[str, np.ndarray]]  # for each scorer in turn, its rows by camera
Digests = dict[str, str]  # of one camera's films, by episode


def colour_cameras(dataset: Dataset) -> list[str]:
    """A depth map has no exposure or focus."""

    def is_depth(feature: Mapping) -> bool:
        infos = [info for key in ("info", "video_info") if isinstance(info := feature.get(key), dict)]
        return any(value for info in infos for key, value in info.items() if key.endswith("is_depth_map"))

    features = dataset.features.items()
    return [key for key, feature in features if feature.get("dtype") in ("video", "image") and not is_depth(feature)]


def nothing_to_watch(dataset: Dataset) -> str | None:
    """Why not, if so. The videos of a Hub dataset are fetched when they are needed."""
    if not (cameras := colour_cameras(dataset)):
        return "the dataset has no camera"
    stored = any(dataset.features[camera]["dtype"] == "image" for camera in cameras)
    if stored or any(glob.iglob("videos/**/*.mp4", root_dir=dataset.root, recursive=True)):
        return None
    return None if partial_source(dataset.root) else "the dataset's video files are absent"


class Footage:
    """The films of every colour camera that has any."""

    def __init__(
        self, dataset: Dataset, found: Mapping[str, dict[int, Film]], original: "Footage | None" = None
    ) -> None:
        """A staged revision of a dataset holds only the new videos. The `original` has the rest."""
        cameras, found = colour_cameras(dataset), dict(found)
        for camera, own in original.films.items() if original else ():
            found[camera] = own | found[camera]
        self.films: dict[str, dict[int, Film]] = {camera: found[camera] for camera in cameras if found[camera]}
        self.absent = [camera for camera in cameras if not found[camera]]

    def lacking(self, episode: int) -> str | None:
        cameras = [camera for camera, own in self.films.items() if episode not in own] if self.films else self.absent
        return f"its {cameras[0]} has no video file" if cameras else None

    def digests(self, ids: Mapping[int, str]) -> dict[str, Digests]:
        """By camera and episode, a hash of the episode together with its film."""
        sample = cache(_sample)

        def digest(film: Film, content: str) -> str:
            key = film.content_key if film.path.suffix == ".parquet" else (film.camera, sample(film.path), film.start)
            return xxhash.xxh3_64_hexdigest(repr((content, key)).encode())

        return {
            camera: {str(episode): digest(film, ids[episode]) for episode, film in own.items()}
            for camera, own in self.films.items()
        }

    def stamps(self) -> list[tuple]:
        own = cache(stamp)
        return [(str(f.path), own(f.path), f.start, f.length) for films in self.films.values() for f in films.values()]

    def watch(self, scorers: Collection[Scorer], episodes: Iterable[int]) -> Iterator[Seen | str]:
        """For each episode in turn, what the scorers saw, or why they could not. Some are decoded ahead."""
        return in_threads(partial(self._watch_episode, scorers), episodes, cores())

    def _watch_episode(self, scorers: Collection[Scorer], episode: int) -> Seen | str:
        if reason := self.lacking(episode):
            return reason
        seen: dict[Scorer, dict[str, np.ndarray]] = {scorer: {} for scorer in scorers}
        for camera, own in self.films.items():
            pictures = own[episode].stream(np.arange(own[episode].length), PICTURE_SIZE)
            parts: dict[Scorer, list[np.ndarray]] = {scorer: [] for scorer in scorers}
            try:
                while some := list(itertools.islice(pictures, PICTURES_AT_ONCE)):
                    batch = np.stack(some)
                    batch.flags.writeable = False
                    for scorer, rows in parts.items():
                        rows.append(_measure(scorer, batch, episode))
            except Undefined as failure:
                return str(failure)
            for scorer, rows in parts.items():
                seen[scorer][camera] = np.concatenate(rows)
        return list(seen.values())


def _measure(scorer: Scorer, pictures: np.ndarray, episode: int) -> np.ndarray:
    assert scorer.watch
    try:
        if len(rows := np.array(scorer.watch(pictures))) != len(pictures):
            raise ValueError(f"{len(rows)} rows for {len(pictures)} pictures")
    except Exception as error:
        raise CurateError(
            f"The watch function of {scorer.name} failed on episode {episode}: {error!r}. "
            "It must return one row for each picture."
        ) from error
    return rows


def _sample(path: Path) -> tuple[int, str]:
    """Enough to tell one encoding from another. Every command checks this, so it cannot read whole videos."""
    with reading(path), path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        return size, xxhash.xxh3_64_hexdigest(file.read(SAMPLED_BYTES))


def replaced(episodes: Sequence[int], then: Iterable[Digests], now: Iterable[Digests]) -> np.ndarray:
    """Which episodes have a film that the scores did not see. One that is merely absent changes nothing."""
    known = {digest for own in then for digest in own.values()}
    changed = {episode for own in now for episode, digest in own.items() if digest not in known}
    return np.array([bool(known) and str(episode) in changed for episode in episodes])
