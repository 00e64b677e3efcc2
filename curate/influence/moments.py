"""The anchor moment that each frame matched best, kept for the report page. Reading it needs no torch.

It lives in the user's cache, under the episode's content and its influence on each frame. So it is found for as long as
those very values are stored, in a subset too, and never beside the values of another run.
"""

from collections.abc import Mapping

import numpy as np
import xxhash

from curate.cache import cached

MOMENTS = 5
APART_SECONDS = 0.5

_MATCH = np.dtype([("frame", "<i4"), ("anchor", "<i8"), ("anchor_id", "S16"), ("anchor_frame", "<i4")])


def remember(
    content: str,
    influence: np.ndarray,
    frames: np.ndarray,
    anchors: np.ndarray,
    anchor_frames: np.ndarray,
    anchor_ids: Mapping[int, str],
) -> None:
    ids = [anchor_ids[anchor] for anchor in anchors.tolist()]
    cached(
        "moments", _key(content, influence), lambda: np.rec.fromarrays([frames, anchors, ids, anchor_frames], _MATCH)
    )


def recall(content: str, influence: np.ndarray) -> np.ndarray | None:
    """A record for each measured frame. None if this influence was not scored on this machine."""

    def absent() -> np.ndarray:
        raise LookupError

    try:
        return cached("moments", _key(content, influence), absent)
    except LookupError:
        return None


def _key(content: str, influence: np.ndarray) -> tuple[str, str]:
    return content, xxhash.xxh3_64_hexdigest(np.nan_to_num(influence).astype("<f4").tobytes())


def weakest(frames: np.ndarray, values: np.ndarray, fps: float) -> list[int]:
    """The places of the lowest values, leaving out those next to a lower one."""
    chosen: list[int] = []
    for at in np.argsort(values).tolist():
        if len(chosen) < MOMENTS and all(abs(frames[at] - frames[other]) >= APART_SECONDS * fps for other in chosen):
            chosen.append(at)
    return chosen
