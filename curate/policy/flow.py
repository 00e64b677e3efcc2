"""QCP's MLP: a velocity field over action chunks, conditioned on an encoded observation."""

import torch
from torch import Tensor, nn

from curate.feedback import track

TIME_FEATURES = 32


class FlowPolicy(nn.Module):
    """Takes observations and flattened action chunks that are already normalised."""

    def __init__(self, observation_size: int, chunk_size: int, width: int = 256) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(observation_size, width), nn.GELU(), nn.Linear(width, width // 2))
        sizes = [width // 2 + chunk_size + TIME_FEATURES, width, width]
        hidden = [layer for size in sizes for layer in (nn.Linear(size, width), nn.GELU())]
        self.velocity = nn.Sequential(*hidden, nn.Linear(width, chunk_size))

    def field(self, observations: Tensor, noisy: Tensor, times: Tensor) -> Tensor:
        """The network's output for noisy chunks of (samples, draws, values), at times of (samples or 1, draws, 1)."""
        angles = times * torch.logspace(0, 2, TIME_FEATURES // 2, device=times.device)
        parts = [self.encoder(observations)[:, None], noisy, angles.sin(), angles.cos()]
        return self.velocity(torch.cat([part.expand(*noisy.shape[:2], -1) for part in parts], dim=-1))

    def forward(self, observations: Tensor, chunks: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """Each sample's loss, averaged over its draws. Times are (samples or 1, draws), and noise has a last axis."""
        times, chunks = times[..., None], chunks[:, None]
        noisy = (1 - times) * noise + times * chunks
        return (self.field(observations, noisy, times) - (chunks - noise)).square().mean(dim=(1, 2))


def fit(policy: FlowPolicy, observations: Tensor, chunks: Tensor, steps: int, batch_size: int = 256) -> None:
    """Behaviour cloning, with torch's global random numbers."""
    optimizer = torch.optim.AdamW(policy.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=max(steps, 60), pct_start=0.05)
    for _ in track(range(steps), "Training the reference policy", steps, "step"):
        rows = torch.randint(len(chunks), (batch_size,))
        times, noise = torch.rand(batch_size, 1).to(chunks), torch.randn(batch_size, 1, chunks.shape[1]).to(chunks)
        optimizer.zero_grad()
        policy(observations[rows], chunks[rows], times, noise).mean().backward()
        optimizer.step()
        schedule.step()
