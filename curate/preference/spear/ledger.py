"""All that was asked of one model at one endpoint: a JSON line for each event, appended as it happens."""

import json
import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from curate.dataset.transaction import writing

PLANNED, FAILED = "planned", "failed"


class Frame(NamedTuple):
    subject: str  # a fingerprint of the episode's footage and its task
    number: int


Pair = tuple[Frame, Frame]


class Ledger:
    def __init__(self, path: Path, max_tokens: int = 0) -> None:
        """A reply that a lower limit than `max_tokens` cut short is forgotten, so that it is asked for again."""
        self.path, self.max_tokens, self._lock = path, max_tokens, threading.Lock()
        self.requests: Counter[str] = Counter()  # by subject
        self.replies: dict[str, str] = {}  # by the fingerprint of their request
        self.outcomes: dict[Pair, str] = {}  # oldest first
        with writing(path.parent), suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError, KeyError, AttributeError):  # a line that a kill cut short
                    self._apply(json.loads(line))

    def _apply(self, event: dict[str, Any]) -> None:
        outgrown = (event.get("cut_at") or self.max_tokens) < self.max_tokens
        if "sent" in event:
            self.requests[event["subject"]] += event["sent"]
        elif "reply" in event:
            self.replies |= {} if outgrown else {event["request"]: event["reply"]}
        else:
            first, second = event["pair"]
            self.outcomes[Frame(*first), Frame(*second)] = PLANNED if outgrown else event["outcome"]

    def record(self, **event: Any) -> None:
        with self._lock, writing(self.path.parent):
            # The newline comes first, to end any line that was cut short.
            with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(b"\n" + json.dumps(event).encode())
            self._apply(event)
