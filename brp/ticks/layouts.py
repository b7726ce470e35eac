"""Recognises a table of FX quotes from its first rows: who wrote it, what each column is, and its time zone."""

import re
from dataclasses import dataclass, replace

from brp.domain.datasets.pairs import PAIR_PATTERN
from brp.domain.errors import Code, PlatformError

_ROLES = {
    "currency_pair": "(currency|ccy)?pair|symbol|instrument|ticker",
    "date": "date|day",
    "time": "(gmt|utc|local)?(date)?(time|timestamp|ts)(gmt|utc|ms|msc)?",
    "bid": "bid(price|rate|px)?",
    "ask": "(ask|offer)(price|rate|px)?",
    "rate": "rate|mid(price|rate|px)?",
    "source": "source",
    "zone": "(time)?zone|tz",
    "volume": "askvol(ume)?",
}
"""This maps what a column holds to the pattern of its heading, in lower case and with only its letters."""


@dataclass(frozen=True)
class Stated:
    """This holds what the user says of a file that does not say it itself."""

    pair: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    is_for_several: bool = False
    """If this is set, the same was said of other files, and may not have been meant for this one."""


@dataclass(frozen=True)
class Layout:
    source: str
    columns: dict[str, int]
    """This maps what each column holds, such as `bid`, to its position."""
    width: int
    timezone: str | None = None
    """Times that name no zone are in this one, unless the user states another."""
    day_first: bool | None = None
    has_only_changes: bool = False
    """If this is set, an empty bid or ask means that it is as it was in the row before."""
    at: int = 0
    """This is the position, among the first rows, of the header or else of the first tick."""
    has_header: bool = False


_TRUEFX = Layout("truefx", {"currency_pair": 0, "time": 1, "bid": 2, "ask": 3}, 4, "UTC")
_HISTDATA = Layout("histdata", {"time": 0, "bid": 1, "ask": 2}, 4, "-05:00")
"""HistData keeps Eastern Standard Time all year."""


def layout_of(rows: list[list[str]]) -> Layout | None:
    """Find the layout that some first rows have, or give None."""
    for at, row in enumerate(rows):
        if headed := _from_headings(row):
            return replace(headed, at=at, has_header=True)
        if len(row) >= 3 and re.fullmatch("[0-9]{8} [0-9]{9}", row[0].strip()):
            return replace(_HISTDATA, at=_first_with_digits(rows))
        if row[3:] and re.match(PAIR_PATTERN, row[0].strip()) and re.search("[0-9]", row[1]):
            return replace(_TRUEFX, at=_first_with_digits(rows))
    return None


def roles_of(headings: list[str]) -> list[str | None]:
    """Say what each column holds, by its heading. What stands in brackets, such as a zone, is left out."""
    words = [re.sub(r"\(.*\)|[^a-z]", "", heading.lower()) for heading in headings]
    return [next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None) for word in words]


def _from_headings(headings: list[str]) -> Layout | None:
    roles = roles_of(headings)
    columns = {role: at for at, role in enumerate(roles) if role}
    if not (columns.keys() & {"date", "time"} and ("rate" in columns or columns.keys() >= {"bid", "ask"})):
        return None
    for role in columns:
        if roles.count(role) > 1:
            both = " and ".join(heading for heading, its in zip(headings, roles, strict=True) if its == role)
            raise PlatformError(Code.FILE_AMBIGUOUS, f"{both} could each be the {role}", "Remove or rename one.")
    time_heading = headings[columns.get("time", columns.get("date", 0))].strip().lower()
    in_heading = re.search(r"(?:utc|gmt)(?: ?[+-][0-9:]+)?", time_heading)
    layout = Layout("file", columns, len(headings), in_heading[0].upper() if in_heading else None)
    if time_heading == "<time>":
        return replace(layout, source="metatrader", has_only_changes=True)
    is_plain = time_heading.isalpha() and "local" not in time_heading
    if roles[:4] == ["time", "ask", "bid", "volume"]:
        return replace(layout, source="dukascopy", day_first=True, timezone="UTC" if is_plain else layout.timezone)
    return _TRUEFX if columns == _TRUEFX.columns and is_plain and not any(headings[4:]) else layout


def _first_with_digits(rows: list[list[str]]) -> int:
    """Find the first row with a digit after its first cell. Whatever stands above it is a title."""
    return next((at for at, row in enumerate(rows) if re.search("[0-9]", "".join(row[1:4]))), 0)
