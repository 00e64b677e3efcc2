"""Frozen networks that turn pictures into features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import timm
import torch
from torch.nn.functional import adaptive_avg_pool2d

from curate.errors import CurateError

SIZE = 112  # pixels a side, where the backbone allows it
GRID = 2  # features are pooled over so many cells a side, so that where things are still counts
R3M_SIZE = 224
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Backbone:
    def __init__(self, name: str, device: str) -> None:
        try:
            model, self._features, self.size, colours = _load(name)
        except Exception as error:  # timm, the Hub client and its HTTP library each have their own
            cause = (str(error) or type(error).__name__).splitlines()[0]
            raise CurateError(f"Cannot load the encoder {name}: {cause}. --cameras none does without.") from error
        self._device, self._type = device, _fastest_type(device)
        model.eval().to(device, self._type, memory_format=torch.channels_last)
        self._mean, self._deviation = (255 * torch.tensor(colours[k], device=device)[:, None, None] for k in IMAGENET)

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """From (n, size, size, 3) RGB to (n, features)."""
        pixels = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2)
        features = self._features(((pixels - self._mean) / self._deviation).to(self._type)).float()
        features = adaptive_avg_pool2d(features, GRID) if features.ndim == 4 else features
        return features.flatten(1).clamp(-6e4, 6e4).half().cpu().numpy()


def _fastest_type(device: str) -> torch.dtype:
    native = torch.cpu._is_avx512_bf16_supported() if device == "cpu" else False
    return (
        torch.bfloat16 if native or (device.startswith("cuda") and torch.cuda.is_bf16_supported(False)) else torch.float
    )


def _load(name: str) -> tuple[Any, Callable[[torch.Tensor], torch.Tensor], int, Any]:
    """The model, what to call on it, its input's size, and the colours' mean and deviation."""
    model = timm.create_model(name, pretrained=True, num_classes=0)
    return model, model, SIZE, model.pretrained_cfg
