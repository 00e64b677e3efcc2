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
        self.keys = sorted(keys)
        self._bytes, self._count = bytearray(), 0

    def of(self, frames: Frames) -> bytes:
        columns = (np.ascontiguousarray(frames.columns.get(key, ()), dtype="<f4") for key in self.keys)
        return b"".join(xxhash.xxh3_64_digest(values.data) for values in columns)

    def keep(self, own: bytes) -> None:
        self._bytes += own
        self._count += 1

    def to_array(self) -> np.ndarray:
        """(episodes, keys, bytes)."""
        return np.array(self._bytes, np.uint8).reshape(self._count, len(self.keys), 8)

    @classmethod
    def from_array(cls, keys: Iterable[str], array: np.ndarray) -> "Digests":
        digests = cls(keys)
        digests._bytes, digests._count = bytearray(array.tobytes()), len(array)
        return digests

    def add(self, frames: Frames) -> None:
        self.keep(self.of(frames))

    def combine(self, keys: Iterable[str], *numbers: float) -> list[str]:
        """For each episode, one hash of those columns, in the order of their keys, and of the numbers."""
        chosen = self.to_array()[:, [self.keys.index(key) for key in sorted(keys) if key in self.keys]]
        tail = struct.pack(f"<{len(numbers)}d", *numbers)
        return [xxhash.xxh3_64_hexdigest(own.tobytes() + tail) for own in chosen]
