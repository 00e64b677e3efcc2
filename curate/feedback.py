"""Notes and progress. Both go to stderr, so that stdout holds results alone."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 1.5

log = logging.getLogger("curate")
note = log.warning


def track(items: Iterable[T], description: str, total: int | None, unit: str) -> Iterator[T]:
    """Yield the items, with a progress bar once the work has proved long."""
    remaining, started = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > QUIET_SECONDS and log.isEnabledFor(logging.WARNING):
            from tqdm import tqdm

            interval = 0.2 if sys.stderr.isatty() else 10
            yield from tqdm(remaining, description, total, leave=False, unit=unit, initial=done, mininterval=interval)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
