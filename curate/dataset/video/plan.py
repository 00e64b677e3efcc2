"""Dividing the kept frames into stretches to copy and stretches to re-encode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from curate.dataset.video.reader import Reader


@dataclass(frozen=True, eq=False)
class Piece:
    frames: range
    packets: np.ndarray | None = None  # those to copy, which hold exactly these frames; None to re-encode


def plan(reader: Reader, ranges: Sequence[range]) -> list[Piece]:
    return [piece for frames in ranges for piece in _divide(reader, frames)]


def to_reencode(pieces: Sequence[Piece]) -> list[range]:
    return [piece.frames for piece in pieces if piece.packets is None]


def _divide(reader: Reader, frames: range) -> Iterator[Piece]:
    index, done = reader.index, frames.start
    packets = index.packet[frames.start : frames.stop]
    stop = int(packets.max()) + 1
    for key in index.keys[slice(*np.searchsorted(index.keys, [packets.min(), stop]))].tolist():
        start = int(index.position[key])
        if done <= start < frames.stop and len(run := _copyable(reader, key, stop, frames.stop)):
            if done < start:
                yield Piece(range(done, start))
            done = start + len(run)
            yield Piece(range(start, done), run)
    if done < frames.stop:
        yield Piece(range(done, frames.stop))


def _copyable(reader: Reader, key: int, stop: int, end: int) -> np.ndarray:
    """The longest run of packets from a keyframe that holds consecutive frames before `end`, and nothing else."""
    index, run = reader.index, np.arange(key, stop)
    start = index.position[key]
    if index.syntax.drops_leading:
        run = run[index.pts[run] >= index.pts[key]]
    shown = index.position[run]
    foreign = np.logical_or.accumulate((shown < start) | (shown >= end))
    gapless = np.maximum.accumulate(shown) - start == np.arange(len(run))
    run = run[: np.flatnonzero(gapless & ~foreign)[-1] + 1]
    return run[run < _without_hidden_frames(reader, int(run[-1]) + 1)] if index.syntax.hides_frames else run


def _without_hidden_frames(reader: Reader, stop: int) -> int:
    """Move the end of a run back until no packet in it carries a frame that is shown after the end."""
    keys = reader.index.keys
    at = int(np.searchsorted(keys, stop))
    if stop == len(reader.index.pts) or stop in keys[at : at + 1]:
        return stop
    group = int(keys[at - 1])
    return group + max(reader.index.syntax.safe_prefixes(map(bytes, reader.packets(group, stop))), default=0)
