"""Per-sample gradients against autograd, and their sketches against exact cosines."""

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from curate.influence.factors import gradients
from curate.influence.model import Model
from curate.influence.oporp import Oporp
from curate.influence.sketch import Sketcher


def by_autograd(losses, parameters):
    """(samples, all the parameters)."""
    rows = [torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True) for loss in losses]
    return torch.stack([torch.cat([gradient.flatten() for gradient in row]) for row in rows]).float()


def assert_factors_match_autograd(sketcher, batch, tolerance=1e-4):
    losses = sketcher.losses(batch)
    for layer, factors in zip(sketcher.layers, sketcher.factoring(lambda: sketcher.losses(batch)), strict=True):
        built = gradients(layer, factors)
        built = torch.cat(
            [built[..., : layer.weight[0].numel()].flatten(1), built[..., layer.weight[0].numel() :].flatten(1)], 1
        )
        expected = by_autograd(losses, list(layer.parameters()))
        assert (built - expected).norm() <= tolerance * expected.norm() + 1e-8


def cosines(vectors):
    unit = nn.functional.normalize(vectors, dim=1)
    return unit @ unit.T


class Awkward(Model):
    """Convolutions, in-place steps, samples on the second axis, a layer used twice, and weights that do not factor."""

    def __init__(self):
        super().__init__()
        self.image, self.signal = (
            nn.Conv2d(2, 5, (3, 2), stride=(2, 1), padding=1),
            nn.Conv1d(5, 6, 3, dilation=2, bias=False),
        )
        self.twice, self.attention, self.norm = nn.Linear(6, 6), nn.MultiheadAttention(6, 2), nn.LayerNorm(6)
        self.shared, self.head, self.idle = nn.Linear(1, 6), nn.Linear(6, 3), nn.Linear(2, 2)

    def losses(self, batch, generator):
        steps = self.signal(self.image(batch).relu_().flatten(2)).permute(2, 0, 1)
        steps = self.twice(self.twice(steps).relu_()) + self.shared(torch.rand(1, 1, generator=generator))
        outputs = self.head(self.norm(steps + self.attention(steps, steps, steps)[0]))
        return (outputs - batch[:, 0, 0, :3]).square().mean(dim=(0, 2))


@pytest.fixture
def awkward():
    torch.manual_seed(0)
    return Awkward().eval(), 5 * torch.randn(12, 2, 5, 4)


def test_factors_are_exact_and_layers_that_have_none_are_found(awkward):
    model, batch = awkward
    sketcher = Sketcher(model, list(model.modules()), batch[:3], seed=0)
    assert sketcher.layers == [model.image, model.signal, model.twice, model.head]
    assert_factors_match_autograd(sketcher, batch)


@pytest.mark.parametrize("modules", [lambda model: model.modules(), lambda model: [model.norm]])
def test_sketches_keep_the_cosines_of_whole_gradients(awkward, modules):
    model, batch = awkward
    sketcher = Sketcher(model, list(modules(model)), batch[:3], seed=0, complete=True)
    exact = cosines(by_autograd(sketcher.losses(batch), [p for p in model.parameters() if p.requires_grad]))
    sketches = sketcher(batch, batch[:, None])
    assert exact.std() > 0.3
    np.testing.assert_allclose(sketches @ sketches.T, exact, atol=0.06)


def test_oporps_variance_follows_its_formula():
    size, bins, generator = 1024, 128, torch.Generator().manual_seed(0)
    first, other = torch.randn(2, size, generator=generator)
    pair = nn.functional.normalize(torch.stack([first, 0.8 * first + 0.6 * other]), dim=1)
    (u, v), rho, finite = pair, float(pair[0] @ pair[1]), (size - bins) / (size - 1)
    sketches = torch.stack([Oporp(size, bins, generator)(pair) for _ in range(8000)])
    plain = (sketches[:, 0] * sketches[:, 1]).sum(dim=1)
    assert plain.mean().item() == pytest.approx(rho, abs=0.004)
    assert plain.var().item() == pytest.approx(finite / bins * (1 + rho**2 - 2 * (u**2 * v**2).sum().item()), rel=0.06)
    spread = ((u * v - rho / 2 * (u**2 + v**2)) ** 2).sum().item()
    scaled = plain / sketches.norm(dim=2).prod(dim=1)
    assert scaled.var().item() == pytest.approx(finite / bins * ((1 - rho**2) ** 2 - 2 * spread), rel=0.1)
