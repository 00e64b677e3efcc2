"""Between datasets and plain arrays, for trainers and simulators that do without lerobot."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from curate.commands.workspace import open_workspace
from curate.dataset.create import create_dataset
from curate.dataset.frames import read_chosen
from curate.dataset.layout import INDEX_COLUMNS, MAX_FPS
from curate.dataset.locate import Source
from curate.dataset.pictures import Size
from curate.dataset.signals import column_widths, numeric_columns
from curate.dataset.write import new_folder, require_free
from curate.episode_list import EpisodeList, parse_episodes
from curate.errors import CurateError, Undefined, did_you_mean
from curate.labels.label import PREFIX

Arrays = dict[str, np.ndarray]


def read_episodes(
    dataset: Source = ".",
    columns: str | Iterable[str] | None = None,
    *,
    episodes: EpisodeList | None = None,
    size: Size | None = None,
) -> dict[int, Arrays]:
    """The stored values by episode and column, in memory: (frames, n), or (frames,) for a single value.

    By default every numeric column is read. A camera among `columns` is decoded to (frames, height, width, 3) RGB
    at `size`, which is a square's side or (width, height).
    """
    wanted = [columns] if isinstance(columns, str) else list(columns or ())
    with open_workspace(dataset, videos=size is not None) as space:
        space.read()
        space.screen()
        numeric, filmed = numeric_columns(space.dataset), space.films
        for key in wanted:
            if key not in (known := [*numeric, *filmed]):
                raise CurateError(
                    f"{dataset} has no numeric column or camera {key}.{did_you_mean(key, known)} "
                    f"It has {', '.join(known)}."
                )
            if key in filmed and size is None:
                raise CurateError(f"{key} is a camera. Say how large to decode it, as in size=96.")
        widths = column_widths(space.dataset, [key for key in wanted or numeric if key in numeric])
        for name, label in space.labels.items():
            if widths.keys() & {PREFIX + name, f"{PREFIX}{name}_level"} and not space.is_current(label):
                raise CurateError(f"The episodes changed after {name} was stored. Run `curate label --attr {name}`.")
        chosen = space.episodes if episodes is None else parse_episodes(episodes, space.rows.position)
        found: dict[int, Arrays] = {episode: {} for episode in sorted(chosen)}
        for rows in read_chosen(space.dataset, widths, space.rows, found):
            if not rows.in_order():
                raise CurateError(f"The frames of episode {rows.episode} are out of order. Leave it out of episodes=.")
            for key in wanted or numeric:
                try:
                    if key in filmed and size is not None:
                        values = filmed[key][rows.episode].pictures(np.arange(len(rows)), size)
                    else:
                        values = _writable(rows.columns[key], space.dataset.features.get(key, {}))
                except (KeyError, Undefined) as error:
                    raise CurateError(
                        f"Episode {rows.episode} has no readable {key}. Leave it out of episodes=."
                    ) from error
                found[rows.episode][key] = values
        space.dataset.require_unchanged()
    return found


def _writable(values: np.ndarray, feature: Mapping[str, Any]) -> np.ndarray:
    values = values.astype(bool if feature.get("dtype") == "bool" and values.dtype == np.uint8 else values.dtype)
    return values[:, 0] if values.shape[1] == 1 else values


def write_episodes(
    folder: Source,
    episodes: Iterable[Mapping[str, Any]],
    *,
    fps: int,
    task: str,
    names: Mapping[str, Sequence[str]] | None = None,
    robot_type: str | None = None,
) -> Path:
    """Write episodes, such as rollouts, as a new v3.0 dataset. It appears whole or not at all.

    An episode maps each column to an array of (frames,) or (frames, n), or to uint8 RGB of (frames, height, width, 3)
    for a camera. Its own "task" overrides `task`. `names` are those of each column's dimensions, from which curate
    reads the robot. Index columns are numbered anew, and curate's labels are left out.
    """
    if not isinstance(fps, numbers.Real) or not 0 < fps <= MAX_FPS or fps % 1:
        raise CurateError(f"fps takes a whole number from 1 to {MAX_FPS:,}; got {fps!r}.")
    if not isinstance(names := names or {}, Mapping):
        raise CurateError('Give names for each column, as in names={"action": ["x", "y"]}.')
    root = Path(folder).expanduser()
    require_free(root)
    checked = _checked(episodes, task, names)
    if (first := next(checked, None)) is None:
        raise CurateError("There are no episodes to write.")
    with new_folder(root) as partial:
        everything = itertools.chain([first], checked)
        create_dataset(partial, everything, names=names, task=task, fps=int(fps), robot_type=robot_type)
    return root.absolute()


def _checked(episodes: Iterable[Any], task: str, names: Mapping[str, Sequence[str]]) -> Iterator[dict[str, Any]]:
    first = None
    for number, episode in enumerate(episodes):
        if not isinstance(episode, Mapping) or not isinstance(episode.get("task", task), str):
            raise CurateError(f"Episode {number} must map column names to arrays, and its task must be text.")
        kept = [key for key in episode if key not in ("task", *INDEX_COLUMNS) and not key.startswith(PREFIX)]
        arrays = {key: _array(episode[key], key, number) for key in kept}
        if len(lengths := {len(values) for values in arrays.values()}) != 1:
            raise CurateError(f"The columns of episode {number} need one length; they have {sorted(lengths)} frames.")
        layout = {key: (values.shape[1:], values.dtype.kind.replace("u", "i")) for key, values in arrays.items()}
        first = first or layout
        if differing := sorted({key for key, _ in layout.items() ^ first.items()}):
            raise CurateError(f"Episodes 0 and {number} differ in {differing[0]}. Give all the same shapes and types.")
        for key, given in names.items():
            if key not in arrays or len(given) != arrays[key][0].size:
                raise CurateError(f"names has {len(given)} for {key}, but no such column is that wide.")
        yield {key: arrays[key] for key in first} | {"task": episode.get("task", task)}


def _array(given: Any, key: str, episode: int) -> np.ndarray:
    where = f"{key} of episode {episode}"
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise CurateError(f"{where} is not an array: {error}") from error
    if "/" in key:
        raise CurateError(f"lerobot allows no / in a column's name. Rename {key}.")
    if values.ndim == 4 and values.size:
        if values.dtype != np.uint8 or values.shape[3] != 3 or values.shape[1] % 2 or values.shape[2] % 2:
            raise CurateError(f"{where} must be uint8 of (frames, height, width, 3), with an even height and width.")
    elif values.ndim not in (1, 2) or not values.size or values.dtype.kind not in "biuf":
        raise CurateError(f"{where} must be numbers of (frames,) or (frames, n); got {values.dtype} of {values.shape}.")
    elif not (np.abs(values.astype(float)) <= np.finfo(np.float32).max).all():
        raise CurateError(f"{where} holds NaN or infinity, which would spoil the statistics. Leave that episode out.")
    return values
