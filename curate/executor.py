"""Running work over many items: here, or in shards on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from curate.extras import require_extra

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 16


class Executor:
    """Works here, with all the items as one shard."""

    remote = False

    def over(
        self,
        work: Callable[[Sequence[T]], Iterable[R]],
        items: Sequence[T],
        *,
        gpu: bool = False,
        inputs: Callable[[], Any] | None = None,
    ) -> Iterable[R]:
        """What `work` yields for the items, in order. It must yield the same for any split of them into shards.

        `gpu` asks for one where there is one. `inputs` gives all that the results depend on, for work that has no cache
        of its own to resume from.
        """
        return work(items)

    def __reduce__(self) -> tuple:
        """A worker does its own work itself."""
        return Executor, ()


def open_executor(address: str | None) -> AbstractContextManager[Executor]:
    if address is None:
        return nullcontext(Executor())
    require_extra("ray", "ray")
    from curate.cluster.connection import connected

    return connected(address)


def cores() -> int:
    """Ray tells a worker its share through OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(MOST_THREADS, (share.isdecimal() and int(share)) or os.cpu_count() or 1)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small matrices. Beside other work, BLAS's spinning threads make those several times slower."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def in_threads(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """In order. Submits only a few items ahead, so that memory is bounded and a failure or interrupt stops the work."""
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
