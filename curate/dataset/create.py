"""A new v3.0 dataset from arrays."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.columns import QUANTILES
from curate.dataset.files import write_json
from curate.dataset.layout import INFO, STATS

DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
EPISODES_PATH = "meta/episodes/chunk-000/file-000.parquet"
PIXEL_SAMPLE = 1009  # every so many pixels go into a camera's statistics


def create_dataset(
    root: Path,
    episodes: Iterable[Mapping[str, np.ndarray]],
    *,
    names: Sequence[str],
    task: str,
    fps: int,
    robot_type: str,
    episodes_per_file: int = 1000,
) -> None:
    """Each episode has (frames, n) arrays, whose dimensions are `names`, and (frames, height, width, 3) videos."""
    rows: list[dict[str, Any]] = []
    features: dict[str, Any] = {}
    samples: dict[str, list[np.ndarray]] = {}
    total = 0
    for file, batch in itertools.groupby(enumerate(episodes), lambda item: item[0] // episodes_per_file):
        place, first = {"chunk_index": 0, "file_index": file}, total
        with ExitStack() as files:
            writers: dict[str, Any] = {}
            for number, episode in batch:
                videos = {key: values for key, values in episode.items() if values.ndim == 4}
                columns = {key: values.astype(np.float32) for key, values in episode.items() if key not in videos}
                length = len(next(iter(episode.values())))
                columns |= _index_columns(number, total, length, fps)
                table = pa.table({key: _to_arrow(values) for key, values in columns.items()})
                if not writers:
                    features = {key: _feature(values, names, fps) for key, values in (videos | columns).items()}
                    writers = {key: _open_video(files, root, key, place, videos[key], fps) for key in videos}
                    path = _new(root / DATA_PATH.format(**place))
                    writers[""] = files.enter_context(pq.ParquetWriter(path, table.schema))
                writers[""].write_table(table)
                row = {"episode_index": number, "tasks": [task], "length": length}
                row |= {f"data/{key}": value for key, value in place.items()}
                row |= {"dataset_from_index": total, "dataset_to_index": total + length}
                for key, frames in videos.items():
                    for frame in frames:
                        writers[key].container.mux(
                            writers[key].encode(av.VideoFrame.from_ndarray(frame, format="rgb24"))
                        )
                    span = {"from_timestamp": (total - first) / fps, "to_timestamp": (total - first + length) / fps}
                    row |= {f"videos/{key}/{name}": value for name, value in (place | span).items()}
                    columns[key] = frames.reshape(-1, 3, 1, 1)[::PIXEL_SAMPLE] / 255
                for key, values in columns.items():
                    samples.setdefault(key, []).append(values)
                    row |= {f"stats/{key}/{name}": value for name, value in _stats(values, length).items()}
                rows.append(row | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0})
                total += length

    pq.write_table(pa.Table.from_pylist(rows), _new(root / EPISODES_PATH))
    pd.DataFrame({"task_index": [0]}, index=pd.Index([task], name="task")).to_parquet(root / "meta/tasks.parquet")
    write_json(root / STATS, {key: _stats(np.concatenate(parts), total) for key, parts in samples.items()})
    info = {"codebase_version": "v3.0", "robot_type": robot_type, "fps": fps, "splits": {"train": f"0:{len(rows)}"}}
    info |= {"total_episodes": len(rows), "total_frames": total, "total_tasks": 1, "chunks_size": 1000}
    info |= {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200, "data_path": DATA_PATH}
    write_json(root / INFO, info | {"video_path": VIDEO_PATH, "features": features})


def _new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _index_columns(episode: int, start: int, length: int, fps: int) -> dict[str, np.ndarray]:
    frames = np.arange(length)
    numbers = {"frame_index": frames, "episode_index": np.full(length, episode), "index": start + frames}
    return {"timestamp": (frames / fps).astype(np.float32), **numbers, "task_index": 0 * frames}


def _to_arrow(values: np.ndarray) -> pa.Array:
    return pa.array(values) if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _feature(values: np.ndarray, names: Sequence[str], fps: int) -> dict[str, Any]:
    if values.ndim < 4:
        shape = list(values.shape[1:])
        return {"dtype": values.dtype.name, "shape": shape or [1], "names": list(names) if shape else None}
    _, height, width, channels = values.shape
    video = {"height": height, "width": width, "channels": channels, "codec": "h264", "pix_fmt": "yuv420p", "fps": fps}
    info = {f"video.{key}": value for key, value in video.items()} | {"video.is_depth_map": False, "has_audio": False}
    return {
        "dtype": "video",
        "shape": [height, width, channels],
        "names": ["height", "width", "channels"],
        "info": info,
    }


def _open_video(files: ExitStack, root: Path, key: str, place: dict, frames: np.ndarray, fps: int) -> Any:
    container = files.enter_context(av.open(str(_new(root / VIDEO_PATH.format(video_key=key, **place))), "w"))
    stream = container.add_stream("libx264", fps, {"g": "10", "bf": "0", "crf": "26", "preset": "ultrafast"})
    stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "yuv420p"
    files.callback(lambda: container.mux(stream.encode()))
    return stream


def _stats(values: np.ndarray, count: int) -> dict[str, list]:
    values = (values[:, None] if values.ndim == 1 else values).astype(float)
    found = {
        "min": values.min(axis=0),
        "max": values.max(axis=0),
        "mean": values.mean(axis=0),
        "std": values.std(axis=0),
    }
    found |= {"count": np.array([count])} | dict(
        zip(QUANTILES, np.quantile(values, [*QUANTILES.values()], axis=0), strict=True)
    )
    return {name: value.tolist() for name, value in found.items()}
