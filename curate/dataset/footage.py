"""Which file holds each episode's video. Files are found by listing, since path templates are often wrong."""

import re
from collections.abc import Iterable
from pathlib import Path

from curate.dataset.files import list_files
from curate.dataset.layout import Dataset


def video_keys(dataset: Dataset) -> list[str]:
    return [key for key, feature in dataset.features.items() if feature.get("dtype") == "video"]


def numbers_in_name(path: Path) -> tuple[int, ...]:
    """Such as the chunk and the file."""
    return tuple(int(number) for number in re.findall(r"[0-9]+", f"{path.parent.name} {path.name.split('.')[0]}"))


def video_files(dataset: Dataset, key: str, episodes: Iterable[int]) -> dict[int, Path]:
    """Episodes whose file is absent are left out."""
    folder = dataset.root / "videos"
    found = [path for path in list_files(folder) if path.suffix == ".mp4" and key in path.relative_to(folder).parts]
    size = 2 if dataset.version == "v3.0" else 1
    by_place = {numbers_in_name(p)[-size:]: p for p in sorted(found, key=lambda p: -len(p.name)) if p.exists()}

    def place(episode: int) -> tuple:
        row = dataset.listed_episodes.get(episode, {})
        return (row.get(f"videos/{key}/chunk_index"), row.get(f"videos/{key}/file_index")) if size == 2 else (episode,)

    return {episode: by_place[place(episode)] for episode in episodes if place(episode) in by_place}
