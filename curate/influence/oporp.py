"""OPORP (Li and Li): permute the coordinates once, flip signs at random, and sum them into bins of equal size."""

import torch
from torch import Tensor


class Oporp:
    def __init__(self, size: int, bins: int, generator: torch.Generator, device: torch.device | str = "cpu") -> None:
        self.bins = bins
        self._bin_of = (torch.randperm(-(-size // bins) * bins, generator=generator)[:size] % bins).to(device)
        self._signs = (torch.randint(2, (size,), generator=generator) * 2.0 - 1).to(device)

    def __call__(self, vectors: Tensor) -> Tensor:
        """From (count, size) to (count, bins). Dot products are kept, on average."""
        index = self._bin_of.expand(len(vectors), -1)
        return vectors.new_zeros(len(vectors), self.bins).scatter_add_(1, index, vectors * self._signs)

    def matrix(self) -> Tensor:
        return torch.nn.functional.one_hot(self._bin_of, self.bins) * self._signs[:, None]
