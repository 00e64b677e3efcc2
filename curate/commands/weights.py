from functools import partial
from typing import Any

import numpy as np

from curate.commands.choosing import Choice
from curate.commands.progress import COLLAPSED
from curate.commands.survey import StoredColumns
from curate.commands.trainer import repo_id_of, train_command
from curate.commands.workspace import open_workspace
from curate.dataset.layout import Dataset
from curate.dataset.locate import Source
from curate.dataset.sidecar import SIGNAL, sidecars, write_sidecar
from curate.dataset.signals import column_widths, numeric_columns
from curate.episode_list import EpisodeList
from curate.errors import CurateError
from curate.feedback import counted, note
from curate.labels.label import PREFIX, require_name

PROGRESS = "curate.progress"

# RA-BC gives full weight where its signal rises by more than kappa, and none where it falls. On an episode's last frame
# the signal can do neither, and the weight there is lowest when the fall is slight.
RISE, FALL = 1.0, -0.001


def weights(
    dataset: Source = ".",
    *,
    progress: str | None = None,
    by: str | None = None,
    top: str | int | float | None = None,
    where: str | None = None,
    episodes: EpisodeList | None = None,
    random: bool = False,
    seed: int = 0,
    within: str | None = None,
    name: str = "curate",
    repo_id: str | None = None,
    dry_run: bool = False,
    output: Source | None = None,
) -> dict[str, Any]:
    """Write scores/<name>.parquet, from which lerobot's RA-BC weights its training samples.

    With `select`'s options, chosen episodes get weight 1 and the others 0. Otherwise the signal is the column
    `progress`, by default curate.progress. The file is bound to `repo_id`, the id under which the dataset is loaded.
    Returns the file, that id, the chosen episodes if any, and the command that trains with it.
    """
    choice, file = Choice(by, top, where, episodes, random, seed, within), f"scores/{name}.parquet"
    require_name(name, "score file")
    if choice.given and progress:
        raise CurateError("Give either --progress or a selection, not both.")
    with open_workspace(dataset, dry_run, output) as space:
        if space.dataset.version != "v3.0":
            raise CurateError(
                "Only v3.0 datasets have score files. Convert with `curate select --output DIR --format v3.0`."
            )
        if not sidecars(space.dataset.root).get(file, True):
            raise CurateError(f"{file} was written by another program. Choose another name with --as.")
        key, chosen = progress or PROGRESS, None
        if not choice.given and (
            key not in numeric_columns(space.dataset) or column_widths(space.dataset, [key])[key] != 1
        ):
            raise CurateError(
                f"The dataset has no column {key} with one number for each frame. Run `curate progress`, name "
                "another column with --progress, or choose episodes, as in --by jerk --top 70%."
            )
        column = StoredColumns([], [key] * (not choice.given))
        space.read(visitors=[column], widths=column.widths)
        if choice.given:
            space.refresh()
            chosen = {space.episodes[position] for position in choice.apply(space)}
            slopes = [RISE if episode in chosen else FALL for episode in space.episodes]
            signals = [slope * np.arange(length) for slope, length in zip(slopes, space.rows.lengths, strict=True)]
            description = "Rises in the episodes that curate selected, and falls in the others."
        else:
            stored = space.labels.get(key.removeprefix(PREFIX)) if key.startswith(PREFIX) else None
            values = stored.values if stored and stored.per_frame else column.values(key)  # NaN where undefined
            if stored and stored.settings.get("method") in ("pgpg", "orca") and not (values > COLLAPSED).any():
                raise CurateError(f"{key} has collapsed, and would weight nothing. Score it with the default --method.")
            if not np.isfinite(values).any():
                raise CurateError(f"{key} is undefined on every frame, and would weight nothing. Score it again.")
            if unknown := np.isnan(values[space.rows.offsets[:-1]]).sum():
                note(f"{key} is undefined on {counted(unknown, 'episode')}, which RA-BC gives full weight.")
            signals = np.split(np.where(np.isfinite(values), values, np.nan), space.rows.offsets[1:-1])
            description = f"Task progress, from the column {key}."
        bound = repo_id or repo_id_of(space.output or space.dataset.root)
        write = partial(write_sidecar, rows=space.rows, signals=signals, repo_id=bound, description=description)
        written = space.save(side_files={file: write})
    weighting = [
        f"--sample_weighting.{option}" for option in ("type=rabc", f"score_name={name}", f"signal_name={SIGNAL}")
    ]
    command = written and train_command(Dataset(written.absolute()), None, bound, weighting)
    return {
        "file": written and str(written / file),
        "repo_id": bound,
        "episodes": chosen and sorted(chosen),
        "command": command,
    }
