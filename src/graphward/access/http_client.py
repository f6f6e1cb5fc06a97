"""Requests to one model of an inference server: paced, retried, and discreet about the token."""

import ipaddress
import json
import os
import re
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from graphward.core import progress
from graphward.core.errors import InputError, RunError

_MODEL_PATH = re.compile(r"(.*/v2/models/[^/]+(?:/versions/[^/]+)?)(?:/infer|/ready)?/?")
_FIRST_PAUSE = 0.25
# With doubling pauses, a busy server gets about a minute, and one that is gone four seconds.
_RETRIES_WHEN_BUSY, _RETRIES_WHEN_GONE = 8, 4
_LONGEST_PAUSE = 120.0


class RefusedError(RunError):
    """The server answered with a status other than success."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _TransientError(Exception):
    """A failure that waiting may cure. `error` is raised once `retries` have not cured it."""

    def __init__(self, error: RunError, retries: int, asked_pause: float = 0.0) -> None:
        self.error, self.retries, self.asked_pause = error, retries, asked_pause


def _failure(state: RetryCallState) -> _TransientError:
    return cast(_TransientError, state.outcome and state.outcome.exception())


def _pause(state: RetryCallState) -> float:
    return max(wait_exponential(_FIRST_PAUSE)(state), _failure(state).asked_pause)


def _gives_up(state: RetryCallState) -> bool:
    return state.attempt_number > _failure(state).retries or state.upcoming_sleep > _LONGEST_PAUSE


def is_url(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def model_url(text: str) -> httpx.URL:
    # No message repeats the URL before it is known to hold no secret.
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        raise InputError("The model's URL is malformed. Check its host and port.") from None
    if url.userinfo or url.query:
        raise InputError(
            "The model's URL holds a user name, a password or a query, which would end up in "
            "records. Remove it, and put the token in the environment variable GRAPHWARD_TOKEN."
        )
    found = _MODEL_PATH.fullmatch(url.path)
    if not found or not url.host or not 0 < (url.port or 1) < 2**16:
        raise InputError(
            "The URL does not name a model of the Open Inference Protocol. Write it as "
            "http://HOST:PORT/v2/models/NAME."
        )
    return url.copy_with(path=found[1], fragment=None)


def is_loopback(url: httpx.URL) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host).is_loopback
    return url.host == "localhost"


def _asked_pause(response: httpx.Response) -> float:
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0.0


class InferenceClient:
    def __init__(
        self, url: httpx.URL, token_variable: str, timeout: float, max_rate: float | None
    ) -> None:
        self.url, self.timeout, self._variable = url, timeout, token_variable
        self._token = os.environ.get(token_variable, "").strip().removeprefix("Bearer ")
        if self._token and not (self._token.isascii() and self._token.isprintable()):
            raise InputError(f"{token_variable} holds characters that no token has. Set it again.")
        if self._token and url.scheme != "https" and not is_loopback(url):
            raise InputError(
                f"{token_variable} would travel to {url.host} unencrypted. Use an https URL, or "
                "forward the port to this machine."
            )
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        self._http = httpx.Client(headers=headers, timeout=timeout, trust_env=not is_loopback(url))
        weakref.finalize(self, self._http.close)
        self._interval, self._next_start = 1 / max_rate if max_rate else 0.0, 0.0

    def quoted(self, text: object) -> str:
        """The server's words, shortened, and without the token if it was echoed."""
        text = str(text)
        for spelling in (self._token, json.dumps(self._token)[1:-1].replace("/", "\\/")):
            text = text.replace(spelling, "[token]") if spelling else text
        return " ".join(text.split())[:200]

    def _exchange(self, body: bytes | None, most_bytes: int) -> tuple[httpx.Response, bytes]:
        time.sleep(max(self._next_start - time.monotonic(), 0))
        started = time.monotonic()
        self._next_start = started + self._interval
        method, url = ("GET", str(self.url)) if body is None else ("POST", f"{self.url}/infer")
        headers = {} if body is None else {"Content-Type": "application/json"}
        content = bytearray()
        with self._http.stream(method, url, content=body, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > most_bytes:
                    raise RunError(f"{self.url} sent a far larger answer than was asked for.")
                if time.monotonic() - started > self.timeout:
                    raise httpx.ReadTimeout("The answer trickles.")
        return response, bytes(content)

    def request(self, message: Any = None, most_bytes: int = 2**22) -> Any:
        """The answer to an inference request or, without one, the model's metadata."""
        body = None if message is None else json.dumps(message, separators=(",", ":")).encode()
        retrying = Retrying(
            retry=retry_if_exception_type(_TransientError),
            wait=_pause,
            stop=_gives_up,
            before_sleep=lambda state: progress.report(
                f"Waiting {state.upcoming_sleep:.1f} s for the server"
            ),
            sleep=time.sleep,
            reraise=True,
        )
        try:
            return retrying(self._attempt, body, most_bytes)
        except _TransientError as last:
            raise last.error from None

    def _attempt(self, body: bytes | None, most_bytes: int) -> Any:
        try:
            response, content = self._exchange(body, most_bytes)
        except httpx.TimeoutException:
            # Not retried: the server may yet answer, and that would go uncounted.
            raise RunError(
                f"{self.url} gave no answer within {self.timeout:g} seconds. Raise --timeout, "
                "or lower --batch-size."
            ) from None
        except httpx.HTTPError as error:
            gone = RunError(
                f"Cannot reach {self.url} ({self.quoted(error).rstrip('.')}). Check that the "
                "server is running."
            )
            raise _TransientError(gone, 0 if body is None else _RETRIES_WHEN_GONE) from None
        if response.is_success:
            return self._parsed(content)
        refusal = self._refusal(response, content)
        if response.status_code != 429 and not response.is_server_error:
            raise refusal
        # A plain 500 is mostly the model's own exception, which waiting does not cure.
        retries = _RETRIES_WHEN_GONE if response.status_code == 500 else _RETRIES_WHEN_BUSY
        raise _TransientError(refusal, retries, _asked_pause(response))

    def _parsed(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise RunError(
                f"{self.url} answered with something other than JSON: "
                f"{self.quoted(content.decode(errors='replace'))!r}. Check that the URL is the "
                "model's own, and not a login page."
            ) from None

    def _refusal(self, response: httpx.Response, content: bytes) -> RefusedError:
        status = response.status_code
        fixes = {
            401: f"Put a valid token in the environment variable {self._variable}.",
            403: f"Put a token that may use this model in {self._variable}.",
            404: "Check the model's name and version.",
            413: "Raise the server's limit on the size of a request.",
            429: "Lower --max-rate, or raise the server's limit.",
        }
        fix = fixes.get(status, "See the server's log.")
        if 300 <= status < 400:
            fix = "Redirects are not followed, so give the model's final URL."
        words = self.quoted(content.decode(errors="replace"))
        told = f"{self.url} answered with status {status}" + (f": {words}" if words else "")
        return RefusedError(f"{told.rstrip('.')}. {fix}", status)
