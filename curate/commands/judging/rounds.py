"""Rounds of choosing and asking, carried on from whatever was asked before."""

import logging
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from tqdm import tqdm

from curate.commands.judging.scenes import Pool
from curate.dataset.hub.record import copies_folder
from curate.dataset.transaction import writing
from curate.errors import CurateError
from curate.feedback import QUIET_SECONDS, counted, log, note
from curate.labels.manifest import fingerprint
from curate.preference.spear import protocol
from curate.preference.spear.asking import Asker
from curate.preference.spear.ledger import PLANNED, Ledger, Pair
from curate.preference.spear.trial import Trial

HOPELESS, HOPELESS_SHARE = 48, 25  # abstentions in a row that end the spending: so many, or the budget over this


def _folder() -> Path:
    """Beside the working copies, not in the cache: answers cost money, and a cache may be deleted."""
    return copies_folder().with_name("answers")


def ledger_of(url: str, model: str, max_tokens: int = 0) -> Ledger:
    return Ledger(_folder() / f"{fingerprint(protocol.VERSION, url, model)}.jsonl", max_tokens)


@contextmanager
def sole_use(url: str, model: str, subjects: Collection[str], max_tokens: int) -> Iterator[Ledger]:
    """Two runs at once would ask the same questions, and each spend the budget."""
    path = _folder() / f"{fingerprint(url, model, sorted(subjects))}.lock"
    with ExitStack() as held:
        with writing(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(path).acquire(blocking=False))
            except Timeout:
                raise CurateError("Another `curate judge` is asking this model about this dataset. Wait.") from None
        yield ledger_of(url, model, max_tokens)


def outcomes_about(ledger: Ledger, subjects: Collection[str]) -> dict[Pair, str]:
    return {pair: outcome for pair, outcome in ledger.outcomes.items() if all(f.subject in subjects for f in pair)}


class Rounds:
    def __init__(self, pool: Pool, ledger: Ledger, seed: int) -> None:
        self.trial = Trial(pool.features, pool.patches, pool.tasks, pool.held, seed)
        self._frames, self._ledger = pool.frames, ledger
        self._places = {frame: place for place, frame in enumerate(pool.frames)}

    def _outcomes(self, among: Collection[str]) -> dict[Pair, str]:
        saved = self._ledger.outcomes.items()
        return {pair: outcome for pair, outcome in saved if outcome in among and all(f in self._places for f in pair)}

    def answers(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs, by their frames' places in the pool, and the answer to each."""
        done = self._outcomes(protocol.ANSWERS)
        pairs = np.array([[self._places[frame] for frame in pair] for pair in done], int).reshape(-1, 2)
        return pairs, np.array([protocol.ANSWERS[outcome] for outcome in done.values()], int)

    def abstentions(self) -> dict[str, int]:
        counts = Counter(self._outcomes(protocol.ANSWERS).values())
        return {outcome: counts[outcome] for outcome, answer in protocol.ANSWERS.items() if not answer}

    def run(self, asker: Asker) -> None:
        hopeless = max(HOPELESS, asker.budget // HOPELESS_SHARE)
        style = {"leave": False, "delay": QUIET_SECONDS, "mininterval": 0.2 if sys.stderr.isatty() else 10}
        quiet = not log.isEnabledFor(logging.WARNING)
        with tqdm(desc="Asking", total=max(0, asker.left), unit="request", disable=quiet, **style) as bar:
            asker.on_reply = lambda: bar.update(asker.sent - bar.n)
            asker.compare(list(self._outcomes([PLANNED])))
            while asker.left >= protocol.REQUESTS:
                pairs, answers = self.answers()
                if len(answers) >= hopeless and not answers[-hopeless:].any():
                    note(f"Stopped with {counted(asker.left, 'request')} left: {hopeless} abstentions came in a row.")
                    break
                if self.trial.is_untestable(pairs, answers):
                    note(f"Stopped with {counted(asker.left, 'request')} left: the held-out episodes are used up.")
                    break
                if not len(batch := self.trial.next_batch(pairs, answers, asker.left // protocol.REQUESTS)):
                    break
                asker.compare([(self._frames[first], self._frames[second]) for first, second in batch])
        if asker.failure and not asker.replies:
            raise asker.giving_up()
