"""Tables of preference pairs, meta/curate_pairs/<name>.parquet."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curate.dataset.columns import Piece
from curate.dataset.files import list_files, reading
from curate.errors import CurateError

FOLDER = "meta/curate_pairs"
FORMAT_VERSION = 1
SIDES = ("preferred", "rejected")
_TYPES = {"episode": "int64", "start": "int64", "length": "int64", "score": "float32", "id": "string"}
SCHEMA = pa.schema({f"{side}_{part}": kind for side in SIDES for part, kind in _TYPES.items()})
_ABOUT = b"curate.pairs"


@dataclass
class Pairs:
    columns: dict[str, np.ndarray]
    about: dict[str, Any]  # who labelled them, and how

    def __len__(self) -> int:
        return len(self.columns["preferred_episode"])

    def references(self) -> list[dict[str, Any]]:
        """Each episode that the table names, as a panel would."""
        sides = (zip(self.columns[f"{s}_episode"].tolist(), self.columns[f"{s}_id"], strict=True) for s in SIDES)
        return [{"episode_index": number, "id": id} for number, id in sorted({each for s in sides for each in s})]

    def moved(self, pieces: Mapping[int, Piece], ids: Mapping[int, str]) -> "Pairs":
        """To where each piece has gone, by its new number. A pair that lost any frame is left out."""
        places = {piece.episode: (number, piece.start, piece.stop) for number, piece in pieces.items()}
        columns, whole = dict(self.columns), np.ones(len(self), bool)
        for side in SIDES:
            found = [places.get(episode, (0, 0, -1)) for episode in columns[f"{side}_episode"].tolist()]
            numbers, first, stop = np.array(found, np.int64).reshape(-1, 3).T
            start = columns[f"{side}_start"]
            whole &= (start >= first) & (start + columns[f"{side}_length"] <= stop)
            columns |= {f"{side}_episode": numbers, f"{side}_start": start - first}
        return Pairs({key: values[whole] for key, values in columns.items()}, self.about).identified(ids)

    def identified(self, ids: Mapping[int, str]) -> "Pairs":
        named = {f"{s}_id": np.array([ids[e] for e in self.columns[f"{s}_episode"].tolist()], object) for s in SIDES}
        return Pairs(self.columns | named, self.about)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs({key: np.r_[self.columns[key], other.columns[key]] for key in SCHEMA.names}, self.about)

    def table(self) -> pa.Table:
        about = json.dumps(self.about | {"format_version": FORMAT_VERSION})
        return pa.table({key: self.columns[key] for key in SCHEMA.names}, SCHEMA.with_metadata({_ABOUT: about}))

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(self.table(), path)

    @classmethod
    def read(cls, path: Path) -> "Pairs":
        with reading(path):
            table = pq.read_table(path)
            about = json.loads((table.schema.metadata or {}).get(_ABOUT, "null"))
        if isinstance(about, dict) and (version := about.pop("format_version", None)) != FORMAT_VERSION:
            raise CurateError(f"{path} is in format {version!r}, and this curate reads {FORMAT_VERSION}. Upgrade it.")
        if not isinstance(about, dict) or any(f not in table.schema or table[f.name].null_count for f in SCHEMA):
            raise CurateError(f"{path} is not laid out as curate wrote it. Restore it, or move it away.")
        return cls({key: table[key].to_numpy() for key in SCHEMA.names}, about)


def pair_path(name: str) -> str:
    return f"{FOLDER}/{name}.parquet"


def pair_names(root: Path) -> list[str]:
    return [path.stem for path in list_files(root / FOLDER) if path == root / pair_path(path.stem)]
