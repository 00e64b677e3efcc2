"""Choosing the cheapest way to cut a video that keeps its frames as they are."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from curate.dataset.files import link_or_copy
from curate.dataset.video import mux
from curate.dataset.video.encode import ENCODERS, Encoder, Unsound
from curate.dataset.video.index import Index, read_index
from curate.dataset.video.plan import Piece, plan, to_reencode
from curate.dataset.video.reader import Reader
from curate.dataset.video.verify import Missited, verify
from curate.errors import CurateError
from curate.feedback import counted, note


@dataclass
class Cut:
    reencoded: int  # frames
    exact: bool  # all kept frames decode pixel-identical
    frame_rate: float
    codec: str = ""  # as in info.json's video.codec
    converted: bool = False  # the source's codec could not be cut losslessly


@dataclass(frozen=True)
class _Way:
    pieces: list[Piece]
    encoder: Encoder | None
    converts: bool = False  # a track of the encoder's own, in which nothing is copied
    sitings: tuple[str, ...] = ("left", "topleft", "center")  # to try, as PyAV does not tell the source's


def cut_video(source: Path, ranges: Sequence[tuple[int, int]], target: Path, convert: bool = False) -> Cut:
    """Write the frames of those half-open, rising ranges to a new mp4, with frame k at time k / frame_rate.

    `convert` re-encodes every frame, as happens anyway to a codec that cannot be spliced. lerobot's merge needs
    one codec for each camera, so once a cut has changed the codec, ask for this on the camera's other files.
    """
    index = read_index(source)
    kept = _joined(index, ranges)
    if target.exists() or target.is_symlink():  # it may be a hard link to someone's recording
        raise CurateError(f"{target} already exists. Remove it, or choose another place.")
    partial = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        if index.plain and kept == [range(len(index))] and not convert:
            link_or_copy(source, partial)
            cut = Cut(0, True, float(index.rate), index.codec)
        else:
            cut = _rewrite(index, kept, partial, convert)
        partial.replace(target)
    except OSError as error:
        raise CurateError(f"Cannot write {target}: {error.strerror}. Check the space and permissions.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
    return cut


def _joined(index: Index, ranges: Sequence[tuple[int, int]]) -> list[range]:
    """Ranges that touch become one, so that nothing is re-encoded where nothing is cut."""
    kept: list[range] = []
    end = 0
    for start, stop in ranges:
        if not end <= start <= stop:
            raise CurateError(
                f"Cannot cut {index.path}: frames {start} to {stop} overlap others or are out of order. "
                "Check the episodes' from_timestamp and length."
            )
        if start < stop:
            kept.append(range(kept.pop().start if kept and kept[-1].stop == start else start, stop))
        end = stop
    if not kept:
        raise CurateError(f"Cannot cut {index.path}: no frames are kept. Keep at least one.")
    if kept[-1].stop > len(index):
        raise CurateError(
            f"{index.path} has {counted(len(index), 'frame')}, but its episodes need {kept[-1].stop:,}. "
            "Restore the video, or leave its episodes out."
        )
    return kept


def _rewrite(index: Index, kept: list[range], target: Path, convert: bool) -> Cut:
    import av

    with Reader(index) as reader:
        ways = deque(_ways(reader, kept, convert))
    failures = []
    while ways:
        way = ways.popleft()
        encoder = way.encoder
        exact = not (encoder and encoder.converts_to)
        try:
            _write(index, way, target)
            verify(index, way.pieces, target, exact)
        except OSError:
            raise
        except (Unsound, av.FFmpegError, ValueError, OverflowError) as failure:
            failures.append(f"{encoder.name if encoder else 'copying'}: {failure}")
            if isinstance(failure, Missited) and encoder and way.sitings:
                ways.appendleft(replace(way, encoder=encoder.sited(way.sitings[0]), sitings=way.sitings[1:]))
            continue
        if index.sound:
            note(f"The sound of {index.path} is left out of the cut video.")
        reencoded = sum(map(len, to_reencode(way.pieces)))
        codec = encoder.codec if encoder else index.codec
        return Cut(reencoded, exact, float(index.rate), codec, codec != index.codec)
    raise CurateError(f"Cannot cut {index.path} ({'; '.join(failures)}). Keep all of its frames, or re-encode it.")


def _ways(reader: Reader, kept: list[range], convert: bool) -> Iterator[_Way]:
    """From the cheapest to the last resort."""
    everything = [Piece(frames) for frames in kept]
    own = [encoder for encoder in ENCODERS if encoder.codec == reader.index.codec and not encoder.converts_to]
    if not convert:
        pieces = plan(reader, kept)
        if not to_reencode(pieces):
            yield _Way(pieces, None)
        elif reader.index.syntax.splices:
            yield from (_Way(pieces, encoder) for encoder in own)
    for encoder in own + [other for other in ENCODERS if other not in own]:
        yield _Way(everything, encoder, converts=True)


def _write(index: Index, way: _Way, target: Path) -> None:
    with Reader(index) as reader:
        if way.encoder is None:
            return mux.splice(reader, way.pieces, target, None)
        stretches = to_reencode(way.pieces)
        like = next(reader.frames(stretches[0]))
        if not way.encoder.takes(like):
            raise Unsound(f"it cannot encode {like.format.name} here")
        if way.converts:
            return mux.convert(reader, way.encoder, like, way.pieces, target)
        with Reader(index) as decoder:  # its own, because the encoder reads ahead of the copying
            fresh = way.encoder.for_splicing(decoder, like, stretches)
            mux.splice(reader, way.pieces, target, fresh)
