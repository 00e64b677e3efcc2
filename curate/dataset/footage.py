"""Which file holds each episode's video. Files are found by listing, since path templates are often wrong."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from curate.dataset.files import list_files
from curate.dataset.layout import Dataset


def video_keys(features: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [key for key, feature in features.items() if feature.get("dtype") == "video"]


def numbers_in_name(path: Path) -> tuple[int, ...]:
    """Such as the chunk and the file."""
    return tuple(int(number) for number in re.findall(r"[0-9]+", f"{path.parent.name} {path.name.split('.')[0]}"))


def find_videos(dataset: Dataset, episodes: Iterable[int], names: Iterable[str]) -> dict[tuple[str, int], str | None]:
    """For each camera and episode, the name that holds its video. Of lookalikes, such as backups, the shortest."""
    keys, size = video_keys(dataset.features), 2 if dataset.version == "v3.0" else 1
    videos = sorted((name for name in names if name.startswith("videos/")), key=len, reverse=True)
    held = {}
    for spelling in (lambda text: text.replace("_", ""), str):  # GR00T's demo has egoview in a folder ego_view
        cameras = {spelling(f"/{key}/"): key for key in keys}
        for name in videos:
            for key in (key for folder, key in cameras.items() if folder in spelling(name)):
                held[key, numbers_in_name(Path(name))[-size:]] = name

    def place(key: str, episode: int) -> tuple:
        row = dataset.listed_episodes.get(episode, {})
        found = [row.get(f"videos/{key}/{name}") for name in ("chunk_index", "file_index", "from_timestamp")]
        if not all(value is None or isinstance(value, int | float) for value in found):
            return ("nowhere",)
        return tuple(found[:2]) if size == 2 else (episode,)

    return {(key, episode): held.get((key, place(key, episode))) for episode in episodes for key in keys}


def video_files(dataset: Dataset, episodes: Iterable[int]) -> dict[str, dict[int, Path]]:
    """By camera and episode. Episodes whose file is absent are left out."""
    paths = [path for path in list_files(dataset.root / "videos") if path.suffix == ".mp4" and path.exists()]
    names = {path.relative_to(dataset.root).as_posix(): path for path in paths}
    files: dict[str, dict[int, Path]] = {key: {} for key in video_keys(dataset.features)}
    for (key, episode), name in find_videos(dataset, episodes, names).items():
        if name:
            files[key][episode] = names[name]
    return files
