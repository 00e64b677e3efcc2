"""Random access to a video's packets and frames, by number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from curate.dataset.video.index import Index, Unreadable, decoding, open_video

if TYPE_CHECKING:
    from av import Packet, VideoFrame


class Reader:
    """Serves one iteration at a time."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.container = open_video(index.path)
        self.stream = self.container.streams.video[0]
        # Otherwise the decoder paints over damage, and the paint would be encoded as if it were footage.
        self.stream.codec_context.options = {"err_detect": "explode"}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def packets(self, first: int, stop: int) -> Iterator[Packet]:
        index, number = self.index, first
        with decoding(index.path):
            self.container.seek(int(min(index.dts[first], index.pts[first])), stream=self.stream)
            expected, hidden = index.pts[first], bool(index.position[first] < 0)
            for packet in self.container.demux(self.stream):
                if packet.size and (number > first or (packet.pts == expected and packet.is_discard == hidden)):
                    yield packet
                    if (number := number + 1) == stop:
                        return
        raise Unreadable(index.path, f"its packet {number} cannot be found")

    def frames(self, positions: Iterable[int]) -> Iterator[VideoFrame]:
        """The frames at rising positions. Neighbours are decoded in one run, even across a keyframe."""
        index, last = self.index, None
        run: Iterator[VideoFrame] = iter(())
        for position in positions:
            wanted = index.pts[index.packet[position]]
            if last is None or position > last + 1:
                key = self._key_for(position)
                if last is None or key > index.packet[last]:
                    run = self._decode_from(key)
            frame = next((frame for frame in run if frame.pts is not None and frame.pts >= wanted), None)
            if frame is None or frame.pts != wanted or frame.is_corrupt:
                raise Unreadable(index.path, f"its frame {position} is damaged")
            last = position
            yield frame

    def _key_for(self, position: int) -> int:
        index, packet = self.index, self.index.packet[position]
        before = index.keys[: np.searchsorted(index.keys, packet, "right")]
        # In an open GOP, a frame shown ahead of its keyframe needs the GOP before.
        return next((int(key) for key in before[::-1] if index.pts[key] <= index.pts[packet]), 0)

    def _decode_from(self, key: int) -> Iterator[VideoFrame]:
        decoder, pts = self.stream.codec_context, self.index.pts
        leading = True
        with decoding(self.index.path):
            for number, packet in enumerate(self.packets(key, len(pts)), key):
                leading = leading and pts[number] <= pts[key]
                if number == key or not leading or key == 0:
                    yield from decoder.decode(packet)
            yield from decoder.decode(None)
