"""Setting up the model whose gradients are compared, and sketching episodes with it through the cache."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xxhash

from curate.cache import cached
from curate.commands.takes import Episodes
from curate.dataset.take import Take
from curate.errors import CurateError, Undefined
from curate.extras import choose_device, require_extra
from curate.feedback import note, track
from curate.influence.matching import Sketched
from curate.influence.reference import NOTHING_TO_TRAIN_ON, STEPS, Inputs, reference_policy
from curate.influence.sketch import Sketcher, choose_modules
from curate.vision.encoder import Encoder

TRAINING_FRAMES = 100_000  # of a larger dataset, an even sample of the episodes is trained on
WHITENING_EPISODES, WHITENING_BATCHES = 64, 16
VERSION = 1  # of the sketches, for the cache


@dataclass(frozen=True)
class Recipe:
    policy: Any
    layers: Sequence[str]
    plain: bool  # QoQ as published: every frame, and gradients as they are
    stride: int
    draws: int
    steps: int | None
    cameras: Sequence[str] | None
    encoder: str | None
    seed: int
    device: str | None


def _thinned(episodes: Episodes, most: int) -> Episodes:
    numbers = sorted(episodes.numbers)
    return Episodes(episodes.space, numbers[:: -(-len(numbers) // max(most, 1)) or 1])


class Gradients:
    def __init__(self, recipe: Recipe, training: Episodes) -> None:
        """`training` are the episodes outside the anchor. Nothing here depends on any other."""
        self.recipe, self.training = recipe, training
        self.device = choose_device(recipe.device)
        self.model, self._default_layers = self._model()
        self.model.eval()
        self.size = getattr(self.model, "batch_size", 16)
        usable = list(itertools.islice(self._usable(_thinned(training, WHITENING_EPISODES)), WHITENING_EPISODES))
        if not usable:
            raise CurateError(
                "No episode outside the anchor can be read by the model. Check the videos with `curate inspect`."
            )
        self._trial = usable[0][0], np.sort(np.resize(usable[0][1][::-1], 3))
        trial = self._set_up()
        # The trial's losses tell apart models whose weights agree but whose code or processors do not.
        losses = [f"{loss:.4g}" for loss in self.sketcher.losses(trial).tolist()]
        self._key: Any = VERSION, _digest(self.model), losses, recipe.layers, recipe.seed
        if not recipe.plain:
            self._key = self._key, [(take.key, frames.tolist()) for take, frames in usable]
            self.sketcher.restore(cached("whitening", self._key, lambda: self._whiten(usable)))

    def _set_up(self) -> Any:
        """Makes the sketcher, and returns the batch that it was tried on."""
        recipe, default, trial = self.recipe, self._default_layers, self.model.batch(*self._trial)
        patterns = ["policy." * (default != ["*"]) + layer for layer in recipe.layers] or default
        modules = choose_modules(self.model, patterns, bool(recipe.layers))
        self.sketcher = Sketcher(self.model, modules, trial, recipe.seed, complete=bool(recipe.layers))
        return trial

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the reference policy as trained here, and loads a checkpoint itself."""
        model = self.model if self.model is self.recipe.policy else None
        model = copy.deepcopy(self.model).cpu() if self.recipe.policy is None else model
        return {**vars(self), "model": model, "sketcher": None, "_projections": self.sketcher.state()}

    def _arrive(self) -> None:
        """On a worker, before its first shard."""
        self.device = choose_device(self.recipe.device)
        if self.recipe.policy is None:
            self.model.to(self.device)
        elif self.model is None:
            self.model = self._model()[0].eval()
        self._set_up()
        self.sketcher.restore(self._projections)  # type: ignore[attr-defined]

    def _model(self) -> tuple[Any, list[str]]:
        recipe = self.recipe
        if isinstance(recipe.policy, torch.nn.Module):
            if not all(callable(getattr(recipe.policy, name, None)) for name in ("batch", "losses")):
                raise CurateError(
                    "A torch model needs two methods, batch(episode, frames) and losses(batch, generator)."
                )
            return recipe.policy, ["*"]
        if recipe.policy is None:
            return self._reference(), ["policy"]
        require_extra("lerobot", "lerobot", "datasets")
        from curate.influence.lerobot_policies import load_policy

        adapter = load_policy(str(recipe.policy), recipe.draws, self.device)
        return adapter, list(adapter.layers)

    def _reference(self) -> Any:
        recipe, space = self.recipe, self.training.space
        cameras = self.training.chosen_cameras(recipe.cameras)
        note(f"The reference policy sees {' and '.join(['the state', *cameras])}.")
        inputs = Inputs(space.robot, cameras, Encoder(recipe.encoder, recipe.device))
        chosen = _thinned(self.training, TRAINING_FRAMES * len(space.episodes) // int(space.rows.offsets[-1]))
        keys, example = [], None
        for _, take, frames in track(chosen.takes(1, True), "Encoding", len(chosen.numbers), "ep"):
            with suppress(Undefined):
                inputs(take, frames[:1])
                keys.append(take.key[0])
                example = take
        if example is None:
            raise CurateError(NOTHING_TO_TRAIN_ON)

        def samples() -> Iterator[tuple[Take, np.ndarray]]:
            return ((take, frames[:: len(frames) // TRAINING_FRAMES + 1]) for _, take, frames in chosen.takes(1, True))

        options = {"steps": recipe.steps or STEPS, "draws": recipe.draws, "seed": recipe.seed}
        return reference_policy(inputs, example, samples, keys, device=self.device, **options)

    def _usable(self, episodes: Episodes) -> Iterator[tuple[Take, np.ndarray]]:
        """A few frames of each, so that together they fill the batches for whitening."""
        count = -(-WHITENING_BATCHES * max(self.size, 32) // max(1, len(episodes.numbers)))
        for _, take, frames in episodes.takes(self.recipe.stride, self.recipe.plain):
            with suppress(Undefined):
                self.model.batch(take, frames[:1])
                yield take, frames[:: -(-len(frames) // count)]

    def _batches(self, take: Take, frames: np.ndarray) -> Iterator[tuple[Any, Iterator[Any]]]:
        for part in np.array_split(frames, -(-len(frames) // self.size)):
            yield self.model.batch(take, part), (self.model.batch(take, frame) for frame in part[:, None])

    def _whiten(self, usable: list[tuple[Take, np.ndarray]]) -> np.ndarray:
        def batches() -> Iterator[Any]:
            for take, frames in track(usable, "Whitening", len(usable), "ep"):
                with suppress(Undefined):
                    yield from (batch for batch, _ in self._batches(take, frames))

        self.sketcher.whiten(batches(), (self.model.batch(take, frames[:1]) for take, frames in usable[:16]))
        return self.sketcher.state()

    @property
    def key(self) -> tuple:
        return self._key, self.recipe.stride, self.recipe.draws

    def sketches(self, episodes: Episodes, again: bool = False) -> Iterator[tuple[int, Sketched | str]]:
        """By position: the sketches, or why there are none. `again` takes other, independent draws."""

        def compute(take: Take, frames: np.ndarray) -> np.ndarray:
            self.sketcher.draws = self.recipe.seed + 1_000_003 * again
            vectors = torch.cat([self.sketcher(*batch).half().cpu() for batch in self._batches(take, frames)])
            if not vectors.isfinite().all():
                raise Undefined("its gradients are not finite")
            return vectors.numpy()

        if self.sketcher is None:
            self._arrive()
        for position, take, frames in episodes.takes(self.recipe.stride, self.recipe.plain):
            try:
                key = self._key, take.key, frames.tolist(), again
                vectors = torch.from_numpy(cached("sketches", key, lambda: compute(take, frames)))  # noqa: B023
            except Undefined as reason:
                yield position, str(reason)
                continue
            content = episodes.space.ids_of(take.index)
            yield position, Sketched(content, take.index, take.task, frames, vectors.to(self.device).float())


def _digest(model: torch.nn.Module) -> str:
    digest = xxhash.xxh3_128()
    for tensor in model.state_dict().values():
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
