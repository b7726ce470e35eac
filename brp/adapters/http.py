"""Downloads a source's file over HTTP, keeping any key in its address out of errors and logs."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx

from brp.adapters.masking import mask_log_record
from brp.domain.errors import Code, PlatformError, TransientError
from brp.domain.reading.limits import check_bytes

_LONGEST_WAIT_SECONDS = 120
_TIMEOUTS_PER_DOWNLOAD = 10
"""A whole download may last this many time-outs. A server that drips bytes never trips the time-out of one read."""
_not_before: dict[str, float] = {}
"""This holds, for each host, the time on the monotonic clock at which its Retry-After ends."""
_ssl_context = cache(httpx.create_ssl_context)

logging.getLogger("httpx").addFilter(mask_log_record)  # At INFO it logs each request's whole address.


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


def download(url: str, timeout_seconds: float, code_for: Callable[[int | None], Code] = source_fault) -> bytes:
    """Make one attempt to download an address, after any wait that its host has asked for.

    `code_for` chooses the error code for an HTTP status, or for None if no answer came. httpx's own errors are not
    chained, since they show the whole address.
    """
    where = redacted(url)
    time.sleep(max(0.0, _not_before.pop(where, 0) - time.monotonic()))
    deadline = time.monotonic() + timeout_seconds * _TIMEOUTS_PER_DOWNLOAD
    headers = {"User-Agent": f"bank-risk-platform/{version('bank-risk-platform')}"}
    try:
        with httpx.stream(
            "GET", url, headers=headers, timeout=timeout_seconds, follow_redirects=True, verify=_ssl_context()
        ) as response:
            if not response.is_success:
                raise _refusal(url, response, code_for(response.status_code))
            check_bytes(int(response.headers.get("Content-Length", 0)), "the download")
            data = bytearray()
            for chunk in response.iter_bytes():
                data += chunk
                check_bytes(len(data), "the download")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the answer is arriving too slowly")
            return bytes(data)
    except httpx.TransportError as error:
        raise TransientError(code_for(None), f"{where}: {str(error) or type(error).__name__}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise PlatformError(code_for(httpx.codes.FOUND), f"{where}: {type(error).__name__}") from None


def _may_pass(status: int | None) -> bool:
    return status is None or status >= 500 or status in (408, 429)


def _refusal(url: str, response: httpx.Response, code: Code) -> PlatformError:
    """Build the error for an unsuccessful answer. If a retry may help, note how long the host asks it to wait."""
    status = response.status_code
    cause = f"{redacted(url)} answered {status} {httpx.codes.get_reason_phrase(status)}"
    if not _may_pass(status):
        return PlatformError(code, cause)
    wait = _seconds_to_wait(response.headers.get("Retry-After", "0"))
    if wait > _LONGEST_WAIT_SECONDS:
        return PlatformError(code, f"{cause}, and asks for a wait of {wait:,.0f} seconds")
    _not_before[redacted(url)] = time.monotonic() + wait
    return TransientError(code, cause)


def _seconds_to_wait(retry_after: str) -> float:
    try:
        if retry_after.isdigit():
            return float(retry_after)
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
