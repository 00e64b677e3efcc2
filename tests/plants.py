"""Faults planted in a real episode."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import mannwhitneyu

STATE = "observation.state"


def auroc(higher, lower):
    return mannwhitneyu(higher, lower).statistic / len(higher) / len(lower)


def shake(real, episode, random, hertz=None, share=0.01):
    """A sine of that share of each value's usual range or, without a frequency, white noise of half as much."""
    phases = 2 * np.pi * (hertz or 0) * episode["timestamp"][:, None] + random.uniform(0, 6, len(real.ranges))
    noise = np.sin(phases) if hertz else random.normal(0, 0.5, phases.shape)
    return episode | {STATE: episode[STATE] + share * real.ranges * noise}


def freeze(real, episode):
    """Three seconds, in the middle."""
    rows = np.arange(len(episode[STATE]))
    return real.take(episode, np.insert(rows, len(rows) // 2, [len(rows) // 2] * 3 * real.fps))


def pad(real, episode, random, noise=0.002, before=2, after=3):
    """Idle seconds before and after, with white noise as a share of each value's usual range."""
    last = len(episode[STATE]) - 1
    rows = np.arange(-before * real.fps, last + 1 + after * real.fps)
    padded = real.take(episode, rows.clip(0, last))
    added = random.normal(0, noise, padded[STATE].shape) * real.ranges
    return padded | {STATE: padded[STATE] + added * ((rows < 0) | (rows > last))[:, None]}


def cut_every_fifth(real, first):
    """All the episodes, with every fifth one cut at 40%."""
    return [
        real.take(e, np.arange(int(0.4 * len(e[STATE])))) if n % 5 == first else e for n, e in enumerate(real.episodes)
    ]


def copy(real, episode, random, kept=1.0, noise=0.0):
    """That share of the frames, from a random start, with white noise as a share of each value's usual range."""
    length = len(episode[STATE])
    first = random.integers(length - int(kept * length) + 1)
    part = real.take(episode, np.arange(first, first + int(kept * length)))
    return part | {STATE: part[STATE] + random.normal(0, noise, part[STATE].shape) * real.ranges}


def frozen(pictures):
    return np.repeat(pictures[:1], len(pictures), axis=0)


def blurred(pictures, sigma):
    return gaussian_filter(pictures, sigma, axes=(1, 2), truncate=3, output=np.float32).round().astype(np.uint8)


def exposed(pictures, stops):
    """As if the shutter had been open 2**stops times as long. Pixel values follow the light to the power 1 / 2.2."""
    return (np.arange(256) * 2 ** (stops / 2.2)).clip(max=255).round().astype(np.uint8)[pictures]
