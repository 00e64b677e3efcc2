"""Which columns describe the robot, and what their dimensions are called."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from curate.dataset.arrays import is_numeric
from curate.dataset.files import reading
from curate.dataset.layout import INDEX_COLUMNS, INFO, MODALITY, Dataset
from curate.errors import CurateError

MAX_WIDTH = 512  # wider columns are embeddings, depth maps or point clouds
CORE_COLUMNS = ("observation.state", "action", "state", "actions")

_SUCCESS = re.compile(r"(next[._]|observation\.|info\.)?(is_)?(episode_|task_)?success(ful)?")
_ENVIRONMENT = re.compile(r"environment|env_state|object")
_NOT_MOTION = re.compile(
    r"^(curate|next|annotation|language)|reward|success|done|terminal|truncated|discount|is_first|is_last|_is_pad"
    r"|time_?stamp|(task|episode|frame)_(index|id)|image|depth|camera|trinsic|embedding|tactile|audio"
)


@dataclass(frozen=True)
class SignalColumn:
    key: str
    role: str  # "state", "action" or "environment"
    names: list[str]  # of each dimension; "" where it has none
    groups: list[str]  # of each dimension, from modality.json or a dict of names; "" where it has none


def find_signal_columns(dataset: Dataset) -> list[SignalColumn]:
    """Widths come from the values, since declared shapes are often wrong."""
    path, numeric = dataset.data_files[0], numeric_columns(dataset)
    keys = [
        key for key in dataset.features if key in numeric and key not in INDEX_COLUMNS and not _NOT_MOTION.search(key)
    ]
    absent = absent_columns(dataset)
    if set(absent) & set(CORE_COLUMNS) or (absent and not keys):
        raise CurateError(
            f"{INFO} declares columns that {path} does not have: {', '.join(absent)}. The file has "
            f"{', '.join(dataset.open_parquet(path).schema_arrow.names[:8])}, ... so this is not a valid "
            "LeRobot dataset. Export it again, with one column for each declared feature."
        )
    if not keys:
        raise CurateError(f"{path} has no numeric state or action column, so there is no motion to score.")
    modality = dataset.optional_json(MODALITY)
    columns = []
    for key, width in column_widths(dataset, keys).items():
        if 0 < width <= MAX_WIDTH:
            role = "action" if "action" in key.lower() else "environment" if _ENVIRONMENT.search(key) else "state"
            names, groups = dimension_names(dataset.features[key].get("names"), width)
            _apply_modality(groups, key, modality.get(role))
            columns.append(SignalColumn(key, role, names, groups))
    return columns


def numeric_columns(dataset: Dataset) -> list[str]:
    return [field.name for field in dataset.open_parquet(dataset.data_files[0]).schema_arrow if is_numeric(field.type)]


def absent_columns(dataset: Dataset) -> list[str]:
    stored = {*dataset.open_parquet(dataset.data_files[0]).schema_arrow.names, *INDEX_COLUMNS}
    return [key for key, feature in dataset.features.items() if key not in stored and feature.get("dtype") != "video"]


def success_column(dataset: Dataset) -> str | None:
    return next(filter(_SUCCESS.fullmatch, numeric_columns(dataset)), None)


def undeclared_columns(dataset: Dataset, prefix: str) -> list[str]:
    """Columns that start with the prefix and are stored in some file, but are no feature."""
    files = [*dataset.data_files, *dataset.episode_files]
    stored = {name for path in files for name in dataset.open_parquet(path).schema_arrow.names}
    return sorted(name for name in stored if name.startswith(prefix) and name not in dataset.features)


def column_widths(dataset: Dataset, keys: list[str]) -> dict[str, int]:
    if not keys:
        return {}
    for path in dataset.data_files:
        with reading(path):
            for batch in dataset.open_parquet(path).iter_batches(32, columns=keys):
                rows = batch.to_pydict()
                return {key: max(np.size(row) for row in rows[key]) for key in keys if key in rows}
    raise CurateError(f"The files under {dataset.root / 'data'} hold no frames. Record or download some first.")


def dimension_names(names: Any, width: int) -> tuple[list[str], list[str]]:
    if isinstance(names, dict) and all(isinstance(position, int) for position in names.values()):
        names = sorted(names, key=names.__getitem__)
    grouped = names if isinstance(names, dict) else {"": names}
    pairs = [(name, group) for group, members in grouped.items() for name in _flatten(members)]
    if len(pairs) != width:
        return [""] * width, [""] * width
    return [name for name, _ in pairs], [group for _, group in pairs]


def _flatten(names: Any) -> list[str]:
    if isinstance(names, list):
        return [name for item in names for name in _flatten(item)]
    return [] if names is None else [str(names)]


def _apply_modality(groups: list[str], key: str, entries: Any) -> None:
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if not isinstance(entry, dict) or entry.get("original_key", key if key in CORE_COLUMNS else None) != key:
            continue
        start, end = entry.get("start"), entry.get("end")
        if isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(groups):
            groups[start:end] = [f"{name} {entry.get('rotation_type') or ''}".strip()] * (end - start)
