"""Faults planted in a real episode."""

import numpy as np
from scipy.stats import mannwhitneyu

STATE = "observation.state"


def auroc(higher, lower):
    return mannwhitneyu(higher, lower).statistic / len(higher) / len(lower)


def shake(real, episode, random, hertz=None):
    """A sine of 1% of each value's usual range or, without a frequency, white noise of 0.5%."""
    phases = 2 * np.pi * (hertz or 0) * episode["timestamp"][:, None] + random.uniform(0, 6, len(real.ranges))
    noise = np.sin(phases) if hertz else random.normal(0, 0.5, phases.shape)
    return episode | {STATE: episode[STATE] + 0.01 * real.ranges * noise}


def freeze(real, episode):
    """Three seconds, in the middle."""
    rows = np.arange(len(episode[STATE]))
    return real.take(episode, np.insert(rows, len(rows) // 2, [len(rows) // 2] * 3 * real.fps))


def pad(real, episode, random, noise=0.002):
    """Two idle seconds before and three after, with white noise as a share of each value's usual range."""
    last = len(episode[STATE]) - 1
    rows = np.arange(-2 * real.fps, last + 1 + 3 * real.fps)
    padded = real.take(episode, rows.clip(0, last))
    added = random.normal(0, noise, padded[STATE].shape) * real.ranges
    return padded | {STATE: padded[STATE] + added * ((rows < 0) | (rows > last))[:, None]}


def cut_every_fifth(real, first):
    """All the episodes, with every fifth one cut at 40%."""
    return [
        real.take(e, np.arange(int(0.4 * len(e[STATE])))) if n % 5 == first else e for n, e in enumerate(real.episodes)
    ]
