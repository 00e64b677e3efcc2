"""A dataset's preference pairs, kept in step with its episodes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.columns import Piece
from curate.dataset.locate import Source
from curate.dataset.pair_table import Pairs, pair_names, pair_path
from curate.errors import CurateError, did_you_mean
from curate.feedback import counted, note
from curate.labels.label import JUDGE

if TYPE_CHECKING:
    import pandas as pd

SideFiles = dict[str, Callable[[Path], None]]


def read_pairs(dataset: Source = ".", name: str | None = None) -> "pd.DataFrame":
    """The stored pairs, under the episodes' present numbers. attrs says who labelled them, and how.

    `name` is "progress" for those of `pairs` and "judge" for those of `judge`; a dataset's only table needs none.
    """
    with open_workspace(dataset) as space:
        if not (names := pair_names(space.dataset.root)):
            raise CurateError("The dataset has no preference pairs. Make them with `curate pairs` or `curate judge`.")
        if name is None and len(names) > 1:
            raise CurateError(f"The dataset has several tables of pairs. Name one: {', '.join(names)}.")
        if name is not None and name not in names:
            raise CurateError(f"There are no pairs {name!r}.{did_you_mean(name, names)} It has {', '.join(names)}.")
        space.read()
        pairs = _current(space, name or names[0])
    if not len(pairs):
        raise CurateError("The stored pairs are stale: none of them holds for this dataset now. Make them again.")
    return as_frame(pairs)


def as_frame(pairs: Pairs) -> "pd.DataFrame":
    frame = pairs.table().to_pandas()
    frame.attrs = dict(pairs.about)
    return frame


def pair_file(space: Workspace, name: str, columns: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> SideFiles:
    """For `space.save`. The ids are filled in here."""
    return {pair_path(name): Pairs(dict(columns), dict(about)).identified(space.identities.ids).write}


def stored_pairs(space: Workspace) -> dict[str, Pairs]:
    """By name, under the episodes' present numbers."""
    return {name: _current(space, name) for name in pair_names(space.dataset.root)}


def stale_pairs(space: Workspace) -> list[str]:
    """The tables that point at other frames than they were made from, or lead towards a failure."""
    tables = {name: Pairs.read(space.dataset.root / pair_path(name)) for name in pair_names(space.dataset.root)}
    return [name for name, pairs in tables.items() if _is_stale(space, pairs) or _follows_a_failure(space, pairs)]


def require_replaceable(space: Workspace, name: str, producer: str) -> None:
    path = space.dataset.root / pair_path(name)
    if (name == JUDGE != producer) or (path.exists() and Pairs.read(path).about.get("producer") != producer):
        raise CurateError(f"The pairs {name} are another producer's. Choose another name with --as.")


def _follows_a_failure(space: Workspace, pairs: Pairs) -> bool:
    """A reference may have been trimmed since, and may have a copy that is marked as failed to be rid of it."""
    followed = {*map(str, ids)} if isinstance(ids := pairs.about.get("reference_ids"), list) else set()
    failed: dict[str, bool] = {}
    for episode, outcome in zip(space.episodes, space.outcomes(), strict=True) if followed else ():
        for own in followed & space.ids_of(episode):
            failed[own] = failed.get(own, True) and outcome is False
    return any(failed.values())


def _is_stale(space: Workspace, pairs: Pairs) -> bool:
    return any(space.identities.ids.get(each["episode_index"]) != each["id"] for each in pairs.references())


def _current(space: Workspace, name: str) -> Pairs:
    pairs = Pairs.read(space.dataset.root / pair_path(name))
    if _follows_a_failure(space, pairs):
        note(f"{pair_path(name)} is stale: one of its references failed.")
        return pairs.moved({}, {})
    references = pairs.references()
    pieces = {
        now: Piece(then["episode_index"], 0, int(space.rows.lengths[space.rows.position[now]]))
        for then, now in zip(references, space.identities.find(references), strict=True)
        if now is not None
    }
    current = pairs.moved(pieces, space.identities.ids)
    if _is_stale(space, pairs):
        note(
            f"{pair_path(name)} is stale: another tool renumbered or changed episodes. Found the episodes of "
            f"{len(current):,} of its {counted(len(pairs), 'pair')} by content."
        )
    return current


def carried_pairs(source: Workspace, pieces: Mapping[int, Piece], target: Workspace) -> SideFiles:
    """The target's tables, with those of the source's pairs whose frames all came along. `pieces` by new number."""
    tables = stored_pairs(target)
    dormant = {name for name, pairs in tables.items() if _follows_a_failure(target, pairs)}  # a mark may be taken back
    for name, pairs in stored_pairs(source).items():
        moved = pairs.moved(pieces, target.identities.ids)
        if name in dormant or (name in tables and tables[name].about != moved.about):
            note(f"Left behind the new episodes' {name} pairs, which were made with other settings.")
            continue
        if len(moved) < len(pairs):
            note(f"Kept the {len(moved):,} of {counted(len(pairs), f'{name} pair')} whose frames are all there.")
        if len(moved):
            tables[name] = tables[name] + moved if name in tables else moved
    return {pair_path(name): pairs.write for name, pairs in tables.items() if name not in dormant}
