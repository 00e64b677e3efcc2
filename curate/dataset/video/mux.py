"""Writing planned pieces into one mp4 track."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from curate.dataset.video.encode import Encoder, Unsound, encode
from curate.dataset.video.index import Index
from curate.dataset.video.plan import Piece, to_reencode
from curate.dataset.video.reader import Reader

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import OutputContainer


def splice(reader: Reader, pieces: Sequence[Piece], target: Path, fresh: Iterator[Packet] | None) -> None:
    """Write a track of the source's codec: copied packets, with the encoder's `fresh` ones between."""

    def packets() -> Iterator[Packet]:
        for piece in pieces:
            if piece.packets is not None:
                yield from _copied(reader, piece.packets, mixed=fresh is not None)
            elif fresh is not None:
                for count, packet in enumerate(islice(fresh, len(piece.frames))):
                    if not count and not packet.is_keyframe:
                        raise Unsound("the encoder did not start a stretch with a keyframe")
                    yield _changed(packet, reader.index.syntax.adopted(bytes(packet)))

    with _create(target, reader.index) as output:
        stream = output.add_stream_from_template(reader.stream, opaque=True)
        _write(output, stream, packets(), reader.index, pieces)


def convert(reader: Reader, encoder: Encoder, like: VideoFrame, pieces: Sequence[Piece], target: Path) -> None:
    """Write a track of the encoder's codec."""
    with _create(target, reader.index) as output:
        stream = cast("VideoStream", output.add_stream(encoder.name))
        encoder.configure(stream.codec_context, reader, like)
        _write(output, stream, encode(stream.codec_context, reader, to_reencode(pieces)), reader.index, pieces)


def _copied(reader: Reader, numbers: np.ndarray, mixed: bool) -> Iterator[Packet]:
    syntax, first, stop = reader.index.syntax, int(numbers[0]), int(numbers[-1]) + 1
    left_out = set(np.setdiff1d(np.arange(first, stop), numbers, assume_unique=True).tolist())
    for number, packet in enumerate(reader.packets(first, stop), first):
        if number == first:
            packet = _changed(packet, syntax.entered(bytes(packet)))
        if mixed and packet.is_keyframe:
            packet = _changed(packet, syntax.self_contained(bytes(packet)))
        if number not in left_out:
            yield packet


def _changed(packet: Packet, data: bytes) -> Packet:
    import av

    changed = av.Packet(len(data))  # FFmpeg's own buffer, with the padding that its parsers rely on
    changed.update(data)
    changed.is_keyframe = packet.is_keyframe
    return changed


def _ticks_per_second(index: Index) -> int:
    """The source's clock where it can count whole frames: lerobot's merge assumes one clock for all files."""
    ticks = 1 / index.time_base
    if ticks.denominator == 1 and (ticks / index.rate).denominator == 1:
        return int(ticks)
    ticks = Fraction(index.rate.numerator)
    while ticks < 10_000:  # as FFmpeg chooses
        ticks *= 2
    return int(ticks)


def _create(target: Path, index: Index) -> OutputContainer:
    import av

    # With the default of milliseconds, the file's duration is rounded, and whatever lerobot appends is shifted.
    options = dict.fromkeys(("video_track_timescale", "movie_timescale"), str(_ticks_per_second(index)))
    return av.open(str(target.absolute()), "w", format="mp4", container_options=options)


def _write(
    output: OutputContainer, stream: VideoStream, packets: Iterable[Packet], index: Index, pieces: Sequence[Piece]
) -> None:
    stream.time_base = time_base = Fraction(1, _ticks_per_second(index))
    step = int(1 / (index.rate * time_base))
    output.start_encoding()
    for packet, pts, dts in zip(packets, *_timestamps(index, pieces, step), strict=True):
        packet.stream, packet.time_base = stream, time_base
        packet.pts, packet.dts, packet.duration = pts, dts, step
        output.mux_one(packet)


def _timestamps(index: Index, pieces: Sequence[Piece], step: int) -> tuple[list[int], list[int]]:
    """When each packet of the new file is shown, and when it is decoded."""
    orders, marks, done = [], [], 0
    for piece in pieces:
        if piece.packets is None:
            orders.append(done + np.arange(len(piece.frames)))
            marks.append(np.zeros(len(piece.frames), bool))
        else:
            orders.append(done + index.position[piece.packets] - piece.frames.start)
            marks.append(index.marked[piece.packets])
        done += len(piece.frames)
    order = np.concatenate(orders)
    pts, dts = order * step, _decoding_times(order, np.concatenate(marks), step)
    # lerobot's merge fails if a file is decoded further ahead than the one before it, so keep the source's lead.
    lead = round(float(int(index.pts.min() - index.dts.min()) * index.time_base * index.rate))
    lead = max(lead, math.ceil((dts - pts).max() / step))
    return pts.tolist(), (dts - lead * step).tolist()


def _decoding_times(order: np.ndarray, keyframe: np.ndarray, step: int) -> np.ndarray:
    """One frame apart, except in an open GOP.

    FFmpeg seeks by decoding time, and would pick a keyframe for the frames shown just ahead of it, which need the GOP
    before. So the keyframe and those frames are squeezed into the last ticks before the keyframe is shown.
    """
    numbers = np.arange(len(order))
    leading = np.where(keyframe, (order - numbers).clip(0), 0)
    return np.maximum.accumulate((numbers + leading) * (step - 1)) + numbers
