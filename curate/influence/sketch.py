"""A short unit vector for each sample, whose dot products are the cosines between the samples' gradients."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curate.errors import CurateError
from curate.feedback import counted, note
from curate.influence.factors import Factoring, Factors, Layer, can_factor, with_bias
from curate.influence.model import Model
from curate.influence.oporp import Oporp

FACTOR_BINS = 64  # for a layer's inputs, and for its output gradients
BINS = FACTOR_BINS**2
WHITENED = 768  # a wider factor is first reduced to this many bins
DAMPING = 0.03  # of a factor's mean variance


def choose_modules(model: nn.Module, patterns: Sequence[str], all_must_match: bool) -> list[nn.Module]:
    """The modules whose names match, and all that they contain."""
    named = dict(model.named_modules())
    chosen: dict[nn.Module, None] = {}
    for pattern in patterns:
        found = [module for name, module in named.items() if fnmatch.fnmatchcase(name, pattern)]
        if all_must_match and not found:
            top = ", ".join([name.removeprefix("policy.") for name in named if name and name.count(".") < 3][:30])
            raise CurateError(f"--layers {pattern.removeprefix('policy.')!r} matches no module. The model has {top}.")
        chosen |= dict.fromkeys(inner for module in found for inner in module.modules())
    return list(chosen)


class Sketcher:
    """Layers that factor are sketched from their factors. With `complete`, so is every other parameter, slowly."""

    def __init__(
        self, model: Model, modules: Sequence[nn.Module], trial: Any, seed: int, complete: bool = False
    ) -> None:
        """`trial` is a batch of at least two samples."""
        self.model, self.draws = model, seed
        layers: list[Any] = [module for module in modules if can_factor(module)]
        chosen = dict.fromkeys(
            p for module in (modules if complete else layers) for p in module.parameters(recurse=False)
        )
        if not chosen:
            raise CurateError("Those layers have no linear or convolutional weights. Choose others with --layers.")
        for parameter in model.parameters():
            parameter.requires_grad_(parameter in chosen)
        with torch.enable_grad():
            if not self.losses(trial).requires_grad:
                raise CurateError("Those layers do not affect the training loss. Choose others with --layers.")
        self.factoring = Factoring(layers, lambda: self.losses(trial)) if layers else None
        self.layers: list[Layer] = self.factoring.layers if self.factoring else []
        done = {
            p
            for layer in [*self.layers, *(self.factoring.unused if self.factoring else ())]
            for p in layer.parameters()
        }
        self.others = [parameter for parameter in chosen if parameter not in done and (complete or not self.layers)]
        if self.others:
            note(f"{counted(len(self.others), 'weight tensor')} cannot be factored, which is slow.")

        self._device, random = next(iter(chosen)).device, torch.Generator().manual_seed(seed)
        self._random, self._scales = random, [1.0] * len(self.others)
        self._plain = [Oporp(parameter.numel(), BINS, random, self._device) for parameter in self.others]
        sizes = [(layer.weight[0].numel() + (layer.bias is not None), len(layer.weight)) for layer in self.layers]
        self.projections = [[self._reduction(size, FACTOR_BINS) for size in pair] for pair in sizes]

    def losses(self, batch: Any) -> Tensor:
        values = self.model.losses(batch, torch.Generator().manual_seed(self.draws))
        if not isinstance(values, Tensor) or values.ndim != 1:
            raise CurateError("The model's losses() must return a tensor with one loss for each sample.")
        return values

    def _reduction(self, size: int, bins: int) -> Tensor:
        return Oporp(size, bins, self._random, self._device).matrix()

    def whiten(self, batches: Iterable[Any], singles: Iterable[Any]) -> None:
        """Give every direction of every factor the same variance, so that rare features and all layers count."""
        first = [
            [self._reduction(len(p), WHITENED) if len(p) > WHITENED else None for p in pair]
            for pair in self.projections
        ]
        moments: list[list[Any]] = [[0, 0] for _ in self.layers]
        count = 0
        for batch in batches if self.layers else ():
            assert self.factoring
            for at, (inputs, outputs) in enumerate(self.factoring(lambda batch=batch: self.losses(batch))):  # type: ignore[misc]
                for side, factor in enumerate((with_bias(self.layers[at], inputs), outputs)):
                    rows = (factor if (reduction := first[at][side]) is None else factor @ reduction).flatten(0, 1)
                    moments[at][side] += rows.T @ rows / factor.shape[1] ** 0.5
            count += len(inputs)
        for at, pair in enumerate(moments):
            for side, moment in enumerate(pair):
                whitening = _whitening(moment.cpu().double() / count).float().to(self._device)
                whitening = whitening @ self._reduction(len(whitening), FACTOR_BINS)
                self.projections[at][side] = (
                    whitening if (reduction := first[at][side]) is None else reduction @ whitening
                )
        if self.others:
            energies = torch.tensor([[g.square().sum().item() for g in self._one_gradient(batch)] for batch in singles])
            self._scales = energies.mean(dim=0).clamp(1e-30).rsqrt().tolist()

    def state(self) -> np.ndarray:
        """What `whiten` found, as rows of one array."""
        scales = torch.tensor(self._scales).reshape(-1, 1).expand(-1, FACTOR_BINS)
        return torch.cat([*(side.cpu() for pair in self.projections for side in pair), scales]).numpy()

    def restore(self, state: np.ndarray) -> None:
        sizes = [len(side) for pair in self.projections for side in pair]
        *sides, scales = torch.from_numpy(state).to(self._device).split([*sizes, len(self.others)])
        self.projections, self._scales = [sides[at : at + 2] for at in range(0, len(sides), 2)], scales[:, 0].tolist()

    def _one_gradient(self, single: Any) -> list[Tensor]:
        with torch.enable_grad():
            found = torch.autograd.grad(self.losses(single).sum(), self.others, materialize_grads=True)
        return [gradient.float().reshape(1, -1) for gradient in found]

    def projected(self, batch: Any) -> Iterator[Factors]:
        assert self.factoring
        factors = self.factoring(lambda: self.losses(batch))
        for layer, (left, right), (inputs, outputs) in zip(self.layers, self.projections, factors, strict=True):
            bias = None if layer.bias is None else left[-1]
            yield nn.functional.linear(inputs, left[: inputs.shape[-1]].T, bias), outputs @ right

    def __call__(self, batch: Any, singles: Iterable[Any] = ()) -> Tensor:
        """(samples, BINS). `singles` are the same samples one by one, and are needed only for the `others`."""
        parts = []
        if self.layers:
            # Each layer has its own bins and signs, so that their sketches can simply be added: one product in all.
            inputs, outputs = (torch.cat(side, dim=1) for side in zip(*self.projected(batch), strict=True))
            parts.append((inputs.mT @ outputs).flatten(1))
        if self.others:
            parts.append(torch.cat([self._plain_sketch(single) for single in singles]))
        return nn.functional.normalize(sum(parts[1:], parts[0]), dim=1, eps=1e-30)

    def _plain_sketch(self, single: Any) -> Tensor:
        each = zip(self._plain, self._scales, self._one_gradient(single), strict=True)
        return torch.stack([oporp(scale * gradient) for oporp, scale, gradient in each]).sum(dim=0)


def _whitening(moment: Tensor) -> Tensor:
    """Whitened rows have a mean squared length of 1."""
    variances, directions = torch.linalg.eigh(moment)
    variances = variances.clamp(0)
    damped = variances + DAMPING * variances.mean() + 1e-300
    return directions / (damped * (variances / damped).sum().clamp(1e-30)).sqrt() * bool(variances.any())
