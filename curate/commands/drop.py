from collections.abc import Iterable
from typing import Any

from curate.commands.backup import make_backup
from curate.commands.workspace import open_workspace
from curate.dataset.locate import Source
from curate.dataset.pair_table import pair_names, pair_path
from curate.dataset.sidecar import sidecars
from curate.dataset.signals import undeclared_columns
from curate.errors import CurateError
from curate.labels.label import PREFIX, SUCCESS, frames_name, run_key, stored_keys
from curate.labels.manifest import Manifest
from curate.names import listed

PAIRS = "pairs"  # as a label's name, for every table of them


def drop(
    dataset: Source = ".",
    attr: str | Iterable[str] | None = None,
    *,
    all: bool = False,
    dry_run: bool = False,
    output: Source | None = None,
) -> dict[str, Any]:
    """Remove labels or, with `all`, everything that curate wrote. Marks and panels are saved to a file first.

    Returns the labels, panels and tables of pairs dropped, the folder written, and the path of that file, for
    `mark(file=...)`.
    """
    if all == bool(attr):
        raise CurateError("Say what to drop: either --attr NAME or --all.")
    with open_workspace(dataset, dry_run, output) as space:
        asked = listed(attr)
        tables = pair_names(space.dataset.root) if all or (PAIRS in asked and PAIRS not in space.producers) else []
        asked = [name for name in asked if name != PAIRS or not tables]
        names = list(space.producers) if all else space.stored_names(asked) if asked or not tables else []
        for name in space.producers:  # a relative score and its values on each frame go together
            partners = [each for each in (name, frames_name(name)) if each in space.producers]
            if run_key(name) in space.label_keys and {*partners} & {*names}:
                names = list(dict.fromkeys([*names, *partners]))
        space.read()
        backup = make_backup(space, names, everything=all)
        removed = [key for name in names for key in stored_keys(space.dataset.features, name)]
        panels = list(space.manifest.panels) if all else []
        weights = [file for file, ours in sidecars(space.dataset.root).items() if ours] if all else []
        for name in names:
            del space.labels[name]
            space.manifest.labels.pop(name, None)
        if all:
            space.manifest = Manifest()
            removed += undeclared_columns(space.dataset, PREFIX)  # from an interrupted write that was then edited
        elif grouped := [label for label in space.labels.values() if label.binning.by in names]:
            raise CurateError(
                f"{grouped[0].name} is binned by {grouped[0].binning.by}. "
                f"First run `curate label --attr {grouped[0].name} --by task`."
            )
        elif SUCCESS in names:
            space.refresh()
        written = space.save(removed, backup, [*weights, *map(pair_path, tables)])
    saved = next((str(written / path) for path in backup), None) if written else None
    dropped = {"labels": names, "panels": panels, "weights": weights, "pairs": tables}
    return dropped | {"written": written and str(written), "saved": saved}
