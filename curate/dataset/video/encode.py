"""Lossless encoders, and feeding them stretches of a video."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, cast

from curate.dataset.video.pixels import widened
from curate.dataset.video.reader import Reader

if TYPE_CHECKING:
    from av import Packet, VideoCodecContext, VideoFrame

MACROBLOCK = 16
GROUP = "10"  # frames between keyframes: training seeks to single frames, and lossless ones are slow to decode


class Unsound(Exception):
    """This way of writing the video does not give the right frames; another may."""


@dataclass(frozen=True)
class Encoder:
    """None of these reorders frames or hides any, so each packet is the next frame."""

    codec: str
    name: str
    options: dict[str, str]
    converts_to: str | None = None  # a pixel format; this alone loses anything

    def sited(self, location: str) -> Encoder:
        return replace(self, options={**self.options, "chroma_sample_location": location})

    def takes(self, frame: VideoFrame) -> bool:
        import av

        try:
            formats = av.Codec(self.name, "w").video_formats or ()
        except ValueError:  # not in this build of PyAV
            return False
        return (self.converts_to or frame.format.name) in {known.name for known in formats}

    def configure(self, context: VideoCodecContext, reader: Reader, like: VideoFrame) -> None:
        source = reader.stream.codec_context
        context.width, context.height, context.pix_fmt = like.width, like.height, self.converts_to or like.format.name
        context.framerate, context.time_base = reader.index.rate, 1 / reader.index.rate
        if not self.converts_to:  # these decide how the samples turn into RGB
            context.color_range, context.colorspace = like.color_range, like.colorspace
            context.color_primaries, context.color_trc = source.color_primaries, source.color_trc
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio
        context.options = dict(self.options)
        os.environ.setdefault("SVT_LOG", "1")  # errors only; its banner ignores FFmpeg's log level

    def for_splicing(self, reader: Reader, like: VideoFrame, stretches: Sequence[range]) -> Iterator[Packet]:
        """Packets that carry their own headers."""
        import av

        context = cast("VideoCodecContext", av.CodecContext.create(self.name, "w"))
        self.configure(context, reader, like)
        if self.codec != "h264":
            return encode(context, reader, stretches)
        # FFmpeg prepares for lossless H.264 only when it sets its decoder up, and otherwise decodes it to wrong pixels
        # without a word. One more column of macroblocks, cropped off again, makes it set up anew at each splice.
        context.width += MACROBLOCK
        context.options["x264-params"] = f"crop-rect=0,0,{MACROBLOCK},0"
        return encode(context, reader, stretches, MACROBLOCK)


_X264 = {"qp": "0", "preset": "veryfast", "g": GROUP, "bf": "0", "forced-idr": "1"}
_X265 = f"lossless=1:bframes=0:open-gop=0:keyint={GROUP}:repeat-headers=1:info=0:log-level=none"
ENCODERS = [
    Encoder("h264", "libx264", _X264),
    Encoder("hevc", "libx265", {"preset": "veryfast", "forced-idr": "1", "x265-params": _X265}),
    Encoder("av1", "libsvtav1", {"g": "1", "preset": "10", "svtav1-params": "lossless=1"}),
    Encoder("av1", "libaom-av1", {"g": "1", "cpu-used": "8", "lag-in-frames": "0", "aom-params": "lossless=1"}),
    Encoder("vp9", "libvpx-vp9", {"g": GROUP, "lossless": "1", "cpu-used": "5", "lag-in-frames": "0"}),
    Encoder("ffv1", "ffv1", {"g": "1"}),
    Encoder("h264", "libx264", _X264, converts_to="yuv444p"),
]


def encode(context: VideoCodecContext, reader: Reader, stretches: Sequence[range], pad: int = 0) -> Iterator[Packet]:
    """One packet for each frame. One encoder serves all stretches, since starting one costs more than a frame."""
    from av.video.frame import PictureType

    starts = {stretch.start for stretch in stretches}
    frames = zip(chain(*stretches), reader.frames(chain(*stretches)), strict=True)
    for count, (position, frame) in enumerate(frames):
        frame = widened(frame, pad) if pad else frame
        frame.pts, frame.time_base = count, 1 / reader.index.rate
        frame.pict_type = PictureType.I if position in starts else PictureType.NONE
        yield from context.encode(frame)
    yield from context.encode(None)
