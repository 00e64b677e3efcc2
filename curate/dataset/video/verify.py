"""Reading a new video back and comparing it with its source."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from curate.dataset.video.encode import Unsound
from curate.dataset.video.index import Index, Unreadable, scan
from curate.dataset.video.plan import Piece
from curate.dataset.video.reader import Reader

if TYPE_CHECKING:
    from av import VideoFrame


def verify(source: Index, pieces: Sequence[Piece], target: Path, exact: bool) -> None:
    """Check every timestamp, every re-encoded frame, and the copied frames on both sides of each join."""
    origin = np.concatenate([np.arange(piece.frames.start, piece.frames.stop) for piece in pieces])
    try:
        written = scan(target)
        if len(written) != len(origin) or not written.plain or written.rate != source.rate:
            raise Unsound(f"{len(written):,} frames were written for {len(origin):,}, or at the wrong times")
        checked = _suspects(pieces, margin=1 + int(np.abs(written.position - np.arange(len(written))).max()))
        with Reader(source) as old, Reader(written) as new:
            pairs = zip(checked, old.frames(origin[checked].tolist()), new.frames(checked), strict=True)
            for position, before, after in pairs:
                if exact and not _same(before, after):
                    raise Unsound(f"frame {origin[position]} came out changed")
    except Unreadable as error:
        if error.path != target:
            raise
        raise Unsound("the new file does not decode") from error


def _suspects(pieces: Sequence[Piece], margin: int) -> list[int]:
    masks = [np.full(len(piece.frames), piece.packets is None) for piece in pieces]
    for mask in masks:
        mask[:margin] = mask[-margin:] = True
    return np.flatnonzero(np.concatenate(masks)).tolist()


def _same(one: VideoFrame, other: VideoFrame) -> bool:
    return _looks(one) == _looks(other) and all(map(np.array_equal, _samples(one), _samples(other)))


def _looks(frame: VideoFrame) -> tuple[object, ...]:
    """What decides the RGB values besides the samples. An unstated range means the limited one."""
    from av.video.reformatter import ColorRange

    name = frame.format.name
    full = frame.color_range == ColorRange.JPEG or "yuvj" in name or frame.format.is_rgb
    return frame.width, frame.height, name.replace("yuvj", "yuv"), full, frame.format.is_rgb or frame.colorspace


def _samples(frame: VideoFrame) -> list[np.ndarray]:
    """Each plane without the padding at the end of its rows."""
    layout = frame.format
    if layout.has_palette or (len(frame.planes) == 1 and len(layout.components) > 1):
        return [frame.to_ndarray(format="rgba64le")]
    size = (layout.components[0].bits + 7) // 8
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width * size] for plane in frame.planes]
