"""Following episodes along the course that their task's references set. Both `progress` and `pairs` start here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from curate.commands.features import Features
from curate.commands.references import Reference, References
from curate.commands.takes import Episodes, Panel
from curate.commands.workspace import Workspace
from curate.errors import Undefined, require_choice
from curate.labels.manifest import fingerprint
from curate.progress.calibrated import Calibrated, consensus
from curate.progress.published import Published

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
        self.features = Features(space, cameras, encoder, device, every_state=method != "default")
        self.references = References(space, self.features, reference, within)
        self._models: dict[str, Calibrated | Published] = {}
        self._whole = Episodes(space, space.episodes)
        self.recipe = {"within": within, "cameras": self.features.cameras, "encoder": encoder}
        self.recipe["external"] = self.references.space is not space  # type: ignore[assignment]

    @property
    def key(self) -> str:
        ids = {key: [sorted(each.ids) for each in own] for key, own in self.references.by_group.items()}
        return fingerprint(ids, self.method, self.recipe)

    def is_reference(self, position: int) -> bool:
        return len(self._others(position)) < len(self.references.by_group.get(self.keys[position], ()))

    def _others(self, position: int) -> list[Reference]:
        """With cameras, equal states do not make two episodes the same, but a trimmed or renumbered one is found."""
        episode, own = self.space.episodes[position], self.references.by_group.get(self.keys[position], [])
        same = [each for each in own if each.ids & self._whole.ids_of(episode)]
        if len(same) > 1:
            same = [each for each in same if each.episode == episode and self.references.space is self.space]
        return [each for each in own if not any(each is other for other in same)]

    def follow(self) -> Iterator[tuple[int, Curves | str]]:
        """By position: the curves, or why there are none."""
        space, guided = self.space, self.references.by_group
        yield from ((at, "its task has no reference") for at, key in enumerate(self.keys) if key not in guided)
        episodes = Episodes(space, [e for e, key in zip(space.episodes, self.keys, strict=True) if key in guided])
        for position, found in self.features.of(episodes, "Following"):
            try:
                if isinstance(found, str):
                    raise Undefined(found)
                on_frames = partial(np.interp, np.arange(found.frames[-1] + 1), found.frames)
                yield position, self._curves(position, found.values, on_frames)
            except Undefined as reason:
                yield position, str(reason)

    def _curves(self, position: int, values: np.ndarray, on_frames: Callable[[np.ndarray], np.ndarray]) -> Curves:
        key, held_out = self.keys[position], self.is_reference(position)
        if not held_out and key not in self._models:
            self._models[key] = self._fit(self.references.by_group[key])
        model = self._fit(self._others(position)) if held_out else self._models[key]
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
