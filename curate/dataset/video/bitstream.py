"""What each codec's packets need for a splice to hold. Only the first bits of headers are read."""

import re
from collections.abc import Iterable, Iterator


class Syntax:
    """Any codec: whole groups of pictures can be copied, and nothing can be mixed in."""

    splices = False  # re-encoded packets can share a track with copied ones
    drops_leading = False  # frames shown before their keyframe can be left out without harm to later ones
    hides_frames = True  # a packet may carry, unshown, a frame from later on

    def __init__(self, extradata: bytes) -> None:
        pass

    def can_enter(self, keyframe: bytes) -> bool:
        """Whether copying can start here, whatever comes before it in the new file."""
        return True

    def entered(self, keyframe: bytes) -> bytes:
        """The keyframe that starts a copied stretch."""
        return keyframe

    def self_contained(self, keyframe: bytes) -> bytes:
        """A copied keyframe, in a track that also has re-encoded packets."""
        return keyframe

    def adopted(self, packet: bytes) -> bytes:
        """An encoder's packet, made fit for the source's track."""
        return packet

    def safe_prefixes(self, packets: Iterable[bytes]) -> list[int]:
        """The numbers of packets after which a group can end with no later frame hidden in it."""
        return []


class Mpeg4(Syntax):
    drops_leading, hides_frames = True, False


class Av1(Syntax):
    splices = True
    SEQUENCE_HEADER, FRAME_HEADERS = 1, (3, 6)

    def __init__(self, extradata: bytes) -> None:
        self.header = b"".join(unit for kind, unit, _ in _obus(extradata[4:]) if kind == self.SEQUENCE_HEADER)

    def can_enter(self, keyframe: bytes) -> bool:
        # show_existing_frame 0, frame_type KEY_FRAME, show_frame 1
        return [first >> 4 for first in self._frame_headers(keyframe)] == [0b0001]

    def self_contained(self, keyframe: bytes) -> bytes:
        has_header = any(kind == self.SEQUENCE_HEADER for kind, _, _ in _obus(keyframe))
        return keyframe if has_header else self.header + keyframe

    def safe_prefixes(self, packets: Iterable[bytes]) -> list[int]:
        safe, waiting = [], 0
        for count, packet in enumerate(packets, 1):
            for first in self._frame_headers(packet):
                waiting += -1 if first & 0x80 else not first & 0x10  # shows a hidden frame, or is one
            if waiting < 0:
                break
            if waiting == 0:
                safe.append(count)
        return safe

    def _frame_headers(self, packet: bytes) -> list[int]:
        return [unit[start] for kind, unit, start in _obus(packet) if kind in self.FRAME_HEADERS]


class _Nal(Syntax):
    """H.264 and HEVC, which mp4 stores as units with a length before each."""

    hides_frames = False
    LENGTH_BYTE: int

    def __init__(self, extradata: bytes) -> None:
        self.splices = len(extradata) > self.LENGTH_BYTE and extradata[0] == 1
        self.width = (extradata[self.LENGTH_BYTE] & 3) + 1 if self.splices else 0

    def split(self, packet: bytes) -> list[bytes]:
        if not self.width:
            return _start_coded(packet)
        return [unit for unit in _sized(packet, 0, self.width) if unit]

    def join(self, units: Iterable[bytes]) -> bytes:
        return b"".join((len(unit).to_bytes(self.width) if self.width else b"\0\0\0\1") + unit for unit in units)


class H264(_Nal):
    """Each keyframe repeats its parameter sets, so that a seek never meets those of the other encoder."""

    LENGTH_BYTE = 4
    IDR, SEI, SPS, DELIMITER = 5, 6, 7, 9

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self.sets: list[bytes] = []
        if self.splices:
            self.sets = list(_sized(extradata, 6, 2, extradata[5] & 31))
            at = 6 + sum(2 + len(unit) for unit in self.sets)
            self.sets += _sized(extradata, at + 1, 2, extradata[at])

    def can_enter(self, keyframe: bytes) -> bool:
        # The other keyframes of an open GOP go on counting from the frames before them.
        return any(unit[0] & 31 == self.IDR for unit in self.split(keyframe))

    def self_contained(self, keyframe: bytes) -> bytes:
        units = self.split(keyframe)
        if any(unit[0] & 31 == self.SPS for unit in units):
            return keyframe
        at = int(bool(units) and units[0][0] & 31 == self.DELIMITER)
        return self.join(units[:at] + self.sets + units[at:])

    def adopted(self, packet: bytes) -> bytes:
        # x264 names its version in an SEI, and FFmpeg would apply that version's quirks to the copied frames.
        return self.join(unit for unit in _start_coded(packet) if unit[0] & 31 != self.SEI)


class Hevc(_Nal):
    """Re-encoded frames use parameter sets numbered 15, which leaves the source's in force.

    Repeating the sets would not do: lerobot's merge appends files that do not repeat theirs.
    """

    drops_leading = True
    LENGTH_BYTE = 21
    BLA, CRA, VPS, SPS, PPS = 16, 21, 32, 33, 34

    def entered(self, keyframe: bytes) -> bytes:
        # A CRA picture counts on from the frames before it; BLA is the same picture, marked as a splice.
        units = self.split(keyframe)
        return self.join(bytes([self.BLA << 1]) + unit[1:] if unit[0] >> 1 == self.CRA else unit for unit in units)

    def adopted(self, packet: bytes) -> bytes:
        return self.join(self._renumbered(unit) for unit in _start_coded(packet) if unit[0] >> 1 <= self.PPS)

    def _renumbered(self, unit: bytes) -> bytes:
        kind, body = unit[0] >> 1, bytearray(unit[2:].replace(b"\0\0\3", b"\0\0"))
        if kind in (self.VPS, self.SPS):
            body[0] |= 0xF0
        # Where the ids start, in bits: after the profile in an SPS, and after one or two flags in a slice.
        starts = {self.VPS: [], self.SPS: [104], self.PPS: [1, 0]}.get(kind, [2 if kind >= self.BLA else 1])
        for start in starts:
            # The code for 0 is "1" and for 15 "000010000": a whole byte more, so all that follows stays aligned.
            at, bit = divmod(start, 8)
            bits = f"{body[at]:08b}"
            body[at : at + 1] = int(bits[:bit] + "000010000" + bits[bit + 1 :], 2).to_bytes(2)
        return unit[:2] + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def syntax_of(codec: str, extradata: bytes | None) -> Syntax:
    known: dict[str, type[Syntax]] = {"av1": Av1, "h264": H264, "hevc": Hevc, "mpeg4": Mpeg4}
    return known.get(codec, Syntax)(extradata or b"")


def _start_coded(data: bytes) -> list[bytes]:
    return [unit for part in data.split(b"\0\0\1") if (unit := part.rstrip(b"\0"))]


def _sized(data: bytes, at: int, width: int, count: int = -1) -> Iterator[bytes]:
    while at < len(data) and count:
        start = at + width
        at, count = start + int.from_bytes(data[at:start]), count - 1
        yield data[start:at]


def _obus(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each AV1 unit's type, its bytes, and where in those its payload starts."""
    at = 0
    while at < len(data):
        header = data[at]
        start = at + 1 + (header >> 2 & 1)
        size = len(data) - start
        if header & 2:
            size = 0
            for shift, byte in enumerate(data[start : start + 8]):
                size, start = size | (byte & 127) << 7 * shift, start + 1
                if byte < 128:
                    break
        if size and start < len(data):
            yield header >> 3 & 15, data[at : start + size], start - at
        at = start + size
