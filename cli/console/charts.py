"""Lays out a line chart for the template to draw. Floats are used only for positions, never for a shown value."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from brp.adapters.masking import masked
from brp.domain.datasets.tenor_names import length_in_days
from brp.domain.holds.limits import shown
from brp.domain.rows import Row, as_text
from cli.console.axes import Tick, date_ticks, evenly, time_ticks, value_ticks

X = date | datetime | str
"""A point is at a business date, a time or a tenor."""
Look = Literal["plain", "suspect", "earlier"]
_MOST_DOTS, _GAP_STEPS = 40, 14


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[tuple[X, Decimal]]
    look: Look = "plain"

    @classmethod
    def of(cls, name: str, rows: Iterable[Row], x: str, value: str, look: Look = "plain") -> "Line":
        return cls(name, [(row[x], row[value]) for row in rows if row[value] is not None], look)


class Band(NamedTuple):
    """A band shades some dates, such as those on which a rate was carried forward."""

    name: str
    look: Literal["warn", "bad"]
    days: Sequence[date]


@dataclass(frozen=True)
class Chart:
    """Every position is in per cent of the plot, from its top left corner, so that the chart fits any width."""

    title: str
    caption: str
    lines: list[Row]
    bands: list[Row]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    readings: Row = field(repr=False)
    """The page's script shows these values under the pointer."""


def chart(title: str, caption: str, lines: Sequence[Line], bands: Sequence[Band] = ()) -> Chart | None:
    """Lay out some lines, or give None if none has a point."""
    if not (lines := [line for line in lines if line.points]):
        return None
    xs = sorted(
        {x for line in lines for x, _ in line.points} | {day for band in bands for day in band.days}, key=_number
    )
    first, last = _number(xs[0]), _number(xs[-1])
    values = [float(value) for line in lines for _, value in line.points]
    y_ticks = value_ticks(min(values), max(values))
    low, high = y_ticks[0].at, y_ticks[-1].at

    def across(number: float) -> float:
        return round(2 + 96 * (number - first) / (last - first), 3) if last > first else 50

    def down(number: float) -> float:
        return round(100 * (high - number) / (high - low), 2)

    left = {x: across(_number(x)) for x in xs}
    drawn, index = [], {x: number for number, x in enumerate(xs)}
    for colour, line in enumerate(lines):
        spots = [(left[x], down(float(value))) for x, value in line.points]
        runs = [spots[start:end] for start, end in pairwise([0, *_after_gaps(line), len(spots)])]
        paths = [" ".join(f"{x},{y}" for x, y in run) for run in runs]
        dots = spots if len(spots) <= _MOST_DOTS or line.look == "suspect" else [run[-1] for run in runs]
        look = f"colour{colour % 6}" if line.look == "plain" else line.look
        drawn.append({"name": line.name, "look": look, "paths": paths, "dots": dots})
    readings = {
        "labels": [as_text(x) for x in xs],
        "lefts": list(left.values()),
        "lines": [[masked(line.name), {index[x]: shown(value) for x, value in line.points}] for line in lines],
    }
    shaded = [{"name": b.name, "look": b.look, "lefts": [left[day] for day in b.days]} for b in bands if b.days]
    x_ticks = [tick._replace(at=across(tick.at)) for tick in _ticks(xs)]
    return Chart(title, caption, drawn, shaded, x_ticks, [t._replace(at=down(t.at)) for t in y_ticks], readings)


def _after_gaps(line: Line) -> list[int]:
    """Find the points that follow a gap in a daily history, so that no line is drawn where there were no rates."""
    if type(line.points[0][0]) is not date or len(line.points) < 3:
        return []
    steps = [_number(later) - _number(earlier) for (earlier, _), (later, _) in pairwise(line.points)]
    longest = _GAP_STEPS * median_low(steps)
    return [at for at, step in enumerate(steps, 1) if step > longest]


def _number(x: X) -> float:
    """Place a point along the chart. Tenors go by their square root, which leaves room for the short ones."""
    if isinstance(x, str):
        return math.sqrt(length_in_days(x))
    return x.timestamp() if isinstance(x, datetime) else x.toordinal()


def _ticks(xs: list[X]) -> list[Tick]:
    first, last = xs[0], xs[-1]
    if isinstance(first, datetime) and isinstance(last, datetime):
        return time_ticks(first, last)
    if isinstance(first, date) and isinstance(last, date):
        return date_ticks(first, last)
    return evenly([Tick(_number(x), str(x)) for x in xs])
