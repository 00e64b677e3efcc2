"""A flow policy over action chunks that trains in seconds on one core, and can act."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from curate.errors import CurateError
from curate.feedback import track
from curate.policy.flow import FlowPolicy

Array = Tensor | np.ndarray

LEAST_REMAINING = 0.3  # of the flow: errors are divided by the time that remains, but by no less


class ChunkPolicy(nn.Module):
    """Maps observations of (samples, values) to action chunks of (samples, steps, actions), in their own units.

    The samples given here set the sizes and the normalisation. To condition on a level, append it one-hot to the
    observation. The network predicts the clean chunk, and the velocity follows from that.
    """

    def __init__(self, observations: Array, chunks: Array, *, width: int = 256, seed: int = 0) -> None:
        super().__init__()
        observations, chunks = _samples(observations, chunks)
        self.observation_scale, self.action_scale = _Scale(observations), _Scale(chunks)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.network = FlowPolicy(observations.shape[1], math.prod(chunks.shape[1:]), width)

    def _clean(self, observations: Tensor, noisy: Tensor, times: Tensor) -> Tensor:
        return self.network.field(observations, noisy.flatten(1)[:, None], times).reshape(noisy.shape).float()

    def forward(self, observations: Array, chunks: Array, times: Tensor, noise: Tensor) -> Tensor:
        """The squared error of the velocity, (samples, steps), summed over the normalised action's dimensions.

        `times` has a flow time in 0..1 for each sample, and `noise` is standard normal, in the shape of `chunks`.
        """
        chunks, times = self.action_scale(chunks), times[:, None, None]
        clean = self._clean(self.observation_scale(observations), torch.lerp(noise, chunks, times), times)
        return ((clean - chunks) / (1 - times).clamp(min=LEAST_REMAINING)).square().sum(dim=-1)

    def fit(
        self,
        observations: Array,
        chunks: Array,
        steps: int,
        *,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        seed: int = 0,
    ) -> "ChunkPolicy":
        """Behaviour cloning from the present weights. Under `torch.autocast` it may run twice as fast."""
        observations, chunks = _samples(observations, chunks)
        device, generator = self.action_scale.centre.device, torch.Generator().manual_seed(seed)
        optimizer = torch.optim.AdamW(self.parameters(), betas=(0.9, 0.99), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, learning_rate, total_steps=max(steps, 60), pct_start=0.05, cycle_momentum=False
        )
        for _ in track(range(steps), "Training", steps, "step"):
            rows = torch.randint(len(chunks), (batch_size,), generator=generator)
            times = torch.rand(batch_size, generator=generator).to(device)
            noise = torch.randn(batch_size, *chunks.shape[1:], generator=generator).to(device)
            optimizer.zero_grad()
            self(observations[rows], chunks[rows], times, noise).mean().backward()
            optimizer.step()
            schedule.step()
            torch.clear_autocast_cache()  # or the caller's autocast would keep using the first step's weights
        return self

    @torch.no_grad()
    def sample(self, observations: Array, generator: torch.Generator | None = None, steps: int = 9) -> np.ndarray:
        """A chunk for each observation, by Euler steps from noise. The generator is on the CPU."""
        observations, scale = self.observation_scale(observations), self.action_scale
        chunks = torch.randn(len(observations), *scale.centre.shape, generator=generator).to(observations)
        for step in range(steps):
            clean = self._clean(observations, chunks, chunks.new_full((1, 1, 1), step / steps))
            chunks = torch.lerp(chunks, clean, 1 / (steps - step))
        return (chunks * scale.spread + scale.centre).cpu().numpy()


class _Scale(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        spread = values.std(dim=0, correction=0)
        self.register_buffer("centre", values.mean(dim=0))
        self.register_buffer("spread", torch.where(spread > 1e-6 * values.abs().amax(dim=0), spread, 1))

    def forward(self, values: Array) -> Tensor:
        if (shape := tuple(values.shape[1:])) != self.centre.shape:
            raise CurateError(f"The policy was built for samples of shape {tuple(self.centre.shape)}; got {shape}.")
        return (torch.as_tensor(values).to(self.centre) - self.centre) / self.spread


def _samples(observations: Array, chunks: Array) -> tuple[Tensor, Tensor]:
    observations, chunks = torch.as_tensor(observations).float().cpu(), torch.as_tensor(chunks).float().cpu()
    if observations.ndim != 2 or chunks.ndim != 3 or not 0 < len(observations) == len(chunks):
        raise CurateError(
            "Give observations of (samples, values) and as many chunks of (samples, steps, actions); "
            f"got {tuple(observations.shape)} and {tuple(chunks.shape)}."
        )
    if not (observations.isfinite().all() and chunks.isfinite().all()):
        raise CurateError("The samples hold NaN or infinity. Leave those episodes out; `curate inspect` lists them.")
    return observations, chunks
