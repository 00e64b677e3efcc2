"""Expensive arrays, kept in the user's cache folder under a hash of what they were made from."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from curate.dataset.files import Stamp, stamp
from curate.dataset.transaction import writing
from curate.labels.manifest import fingerprint


def folder(kind: str) -> Path:
    return Path(os.environ.get("CURATE_CACHE") or user_cache_path("curate", appauthor=False)) / kind


@cache
def program_stamp() -> list[Stamp]:
    """For results that any change to curate may change."""
    return [stamp(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file appears whole or not at all, so an interrupted run resumes where it stopped."""
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            yield Path(scratch, path.name)
            os.replace(Path(scratch, path.name), path)


def cached(kind: str, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
    name = fingerprint(key)
    path = folder(kind) / name[:2] / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    values = compute()
    with replacing(path) as scratch:
        np.save(scratch, values)
    return values
