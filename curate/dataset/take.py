"""An episode, as a model's `batch` is given it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curate.dataset.pictures import Film


@dataclass
class Take:
    root: Path
    index: int
    length: int
    task: str
    columns: dict[str, np.ndarray]  # state, environment and action, each (length, n)
    films: dict[str, Film]  # by camera; film.pictures(frames, size) decodes it
    key: tuple  # changes whenever any of these does
