"""A dataset's tables, with another dataset's episodes after its own."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa

from curate.dataset.builder import TEMPLATES, Builder
from curate.dataset.columns import Piece, Rows
from curate.dataset.files import list_files
from curate.dataset.footage import video_files, video_keys
from curate.dataset.layout import INDEX_COLUMNS, STATS, Dataset
from curate.dataset.signals import absent_columns, dimension_names
from curate.dataset.transfer import transfer
from curate.episode_list import format_episodes
from curate.errors import CurateError
from curate.feedback import note

_DEPTH_SCALE = ("depth_min", "depth_max", "shift", "use_log", "depth_unit", "is_depth_map")


def require_compatible(base: Dataset, other: Dataset, labels: Collection[str]) -> None:
    """`labels` are the label columns of both, which need not agree."""

    def refuse(cause: str) -> None:
        raise CurateError(f"Cannot append {other.root}: {cause}. Record the rollouts with the dataset's own set-up.")

    if base.fps != other.fps:
        refuse(f"it runs at {other.fps:g} fps, and the dataset at {base.fps:g}")
    for key in base.features.keys() - {*labels, *INDEX_COLUMNS, *absent_columns(base)}:
        ours, theirs = base.features[key], other.features.get(key)
        if theirs is None:
            return refuse(f"it has no {key}")
        kinds = [
            kind if (kind := feature.get("dtype")) in ("video", "image") else "values" for feature in (ours, theirs)
        ]
        shapes = [[size for size in feature.get("shape") or () if size != 1] for feature in (ours, theirs)]
        if kinds[0] != "values":  # channels may be declared first or last
            shapes = [[size for size in shape if size != 3] for shape in shapes]
        if kinds[0] != kinds[1] or shapes[0] != shapes[1]:
            refuse(
                f"its {key} is {kinds[1]} of shape {theirs.get('shape')}, not {kinds[0]} of shape {ours.get('shape')}"
            )
        names = [dimension_names(feature.get("names"), (shapes[0] or [1])[0])[0] for feature in (ours, theirs)]
        if kinds[0] == "values" and names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
            refuse(f"its {key} has the same names in another order")
        details = [info if isinstance(info := feature.get("info"), dict) else {} for feature in (ours, theirs)]
        differing = [name for name in details[0].keys() & details[1].keys() if details[0][name] != details[1][name]]
        if depth := [name for name in differing if name.rpartition(".")[2] in _DEPTH_SCALE]:
            refuse(f"its {key} has another {min(depth)}, so its depths would be misread")
        if "video.codec" in differing:
            note(f"The new videos of {key} have another codec. lerobot trains on such a dataset, but cannot merge it.")
    if extra := sorted(other.features.keys() - base.features.keys() - {*labels, *INDEX_COLUMNS}):
        note(f"The dataset has no {', '.join(extra)}, so the new episodes come without.")


def write_extended(
    base: Dataset, other: Dataset, rows: Rows, pieces: Sequence[Piece], root: Path, labels: Collection[str]
) -> None:
    """Fills `root` with the base's tables and all that is new. The new frames have no label columns yet."""
    standard = TEMPLATES[base.version == "v3.0"]
    for kind in ("data_path", "video_path")[: 1 + bool(video_keys(base.features))]:
        if base.info.get(kind, standard[kind]) != standard[kind]:
            raise CurateError(
                f"The dataset's {kind} is not lerobot's own, so new files have no sure place. "
                "Make a standard copy with `curate select --output DIR`, and append to that."
            )
    episodes = [piece.episode for piece in pieces]
    theirs = video_files(other, episodes)
    for key, ours in video_files(base, base.listed_episodes).items():
        if ours and (absent := set(episodes) - theirs[key].keys()):
            raise CurateError(
                f"{other.root} lacks {key} for episodes {format_episodes(absent, 12)}. Restore the videos."
            )
    for path in [*list_files(base.root / "meta"), *base.data_files]:
        (target := root / path.relative_to(base.root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    stored = base.open_parquet(base.data_files[0]).schema_arrow
    builder = Builder(root, base.info, base)
    transfer(other, rows, pieces, builder, pa.schema([f for f in stored if f.name not in labels], stored.metadata))
    builder.finish(base.optional_json(STATS))
    for path in list_files(root / "videos"):
        if (taken := base.root / path.relative_to(root)).exists():
            raise CurateError(f"{taken} is in the way, though no episode uses it. Move it out of the dataset.")
