import math
import os
from collections.abc import Iterable
from pathlib import Path

from curate.commands.backup import read_backup, restore
from curate.commands.results import Results, publish, tabular
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.locate import Source
from curate.episode_list import EpisodeList, format_episodes, parse_episodes
from curate.errors import CurateError
from curate.labels.label import MARK, SUCCESS
from curate.labels.levels import Binning
from curate.labels.spreadsheet import heading_name, read_marks
from curate.names import listed

REST = "rest"

Marks = dict[str, dict[int, float]]


@tabular
def mark(
    dataset: Source = ".",
    file: Source | None = None,
    *,
    failed: EpisodeList | None = None,
    succeeded: EpisodeList | None = None,
    unknown: EpisodeList | None = None,
    attr: str | Iterable[str] | None = None,
    prefer: str | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> Results:
    """Store your own per-episode values, and bin every label again if they change who is ranked.

    `file` is a CSV with an episode column (`attr` picks from its other columns), or the JSON that `drop` saved.
    `failed`, `succeeded` and `unknown` set `success`; "rest" means every episode whose outcome is still unknown.
    Episodes that are not mentioned keep their values.
    """
    lists = {0.0: failed, 1.0: succeeded, math.nan: unknown}
    if file is None and all(episodes is None for episodes in lists.values()):
        raise CurateError("Say what to mark: --from FILE.csv, --failed 3,7 or --succeeded 0-2.")
    path = None if file is None else Path(os.path.expanduser(file))
    backup = read_backup(path) if path and path.suffix.lower() == ".json" else None
    wanted = [heading_name(name) for name in listed(attr)]
    with open_workspace(dataset, dry_run, output) as space:
        scores = [name for name, producer in space.producers.items() if producer != MARK]
        marks = read_marks(path, wanted, scores) if path and backup is None else {}
        if backup:
            space.manifest.robot = backup.get("robot", {}) | space.manifest.robot
        space.read()
        binnings: dict[str, Binning] = {}
        if backup:
            marks, binnings = restore(space, backup)
        _add_outcomes(space, marks, lists)
        for name, values in marks.items():
            space.put_mark(name, values, binnings.get(name))
            space.rebin(name, prefer=None if name == SUCCESS else prefer)
        return publish(space, list(marks))


def _add_outcomes(space: Workspace, marks: Marks, lists: dict[float, EpisodeList | None]) -> None:
    rest = [value for value, episodes in lists.items() if isinstance(episodes, str) and episodes.strip() == REST]
    named: dict[int, float] = {}
    for value, episodes in lists.items():
        if episodes is not None and value not in rest:
            chosen = parse_episodes(episodes, space.rows.position)
            if both := named.keys() & set(chosen):
                raise CurateError(
                    f"Episodes {format_episodes(both, 12)} are given two outcomes. Keep each in one list."
                )
            named |= dict.fromkeys(chosen, value)
    if len(rest) > 1:
        raise CurateError(f"Only one list can be `{REST}`.")
    if named or rest:
        space.screen()
        open_episodes = [e for e, outcome in zip(space.episodes, space.success, strict=True) if outcome is None]
        marks[SUCCESS] = {e: value for value in rest for e in open_episodes} | marks.get(SUCCESS, {}) | named
