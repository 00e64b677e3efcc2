"""Features of an episode's frames from a frozen timm backbone, cached by content."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from curate.cache import cached
from curate.dataset.pictures import Film
from curate.errors import CurateError
from curate.extras import require_extra

DEFAULT = "resnet18.a1_in1k"
SIZE = 112  # pixels a side, where the backbone allows it
PER_SECOND = 2  # frames encoded; those between are interpolated
FEWEST = 16
BATCH = 32


class Encoder:
    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device

    @cached_property
    def _model(self) -> Any:
        """Loaded only when something is not in the cache."""
        require_extra("torch", "timm", "PIL")
        import timm

        try:
            model = timm.create_model(self.name, pretrained=True, num_classes=0)
        except Exception as error:  # timm, the Hub client and its HTTP library each have their own
            cause = (str(error) or type(error).__name__).splitlines()[0]
            raise CurateError(f"Cannot load the encoder {self.name}: {cause}. --cameras none does without.") from error
        return model.eval().to(self.device).to(memory_format=torch.channels_last)

    def features(self, film: Film, fps: float, frames: np.ndarray) -> np.ndarray:
        """(frames, n)."""
        length = film.length
        count = min(length, max(FEWEST, round(PER_SECOND * length / fps)))
        encoded = np.linspace(0, length - 1, count).round().astype(int)
        key = self.name, SIZE, film.content_key, length, count
        values = cached("features", key, lambda: self._encode(film, encoded)).astype(np.float32)
        place = np.interp(frames, encoded, np.arange(count))
        share = (place % 1)[:, None].astype(np.float32)
        return (1 - share) * values[place.astype(int)] + share * values[np.ceil(place).astype(int)]

    @torch.no_grad()
    def _encode(self, film: Film, frames: np.ndarray) -> np.ndarray:
        settings, parts = self._model.pretrained_cfg, []
        size = settings["input_size"][-1] if settings.get("fixed_input_size") else SIZE
        mean, deviation = (torch.tensor(settings[name], device=self.device)[:, None, None] for name in ("mean", "std"))
        for start in range(0, len(frames), BATCH):
            pixels = torch.from_numpy(film.pictures(frames[start : start + BATCH], size)).to(self.device)
            parts.append(self._model((pixels.permute(0, 3, 1, 2) / 255 - mean) / deviation).half().cpu())
        return torch.cat(parts).numpy()
