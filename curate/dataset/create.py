"""A new v3.0 dataset from arrays."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa

from curate.dataset.arrays import to_arrow
from curate.dataset.builder import DATA_FILE_MB, Builder, index_feature
from curate.dataset.layout import INDEX_COLUMNS
from curate.dataset.stats import describe

PIXEL_SAMPLE = 1009  # every so many pixels go into a camera's statistics


def create_dataset(
    root: Path,
    episodes: Iterable[Mapping[str, Any]],
    *,
    names: Sequence[str] | Mapping[str, Sequence[str]],
    task: str,
    fps: int,
    robot_type: str | None,
    data_file_mb: float = DATA_FILE_MB,
) -> None:
    """Each episode has arrays of (frames,) or (frames, n), and videos of (frames, height, width, 3).

    `names` are those of the dimensions: for each column, or one list for all. An episode's own "task" overrides `task`.
    """
    features: dict[str, Any] = {}
    info = {"codebase_version": "v3.0", "robot_type": robot_type, "fps": fps, "data_files_size_in_mb": data_file_mb}
    streams: dict[str, Any] = {}
    with Builder(root, info | {"features": features}) as builder:
        for episode in map(dict, episodes):
            text = episode.pop("task", task)
            for key, values in episode.items():
                features[key] = _feature(values, names.get(key) if isinstance(names, Mapping) else names, fps)
            steps = np.arange(len(next(iter(episode.values()))))
            columns = {key: _column(values) for key, values in episode.items() if values.ndim <= 2}
            columns |= {key: to_arrow(0 * steps + builder.task_number(text)) for key in INDEX_COLUMNS}
            columns["timestamp"] = to_arrow((steps / fps).astype(np.float32))
            row = builder.add(pa.table(columns), {"tasks": [text]})
            for key in episode.keys() - columns.keys():
                if key not in streams:
                    streams[key] = _open_video(builder, root / f"{len(streams)}.mp4", episode[key], fps)
                for frame in episode[key]:
                    streams[key].container.mux(streams[key].encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
                pixels = describe(episode[key].reshape(-1, 3)[::PIXEL_SAMPLE].T / 255)
                row["stats"][key] = {name: each[:, None, None].tolist() for name, each in pixels.items()}
                row["stats"][key]["count"] = [len(steps)]
    for number, key in enumerate(streams):
        (root / f"{number}.mp4").rename(builder.video_file(key, builder.rows))
    for key in INDEX_COLUMNS:
        features[key] = index_feature(key)
    builder.finish({})


def _stored_type(values: np.ndarray) -> str:
    """Vectors are float32, as policies expect them. A single truth value or whole number stays one."""
    single = values.size == len(values)
    return {"b": "bool", "i": "int64", "u": "int64"}.get(values.dtype.kind, "float32") if single else "float32"


def _column(values: np.ndarray) -> pa.Array:
    """lerobot stores a feature of shape [1] as plain values."""
    flat = values.astype(_stored_type(values)).ravel()
    array = pa.array(flat) if flat.dtype == bool else to_arrow(flat)
    return array if len(flat) == len(values) else pa.FixedSizeListArray.from_arrays(array, values.shape[1])


def _feature(values: np.ndarray, names: Sequence[str] | None, fps: int) -> dict[str, Any]:
    if values.ndim <= 2:
        return {"dtype": _stored_type(values), "shape": [values[0].size], "names": list(names) if names else None}
    _, height, width, channels = values.shape
    video = {"height": height, "width": width, "channels": channels, "codec": "h264", "pix_fmt": "yuv420p", "fps": fps}
    info = {f"video.{key}": value for key, value in video.items()} | {"video.is_depth_map": False, "has_audio": False}
    return {
        "dtype": "video",
        "shape": [height, width, channels],
        "names": ["height", "width", "channels"],
        "info": info,
    }


def _open_video(builder: Builder, path: Path, frames: np.ndarray, fps: int) -> Any:
    container = builder.enter_context(av.open(str(path), "w"))
    stream = container.add_stream("libx264", fps, {"g": "10", "bf": "0", "crf": "26", "preset": "ultrafast"})
    codec = stream.codec_context
    codec.height, codec.width, codec.pix_fmt = *frames.shape[1:3], "yuv420p"
    builder.callback(lambda: container.mux(stream.encode()))
    return stream
