"""Sends one request over HTTP. Its secrets go to its own host only, and stay out of errors and logs."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from urllib.parse import unquote, urlsplit

import httpx

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.secrets import mask_log_record
from brp.core.validation import is_loopback
from brp.files.containers import check_bytes

_LONGEST_WAIT_SECONDS = 120
_TIMEOUTS_PER_DOWNLOAD = 10
"""A whole download may last this many time-outs. A server that drips bytes never trips the time-out of one read."""
_not_before: dict[str, float] = {}
"""This holds, for each host, the time on the monotonic clock at which its Retry-After ends."""
_last_sent: dict[str, float] = {}
_MOST_REDIRECTS = 10
_SIGNS_OF_AN_END = ("content-length", "transfer-encoding")
_LONGEST_REFUSAL_BYTES = 2**16
_NO_PROXY: dict[str, None] = dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"])
_SHORT_SECRET = 6
_ssl_context = cache(httpx.create_ssl_context)

logging.getLogger("httpx").addFilter(mask_log_record)  # At INFO it logs each request's whole address.


@dataclass(frozen=True, repr=False)
class Request:
    url: httpx.URL
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    secrets: frozenset[str] = frozenset()
    """These texts, wherever in the request they are, may go only to the host of `url`."""
    pause_seconds: float = 0
    """At least this long must pass between the last request to the same host and this one."""

    def moved_to(self, url: httpx.URL) -> "Request":
        """Give the request for an address that a reply points to. Another host gets none of its headers."""
        where = redacted(str(url))
        if self.url.scheme == "https" and url.scheme != "https":
            raise PlatformError(Code.SOURCE_UNSAFE, f"the reply points from https to {where}, which is not encrypted")
        is_upgrade = url.scheme == "https" and url.port is None and self.url.port is None
        if url.host == self.url.host and (is_upgrade or (url.scheme, url.port) == (self.url.scheme, self.url.port)):
            return replace(self, url=url)
        text = unquote(unquote(str(url)))
        if self.body or any((each if len(each) >= _SHORT_SECRET else f"={each}") in text for each in self.secrets):
            raise PlatformError(Code.SOURCE_UNSAFE, f"the reply would send a secret or a body on to {where}")
        return Request(url, pause_seconds=self.pause_seconds)


@dataclass(frozen=True, repr=False)
class Reply:
    response: httpx.Response
    data: bytes

    @property
    def status(self) -> int:
        return self.response.status_code

    @property
    def is_whole(self) -> bool:
        """Say whether the reply gave its length or marked its end, so that httpx would have noticed a cut."""
        return self.status != httpx.codes.OK or any(each in self.response.headers for each in _SIGNS_OF_AN_END)


def redacted(url: str) -> str:
    """Cut an address down to its scheme, host and port, since a key may be in the credentials, path or query."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise PlatformError(Code.SETTING_INVALID, "a source's address is not an http or https URL") from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def source_fault(status: int | None) -> Code:
    """Choose the error code for an HTTP status. A status of None means that no answer came."""
    return Code.SOURCE_UNAVAILABLE if _may_pass(status) else Code.SOURCE_REFUSED


def download(url: str, timeout_seconds: float) -> bytes:
    redacted(url)  # It refuses anything but an http or https address.
    return send(Request(httpx.URL(url)), timeout_seconds).data


def send(
    request: Request,
    timeout_seconds: float,
    code_for: Callable[[int | None], Code] = source_fault,
    expected: Collection[int] = (),
) -> Reply:
    """Make one attempt at a request, and follow its redirects. Raise unless it succeeds or its status is `expected`.

    `code_for` chooses the error code for an HTTP status, or for None if no answer came. httpx's own errors are not
    chained, since they show the whole address.
    """
    where = redacted(str(request.url))
    if request.secrets and request.url.scheme != "https" and not is_loopback(request.url.host):
        raise PlatformError(Code.SOURCE_UNSAFE, f"a secret would go to {where} unencrypted")
    _wait_for_turn(where, request.pause_seconds)
    deadline = time.monotonic() + timeout_seconds * _TIMEOUTS_PER_DOWNLOAD
    agent = {"User-Agent": f"bank-risk-platform/{version('bank-risk-platform')}"}
    try:
        with httpx.Client(headers=agent, timeout=timeout_seconds, verify=_ssl_context(), mounts=_NO_PROXY) as client:
            for _ in range(_MOST_REDIRECTS):
                with client.stream(
                    request.method, request.url, headers=request.headers, content=request.body
                ) as answer:
                    if answer.is_success or answer.status_code in expected:
                        return Reply(answer, _read(answer, deadline))
                    if not answer.next_request:
                        raise _refusal(where, answer, code_for(answer.status_code))
                    if answer.next_request.method != request.method:
                        request = replace(request, method="GET", body=None)
                    request = request.moved_to(answer.next_request.url)
        raise httpx.TooManyRedirects("too many redirects")
    except httpx.TransportError as error:
        raise TransientError(code_for(None), f"{where}: {str(error) or type(error).__name__}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise PlatformError(code_for(httpx.codes.FOUND), f"{where}: {type(error).__name__}") from None


def _wait_for_turn(where: str, pause_seconds: float) -> None:
    """Keep to the request rate, and wait for as long as the host has asked."""
    ready_at = max(_not_before.pop(where, 0), _last_sent.get(where, -pause_seconds) + pause_seconds)
    time.sleep(max(0.0, ready_at - time.monotonic()))
    _last_sent[where] = time.monotonic()


def _read(response: httpx.Response, deadline: float) -> bytes:
    check_bytes(int(response.headers.get("Content-Length", 0)), "the download")
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        check_bytes(len(data), "the download")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the answer is arriving too slowly")
    return bytes(data)


def _may_pass(status: int | None) -> bool:
    return status is None or status >= 500 or status in (408, 429)


def _refusal(where: str, response: httpx.Response, code: Code) -> PlatformError:
    """Build the error for an unsuccessful answer. If a retry may help, note how long the host asks it to wait."""
    status = response.status_code
    cause = f"{where} answered {status} {httpx.codes.get_reason_phrase(status)}"
    with suppress(httpx.HTTPError):
        from brp.sources.replies import words_of_refusal  # Slow to import.

        words = words_of_refusal(next(response.iter_bytes(_LONGEST_REFUSAL_BYTES), b""))
        cause += f" ({words})" if words else ""
    if not _may_pass(status):
        return PlatformError(code, cause)
    wait = _seconds_to_wait(response.headers.get("Retry-After", "0"))
    if wait > _LONGEST_WAIT_SECONDS:
        return PlatformError(code, f"{cause}, and asks for a wait of {wait:,.0f} seconds")
    _not_before[where] = time.monotonic() + wait
    return TransientError(code, cause)


def _seconds_to_wait(retry_after: str) -> float:
    try:
        if retry_after.isdigit():
            return float(retry_after)
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
