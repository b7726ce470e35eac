"""Checks the values that settings, mappings and options share: names, zones, pairs, schedules and hosts."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time
from functools import cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import ValidationError

from brp.core.errors import Code, PlatformError, UsageError

_FIELDS = 5


def provider_name(name: str) -> str:
    """Check a provider's name and put it in lower case, so that a correction is never taken for another provider's."""
    name = name.strip().lower()
    if not re.fullmatch(r"[^,*]{1,64}", name) or not name.isprintable():
        raise ValueError("a provider's name is 1 to 64 characters, with no comma or asterisk")
    if name == "override":
        raise ValueError("override is not a provider: `brp override` proposes a manual rate")
    return name


def table_name(name: str) -> str:
    """Check that a table's name is made of plain identifiers, because it goes into SQL as it is."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*(\.[A-Za-z_][A-Za-z0-9_$]*){0,2}", name):
        raise ValueError("must be a name such as DATABASE.SCHEMA.TABLE, without quotation marks")
    return name


@cache
def zone_name(name: str) -> str:
    """Spell a time zone as the zone database does."""
    zones = {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}
    if name.lower() not in zones:
        raise ValueError(f"{name} is not a time zone such as Pacific/Auckland or UTC")
    return zones[name.lower()]


def currency_pair(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"([A-Z]{3}) ?[-/_.: ]? ?([A-Z]{3})", text.strip().upper())
    if not found or found[1] == found[2]:
        raise ValueError("a pair is two different currency codes, such as NZD/USD")
    return found[1], found[2]


def required_pair(text: str) -> tuple[str, str]:
    """Read a pair that a person has asked about."""
    try:
        return currency_pair(str(text))
    except ValueError as error:
        raise UsageError(str(error)) from error


def describe(error: ValueError, spell: Callable[[str], str] = str) -> str:
    """Put Pydantic's complaints on one line, without the values, which may be secret.

    `spell` turns a field's name into the name that the user knows it by.
    """
    if not isinstance(error, ValidationError):
        return str(error)
    complaints = []
    for fault in error.errors():
        field = ".".join(part for part in fault["loc"] if isinstance(part, str))
        complaints.append((f"{spell(field)}: " if field else "") + fault["msg"].removeprefix("Value error, "))
    return "; ".join(complaints)


class CronLine(NamedTuple):
    line: str
    zone: str | None
    """If this is None, the line is in the source's own zone."""


def read_schedule(text: str) -> CronLine:
    """Read a cron line, and the time zone that may follow it."""
    words = text.split()
    line, zone = " ".join(words[:_FIELDS]), " ".join(words[_FIELDS:])
    try:
        CronSim(line, datetime.min.replace(tzinfo=UTC))
    except CronSimError as error:
        raise ValueError(f"'{text.strip()}' is not a cron line such as '30 16 * * 1-5' ({error})") from error
    return CronLine(line, zone_name(zone) if zone else None)


def require_range(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise UsageError(f"the range starts on {first}, after it ends on {last}")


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


def read_close(text: str) -> tuple[time, str]:
    """Read a time of day and its zone, such as `15:00 Pacific/Auckland`."""
    found = re.fullmatch(r"(?!0?0:00)([01]?[0-9]|2[0-3]):([0-5][0-9]) +(\S+)", text.strip())
    if not found:
        raise ValueError("must be a time after midnight and a zone, such as 15:00 Pacific/Auckland")
    return time(int(found[1]), int(found[2])), zone_name(found[3])
