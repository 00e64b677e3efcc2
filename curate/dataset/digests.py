"""Hashes of each episode's columns, by which it is recognised and changes to it are noticed."""

import struct
from collections.abc import Iterable

import numpy as np
import xxhash

from curate.dataset.frames import Frames
from curate.dataset.signals import CORE_COLUMNS, SignalColumn


def identity_keys(columns: list[SignalColumn]) -> list[str]:
    """The core columns where there are any, so that adding a feature leaves identities as they are."""
    keys = sorted(column.key for column in columns)
    return [key for key in keys if key in CORE_COLUMNS] or keys


class Digests:
    """Of the values as float32, which survive renumbering, merging and conversion."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._by_key: dict[str, list[bytes]] = {key: [] for key in sorted(keys)}
        self._count = 0

    def of(self, frames: Frames) -> list[bytes]:
        columns = (np.ascontiguousarray(frames.columns.get(key, ()), dtype="<f4") for key in self._by_key)
        return [xxhash.xxh3_64_digest(values.data) for values in columns]

    def keep(self, own: list[bytes]) -> None:
        self._count += 1
        for digests, digest in zip(self._by_key.values(), own, strict=True):
            digests.append(digest)

    def add(self, frames: Frames) -> None:
        self.keep(self.of(frames))

    def combine(self, keys: Iterable[str], *numbers: float) -> list[str]:
        """For each episode, one hash of those columns, in the order of their keys, and of the numbers."""
        columns = [self._by_key[key] for key in sorted(keys) if key in self._by_key]
        tail = [struct.pack(f"<{len(numbers)}d", *numbers)] * self._count
        return [xxhash.xxh3_64_hexdigest(b"".join(parts)) for parts in zip(*columns, tail, strict=True)]
