"""The report as one file. Every episode is in its table; as many as fit bring their plots and footage too."""

import itertools
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.pair_tables import stored_pairs
from curate.commands.reporting.media import Media
from curate.commands.reporting.session import Snapshot
from curate.dataset.files import require_apart
from curate.dataset.pair_table import SIDES
from curate.dataset.transaction import writing
from curate.episode_list import format_episodes
from curate.errors import CurateError, Undefined
from curate.executor import cores, in_threads
from curate.feedback import counted, note, track
from curate.review.packing import text
from curate.review.page import SIGNATURE, packed_plotly, page

FOR_THUMBNAILS = 0.25  # of the room
FIRST_PAIRS = 10
AT_EACH_END = 3
MISFITS = 5  # entries too large for the room, after which the file counts as full


def require_report_path(path: Path, root: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise CurateError(f"--output takes the name of a file that ends in .html; got {path}.")
    require_apart(path, root, "report")
    with writing(path):
        path.parent.stat()
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(SIGNATURE)) not in (b"", SIGNATURE.encode()):
                    raise CurateError(f"{path} exists, and is not a report that curate wrote. Choose another name.")


def export(snapshot: Snapshot, path: Path, wanted: list[int] | None, megabytes: float) -> None:
    media, ranking = snapshot.media, _by_interest(snapshot)
    carried: dict[str, Any] = {"overview": snapshot.overview, "flagged": snapshot.flagged, "plotly": packed_plotly()}
    room = megabytes * 1e6 - len(page(carried | {"thumbnails": {}, "episodes": {}}))
    if room < 0:
        raise CurateError(f"The table and the page's code alone take {megabytes - room / 1e6:.1f} MB. Raise --max-mb.")
    everyone = list(dict.fromkeys([*(wanted or ()), *ranking]))
    carried["thumbnails"] = _fill(_thumbnail, media, everyone, FOR_THUMBNAILS * room, "Picturing")
    room -= _size(carried["thumbnails"])
    chosen = wanted or ranking
    carried["episodes"] = _fill(_episode, media, chosen, room, "Packing")
    if left_out := [episode for episode in chosen if episode not in carried["episodes"]]:
        note(
            f"To stay under {megabytes:g} MB, the file has no plots or footage of {counted(len(left_out), 'episode')}: "
            f"{format_episodes(left_out, 8)}. Choose which it has with --episodes, or raise --max-mb."
        )
    with writing(path), tempfile.TemporaryDirectory(prefix=".curate-", dir=path.parent) as scratch:
        Path(scratch, "page").write_bytes(page(carried).encode())
        os.replace(Path(scratch, "page"), path)


def _size(content: object) -> int:
    return len(json.dumps(content).replace("<", "\\u003c"))


def _fill(
    make: Callable[[Media, int], Any], media: Media, episodes: list[int], room: float, title: str
) -> dict[int, Any]:
    one, kept, misfits = partial(make, media), {}, 0
    made = in_threads(one, episodes, cores()) if media.cameras else map(one, episodes)  # only video gains from threads
    for episode, entry in track(zip(episodes, made, strict=True), title, None, "ep"):
        if (size := _size({episode: entry})) <= room:
            kept[episode], room = entry, room - size
        elif (misfits := misfits + 1) == MISFITS:
            break
    return kept


def _thumbnail(media: Media, episode: int) -> str:
    kind, data = media.thumbnail(episode)
    return f"data:{kind};base64,{text(data)}"


def _episode(media: Media, episode: int) -> dict[str, Any]:
    details, clips = media.details(episode), {}
    for camera in details["cameras"]:
        with suppress(Undefined):
            clips[camera] = text(media.clip(episode, camera, "small")[1])
    return {"details": details, "clips": clips}


def _by_interest(snapshot: Snapshot) -> list[int]:
    """In turns from the flagged, the trusted, each score's extremes and the first pairs; then the rest, spread out."""
    space, overview = snapshot.space, snapshot.overview
    flagged = [at for at, _ in snapshot.flagged]
    trusted = [*itertools.chain(*overview["panels"].values(), *(label["anchors"] for label in overview["labels"]))]
    extremes = []
    for label in space.episode_labels.values():
        ranked = np.flatnonzero(label.levels >= 0)
        ranked = ranked[np.argsort(label.values[ranked])].tolist()
        extremes += ranked[:AT_EACH_END] + ranked[-AT_EACH_END:]
    paired = [
        space.rows.position[episode]
        for pairs in stored_pairs(space).values()
        for episode in _in_turns(*(pairs.columns[f"{side}_episode"][:FIRST_PAIRS].tolist() for side in SIDES))
    ]
    rest = np.random.default_rng(0).permutation(len(space.episodes)).tolist()
    return [space.episodes[at] for at in dict.fromkeys([*_in_turns(flagged, trusted, extremes, paired), *rest])]


def _in_turns(*lists: list[int]) -> Iterator[int]:
    return (item for turn in itertools.zip_longest(*lists) for item in turn if item is not None)
