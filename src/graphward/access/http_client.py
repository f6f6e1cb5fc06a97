"""Requests to one model of an inference server: paced, retried, and discreet about secrets."""

import ipaddress
import json
import re
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from graphward.access.http_headers import SecretHeaders
from graphward.core import progress
from graphward.core.errors import InputError, RunError

_MODEL_PATH = re.compile(r"(.*/v2/models/[^/]+(?:/versions/[^/]+)?)(?:/infer|/ready)?/?")
_FIRST_PAUSE = 0.25
# With doubling pauses, a busy server gets about a minute, and one that is gone four seconds.
_RETRIES_WHEN_BUSY, _RETRIES_WHEN_GONE = 8, 4
_LONGEST_PAUSE = 120.0
_JSON_LENGTH = "Inference-Header-Content-Length"  # where binary tensors follow the JSON


class RefusedError(RunError):
    """The server answered with a status other than success. Never show its raw `words`."""

    def __init__(self, message: str, status: int, words: str = "") -> None:
        super().__init__(message)
        self.status, self.words = status, words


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
        self, url: httpx.URL, headers: SecretHeaders, timeout: float, max_rate: float | None
    ) -> None:
        self.url, self.timeout, self.headers = url, timeout, headers
        if headers.secret_names and url.scheme != "https" and not is_loopback(url):
            raise InputError(
                f"The header {headers.secret_names[0]}, from {headers.token_variable} or --header, "
                f"would travel to {url.host} unencrypted. Use an https URL, or forward the port to "
                "this machine."
            )
        try:
            trusted = httpx.create_ssl_context(trust_env=url.scheme == "https")
        except OSError as error:
            raise InputError(
                f"Cannot read the certificates that SSL_CERT_FILE names ({error.strerror}). Give "
                "it the path of a PEM file."
            ) from None
        # Loopback skips the environment's proxies, and keeps its certificates.
        self._http = httpx.Client(
            headers=headers.values, timeout=timeout, verify=trusted, trust_env=not is_loopback(url)
        )
        weakref.finalize(self, self._http.close)
        self._interval, self._next_start = 1 / max_rate if max_rate else 0.0, 0.0

    def quoted(self, text: object) -> str:
        """The server's words, shortened, and without any secret that it echoed."""
        return " ".join(self.headers.removed_from(str(text)).split())[:200]

    def _exchange(
        self, body: bytes | None, binary: bytes, most_bytes: int
    ) -> tuple[httpx.Response, bytes]:
        time.sleep(max(self._next_start - time.monotonic(), 0))
        started = time.monotonic()
        self._next_start = started + self._interval
        method, url = ("GET", str(self.url)) if body is None else ("POST", f"{self.url}/infer")
        headers = {} if body is None else {"Content-Type": "application/json"}
        if body and binary:
            headers = {"Content-Type": "application/octet-stream", _JSON_LENGTH: str(len(body))}
            body += binary
        content = bytearray()
        with self._http.stream(method, url, content=body, headers=headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > most_bytes:
                    raise RunError(f"{self.url} sent a far larger answer than was asked for.")
                if time.monotonic() - started > self.timeout:
                    raise httpx.ReadTimeout("The answer trickles.")
        return response, bytes(content)

    def request(
        self, body: bytes | None = None, binary: bytes = b"", most_bytes: int = 2**22
    ) -> tuple[Any, bytes]:
        """The JSON and the binary data that answer a request or, without one, the metadata."""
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
            return retrying(self._attempt, body, binary, most_bytes)
        except _TransientError as last:
            raise last.error from None

    def _attempt(self, body: bytes | None, binary: bytes, most_bytes: int) -> tuple[Any, bytes]:
        try:
            response, content = self._exchange(body, binary, most_bytes)
        except httpx.TimeoutException:
            # Not retried: the server may yet answer, and that would go uncounted.
            raise RunError(
                f"{self.url} gave no answer within {self.timeout:g} seconds. Raise --timeout, "
                "or lower --batch-size."
            ) from None
        except httpx.HTTPError as error:
            fix = "Check that the server is running."
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "If a private CA signed it, name the CA's PEM file in SSL_CERT_FILE."
            gone = RunError(f"Cannot reach {self.url} ({self.quoted(error).rstrip('.')}). {fix}")
            raise _TransientError(gone, 0 if body is None else _RETRIES_WHEN_GONE) from None
        if response.is_success:
            return self._parsed(response, content)
        refusal = self._refusal(response, content)
        if response.status_code != 429 and not response.is_server_error:
            raise refusal
        # A plain 500 is mostly the model's own exception, which waiting does not cure.
        retries = _RETRIES_WHEN_GONE if response.status_code == 500 else _RETRIES_WHEN_BUSY
        raise _TransientError(refusal, retries, _asked_pause(response))

    def _parsed(self, response: httpx.Response, content: bytes) -> tuple[Any, bytes]:
        try:
            length = int(response.headers.get(_JSON_LENGTH, 0)) or len(content)
            return json.loads(content[:length]), content[length:]
        except (ValueError, RecursionError):
            raise RunError(
                f"{self.url} answered with something other than JSON: "
                f"{self.quoted(content.decode(errors='replace'))!r}. Check that the URL is the "
                "model's own, and not a login page."
            ) from None

    def _refusal(self, response: httpx.Response, content: bytes) -> RefusedError:
        status, variable = response.status_code, self.headers.token_variable
        fixes = {
            401: f"Put a valid token in the environment variable {variable}, or use --header.",
            403: f"Put a token that may use this model in {variable}, or use --header.",
            404: "Check the model's name and version.",
            413: "Raise the server's limit on the size of a request.",
            429: "Lower --max-rate, or raise the server's limit.",
        }
        fix = fixes.get(status, "See the server's log.")
        if 300 <= status < 400:
            fix = "Redirects are not followed, so give the model's final URL."
        words = content.decode(errors="replace")
        told = f"{self.url} answered with status {status}: {self.quoted(words)}".rstrip(": .")
        return RefusedError(f"{told}. {fix}", status, words)
