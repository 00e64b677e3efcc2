"""From episodes to a policy, and from a policy to an actor. Swap in your own trainer here."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import curate
from kit.run import Run, replacing
from kit.simulator import ACTION, Actor, Episode, Simulator, observations, succeeded

BINS = 4

torch.set_num_threads(1)  # networks this small gain little from more, and a seed then gives the same result
# Twice as fast where the processor has bfloat16, and far slower where it has not.
half_precision = torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def samples(sim: Simulator, episodes: Iterable[Episode], attrs: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the policy's inputs with the levels of `attrs`, and the chunk of actions that starts there."""
    inputs, chunks = [], []
    for episode in episodes:
        now, frames = observations(episode), np.arange(len(episode[ACTION]))
        levels = [episode[f"curate.{attr}_level"] for attr in attrs]
        inputs.append(_with_levels(sim.inputs(now, now[(frames - 1).clip(0)]), levels))
        ahead = (frames[:, None] + np.arange(sim.horizon)).clip(max=frames[-1])
        chunks.append(episode[ACTION][ahead] - sim.origin(now)[:, None])
    return np.vstack(inputs), np.vstack(chunks)


def _with_levels(inputs: np.ndarray, levels: Sequence[np.ndarray | int]) -> np.ndarray:
    """One-hot, which is an embedding once it meets the first layer. A negative level sets nothing."""
    flags = [np.broadcast_to(level, len(inputs))[:, None] == np.arange(BINS) for level in levels]
    return np.hstack([inputs, *flags], dtype=np.float32)


def train(
    sim: Simulator, episodes: Iterable[Episode], weights: Path, steps: int, seed: int, attrs: Sequence[str] = ()
) -> curate.ChunkPolicy:
    """Behaviour cloning from scratch, unless an earlier run left the weights."""
    inputs, chunks = samples(sim, episodes, attrs)
    policy = curate.ChunkPolicy(inputs, chunks, seed=seed)
    if not weights.exists():
        with half_precision:
            policy.fit(inputs, chunks, steps, seed=seed)
        with replacing(weights) as partial:
            torch.save(policy.state_dict(), partial)
    policy.load_state_dict(torch.load(weights, weights_only=True))
    return policy


def actor(policy: curate.ChunkPolicy, seed: int, levels: Sequence[int] = ()) -> Actor:
    generator = torch.Generator().manual_seed(seed)
    return lambda inputs: policy.sample(_with_levels(inputs, levels), generator)


def evaluate(run: Run, seed: int, policy: curate.ChunkPolicy) -> pd.DataFrame:
    """A row for each rollout. All the policies of a seed start from the same states."""
    rollouts = run.sim.roll_out(actor(policy, seed), run.starts(seed, run.rollouts))
    return pd.DataFrame({"success": map(succeeded, rollouts), "steps": [len(each[ACTION]) for each in rollouts]})
