import csv
import os
import re
from collections.abc import Iterable
from pathlib import Path

from curate.commands.results import Results, collect, tabular
from curate.commands.workspace import open_workspace
from curate.dataset.files import require_apart
from curate.dataset.locate import Source
from curate.dataset.transaction import writing
from curate.errors import CurateError
from curate.feedback import note

_OUR_HEADER = rb"\xef\xbb\xbfepisode_index(,(\w+),\2_level)+,reason,task\r\n|$"


@tabular
def show(
    dataset: Source = ".", attr: str | Iterable[str] | None = None, *, by: str | None = None, csv: Source | None = None
) -> Results:
    """The stored labels, a row for each episode: in the episodes' order, or best first on the label `by`.

    `csv` also writes them to that file, with each episode's task.
    """
    with open_workspace(dataset) as space:
        if not space.producers:
            raise CurateError("The dataset has no labels yet. Run `curate score --attr jerk`.")
        names = space.stored_names(attr or space.producers)
        first = space.stored_names(by)[:1] if by else []
        space.read()
    space.screen()
    results = collect(space, list(dict.fromkeys([*first, *names])))
    if stale := ",".join(label.name for label in results.labels if not space.is_current(label)):
        note(f"The episodes changed after these levels were set. To bring them up to date: curate label --attr {stale}")
    if by:
        results.records = results.ranked(results.labels[0])
    if csv is not None:
        _write_csv(results, Path(os.path.expanduser(csv)), space.dataset.root)
    return results


def _write_csv(results: Results, path: Path, root: Path) -> None:
    require_apart(path, root, "CSV")
    if path.is_file() and not re.match(_OUR_HEADER, path.read_bytes()):
        raise CurateError(f"{path} is not a table that curate wrote, or has columns of yours. Choose another name.")
    rows = [record | {"task": results.tasks[record["episode_index"]]} for record in results.ranked(results.labels[0])]
    # The byte-order mark tells Excel that this is UTF-8.
    with writing(path), path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        table = csv.writer(file)
        table.writerow(map(_as_text, rows[0]))
        table.writerows([_as_text(value) for value in row.values()] for row in rows)


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[-=+@]|[\t\r]", value) else value
