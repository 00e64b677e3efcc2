"""The exceptions that callers and plug-ins deal with."""

import difflib
from collections.abc import Iterable


class CurateError(Exception):
    """Bad input, or a write that could not be made. The message names the cause and the next step."""


class Undefined(Exception):
    """Raised by a scorer when an episode has no value. The message becomes the episode's reason."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise CurateError(f"{option} takes one of {', '.join(choices)}; got {value!r}.")
