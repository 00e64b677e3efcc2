"""Carrying out comparisons: several at a time, within the budget, and never paying twice for a reply."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from curate.errors import CurateError
from curate.labels.manifest import fingerprint
from curate.preference.spear import protocol
from curate.preference.spear.endpoint import Endpoint, Failed, Passing
from curate.preference.spear.ledger import FAILED, PLANNED, Frame, Ledger, Pair

ATTEMPTS = 6
FIRST_WAIT, LONGEST_WAIT = 1.0, 300  # seconds; the wait doubles with each attempt
FAILURES_IN_A_ROW = 4  # comparisons that get no reply, even on retries, and so end the run


class _Stopped(Exception):
    """The budget is spent, or the run is ending."""


class Asker:
    """`tasks` has the text for each subject, and `budget` counts all requests ever sent about these subjects."""

    def __init__(
        self,
        endpoint: Endpoint,
        ledger: Ledger,
        tasks: Mapping[str, str],
        image: Callable[[Frame], bytes],
        budget: int,
        concurrency: int,
    ) -> None:
        self._endpoint, self._ledger, self._tasks, self._image = endpoint, ledger, tasks, image
        self._concurrency, self._lock, self._ending = concurrency, threading.Lock(), threading.Event()
        self._underway: dict[str, threading.Lock] = {}
        self._calm_until, self._failures, self._reached = 0.0, 0, False
        self.budget, self.left = budget, budget - sum(ledger.requests[subject] for subject in tasks)
        self.sent = self.replies = 0
        self.failure: Failed | None = None  # the latest
        self.on_reply: Callable[[], object] = lambda: None

    def compare(self, pairs: Sequence[Pair]) -> None:
        """The outcomes go to the ledger. Those that the budget or an interruption cuts short stay planned."""
        for pair in pairs:
            if self._ledger.outcomes.get(pair) != PLANNED:
                self._ledger.record(pair=pair, outcome=PLANNED)
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                list(pool.map(self._settle, pairs))
            except BaseException:
                self._ending.set()  # the replies that are on their way are still saved
                raise

    def _settle(self, pair: Pair) -> None:
        try:
            with suppress(_Stopped):
                outcome = self._outcome(pair)
                self._record(outcome == "unreadable", pair=pair, outcome=outcome)
        except BaseException:
            self._ending.set()
            raise

    def _record(self, cut: bool, **event: Any) -> None:
        self._ledger.record(**event, **{"cut_at": self._ledger.max_tokens} if cut else {})

    def _outcome(self, pair: Pair) -> str:
        if self._ending.is_set():
            raise _Stopped
        task, images = self._tasks[pair[0].subject], [self._image(frame) for frame in pair]
        try:
            seen = [self._reply(protocol.describing(task, image), pair) for image in images]
            straight = swapped = protocol.verdict(self._reply(protocol.comparing(task, images, seen), pair))
            if protocol.ANSWERS[straight]:  # otherwise the other order could not make an answer of it
                swapped = protocol.verdict(self._reply(protocol.comparing(task, images[::-1], seen[::-1]), pair))
        except Failed as failure:
            with self._lock:
                self.failure, self._failures = failure, self._failures + 1
                if self._failures >= FAILURES_IN_A_ROW:
                    raise self.giving_up() from None
            return FAILED
        self._failures = 0
        return protocol.outcome(straight, swapped)

    def giving_up(self) -> CurateError:
        return CurateError(
            f"Gave up on {self._endpoint.url}: {self.failure}. The answers so far are saved, and the same command "
            "carries on from them."
        )

    def _reply(self, messages: protocol.Messages, pair: Pair) -> str:
        request = fingerprint(messages)
        with self._underway.setdefault(request, threading.Lock()):  # two comparisons may need one description
            if request not in self._ledger.replies:
                reply, cut = self._with_retries(messages, pair[0].subject)
                self._record(cut, request=request, reply=reply)
                with self._lock:
                    self.replies += 1
                    self.on_reply()
        return self._ledger.replies[request]

    def _with_retries(self, messages: protocol.Messages, subject: str) -> tuple[str, bool]:
        for attempt in range(ATTEMPTS):
            self._spend(subject)
            try:
                reply = self._endpoint.send(messages)
                self._reached = True
                return reply
            except Passing as trouble:
                self.failure = trouble
                if not trouble.sent:
                    self._count(subject, -1)
                self._reached |= trouble.sent
                if not self._reached or trouble.wait > LONGEST_WAIT:
                    raise self.giving_up() from None
                # All threads hold back, or each would spend a request to learn of the same rate limit.
                wait = trouble.wait or FIRST_WAIT * 2**attempt
                self._calm_until = max(self._calm_until, time.monotonic() + wait)
        raise Failed(self.failure)

    def _spend(self, subject: str) -> None:
        while self.left > 0 and (wait := self._calm_until - time.monotonic()) > 0 and not self._ending.wait(wait):
            pass
        self._count(subject, 1)

    def _count(self, subject: str, requests: int) -> None:
        """A request is on record before it leaves, so that not even a kill lets the budget be passed."""
        with self._lock:
            if requests > 0 and (self.left <= 0 or self._ending.is_set()):
                raise _Stopped
            self._ledger.record(sent=requests, subject=subject)
            self.left, self.sent = self.left - requests, self.sent + requests
