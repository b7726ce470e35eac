"""Reads bytes as text, and writes rows, values, counts and lists as text in one way."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from textwrap import shorten
from typing import Any

Row = dict[str, Any]
TargetRow = Mapping[str, object]
"""This is a row of a consumer's table. Anyone may have edited it, so a value may be of any type."""

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""These characters drive a terminal or reverse its text.

The last range stands for the bytes of a name that is not UTF-8.
"""

MINUTE_FORMAT = "%Y-%m-%d %H:%M"


def as_text(value: object) -> str:
    """Write a value as text: a decimal in full with no exponent, and a time in ISO form, in UTC if it has a zone."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.hex()
    return str(value).lower() if isinstance(value, bool) else str(value)


def minute(at: datetime) -> str:
    """Write a time to the minute, in UTC, for a sentence."""
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def printable(text: str) -> str:
    """Spell out every unprintable character, so that a provider's text cannot drive a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def without_controls(text: str) -> str:
    """Spell out what could drive a terminal, and keep line breaks, tabs and all other text as they are."""
    return _CONTROL.sub(lambda found: printable(found[0]), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 30) -> str:
    """List some names on one line, each once. A long name is cut between words, so that no secret is cut in two."""
    unique = [shorten(name, 120, placeholder="...", break_on_hyphens=False) for name in dict.fromkeys(names)]
    more = f" and {len(unique) - most:,} more" if len(unique) > most else ""
    return (", ".join(unique[:most]) or "none") + more


def quoted(rate: Row) -> str:
    return f"{rate['base_currency']}/{rate['quote_currency']} {as_text(rate['mid_rate'])}"


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark."""
    from bs4.dammit import UnicodeDammit  # Slow to import.

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
