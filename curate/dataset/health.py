"""Where a dataset's metadata disagrees with its files."""

import itertools
from pathlib import Path
from typing import Any

from curate.dataset.columns import Rows
from curate.dataset.footage import numbers_in_name, video_files
from curate.dataset.layout import INFO, Dataset
from curate.dataset.signals import absent_columns
from curate.episode_list import format_episodes
from curate.feedback import counted


def cameras(dataset: Dataset, rows: Rows) -> list[dict[str, Any]]:
    found, videos = [], video_files(dataset, rows.position)
    for key, feature in dataset.features.items():
        if (kind := feature.get("dtype")) in ("video", "image"):
            files = videos.get(key, {})
            absent = [episode for episode in rows.position if kind == "video" and episode not in files]
            found.append({"key": key, "stored_as": kind, "fps": _frame_rate([*files.values()]), "absent": absent})
    return found


def _frame_rate(files: list[Path]) -> float | None:
    if not files:
        return None
    import av

    try:
        with av.open(str(files[0]), format="mp4") as container:
            rate = container.streams.video[0].average_rate
    except (av.FFmpegError, IndexError):
        return None
    return float(rate) if rate else None


def layout_faults(dataset: Dataset, rows: Rows, found_cameras: list[dict[str, Any]]) -> list[str]:
    faults, listed, episodes = [], dataset.listed_episodes, rows.position
    for camera in found_cameras:
        if camera["fps"] and abs(camera["fps"] / dataset.fps - 1) > 0.02:
            faults.append(
                f"Wrong fps? The dataset says {dataset.fps:g}, but {camera['key']} runs at {camera['fps']:.3g}."
            )
        if absent := camera["absent"]:
            which = "any episode" if len(absent) == len(episodes) else f"episodes {format_episodes(absent, 12)}"
            faults.append(f"{camera['key']} has no video file for {which}. Motion scores do not need it.")
    for key, actual in (("total_episodes", len(episodes)), ("total_frames", int(rows.offsets[-1]))):
        if dataset.info.get(key, actual) != actual:
            faults.append(f"{INFO} gives {key} as {dataset.info[key]}, but the data holds {actual}.")
    if missing := absent_columns(dataset):
        faults.append(f"{INFO} declares columns that the data lacks: {', '.join(missing)}.")
    if gaps := sum(after - before > 1 for before, after in itertools.pairwise([-1, *sorted(episodes)])):
        faults.append(f"The episode numbers have {counted(gaps, 'gap')}: {format_episodes(episodes, 12)}.")
    mismatches = {
        "are listed in the metadata but have no frames": listed.keys() - episodes.keys(),
        "have frames but are not listed in the metadata": episodes.keys() - listed.keys(),
        "are listed with the wrong length, range or file; their frames are trusted": _mislisted(dataset, rows),
    }
    return faults + [f"Episodes {format_episodes(found, 12)} {what}." for what, found in mismatches.items() if found]


def _mislisted(dataset: Dataset, rows: Rows) -> set[int]:
    files = iter(zip(dataset.file_starts[1:].tolist(), dataset.data_files, strict=True))
    end, wrong, place = 0, set(), [0, 0]
    for episode, start, length in zip(rows.position, rows.offsets.tolist(), rows.lengths.tolist(), strict=False):
        while start >= end:
            end, path = next(files)
            place = [0, 0, *numbers_in_name(path)][-2:]
        actual = {"length": length, "dataset_from_index": start, "dataset_to_index": start + length}
        actual |= {"data/chunk_index": place[0], "data/file_index": place[1]}
        row = dataset.listed_episodes.get(episode, {})
        if any(row.get(key, value) != value for key, value in actual.items()):
            wrong.add(episode)
    return wrong
