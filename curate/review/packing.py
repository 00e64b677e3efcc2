"""Arrays as the page takes them: base64, which is smaller than JSON's numbers, exact, and has a NaN."""

import base64
from typing import Any

import numpy as np

MOST_POINTS = 2000  # of one curve
STEPS = 65534  # between a curve's lowest and highest value; the next number stands for a gap


def text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def floats(values: Any) -> str:
    return text(np.asarray(values, "<f4").tobytes())


def stride_for(length: int) -> int:
    return -(-length // MOST_POINTS)


def curve(values: np.ndarray) -> dict[str, Any]:
    """For drawing only. Where a point stands for several frames it is the most unusual one, so that spikes stay."""
    stride, finite = stride_for(len(values)), np.isfinite(values)
    low, high = (float(values[finite].min()), float(values[finite].max())) if finite.any() else (0.0, 0.0)
    step = high / STEPS - low / STEPS or 1.0
    steps = np.where(finite, np.rint(np.where(finite, values.astype(float), low) / step - low / step), STEPS + 1)
    groups = np.pad(steps, (0, -len(steps) % stride), "edge").reshape(-1, stride)
    around = np.convolve(np.pad(groups.mean(axis=1), 1, "reflect"), np.ones(3) / 3, "valid")
    kept = groups[np.arange(len(groups)), np.abs(groups - around[:, None]).argmax(axis=1)]
    return {"low": low, "step": step, "steps": text(kept.astype("<u2").tobytes())}
