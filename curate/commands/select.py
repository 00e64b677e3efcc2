from pathlib import Path

import numpy as np

from curate.commands.carrying import carry_labels
from curate.commands.choosing import Choice
from curate.commands.results import Results, collect, tabular
from curate.commands.trainer import train_command
from curate.commands.workspace import Workspace, open_workspace
from curate.dataset.columns import Piece
from curate.dataset.files import write_json
from curate.dataset.footage import video_keys
from curate.dataset.layout import MODALITY, VERSIONS, Dataset
from curate.dataset.locate import Source
from curate.dataset.subset import write_subset
from curate.dataset.write import new_folder
from curate.episode_list import EpisodeList
from curate.errors import CurateError, require_choice
from curate.feedback import note
from curate.robot.modality import modality


@tabular
def select(
    dataset: Source = ".",
    *,
    by: str | None = None,
    top: str | int | float | None = None,
    where: str | None = None,
    episodes: EpisodeList | None = None,
    random: bool = False,
    seed: int = 0,
    within: str | None = None,
    output: Source | None = None,
    trim_idle: str | None = None,
    format: str | None = None,
    dry_run: bool = False,
) -> Results:
    """Choose episodes and, with `output`, write them as a new dataset. The source is never changed.

    `episodes` and `where` narrow the choice; `top` then takes the best on `by`, or a `random` set of the same size.
    Returns the chosen episodes' rows under their numbers in the source. attrs["command"] trains on them.
    """
    choice = Choice(by, top, where, episodes, random, seed, within)
    if output is None and (trim_idle or format):
        raise CurateError("--trim-idle and --format write a new dataset. Add --output DIR.")
    if output is None and not choice.given:
        raise CurateError("Say which episodes to select: --by LABEL --top 70%, --where CONDITION or --episodes LIST.")
    require_choice("--trim-idle", trim_idle or "both", ("start", "end", "both"))
    require_choice("--format", format or "v3.0", VERSIONS)
    with open_workspace(dataset, dry_run or output is None, output) as space:
        space.read()
        space.refresh()
        chosen = choice.apply(space)
        pieces = [_piece(space, position, trim_idle) for position in chosen]
        if space.robot.clock.uses_timestamps and video_keys(space.dataset.features):
            note("lerobot finds video frames by timestamp, and fails unless these irregular ones match the video.")
        first = space.stored_names(by) if by else []
        results = collect(space, list(dict.fromkeys([*first, *space.episode_labels])))
        if space.output:
            _write(space, pieces, space.output, format or space.dataset.version)

    numbers = {piece.episode: number for number, piece in enumerate(pieces)}
    results.records = [record for record in results.records if record["episode_index"] in numbers]
    for record in results.records if output is not None else ():
        record["new_index"] = numbers[record["episode_index"]]
    results.written = space.output and space.output.resolve()
    frames = sum(piece.stop - piece.start for piece in pieces)
    results.details = {
        "command": train_command(Dataset(results.written))
        if results.written
        else train_command(space.dataset, numbers),
        "of": len(space.episodes),
        "frames": frames,
        "trimmed": int(np.sum(space.rows.lengths[chosen])) - frames,
    }
    return results


def _piece(space: Workspace, position: int, trim: str | None) -> Piece:
    """Trimming never cuts off the frame that records success."""
    fact, length = space.facts[position], int(space.rows.lengths[position])
    active = fact.between_idle_ends or slice(0, length)
    start = active.start if trim in ("start", "both") else 0
    stop = active.stop if trim in ("end", "both") else length
    if fact.success_frame:
        start, stop = min(start, fact.success_frame), max(stop, fact.success_frame + 1)
    return Piece(space.episodes[position], start, stop)


def _write(space: Workspace, pieces: list[Piece], output: Path, version: str) -> None:
    with new_folder(output) as root:
        write_subset(space.dataset, space.rows, pieces, root, version, space.label_keys)
        if version != "v3.0" and version != space.dataset.version and not (root / MODALITY).exists():
            write_json(root / MODALITY, modality(space.robot, space.dataset.features))
        carry_labels(space, pieces, root)
        space.dataset.require_unchanged()
