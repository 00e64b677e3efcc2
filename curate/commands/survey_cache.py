"""The last survey of a large dataset, kept in the user's cache, so that the next command need not read the frames."""

import dataclasses
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from curate.cache import folder, program_stamp, replacing
from curate.commands.survey import Survey
from curate.dataset.columns import Rows
from curate.dataset.digests import Digests
from curate.dataset.files import MODIFIED
from curate.dataset.layout import MANIFEST, Dataset
from curate.errors import CurateError
from curate.labels.manifest import fingerprint
from curate.labels.screening import Facts
from curate.robot.reading import Robot

FEWEST_FRAMES = 200_000  # a smaller dataset is read about as fast
_SPANS = ("span", "between_idle_ends")
_FIELDS = [field.name for field in dataclasses.fields(Facts) if field.name != "outline"]

Columns = dict[str, np.ndarray]  # of labels: a value for each episode


def _path(dataset: Dataset) -> Path:
    return folder("surveys") / f"{fingerprint(str(dataset.root.resolve()))}.npz"


def _key(dataset: Dataset, robot: Robot, input_columns: list[str]) -> str:
    """The sample from which the robot is read moves when a row group is split."""
    sample = xxhash.xxh3_64_hexdigest(robot.sample.values.tobytes())
    return fingerprint(program_stamp(), dataset.stamps, robot.options, sample, input_columns)


def remember(dataset: Dataset, robot: Robot, survey: Survey, columns: Columns) -> None:
    facts = {name: [getattr(fact, name) for fact in survey.facts] for name in _FIELDS}
    facts |= {name: [span and [span.start, span.stop] for span in facts[name]] for name in _SPANS}
    text = {"facts": facts, "ids": survey.ids, "success": survey.success_column}
    text |= {"digested": survey.digests.keys, "columns": list(columns)}
    with suppress(CurateError), replacing(_path(dataset)) as path:  # a cache that cannot be written only costs time
        np.savez(
            path,
            key=_key(dataset, robot, survey.input_columns),
            text=np.frombuffer(json.dumps(text, default=np.generic.item).encode(), np.uint8),
            episodes=survey.rows.episodes,
            lengths=survey.rows.lengths,
            digests=survey.digests.to_array(),
            outlines=np.array([fact.outline for fact in survey.facts if not fact.fault]),
            columns=np.array(list(columns.values()), float),
        )


def remember_written(before: Dataset, robot: Robot, survey: Survey, columns: Columns) -> None:
    """After a write of labels, which ends with the manifest. A file that is newer than that is another program's."""
    after = Dataset(before.root)
    then, now = dict(before.stamps), dict(after.stamps)
    last = now.get(str(after.root / MANIFEST))
    ours = last and all(own == then.get(path) or own[MODIFIED] <= last[MODIFIED] for path, own in now.items())
    if ours and after.data_files == before.data_files:
        remember(after, robot, survey, columns)


def recall(dataset: Dataset, robot: Robot, input_columns: list[str]) -> tuple[Survey, Columns] | None:
    """None unless every file of data/ and meta/ is as it was."""
    try:
        with np.load(_path(dataset)) as file:
            if file["key"] != _key(dataset, robot, input_columns):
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
