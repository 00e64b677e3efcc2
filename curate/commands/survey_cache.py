"""The last survey of a large dataset, kept in the user's cache, so that the next command need not read the frames."""

import dataclasses
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import curate
from curate.cache import folder, replacing
from curate.commands.survey import Survey
from curate.dataset.columns import Rows
from curate.dataset.digests import Digests
from curate.dataset.files import stamp
from curate.dataset.layout import Dataset
from curate.errors import CurateError
from curate.labels.manifest import fingerprint
from curate.labels.screening import Facts

FEWEST_FRAMES = 200_000  # a smaller dataset is read about as fast
_SPANS = ("span", "between_idle_ends")
_FIELDS = [field.name for field in dataclasses.fields(Facts) if field.name != "outline"]

Columns = dict[str, np.ndarray]  # of labels: a value for each episode


@cache
def _program() -> list:
    """Any change to curate may change what a survey finds."""
    return [stamp(path) for path in sorted(Path(curate.__file__).parent.rglob("*.py"))]


def _path(dataset: Dataset) -> Path:
    return folder("surveys") / f"{fingerprint(str(dataset.root.resolve()))}.npz"


def _key(dataset: Dataset, options: Mapping[str, Any], input_columns: list[str]) -> str:
    return fingerprint(_program(), dataset.stamps, options, input_columns)


def remember(dataset: Dataset, options: Mapping[str, Any], survey: Survey, columns: Columns) -> None:
    facts = {name: [getattr(fact, name) for fact in survey.facts] for name in _FIELDS}
    facts |= {name: [span and [span.start, span.stop] for span in facts[name]] for name in _SPANS}
    text = {"facts": facts, "ids": survey.ids, "success": survey.success_column}
    text |= {"digested": survey.digests.keys, "columns": list(columns)}
    with suppress(CurateError), replacing(_path(dataset)) as path:  # a cache that cannot be written only costs time
        np.savez(
            path,
            key=_key(dataset, options, survey.input_columns),
            text=np.frombuffer(json.dumps(text, default=np.generic.item).encode(), np.uint8),
            episodes=survey.rows.episodes,
            lengths=survey.rows.lengths,
            digests=survey.digests.to_array(),
            outlines=np.array([fact.outline for fact in survey.facts if not fact.fault]),
            columns=np.array(list(columns.values()), float),
        )


def recall(dataset: Dataset, options: Mapping[str, Any], input_columns: list[str]) -> tuple[Survey, Columns] | None:
    """None unless every file of data/ and meta/ is as it was."""
    try:
        with np.load(_path(dataset)) as file:
            if file["key"] != _key(dataset, options, input_columns):
                return None
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    text, outlines = json.loads(arrays["text"].tobytes()), iter(arrays["outlines"])
    fields = text["facts"] | {name: [span and slice(*span) for span in text["facts"][name]] for name in _SPANS}
    facts = [Facts(*values) for values in zip(*fields.values(), strict=True)]
    for fact in facts:
        fact.outline = None if fact.fault else next(outlines)
    rows, digests = Rows(arrays["episodes"], arrays["lengths"]), Digests.from_array(text["digested"], arrays["digests"])
    survey = Survey(rows, facts, text["ids"], digests, input_columns, text["success"])
    return survey, dict(zip(text["columns"], arrays["columns"], strict=True))
