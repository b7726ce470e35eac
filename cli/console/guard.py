"""Decides which requests the console answers. It acts as the person who started it, so nobody else may use it."""

import re
from secrets import compare_digest

from starlette.requests import Request

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")


def refusal(request: Request, token: str) -> str | None:
    """Say why a request is refused, or give None if it may go on.

    The token is in every link, and never in a cookie, since a browser sends cookies to every port of this machine.
    """
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if not _LOOPBACK_HOST.fullmatch(host):
        return "The console answers only at 127.0.0.1 or localhost."
    if origin is not None and origin != f"http://{host}":
        return "This request came from another site's page."
    if not compare_digest(request.query_params.get("token", "").encode(errors="replace"), token.encode()):
        return "Open the whole address that `brp console` printed. Its token changes each time that the console starts."
    return None
