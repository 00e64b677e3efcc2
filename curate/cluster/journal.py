"""Finished shards, kept on the driver until all are, so that an interrupted run resumes."""

import pickle
import shutil
from typing import Any

import xxhash
from ray import cloudpickle

from curate.cache import folder, program_stamp, replacing


class Journal:
    def __init__(self, inputs: Any) -> None:
        """Without `inputs`, shards wait in memory alone. A function among them counts with all that it closes over."""
        self._results: dict[int, list] = {}
        self._folder = None
        if inputs:
            self._folder = folder("shards") / xxhash.xxh3_128_hexdigest(cloudpickle.dumps((program_stamp(), inputs)))
        self._stored = {int(path.stem) for path in self._folder.glob("*.shard")} if self._folder else set()

    def __contains__(self, number: int) -> bool:
        return number in self._results or number in self._stored

    def put(self, number: int, results: list) -> None:
        self._results[number] = results
        if self._folder:
            with replacing(self._folder / f"{number}.shard") as path:
                path.write_bytes(cloudpickle.dumps(results))
                self._folder.chmod(0o700)  # these are unpickled, so nobody else may write them

    def take(self, number: int) -> list:
        if number in self._results or not self._folder:
            return self._results.pop(number)
        return pickle.loads((self._folder / f"{number}.shard").read_bytes())

    def discard(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
