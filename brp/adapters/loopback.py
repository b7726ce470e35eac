"""The rule that the `local` environment writes only to the machine that it runs on."""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from brp.domain.errors import Code, PlatformError


def require_loopback(hosts: Iterable[str | None], what: str) -> None:
    """Refuse any host that is not local. Only its spelling is judged, since a look-up would be a network call."""
    if not all(host and is_loopback(host) for host in hosts):
        raise PlatformError(Code.ENV_UNSAFE, f"{what} is not on this machine, and BRP_ENV is local")


def would_expose_a_secret(url: str) -> bool:
    """Say whether a request to an address would leave this machine unencrypted."""
    parts = urlsplit(url)
    return parts.scheme != "https" and not is_loopback(parts.hostname or "")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.startswith("/")  # A path is a Unix socket.
