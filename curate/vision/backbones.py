"""Frozen networks that turn pictures into features: timm's, the Hub's, and R3M."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from curate.errors import CurateError
from curate.extras import require_extra

SIZE = 112  # pixels a side, where the backbone allows it
USUAL_SIZE = 224
STRIDE = 16  # pixels to a cell of the deepest feature map used; later layers tell objects apart, not their places
GRID = 2  # cells a side to which that map is pooled


@dataclass
class _Network:
    model: torch.nn.Module
    features: Callable[[Tensor], Tensor]  # (n, channels, rows, columns)
    size: int
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    deviation: Sequence[float] = (0.229, 0.224, 0.225)
    grid: int = GRID


class Backbone:
    def __init__(self, name: str, device: str) -> None:
        self._device, self._type, self._threads = device, _fastest_type(device), torch.get_num_threads()
        try:
            self._network = network = _load(name)
            network.model.eval().to(device, self._type, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.size = network.size
            self._mean, self._deviation = 255 * torch.tensor([network.mean, network.deviation], device=device)
            self(np.zeros((1, self.size, self.size, 3), np.uint8))
        except Exception as error:  # timm, transformers, the Hub client and its HTTP library each have their own
            cause = (str(error) or type(error).__name__).strip().splitlines()[0].rstrip(".")
            raise CurateError(f"Cannot load the encoder {name}: {cause}. --cameras none does without.") from error

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray, workers: int = 1) -> np.ndarray:
        """From (n, size, size, 3) RGB to (n, features). `workers` threads call this at once, and share the cores."""
        torch.set_num_threads(max(1, self._threads // workers))
        try:
            pixels = ((torch.from_numpy(pictures).to(self._device) - self._mean) / self._deviation).to(self._type)
            maps = self._network.features(pixels.permute(0, 3, 1, 2)).float()
            return adaptive_avg_pool2d(maps, self._network.grid).flatten(1).clamp(-6e4, 6e4).half().cpu().numpy()
        finally:
            torch.set_num_threads(self._threads)


def _fastest_type(device: str) -> torch.dtype:
    native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    native |= device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def _load(name: str) -> _Network:
    if Path(name).is_file():
        return _r3m(name)
    if r3m := re.fullmatch(r"(?:surajnair/)?r3m(-18|-34|-50)?", name):
        return _r3m(hf_hub_download(f"surajnair/r3m{r3m[1] or '-18'}", "pytorch_model.bin"))
    local = Path(name, "config.json").is_file()
    if ":" in name or not (local or "/" in name):
        return _timm(name)
    config = json.loads(Path(Path(name, "config.json") if local else hf_hub_download(name, "config.json")).read_bytes())
    return _timm(f"{'local-dir' if local else 'hf-hub'}:{name}") if "architecture" in config else _transformers(name)


def _timm(name: str) -> _Network:
    model: Any = timm.create_model(name, pretrained=True, num_classes=0)
    settings = model.pretrained_cfg
    size = settings["input_size"][-1] if settings.get("fixed_input_size") else SIZE
    if isinstance(model, timm.models.VisionTransformer):
        model.set_input_size((size := SIZE, SIZE))
    if not hasattr(model, "forward_intermediates") or not hasattr(model, "feature_info"):
        return _Network(
            model, lambda pixels: model(pixels)[..., None, None], size, settings["mean"], settings["std"], 1
        )
    last = max((at for at, layer in enumerate(model.feature_info) if layer["reduction"] <= STRIDE), default=0)

    def features(pixels: Tensor) -> Tensor:
        return model.forward_intermediates(pixels, indices=[last], norm=True, stop_early=True, intermediates_only=True)[
            0
        ]

    return _Network(model, features, size, settings["mean"], settings["std"])


def _transformers(name: str) -> _Network:
    require_extra("lerobot", "transformers")
    from transformers import AutoImageProcessor, AutoModel

    whole = AutoModel.from_pretrained(name, trust_remote_code=False)
    colours, model = (
        AutoImageProcessor.from_pretrained(name, trust_remote_code=False),
        getattr(whole, "vision_model", whole),
    )

    def features(pixels: Tensor) -> Tensor:
        output = model(pixel_values=pixels).last_hidden_state
        side = math.isqrt(output.shape[1])  # the patches come after the class token and any registers
        return output if output.ndim == 4 else output[:, -side * side :].mT.unflatten(2, (side, side))

    size = (
        USUAL_SIZE if model.config.model_type.startswith("dinov") else getattr(model.config, "image_size", USUAL_SIZE)
    )
    return _Network(model, features, size, colours.image_mean, colours.image_std)


def _r3m(path: str) -> _Network:
    """The file is a pickle, so nothing but its tensors is loaded. R3M's feature is the pooled one."""
    saved = torch.load(path, map_location="cpu", weights_only=True)
    weights = {
        key.partition("convnet.")[2]: value for key, value in saved.get("r3m", saved).items() if "convnet." in key
    }
    if not weights:
        raise ValueError("it holds no R3M weights")
    depth = 50 if "layer1.0.conv3.weight" in weights else 34 if "layer1.2.conv1.weight" in weights else 18
    model: Any = timm.create_model(f"resnet{depth}", num_classes=0)
    model.load_state_dict({key: value for key, value in weights.items() if not key.startswith("fc.")})
    return _Network(model, model.forward_features, USUAL_SIZE, grid=1)
