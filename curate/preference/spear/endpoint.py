"""One request to the OpenAI-compatible server that the user named, and to no other."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from curate.errors import CurateError

OPENAI, OPENAI_KEY = "https://api.openai.com/", "OPENAI_API_KEY"
# The client adds others from the environment, such as an OpenAI organisation or a gateway's token.
HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
PASSING = {408, 409, 425, 429}  # statuses under 500 that are worth another try
PARTICULAR = {400, 413, 422}  # and those that may concern this request alone
LONGEST_CAUSE = 300


class Failed(Exception):
    """This request got no usable reply. Others still may."""


@dataclass
class Passing(Failed):
    """It is worth trying again."""

    cause: str
    wait: float = 0  # seconds, if the server named them
    sent: bool = True

    def __str__(self) -> str:
        return self.cause


def checked_url(endpoint: str) -> str:
    """The message does not repeat it, in case it holds a secret."""
    with suppress(ValueError):
        parts = urlsplit(endpoint)
        plain = not re.search(r"[\s@?#\\]", endpoint) and endpoint.isprintable()
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix('/chat/completions')}"
    raise CurateError(
        "--endpoint takes a base URL such as http://localhost:8000/v1, with no password or query. "
        "A key goes in an environment variable, named with --key-env."
    )


def key_variable(url: str, named: str | None) -> str | None:
    """A key goes only where the user pairs it with an endpoint, or to the provider that it is named after."""
    if named is None:
        return OPENAI_KEY if f"{url}/".startswith(OPENAI) else None
    if not os.environ.get(named, "").strip():  # not repeated, since it may be the key itself
        raise CurateError("--key-env takes the name of an environment variable that holds the key, and this is none.")
    return named


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost"


class Endpoint:
    def __init__(self, url: str, model: str, variable: str | None, timeout: float, max_tokens: int) -> None:
        import openai

        self.url, self._model, self._variable, self._timeout = checked_url(url), model, variable, timeout
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if variable and not re.fullmatch(r"[!-~]+", self._key):
            raise CurateError(f"{variable} is empty, or has characters that no key has. Set it to the key.")
        self._max_tokens, self._reasons = max_tokens, False
        # A redirect, or a proxy in front of a local server, would take the frames to a host that nobody named.
        transport = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=not is_local(self.url), event_hooks={"request": [self._set_headers]}
        )
        self._client = openai.OpenAI(
            base_url=self.url, api_key="unused", timeout=timeout, max_retries=0, http_client=transport
        )

    def close(self) -> None:
        self._client.close()

    def _set_headers(self, request: Any) -> None:
        for name in {name.lower() for name in request.headers} - HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _without_key(self, text: str) -> str:
        """Servers quote the key in their errors. Local ones take dummies such as "1", which are left alone."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def send(self, messages: Any) -> tuple[str, bool]:
        """One HTTP request: the reply, and if it was cut short. Raises CurateError if no other would fare better."""
        import openai

        reasons = self._reasons
        limits: dict[str, Any] = {"max_tokens": self._max_tokens, "temperature": 0}
        limits = {"max_completion_tokens": self._max_tokens} if reasons else limits
        try:
            reply = self._client.chat.completions.create(model=self._model, messages=messages, **limits)
            choice = reply.choices[0]
            text, cut_off = choice.message.content or "", choice.finish_reason == "length"
            text = self._without_key(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout"):
                raise Passing(f"it cannot be reached ({error.__cause__})", sent=False) from None
            late = isinstance(error, openai.APITimeoutError)
            raise Passing(f"no reply came within --timeout {self._timeout:g}" if late else "it hung up") from None
        except openai.APIStatusError as error:
            if error.status_code == 400 and error.param in ("max_tokens", "temperature") and not reasons:
                self._reasons = True  # OpenAI's reasoning models take neither, and other servers know no other limit
                raise Passing(f"it refused {error.param}") from None
            raise self._refusal(error) from None
        except (openai.APIError, ValueError, AttributeError, TypeError, LookupError):
            raise Failed("its reply is not a chat completion") from None
        if cut_off and not text.strip():
            raise Failed(f"the model used up --max-tokens {self._max_tokens} before it replied")
        return text, cut_off

    def _refusal(self, error: Any) -> Exception:
        status = error.status_code
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or ""
        cause = f"it answered {status} ({' '.join(self._without_key(str(said)).split())[:LONGEST_CAUSE]})"
        if (status in PASSING or status >= 500) and error.code != "insufficient_quota":
            wait = error.response.headers.get("retry-after", "")
            return Passing(cause, float(wait) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait) else 0)
        if status in PARTICULAR:
            return Failed(cause)
        if status < 400:
            return CurateError(f"{self.url} redirects elsewhere, and curate does not follow. Give the final address.")
        keys = f"Check the key in {self._variable}." if self._variable else "Name the key's variable with --key-env."
        place = "Check --model, and --endpoint, which usually ends in /v1."
        advice = {401: keys, 403: keys, 404: place, 405: place}.get(status, "Check your account with its provider.")
        return CurateError(f"Cannot use {self.url}: {cause}. {advice}")
