"""The last survey of a large dataset, kept in the user's cache, so that the next command need not read the frames."""

import dataclasses
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from curate.cache import folder, program_stamp, replacing
from curate.commands.survey import Survey
from curate.dataset.columns import Rows
from curate.dataset.digests import Digests
from curate.dataset.files import MODIFIED
from curate.dataset.layout import MANIFEST, Dataset
from curate.dataset.write import Edit
from curate.errors import CurateError
from curate.labels.manifest import fingerprint
from curate.labels.screening import Facts
from curate.robot.reading import Robot

FEWEST_FRAMES = 200_000  # a smaller dataset is read about as fast
_SPANS = ("span", "between_idle_ends")
_FIELDS = [field.name for field in dataclasses.fields(Facts) if field.name != "outline"]


def is_worth_keeping(survey: Survey) -> bool:
    return survey.rows.offsets[-1] >= FEWEST_FRAMES


class Slot:
    """A dataset's one file for a kind of finding. It holds text and arrays, for as long as the key stays the same."""

    def __init__(self, kind: str, root: Path, *key: Any) -> None:
        self._path = folder(kind) / f"{fingerprint(str(root.resolve()))}.npz"
        self._key = fingerprint(program_stamp(), *key)

    def put(self, text: Any, **arrays: Any) -> None:
        encoded = np.frombuffer(json.dumps(text, default=np.generic.item).encode(), np.uint8)
        with suppress(CurateError), replacing(self._path) as path:  # a cache that cannot be written only costs time
            np.savez(path, key=self._key, text=encoded, **arrays)

    def get(self) -> tuple[Any, dict[str, np.ndarray]] | None:
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(self._path) as file:
            if file["key"] == self._key:
                arrays = dict(file)
                return json.loads(arrays.pop("text").tobytes()), arrays
        return None


@dataclasses.dataclass
class KeptSurvey:
    dataset: Dataset
    robot: Robot
    staged: bool = False  # no later command would find its survey, or read its robot the same way

    def _slot(self, input_columns: list[str]) -> Slot:
        """The sample from which the robot is read moves when a row group is split."""
        sample = xxhash.xxh3_64_hexdigest(self.robot.sample.values.tobytes())
        return Slot("surveys", self.dataset.root, self.dataset.stamps, self.robot.options, sample, input_columns)

    def _keeps(self, survey: Survey) -> bool:
        return not self.staged and is_worth_keeping(survey)

    def remember(self, survey: Survey) -> None:
        if not self._keeps(survey):
            return
        facts = {name: [getattr(fact, name) for fact in survey.facts] for name in _FIELDS}
        facts |= {name: [span and [span.start, span.stop] for span in facts[name]] for name in _SPANS}
        text = {"facts": facts, "ids": survey.ids, "success": survey.success_column}
        self._slot(survey.input_columns).put(
            text | {"digested": survey.digests.keys, "labels": list(survey.labels)},
            episodes=survey.rows.episodes,
            lengths=survey.rows.lengths,
            digests=survey.digests.to_array(),
            outlines=np.array([fact.outline for fact in survey.facts if not fact.fault]),
            movements=survey.movements,
            labels=np.array(list(survey.labels.values()), float),
        )

    def follow(self, survey: Survey, edit: Edit) -> None:
        """After a write of labels, which ends with the manifest. A file newer than that is another program's."""
        if edit.tasks or not self._keeps(survey):  # new task texts change the facts
            return
        after = Dataset(self.dataset.root)
        then, now = dict(self.dataset.stamps), dict(after.stamps)
        last = now.get(str(after.root / MANIFEST))
        ours = last and all(own == then.get(path) or own[MODIFIED] <= last[MODIFIED] for path, own in now.items())
        if ours and after.data_files == self.dataset.data_files:
            written = {column.key: column.values for column in edit.columns if not column.per_frame}
            KeptSurvey(after, self.robot).remember(dataclasses.replace(survey, labels=survey.labels | written))

    def recall(self, input_columns: list[str]) -> Survey | None:
        """None unless every file of data/ and meta/ is as it was."""
        if not (kept := self._slot(input_columns).get()):
            return None
        text, arrays = kept
        fields = text["facts"] | {name: [span and slice(*span) for span in text["facts"][name]] for name in _SPANS}
        facts, outlines = [Facts(*values) for values in zip(*fields.values(), strict=True)], iter(arrays["outlines"])
        for fact in facts:
            fact.outline = None if fact.fault else next(outlines)
        rows = Rows(arrays["episodes"], arrays["lengths"])
        digests = Digests.from_array(text["digested"], arrays["digests"])
        labels = dict(zip(text["labels"], arrays["labels"], strict=True))
        return Survey(rows, facts, text["ids"], digests, input_columns, text["success"], arrays["movements"], labels)
