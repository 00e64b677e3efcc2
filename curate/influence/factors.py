"""Per-sample gradients of linear and convolutional layers, as factors, from one batched backward pass.

A layer that maps inputs a to outputs whose gradient is b has the gradient sum(b a^T), over a sample's positions.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge

Factors = tuple[Tensor, Tensor]  # (samples, positions, inputs) and (samples, positions, outputs)
Layer = nn.Linear | nn.Conv1d | nn.Conv2d

TOLERANCE = 0.03  # loose enough for bfloat16


def can_factor(module: nn.Module) -> bool:
    if isinstance(module, nn.Conv1d | nn.Conv2d):
        return module.groups == 1 and module.padding_mode == "zeros" and not isinstance(module.padding, str)
    return isinstance(module, nn.Linear)


@dataclass
class _Call:
    layer: Layer
    inputs: Tensor
    edge: GradientEdge
    output: Tensor


def _record(
    layers: Collection[Layer], losses: Callable[[], Tensor], guarded: Collection[Layer]
) -> tuple[Tensor, list[_Call]]:
    calls: list[_Call] = []

    def note_call(layer: Layer, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor | None:
        if not output.requires_grad or not inputs:
            return None
        edge = get_gradient_edge(output)
        output = output.clone() if layer in guarded else output  # an in-place step on a view would bypass that edge
        calls.append(_Call(layer, inputs[0].detach(), edge, output))
        return output

    with ExitStack() as hooks, torch.enable_grad():
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(note_call))
        return losses(), calls


def _arranged(call: _Call, gradient: Tensor, axis: int, samples: int) -> Factors:
    layer, inputs = call.layer, call.inputs
    if not isinstance(layer, nn.Linear):
        extra = 4 - inputs.ndim  # a 1-D convolution is a 2-D one of height 1
        shape = [(fill,) * extra + tuple(each) for fill, each in _geometry(layer)]
        inputs = nn.functional.unfold(inputs.unsqueeze(2) if extra else inputs, *shape).mT
        gradient = gradient.flatten(2).mT
    first, second = (part.movedim(axis, 0).reshape(samples, -1, part.shape[-1]).float() for part in (inputs, gradient))
    return first, second


def _geometry(layer: nn.Conv1d | nn.Conv2d) -> list[tuple[int, tuple]]:
    return [(1, layer.kernel_size), (1, layer.dilation), (0, tuple(layer.padding)), (1, layer.stride)]


def gradients(layer: Layer, factors: Factors) -> Tensor:
    """Each sample's gradient in full, (samples, outputs, inputs), with the bias as one more input."""
    inputs, outputs = factors
    return outputs.mT @ with_bias(layer, inputs)


def with_bias(layer: Layer, inputs: Tensor) -> Tensor:
    return inputs if layer.bias is None else nn.functional.pad(inputs, (0, 1), value=1.0)


class Factoring:
    """Finds, by a trial against autograd, which layers factor and along which axis their samples lie.

    A layer fails if its weights are shared or used without calling it, or if it mixes samples.
    """

    def __init__(self, layers: Collection[Layer], losses: Callable[[], Tensor]) -> None:
        values, calls = _record(layers, losses, guarded=set(layers))
        self._guarded = {call.layer for call in calls if call.output._version}
        weights: list[Any] = [parameter for layer in layers for parameter in layer.parameters(recurse=False)]
        found = torch.autograd.grad(values[-1], weights + [call.edge for call in calls], allow_unused=True)
        samples, expected = len(values), dict(zip(weights, found, strict=False))
        self._axes: dict[Layer, list[int]] = {}
        self.unused = {layer for layer in layers if expected[layer.weight] is None}
        for layer in (layer for layer in layers if layer not in self.unused):
            own = [
                (call, g)
                for call, g in zip(calls, found[len(weights) :], strict=True)
                if call.layer is layer and g is not None
            ]
            axes = [_sample_axis(gradient, samples, isinstance(layer, nn.Linear)) for _, gradient in own]
            if own and -1 not in axes:
                parts = [
                    _arranged(call, gradient, axis, samples) for (call, gradient), axis in zip(own, axes, strict=True)
                ]
                built = sum(gradients(layer, (inputs[-1:], outputs[-1:]))[0] for inputs, outputs in parts)
                true = torch.cat(
                    [expected[p].float().reshape(len(p), -1) for p in layer.parameters(recurse=False)], dim=1
                )
                if (built - true).norm() <= TOLERANCE * true.norm():
                    self._axes[layer] = axes
        self.layers = list(self._axes)

    def __call__(self, losses: Callable[[], Tensor]) -> Iterator[Factors]:
        """For each of `layers`. No weight's gradient is ever formed."""
        values, calls = _record(self.layers, losses, self._guarded)
        found = torch.autograd.grad(values.sum(), [call.edge for call in calls], allow_unused=True)
        by_layer: dict[Layer, list[tuple[_Call, Tensor]]] = {layer: [] for layer in self.layers}
        for call, gradient in zip(calls, found, strict=True):
            if gradient is not None:
                by_layer[call.layer].append((call, gradient))
        for layer, own in by_layer.items():
            parts = [_arranged(*each, axis, len(values)) for each, axis in zip(own, self._axes[layer], strict=True)]
            inputs, outputs = (
                torch.cat(part, dim=1) if len(part) > 1 else part[0] for part in zip(*parts, strict=True)
            )
            yield inputs, outputs


def _sample_axis(gradient: Tensor, samples: int, any_axis: bool) -> int:
    """The axis along which only the last sample's share of the gradient is not zero; -1 if there is none."""
    axes = [axis for axis in range(gradient.ndim - 1 if any_axis else 1) if gradient.shape[axis] % samples == 0]
    for axis in sorted(axes, key=gradient.shape.__getitem__):
        if not gradient.movedim(axis, 0).reshape(samples, -1)[:-1].any():
            return axis
    return -1
