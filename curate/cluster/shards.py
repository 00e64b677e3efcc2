"""Handing shards to Ray's workers, and to others when a worker dies."""

import heapq
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from curate.cluster.journal import Journal
from curate.errors import CurateError
from curate.executor import Executor, R, T
from curate.feedback import note

SHARDS, LARGEST_SHARD = 64, 256  # as many shards, unless that gives one more items than this
AHEAD = 4  # shards for each worker that may be done before an earlier one is
TRIES = 3
PATIENCE_SECONDS = 30


@ray.remote
class _Worker:
    def load(self, work: Callable, cache: str | None) -> None:
        """Once, so that a model is too."""
        os.environ.update({"CURATE_CACHE": cache} if cache else {})
        self._work = work

    def run(self, shard: Sequence) -> list:
        return list(self._work(shard))


class OnRay(Executor):
    """Workers stay for as long as the work is the same. One gets shards only once it has found room and loaded it."""

    remote = True

    def __init__(self) -> None:
        self._work: Any = None
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, int | None]] = {}  # by awaited result: the worker and its shard, if any

    def dismiss(self) -> None:
        for worker in [*self._idle, *(worker for worker, _ in self._busy.values())]:
            ray.kill(worker)
        self._work, self._idle, self._busy = None, [], {}

    def over(
        self,
        work: Callable[[Sequence[T]], Iterable[R]],
        items: Sequence[T],
        *,
        gpu: bool = False,
        inputs: Callable[[], Any] | None = None,
    ) -> Iterator[R]:
        if work is not self._work or any(number is not None for _, number in self._busy.values()):
            self.dismiss()
            self._work, self._sent = work, _send(work)
        size = min(LARGEST_SHARD, -(-len(items) // SHARDS) or 1)
        shards = [items[start : start + size] for start in range(0, len(items), size)]
        journal = Journal(inputs and (inputs(), items))
        waiting = [number for number in range(len(shards)) if number not in journal]
        if len(waiting) < len(shards):
            note(f"Resuming: {len(shards) - len(waiting)} of {len(shards)} shards were already done.")
        self._needs, room = _resources(gpu)
        for _ in range(min(room, len(waiting)) - len(self._idle) - len(self._busy)):
            self._hire()
        deaths: Counter[int | None] = Counter()
        for due in range(len(shards)):
            while due not in journal:
                while self._idle and waiting and waiting[0] < due + AHEAD * room:
                    worker, number = self._idle.pop(), heapq.heappop(waiting)
                    self._busy[worker.run.remote(shards[number])] = worker, number
                self._collect(journal, waiting, deaths, room)
            yield from journal.take(due)
        journal.discard()

    def _hire(self) -> None:
        worker = _Worker.options(**self._needs).remote()  # type: ignore[attr-defined]
        cache = os.environ.get("CURATE_CACHE")
        self._busy[worker.load.remote(self._sent, cache and os.path.abspath(cache))] = worker, None

    def _collect(self, journal: Journal, waiting: list[int], deaths: Counter[int | None], room: int) -> None:
        result = self._next_result()
        worker, number = self._busy.pop(result)
        try:
            value = ray.get(result)
        except RayTaskError as error:
            ray.kill(worker)
            journal.discard()  # whatever mends this may change the other shards too
            if isinstance(error.cause, CurateError):
                raise CurateError(f"On a Ray worker: {error.cause}") from None
            raise CurateError(
                f"A Ray worker failed: {(str(error.cause).strip() or repr(error.cause)).splitlines()[-1]}. "
                "Every node needs this curate with its extras and plug-ins, and the dataset at the same path."
            ) from error
        except RayError as error:  # the worker, or its node, is gone
            deaths[number] += 1
            if deaths[number] >= TRIES * (room if number is None else 1):
                raise CurateError(
                    f"Ray's workers keep dying: {str(error).strip().splitlines()[0]} Check their memory and logs. "
                    "The same command then resumes."
                ) from error
            ray.kill(worker)
            self._hire()
            if number is not None:
                note("A Ray worker died. Its shard is being redone.")
                heapq.heappush(waiting, number)
        else:
            self._idle.append(worker)
            if number is not None:
                journal.put(number, value)

    def _next_result(self) -> Any:
        started, told = time.monotonic(), False
        while not (done := ray.wait(list(self._busy), timeout=1)[0]):
            starting = all(number is None for _, number in self._busy.values())
            if starting and not told and (told := time.monotonic() - started > PATIENCE_SECONDS):
                note("Still waiting for Ray to start a worker. `ray status` shows whether the cluster is full.")
        return done[0]


def _send(work: Callable) -> Any:
    try:
        return ray.put(work)
    except TypeError as error:
        raise CurateError(
            f"The work cannot be sent to Ray: {error.__cause__ or error}. A scorer or model must be picklable."
        ) from error


def _resources(gpu: bool) -> tuple[dict[str, float], int]:
    """What a worker needs, and how many fit: a GPU each with its share of the cores, or else a core each."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if gpu and (having := [node for node in nodes if node.get("GPU", 0) >= 1]):
        share = min(node.get("CPU", 0) // node["GPU"] for node in having)
        return {"num_gpus": 1, "num_cpus": share}, sum(int(node["GPU"]) for node in having)
    return {"num_cpus": 1}, max(1, sum(int(node.get("CPU", 0)) for node in nodes))
