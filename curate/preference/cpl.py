"""Contrastive preference learning for flow and diffusion policies, as PGPG's code has it."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from curate.errors import CurateError


def cpl_loss(
    errors: Tensor,
    reference_errors: Tensor,
    mask: Tensor | None = None,
    *,
    beta: float = 0.1,
    gamma: float = 0.999,
    rejected_weight: float = 0.25,
    clip: float | None = 0.2,
    clip_preferred: bool = False,
    smoothing: float = 0.0,
    chunk: int = 1,
    diffusion_steps: int = 1,
) -> Tensor:
    """The mean loss over a batch of pairs.

    `errors` is (pairs, 2, steps), with the preferred segment first: the policy's squared error in velocity (flow) or
    noise (diffusion), summed over the action's dimensions. `reference_errors` are the frozen policy's, for the same
    noise and time. `mask` is false on padding. `chunk` steps make one action chunk; a segment counts as its mean chunk.
    A diffusion policy gives its number of `diffusion_steps`.
    """
    mask = torch.ones_like(errors, dtype=torch.bool) if mask is None else mask.bool()
    if errors.ndim != 3 or errors.shape[1] != 2 or not errors.shape == reference_errors.shape == mask.shape:
        shapes = ", ".join(str(tuple(each.shape)) for each in (errors, reference_errors, mask))
        raise CurateError(f"The errors, the reference errors and the mask must all be (pairs, 2, steps); got {shapes}.")
    excess = torch.where(mask, errors - reference_errors.detach(), 0)
    if clip is not None:
        clipped = excess.clamp(-clip, clip)
        excess = clipped if clip_preferred else torch.stack([excess[:, 0], clipped[:, 1]], dim=1)
    discounts = gamma ** torch.arange(errors.shape[2], device=errors.device, dtype=errors.dtype)
    totals = (excess * discounts).sum(dim=2) / (mask.sum(dim=2) / chunk).clamp(min=1)
    logits = -beta * diffusion_steps * (totals[:, 0] - rejected_weight * totals[:, 1])
    return -((1 - smoothing) * logsigmoid(logits) + smoothing * logsigmoid(-logits)).mean()
