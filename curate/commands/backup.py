"""The file in which `drop` saves what only the user could supply again, and from which `mark` restores it."""

import itertools
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.workspace import Workspace
from curate.dataset.files import read_json, write_json
from curate.dataset.transaction import WORK
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.label import MARK, require_name
from curate.labels.levels import Binning
from curate.labels.manifest import FORMAT_VERSION, MEMBER, ROBOT, require_format
from curate.robot.options import merge_options

_SHAPE = {
    "marks": [{"name": str, "prefer": str, "bins": int, "by": str, "values": [MEMBER | {"value": float}]}],
    "panels": {...: [MEMBER]},
    "robot": ROBOT,
}


def make_backup(space: Workspace, names: Iterable[str], everything: bool) -> dict[str, Callable[[Path], None]]:
    """The file to add to the dataset, by its path there; nothing if there is nothing to save."""
    marks = []
    for label in (space.labels[name] for name in names if space.producers[name] == MARK):
        given = np.flatnonzero(~np.isnan(label.values))
        values = [space.identities.reference(space.episodes[at]) | {"value": float(label.values[at])} for at in given]
        marks.append({"name": label.name, **vars(label.binning), "values": values})
    content = {"marks": marks} | (
        {"panels": space.manifest.panels, "robot": space.manifest.robot} if everything else {}
    )
    if not any(content.values()):
        return {}
    paths = (f"{WORK}/marks-{time.strftime('%Y%m%d-%H%M%S')}{f'-{n}' if n else ''}.json" for n in itertools.count())
    path = next(path for path in paths if not (space.dataset.root / path).exists())
    return {path: partial(write_json, content={"format_version": FORMAT_VERSION} | content, indent=1)}


def read_backup(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise CurateError(f"There is no file {path}. Check the path.")
    content = read_json(path)
    if "marks" not in content:
        raise CurateError(f"{path} is not a file that `curate drop` saved. Give that, or a CSV file.")
    require_format(content, _SHAPE, path)
    merge_options(content.get("robot", {}), {})
    return content


def restore(space: Workspace, backup: dict[str, Any]) -> tuple[dict[str, dict[int, float]], dict[str, Binning]]:
    """Puts the panels back, and returns the marks under the episodes' present numbers, with their binning."""
    marks, binnings, gone = {}, {}, set()
    for saved in backup["marks"]:
        found = list(zip(space.identities.find(saved["values"]), saved["values"], strict=True))
        marks[saved["name"]] = {episode: entry["value"] for episode, entry in found if episode is not None}
        binnings[saved["name"]] = Binning(saved["prefer"], saved["bins"], saved["by"])
        gone |= {entry["id"] for episode, entry in found if episode is None}
    if gone and not any(marks.values()):
        raise CurateError("None of the file's episodes is in this dataset. Check that it was saved from this one.")
    if gone:
        note(f"Left out the marks of {counted(len(gone), 'episode')} that the dataset no longer has.")
    for name, members in backup.get("panels", {}).items():
        require_name(name, "panel")
        if space.manifest.panels.setdefault(name, members) != members:
            note(f"Kept the dataset's own panel {name}, which differs from the saved one.")
        else:
            note(f"Restored the panel {name}.")
    return marks, binnings
