"""Expensive arrays, kept in the user's cache folder under a hash of what they were made from."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from curate.dataset.transaction import writing
from curate.labels.manifest import fingerprint


def cached(kind: str, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A file appears whole or not at all, so an interrupted run resumes where it stopped."""
    name = fingerprint(key)
    path = (
        Path(os.environ.get("CURATE_CACHE") or user_cache_path("curate", appauthor=False))
        / kind
        / name[:2]
        / f"{name}.npy"
    )
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    values = compute()
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.save(Path(scratch, path.name), values)
            os.replace(Path(scratch, path.name), path)
    return values
