"""Comparing and padding decoded frames, with no conversion of their samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from av import VideoFrame


def same_samples(one: VideoFrame, other: VideoFrame) -> bool:
    return _colours(one) == _colours(other) and all(map(np.array_equal, _samples(one), _samples(other)))


def same_rgb(one: VideoFrame, other: VideoFrame) -> bool:
    return np.array_equal(one.to_ndarray(format="rgb24"), other.to_ndarray(format="rgb24"))


def widened(frame: VideoFrame, columns: int) -> VideoFrame:
    """With blank columns on the right."""
    import av

    wide = av.VideoFrame(frame.width + columns, frame.height, frame.format.name)
    wide.color_range, wide.colorspace = frame.color_range, frame.colorspace
    for old, new in zip(_samples(frame), _samples(wide), strict=True):
        new[:, : old.shape[1]], new[:, old.shape[1] :] = old, 0
    return wide


def _colours(frame: VideoFrame) -> tuple[object, ...]:
    """What the samples mean. An unstated range is the limited one."""
    from av.video.reformatter import ColorRange

    name = frame.format.name
    full = frame.color_range == ColorRange.JPEG or "yuvj" in name
    return name.replace("yuvj", "yuv"), frame.format.is_rgb or (full, frame.colorspace)


def _samples(frame: VideoFrame) -> list[np.ndarray]:
    """Each plane's bytes, without the padding at the end of its rows."""
    layout = frame.format
    size = (layout.components[0].bits + 7) // 8 if layout.is_planar else layout.padded_bits_per_pixel // 8
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width * size] for plane in frame.planes]
