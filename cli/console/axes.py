"""Chooses the labels of a chart's axes. There are few enough to be read at a phone's width."""

import math
from datetime import date, datetime, timedelta
from typing import NamedTuple

from brp.domain.rows import as_text

_MOST = 4


class Tick(NamedTuple):
    at: float
    label: str
    time: str = ""
    """If the label is a time, this is that time in ISO form, for the page to put in the viewer's zone."""


def value_ticks(low: float, high: float) -> list[Tick]:
    """Give round values, of which the first and the last enclose a range."""
    span = (high - low) or abs(high) / 50 or 1
    size = 10 ** math.floor(math.log10(span / _MOST))
    step = next(size * factor for factor in (1, 2, 5, 10) if span / (size * factor) <= _MOST)
    places = max(0, -math.floor(math.log10(step) + 1e-9))
    first, last = math.floor(low / step), math.ceil(high / step)
    numbers = range(first - 1, last + 2) if first == last else range(first, last + 1)
    return [Tick(number * step, f"{number * step:,.{places}f}") for number in numbers]


def date_ticks(first: date, last: date) -> list[Tick]:
    """Give days, or the starts of months or of years, whichever suits the range."""
    span = (last - first).days
    if span < 70:
        days = (last - timedelta(days=back) for back in range(0, span + 1, max(1, math.ceil(span / (_MOST - 1)))))
        return [Tick(day.toordinal(), f"{day.day} {day:%b}") for day in days]
    step = next(
        months
        for months in (1, 2, 3, 6, 12, 24, 60, 120, 240, 360, 600, 1200, 2400, 60_000)
        if span / (30.4 * months) <= _MOST + 0.1
    )
    months = range(12 * first.year + first.month - (first.day == 1), 12 * last.year + last.month)
    starts = (date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0)
    return [Tick(day.toordinal(), f"{day:%b %Y}" if step < 12 else str(day.year)) for day in starts]


def time_ticks(first: datetime, last: datetime) -> list[Tick]:
    times = dict.fromkeys(first + (last - first) * share for share in (0.1, 0.5, 0.9))
    return [Tick(time.timestamp(), f"{time:%H:%M} UTC", as_text(time)) for time in times]


def evenly(ticks: list[Tick]) -> list[Tick]:
    """Keep, from the last backwards, those ticks that are far enough apart for their labels not to touch."""
    kept, room = [ticks[-1]], (ticks[-1].at - ticks[0].at) / 8
    for tick in reversed(ticks[:-1]):
        kept += [tick] if kept[-1].at - tick.at >= room else []
    return kept
