"""Which frame each packet of a video holds, found without decoding."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from curate.dataset.files import Stamp, stamp
from curate.dataset.video.bitstream import Syntax, syntax_of
from curate.errors import CurateError

if TYPE_CHECKING:
    from av.container import InputContainer

STEADY_SECONDS = 5e-5  # half of lerobot's tolerance


class Unreadable(CurateError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"Cannot read {path}: {cause}. Restore the video, or leave its episodes out.")
        self.path = path


@dataclass(frozen=True, eq=False)
class Index:
    """Packets are numbered in decoding order, and frames by their position in presentation order."""

    path: Path
    codec: str
    syntax: Syntax
    time_base: Fraction
    rate: Fraction
    pts: np.ndarray  # of each packet
    dts: np.ndarray
    position: np.ndarray  # of each packet's frame; -1 where an edit list hides it
    packet: np.ndarray  # of each frame
    times: np.ndarray  # of each frame, in seconds after the first
    keys: np.ndarray  # the keyframes at which decoding and copying can start
    marked: np.ndarray  # whether each packet is marked as a keyframe, for seeking
    plain: bool  # an mp4 that hides nothing and shows frame k at k / rate
    sound: bool

    def __len__(self) -> int:
        return len(self.packet)

    def frame_at(self, seconds: float) -> int:
        """The position of the frame nearest to that time. Past either end, counting goes on at the frame rate."""
        if not np.isfinite(seconds):
            raise CurateError(f"An episode starts at {seconds} s in {self.path}. Repair its from_timestamp.")
        after = int(np.searchsorted(self.times, seconds))
        nearest = min(max(after - 1, 0), min(after, len(self) - 1), key=lambda k: abs(self.times[k] - seconds))
        return nearest if 0 < after < len(self) else nearest + round((seconds - self.times[nearest]) * float(self.rate))


def frame_at(path: Path, seconds: float) -> int:
    return read_index(path).frame_at(seconds)


def read_index(path: Path, salvage: bool = False) -> Index:
    if not path.is_file():
        raise Unreadable(path, "there is no such file")
    return _cached(path, stamp(path), salvage)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    import av

    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise Unreadable(path, f"it is damaged or not a video ({error.strerror})") from error


def open_video(path: Path) -> InputContainer:
    import av

    # Before version 19, which dropped the option, PyAV refuses a file whose tags are not UTF-8.
    any_tags: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    with decoding(path):
        # Absolute, or FFmpeg takes a folder name with a colon for a protocol.
        container = av.open(str(path.absolute()), **any_tags)
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise Unreadable(path, "it has no video stream that PyAV can decode")
    return container


def scan(path: Path, salvage: bool = False) -> Index:
    """With `salvage`, a file that is cut short ends at its last whole group of pictures."""
    rows, whole = array("q"), 0
    with open_video(path) as container, decoding(path):
        stream = container.streams.video[0]
        codec = stream.codec_context.codec.canonical_name
        syntax = syntax_of(codec, stream.codec_context.extradata)
        for item in container.demux(stream):
            if not item.size:
                continue
            whole = len(rows) if item.is_keyframe else whole
            if item.is_corrupt and salvage:
                del rows[whole:]
                break
            if item.is_corrupt:
                raise Unreadable(path, "it is cut short, as after an interrupted recording or download")
            if item.pts is None:
                raise Unreadable(path, "its frames have no timestamps")
            starts = item.is_keyframe and syntax.can_enter(bytes(item))
            rows.extend(
                (item.pts, item.pts if item.dts is None else item.dts, item.is_keyframe, starts, item.is_discard)
            )
        time_base, declared, stated_rate = stream.time_base, stream.frames, stream.average_rate
        mp4, sound = "mp4" in container.format.name, bool(container.streams.audio)

    pts, dts, marked, key, hidden = np.frombuffer(rows, np.int64).reshape(-1, 5).T
    shown = np.flatnonzero(hidden == 0)
    if not len(shown) or not marked.any() or not time_base:
        raise Unreadable(path, "it has no frames that can be decoded")
    packet = shown[np.argsort(pts[shown])]
    ticks = pts[packet]
    if not np.diff(ticks).all():
        raise Unreadable(path, "two of its frames have the same timestamp")
    position = np.full(len(pts), -1)
    position[packet] = np.arange(len(packet))

    rate = _rate(np.diff(ticks), time_base) if len(ticks) > 1 else stated_rate or Fraction(1)
    steady = np.abs(ticks * float(time_base) - np.arange(len(ticks)) / float(rate)).max() < STEADY_SECONDS
    plain = bool(mp4 and steady and len(pts) == len(packet) and declared in (0, len(packet)))
    times = (ticks - ticks[0]) * float(time_base)
    keys = np.flatnonzero(key)
    return Index(
        path, codec, syntax, time_base, rate, pts, dts, position, packet, times, keys, marked > 0, plain, sound
    )


@lru_cache(maxsize=16)
def _cached(path: Path, _: Stamp, salvage: bool) -> Index:
    return scan(path, salvage)


def _rate(steps: np.ndarray, time_base: Fraction) -> Fraction:
    """The rate that the recorder meant: gaps do not count, and rounding to the clock's ticks is undone."""
    typical = np.sort(steps)[len(steps) // 2]
    usual = steps[np.abs(steps - typical) < typical / 2]
    measured = len(usual) / (int(usual.sum()) * time_base)
    whole, ntsc = Fraction(round(measured)), Fraction(round(measured * 1.001) * 1000, 1001)
    if np.ptp(usual):
        error = 1 / int(usual.sum())
        for rate, slack in ((whole, error), (ntsc, error), (whole, 0.01)):
            if abs(rate / measured - 1) <= slack:
                return rate
    return whole if abs(whole / measured - 1) < 1e-4 else measured.limit_denominator(1001)
