"""Reading a new video back and comparing it with its source."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from curate.dataset.video.encode import Unsound
from curate.dataset.video.index import Index, Unreadable, scan
from curate.dataset.video.pixels import same_rgb, same_samples
from curate.dataset.video.plan import Piece
from curate.dataset.video.reader import Reader


class Missited(Unsound):
    """The samples are right but give other RGB values, as when chroma is declared to lie elsewhere."""


def verify(source: Index, pieces: Sequence[Piece], target: Path, exact: bool) -> None:
    """Check every timestamp, every re-encoded frame, and the copied frames on both sides of each join."""
    origin = np.concatenate([np.arange(piece.frames.start, piece.frames.stop) for piece in pieces])
    starts = set(accumulate((len(piece.frames) for piece in pieces), initial=0))
    try:
        written = scan(target)
        if len(written) != len(origin) or not written.plain or written.rate != source.rate:
            raise Unsound(f"{len(written):,} frames were written for {len(origin):,}, or at the wrong times")
        checked = _suspects(pieces, margin=1 + int(np.abs(written.position - np.arange(len(written))).max()))
        with Reader(source) as old, Reader(written) as new:
            pairs = zip(checked, old.frames(origin[checked].tolist()), new.frames(checked), strict=True)
            for position, before, after in pairs:
                if exact and not same_samples(before, after):
                    raise Unsound(f"frame {origin[position]} came out changed")
                if exact and position in starts and not same_rgb(before, after):
                    raise Missited(f"frame {origin[position]} came out with other colours")
    except Unreadable as error:
        if error.path != target:
            raise
        raise Unsound("the new file does not decode") from error


def _suspects(pieces: Sequence[Piece], margin: int) -> list[int]:
    masks = [np.full(len(piece.frames), piece.packets is None) for piece in pieces]
    for mask in masks:
        mask[:margin] = mask[-margin:] = True
    return np.flatnonzero(np.concatenate(masks)).tolist()
