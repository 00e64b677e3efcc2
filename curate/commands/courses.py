"""Following episodes along the course that their task's references set. Both `progress` and `pairs` start here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from curate.commands.features import Features
from curate.commands.references import Reference, References
from curate.commands.takes import Episodes, Panel
from curate.commands.workspace import Workspace
from curate.errors import Undefined, require_choice
from curate.executor import one_blas_thread
from curate.labels.manifest import fingerprint
from curate.progress.calibrated import Calibrated, consensus
from curate.progress.published import Published
from curate.vision.sampled import Sampled

METHODS = ("default", "pgpg", "orca")


@dataclass
class Curves:
    by_reference: np.ndarray  # (references, frames)
    progress: np.ndarray  # (frames,)
    log_completion: float | None  # for the published methods, whose values underflow
    backwards: float | None = None  # for a reference: the completion of the same episode played backwards


class Courses:
    def __init__(
        self,
        space: Workspace,
        reference: Panel | None,
        method: str,
        within: str,
        cameras: str | Iterable[str] | None,
        encoder: str | None,
        device: str | None,
    ) -> None:
        require_choice("--method", method, METHODS)
        self.space, self.method = space, method
        self.keys = space.group_keys(space.require_grouping(within, "--within"))
        self.features = Features(space, cameras, encoder, device, raw=method != "default")
        self.references = References(space, self.features, reference, within)
        self._models: dict[str, Calibrated | Published] = {}
        self.trusted = np.zeros(len(space.episodes), bool)  # which have turned out to be references
        self.recipe: dict[str, Any] = {"within": within, "cameras": self.features.cameras}
        self.recipe |= {"external": self.references.space is not space, "encoder": self.features.encoder.public_name}

    @property
    def key(self) -> str:
        ids = {key: [each.id for each in own] for key, own in self.references.by_group.items()}
        return fingerprint(ids, self.method, self.recipe, self.features.encoder.key)

    def follow(self) -> Iterator[tuple[int, Curves | str]]:
        """By position: the curves, or why there are none."""
        space, guided = self.space, self.references.by_group
        yield from ((at, "its task has no reference") for at, key in enumerate(self.keys) if key not in guided)
        episodes = Episodes(space, [e for e, key in zip(space.episodes, self.keys, strict=True) if key in guided])
        with one_blas_thread():
            for position, found in self.features.of(episodes, "Following"):
                try:
                    yield position, found if isinstance(found, str) else self._curves(position, found)
                except Undefined as reason:
                    yield position, str(reason)

    def _curves(self, position: int, found: Sampled) -> Curves:
        def on_frames(curve: np.ndarray) -> np.ndarray:
            return np.interp(np.arange(found.frames[-1] + 1), found.frames, curve)

        key, values = self.keys[position], found.values
        own, references = self.references.as_reference(self.space, position, found), self.references.by_group[key]
        others = [each for each in references if not each.is_same(own)]
        if held_out := len(others) < len(references):
            self.trusted[position] = True
        elif key not in self._models:
            self._models[key] = self._fit(references)
        model = self._fit(others) if held_out else self._models[key]
        if isinstance(model, Published):
            curves = np.array([*map(on_frames, np.exp(logs := model.logs(values)))])
            return Curves(curves, curves.max(axis=0), float(logs[:, -1].max()))
        curves = np.array([*map(on_frames, model.curves(values))])
        backwards = float(consensus(model.curves(values[::-1]))[-1]) if held_out else None
        return Curves(curves, consensus(curves), None, backwards)

    def _fit(self, references: Sequence[Reference]) -> Calibrated | Published:
        if not references:
            raise Undefined("it is its task's only reference")
        values = [each.features for each in references]
        return Calibrated(values, self.features.units) if self.method == "default" else Published(values, self.method)
