"""Lays out the charts for the templates to draw. Floats are used only for positions, never for a shown value."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from brp.answers.inquiry import Inquiry
from brp.answers.periods import daily_query
from brp.answers.series import Series, curve_up_to, newest, served_between
from brp.core import vocabulary
from brp.core.secrets import masked
from brp.core.text import Row, as_text
from brp.core.vocabulary import length_in_days
from brp.datasets.catalogue import BENCHMARK_RATES, DATASETS, PROPERTY_INDICES
from brp.datasets.dataset import Dataset, figure
from brp.sources.bkbm_days import nz_open_days
from brp.warehouse.schema import query

_MOST = 4

X = date | datetime | str
"""A point is at a business date, a time or a tenor."""
Look = Literal["plain", "suspect", "earlier"]
_MOST_DOTS, _GAP_STEPS = 40, 14

_UNITS = {"spot": "Quote units for one base unit", "forward": "Forward points", "index": "Index"}
_A_MONTH, _A_YEAR, _BKBM_DAYS = timedelta(days=30), timedelta(days=365), timedelta(days=90)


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
        "lines": [[masked(line.name), {index[x]: figure(value) for x, value in line.points}] for line in lines],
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
        return math.sqrt(length_in_days(x) - length_in_days("ON"))
    return x.timestamp() if isinstance(x, datetime) else x.toordinal()


def _ticks(xs: list[X]) -> list[Tick]:
    first, last = xs[0], xs[-1]
    if isinstance(first, datetime) and isinstance(last, datetime):
        return time_ticks(first, last)
    if isinstance(first, date) and isinstance(last, date):
        return date_ticks(first, last)
    return evenly([Tick(_number(x), str(x)) for x in xs])


def unit_of(dataset: Dataset) -> str:
    return _UNITS.get(dataset.kind, "Per cent a year")


def histories(inquiry: Inquiry) -> Iterator[Chart | None]:
    """Chart a year of each required pair, three years of the main benchmarks, and twenty of national house prices."""
    yield from _pair_histories(inquiry)
    benchmarks = [row for row in newest(inquiry, BENCHMARK_RATES) if row["tenor"] in ("ON", "3M")]
    lines = [_line(inquiry, BENCHMARK_RATES, row, 3 * _A_YEAR) for row in benchmarks]
    yield chart("Cash rates and three-month bills", unit_of(BENCHMARK_RATES), lines)
    indices = newest(inquiry, PROPERTY_INDICES)
    national = [row for row in indices if Series.of(PROPERTY_INDICES, row).name == row["jurisdiction"]]
    yield chart(
        "House prices", "National indices", [_line(inquiry, PROPERTY_INDICES, r, 20 * _A_YEAR) for r in national]
    )


def curves(inquiry: Inquiry) -> Iterator[Chart | None]:
    for dataset in (each for each in DATASETS.values() if each.kind == "curve"):
        for row in {row[dataset.series[0]]: row for row in newest(inquiry, dataset)}.values():
            series = Series.of(dataset, row)
            yield curve_chart(series, *two_curves(inquiry, series, vocabulary.LATEST))


def two_curves(inquiry: Inquiry, series: Series, day: date, other: date | None = None) -> tuple[list[Row], list[Row]]:
    """Give the whole curve of a date, and that of another, which is by default a month before."""
    points = curve_up_to(inquiry, series, day)
    return points, points and curve_up_to(inquiry, series, other or points[0]["rate_date"] - _A_MONTH)


def curve_chart(series: Series, points: list[Row], earlier: list[Row]) -> Chart | None:
    dataset = series.dataset
    if not points:
        return None
    lines = [Line.of(str(points[0]["rate_date"]), points, "tenor", dataset.values[0])]
    lines += [Line.of(str(earlier[0]["rate_date"]), earlier, "tenor", dataset.values[0], "earlier")] if earlier else []
    return chart(series.curve_title, unit_of(dataset), lines)


def bkbm_timeline(inquiry: Inquiry) -> Chart | None:
    """Chart the last 90 days of three-month BKBM, shading the days that were carried forward or are missing."""
    known = {row["rate_date"]: row for row in inquiry.session.rows(query("report.bkbm_days"))}
    if not (every := {*known, *(row["rate_date"] for row in inquiry.session.rows(query("bkbm.recorded_days")))}):
        return None
    days, states = nz_open_days(max(min(every), max(every) - _BKBM_DAYS), max(every)), defaultdict(list)
    for day in days:
        states[known[day]["state"] if day in known else "MISSING"].append(day)
    carried, missing = states["CARRIED_FORWARD"], states["MISSING"]
    return chart(
        "BKBM 3M",
        f"{len(states['PUBLISHED'])} published, {len(carried)} carried forward, {len(missing)} missing",
        [Line.of("per cent a year", (known[day] for day in days if day in known), "rate_date", "rate")],
        [Band("carried forward", "warn", carried), Band("missing", "bad", missing)],
    )


def _pair_histories(inquiry: Inquiry) -> Iterator[Chart | None]:
    """Chart every required pair, for the year up to the newest rate."""
    newest = inquiry.session.value(query("report.newest_fx_date"))
    for pair in inquiry.settings.required_pairs if newest else ():
        sql, values = daily_query(inquiry, pair, newest - timedelta(days=365), newest, None)
        if rows := inquiry.session.rows(sql, **values):
            name, last = "/".join(pair), rows[-1]
            caption = f"{as_text(last['mid_rate'])} on {last['rate_date']}, from {last['provider_id']}"
            yield chart(name, caption, [Line.of(name, rows, "rate_date", "mid_rate")])


def _line(inquiry: Inquiry, dataset: Dataset, newest: Row, length: timedelta) -> Line:
    series, last = Series.of(dataset, newest), newest["rate_date"]
    rows = served_between(inquiry, series, last - length, last)[1]
    return Line.of(series.name, rows, "rate_date", dataset.values[0])
