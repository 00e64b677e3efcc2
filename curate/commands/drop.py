from collections.abc import Iterable
from typing import Any

from curate.commands.backup import make_backup
from curate.commands.workspace import open_workspace
from curate.dataset.locate import Source
from curate.dataset.sidecar import sidecars
from curate.dataset.signals import undeclared_columns
from curate.errors import CurateError
from curate.labels.label import INFLUENCE, PER_FRAME, PREFIX, SUCCESS, stored_keys
from curate.labels.manifest import Manifest


def drop(
    dataset: Source = ".",
    attr: str | Iterable[str] | None = None,
    *,
    all: bool = False,
    dry_run: bool = False,
    output: Source | None = None,
) -> dict[str, Any]:
    """Remove labels or, with `all`, everything that curate wrote. Marks and panels are saved to a file first.

    Returns the labels and panels dropped, the folder written, and the path of that file, for `mark(file=...)`.
    """
    if all == bool(attr):
        raise CurateError("Say what to drop: either --attr NAME or --all.")
    with open_workspace(dataset, dry_run, output) as space:
        names = space.stored_names(attr) if attr else list(space.producers)
        names += [
            frames
            for name in names
            if (frames := PER_FRAME + name) not in names and space.producers.get(frames) == INFLUENCE
        ]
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
        written = space.save(removed, backup, weights)
    saved = next((str(written / path) for path in backup), None) if written else None
    return {"labels": names, "panels": panels, "weights": weights, "written": written and str(written), "saved": saved}
