"""A new dataset made of some of another's episodes."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from curate.dataset.builder import Builder, index_feature
from curate.dataset.columns import Piece, Rows
from curate.dataset.files import list_files
from curate.dataset.hub.card import with_section
from curate.dataset.hub.contents import CARD
from curate.dataset.layout import INDEX_COLUMNS, INFO, MANIFEST, STATS, TASKS_V2, TASKS_V3, Dataset
from curate.dataset.pair_table import FOLDER as PAIRS
from curate.dataset.signals import absent_columns
from curate.dataset.transfer import transfer
from curate.feedback import note

_WRITTEN_ANEW = (INFO, STATS, MANIFEST, TASKS_V2, TASKS_V3, "meta/episodes", PAIRS, "data/", "videos/")
_OF_THE_WHOLE = re.compile(
    r"(README|LICEN[CS]E|NOTICE|CITATION|\.gitattributes)[^/]*|meta/(modality|embodiment|subtasks|calibration).*"
)


def write_subset(
    source: Dataset, rows: Rows, pieces: Sequence[Piece], root: Path, version: str, without: Collection[str]
) -> None:
    """`without` names columns to leave behind."""
    if version != "v3.0" and (
        newer := [key for key in ("language_persistent", "language_events") if key in source.features]
    ):
        note(f"{version} has no place for {' and '.join(newer)}, so the new dataset comes without.")
        without = [*without, *newer]
    stored = source.open_parquet(source.data_files[0]).schema_arrow
    fields = {field.name: field for field in stored if field.name not in without}
    gone = {*without, *absent_columns(source)}
    features: dict[str, Any] = {key: feature for key, feature in source.features.items() if key not in gone}
    for key in INDEX_COLUMNS:
        fields.setdefault(key, pa.field(key, index_feature(key)["dtype"]))
        features.setdefault(key, index_feature(key))
    metadata = dict(stored.metadata or {})
    if version != "v3.0" and b"huggingface" in metadata:  # the datasets library of that time had no type called List
        metadata[b"huggingface"] = metadata[b"huggingface"].replace(b'"_type": "List"', b'"_type": "Sequence"')

    builder = Builder(root, source.info | {"codebase_version": version, "features": features})
    transfer(source, rows, pieces, builder, pa.schema(fields.values(), metadata))
    builder.finish({key: stats for key, stats in source.optional_json(STATS).items() if key in features})
    _copy_side_files(source, root)


def _copy_side_files(source: Dataset, root: Path) -> None:
    """Only those that describe the dataset as a whole. Any other could hold something of a dropped episode."""
    left = set()
    for path in [*list_files(source.root), *source.root.glob(".gitattributes")]:
        name = path.relative_to(source.root).as_posix()
        general = _OF_THE_WHOLE.fullmatch(name)
        if name.startswith(_WRITTEN_ANEW):
            continue
        if general:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, root / name)
            if name == CARD:  # the next push describes the subset's own labels
                (root / name).write_bytes(with_section(path.read_bytes().decode("latin-1"), "").encode("latin-1"))
        else:
            left.add(name if name.startswith("meta/") else name.partition("/")[0])
    if left:
        note(f"Left behind what may describe other episodes: {', '.join(sorted(left)[:12])}.")
