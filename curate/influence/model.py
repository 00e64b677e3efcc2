"""What influence needs of a model: a torch module with two more methods."""

from typing import Any

import numpy as np
import torch

from curate.dataset.take import Take


class Model(torch.nn.Module):
    """Subclassing is optional."""

    batch_size = 16

    def batch(self, episode: Take, frames: np.ndarray) -> Any:
        """The training samples that start at those frames. Run any frozen trunk here, so that it runs once."""
        raise NotImplementedError

    def losses(self, batch: Any, generator: torch.Generator) -> torch.Tensor:
        """One loss for each sample. Draw any noise from the generator, which is on the CPU, once for all samples."""
        raise NotImplementedError


def shared_draws(generator: torch.Generator, count: int, *shape: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noise levels, one in each `count`-th of 0.05..0.95, and as many draws of noise."""
    shares = (torch.arange(count) + torch.rand(count, generator=generator)) / count
    return 0.05 + 0.9 * shares, torch.randn(count, *shape, generator=generator)
