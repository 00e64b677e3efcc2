"""One camera's view of one episode, as a small file for a browser. In every clip, frame k is shown at k / fps."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np

from curate.dataset.pictures import Film
from curate.dataset.video.index import Index, open_video, read_index
from curate.dataset.video.reader import Reader
from curate.errors import CurateError, Undefined

COPIED_CODECS = ("h264", "av1", "vp9", "hevc")  # those that some browser plays
_VP9 = {"deadline": "realtime", "cpu-used": "8", "b": "0"}  # browsers on Linux often come without H.264
# Container, encoder and its options. Keyframes are frequent, since a reviewer seeks all the time.
ENCODINGS = {
    "h264": ("mp4", "libx264", {"preset": "ultrafast", "crf": "24", "g": "15"}),
    "vp9": ("webm", "libvpx-vp9", _VP9 | {"crf": "32", "g": "15"}),
    "small": ("webm", "libvpx-vp9", _VP9 | {"crf": "44", "g": "60"}),
}
BT601 = 6  # the matrix by which FFmpeg converts RGB; browsers would assume another


def copied_clip(film: Film, fps: float) -> bytes | None:
    """The episode's own packets. None unless they decode without those of its neighbours."""
    if film.path.suffix != ".mp4":
        return None
    with _readable(film):
        index = read_index(film.path, salvage=True)
        first, count = _stretch(film, index)
        numbers = index.packet[first : first + count]
        start = int(numbers[0])
        whole = np.array_equal(np.sort(numbers), np.arange(start, start + count))
        if index.codec not in COPIED_CODECS or not whole or start not in index.keys:
            return None
        shown = index.position[start : start + count] - first
        delay, buffer = int((np.arange(count) - shown).max()), io.BytesIO()
        with Reader(index) as reader, av.open(buffer, "w", "mp4") as output:
            stream = output.add_stream_from_template(reader.stream, opaque=True)
            for number, packet in enumerate(reader.packets(start, start + count)):
                packet.stream, packet.time_base = stream, 1 / _rate(fps)
                packet.pts, packet.dts, packet.duration = int(shown[number]), number - delay, 1
                output.mux(packet)
        return buffer.getvalue()


def encoded_clip(film: Film, fps: float, encoding: str, side: int) -> bytes:
    """At most `side` pixels wide and high. Footage that is damaged ends where the damage begins."""
    container, encoder, options = ENCODINGS[encoding]
    buffer, count, written = io.BytesIO(), film.length, 0
    with _readable(film):
        if film.path.suffix == ".mp4":
            count = _stretch(film, read_index(film.path, salvage=True))[1]
        size = _fitted(*_size(film), side)
        with av.open(buffer, "w", container) as output:
            stream: Any = output.add_stream(encoder, _rate(fps), dict(options))
            stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
            stream.codec_context.colorspace, stream.codec_context.color_range = BT601, 1
            with suppress(Undefined):
                for picture in film.stream(np.arange(count), size):
                    output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
                    written += 1
            output.mux(stream.encode())
    if not written:
        raise Undefined(f"its {film.camera} cannot be decoded")
    return buffer.getvalue()


def still(film: Film, frame: int, side: int) -> bytes:
    """A JPEG of about that frame. A video is not indexed first, which would take a second for a large one."""
    with _readable(film):
        if film.path.suffix == ".mp4":
            picture = _near(film, frame)
        else:
            picture = av.VideoFrame.from_ndarray(film.pictures(np.array([frame]), _size(film))[0], format="rgb24")
        encoder: Any = av.CodecContext.create("mjpeg", "w")
        encoder.width, encoder.height = size = _fitted(picture.width, picture.height, side)
        encoder.pix_fmt, encoder.time_base, encoder.qmin, encoder.qmax = "yuvj420p", Fraction(1), 5, 5
        small = av.VideoFrame.from_ndarray(picture.reformat(*size, "rgb24", interpolation="AREA").to_ndarray(), "rgb24")
        return b"".join(map(bytes, [*encoder.encode(small), *encoder.encode(None)]))


@contextmanager
def _readable(film: Film) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, CurateError, ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise Undefined(f"its {film.camera} cannot be decoded") from error


def _rate(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def _stretch(film: Film, index: Index) -> tuple[int, int]:
    """The episode's first frame in the file, and how many of its frames the file has."""
    first = index.frame_at(film.start)
    if not 0 <= first < len(index):
        raise Undefined(f"its {film.camera} ends before the episode starts")
    return first, min(film.length, len(index) - first)


def _near(film: Film, frame: int) -> av.VideoFrame:
    with open_video(film.path) as container:
        stream: Any = container.streams.video[0]
        wanted = round((film.start + (frame - 0.5) / stream.average_rate) / stream.time_base) + (stream.start_time or 0)
        container.seek(max(wanted, 0), stream=stream)
        for picture in container.decode(video=0):
            if (picture.pts or 0) >= wanted:
                return picture
    raise Undefined(f"its {film.camera} ends early")


def _size(film: Film) -> tuple[int, int]:
    """From the footage, since declared shapes are often wrong."""
    source = open_video(film.path) if film.path.suffix == ".mp4" else _first_image(film)
    with source as container:
        return container.streams.video[0].width, container.streams.video[0].height


def _first_image(film: Film) -> Any:
    data = next(film._images(np.zeros(1, int)))
    return av.open(io.BytesIO(data), "r", "png_pipe" if data.startswith(b"\x89PNG") else "jpeg_pipe")


def _fitted(width: int, height: int, side: int) -> tuple[int, int]:
    """Even, as 4:2:0 needs."""
    scale = min(1, side / max(width, height))
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
