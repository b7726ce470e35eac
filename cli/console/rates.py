"""Finding a rate, charting it, comparing its providers, tracing it and downloading it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from io import StringIO
from statistics import mean

from starlette.responses import Response

from brp.answers import curves, periods
from brp.answers.explain import explain_rate
from brp.answers.inquiry import Inquiry, dataset_named
from brp.answers.periods import Period, period_notes, read_period
from brp.answers.search import search
from brp.answers.series import (
    Series,
    by_provider,
    difference,
    differences,
    find,
    possible_providers,
    served_between,
    unit_of_difference,
)
from brp.core import vocabulary
from brp.core.errors import PlatformError, UsageError
from brp.core.secrets import masked_value
from brp.core.text import Row
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset
from brp.sources.bkbm_days import today
from cli.console.charts import Line, chart, curve_chart, two_curves, unit_of
from cli.console.visit import Visit, as_file
from cli.output import write_csv

_RANGES = {"1 month": 31, "3 months": 92, "1 year": 365, "5 years": 1826}


@dataclass(frozen=True)
class _SeriesRange:
    """This is a series, and the days for which a visit asks."""

    series: Series
    newest: Row
    first: date
    last: date
    period: Period | None
    links: Row
    """A link to another page about the series has these fields, so that it keeps the chosen days."""


def show_search(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        groups = list(search(inquiry, visit.text("q")))
    return visit.page("rates.html", groups=groups)


def show(visit: Visit) -> Response:
    with visit.shown.inquiring(visit.moment("as_of")) as inquiry:
        asked = _asked(visit, inquiry)
        series, value = asked.series, asked.series.dataset.values[0]
        period, rows = _period_figures(inquiry, asked), _rows(inquiry, asked)[1]
        providers, may_compare = _providers(inquiry, asked), len(possible_providers(inquiry, series)) > 1
        points, earlier = two_curves(inquiry, series, asked.last) if series.dataset.curve else ([], [])
    sole_provider = served if len(served := {row["provider_id"] for row in rows}) == 1 else set()
    lines = [Line.of("served", rows, "rate_date", value)]
    lines += [Line.of(name, its, "rate_date", value) for name, its in providers.items() if name not in sole_provider]
    first = rows[0]["rate_date"] if rows and asked.first == vocabulary.EARLIEST else asked.first
    charts = [chart(f"{first} to {asked.last}", unit_of(series.dataset), lines), curve_chart(series, points, earlier)]
    newest = asked.newest
    return visit.page(
        "rate.html",
        chosen=asked,
        rows=rows,
        first=first,
        value=value,
        as_of=inquiry.as_of,
        at=inquiry.now,
        is_past=asked.last < newest["rate_date"],
        differing_daily_rate=next(
            (r for r in rows if r["rate_date"] == newest["rate_date"] and r[value] != newest[value]), None
        ),
        charts=list(filter(None, charts)),
        siblings=[Series.of(series.dataset, row) for row in points],
        may_compare=may_compare if series.dataset is FX_SPOT else len(providers) > 1,
        ranges={name: asked.last - timedelta(days=days) for name, days in _RANGES.items()}
        | {"All": vocabulary.EARLIEST},
        **period,
    )


def download(visit: Visit) -> Response:
    with visit.shown.inquiring(visit.moment("as_of")) as inquiry:
        asked = _asked(visit, inquiry)
        columns, rows = _rows(inquiry, asked)
    write_csv(masked_value(rows), columns, text := StringIO())
    return as_file(text.getvalue(), f"{asked.series.name} {asked.first} to {asked.last}.csv", "text/csv")


def show_curve(visit: Visit) -> Response:
    """Show a whole curve beside that of another date, and its rate at any tenor."""
    point, why_no_point = None, None
    with visit.shown.inquiring(visit.moment("as_of")) as inquiry:
        asked = _asked(visit, inquiry)
        series, dataset, value = asked.series, asked.series.dataset, asked.series.dataset.values[0]
        if not dataset.curve:
            raise UsageError(f"{series.name} is not a point of a curve", "Choose a swap, a yield or a forward.")
        points, earlier = two_curves(inquiry, series, asked.last, visit.day("versus"))
        try:
            if points and dataset.kind == "curve" and (tenor := visit.text("tenor")):
                point = curves.rate_at(
                    inquiry, dataset, series.fields[dataset.series[0]], tenor, points[0]["rate_date"]
                )
        except PlatformError as error:
            why_no_point = error
    before = {row["tenor"]: row[value] for row in earlier}
    rows = [
        {
            "name": Series.of(dataset, row).name,
            "tenor": row["tenor"],
            "rate": row[value],
            "before": before.get(row["tenor"]),
            "change": difference(dataset, row[value], before[row["tenor"]]) if row["tenor"] in before else None,
        }
        for row in points
    ]
    return visit.page(
        "curve.html",
        chosen=asked,
        chart=curve_chart(series, points, earlier),
        rows=rows,
        first_point=next(iter(points), None),
        versus=earlier[0]["rate_date"] if earlier else None,
        point=point,
        why_no_point=why_no_point,
        unit=unit_of_difference(dataset),
        as_of=inquiry.as_of,
    )


def compare(visit: Visit) -> Response:
    """Show the difference between two providers' rates of a series, and the days on which it was largest."""
    with visit.shown.inquiring(visit.moment("as_of")) as inquiry:
        asked = _asked(visit, inquiry)
        providers = _providers(inquiry, asked)
    ours = visit.text("ours") or next(iter(providers), "")
    theirs = visit.text("theirs") or next((name for name in providers if name != ours), "")
    dataset = asked.series.dataset
    days = differences(dataset, providers.get(ours, []), providers.get(theirs, []))
    unit = unit_of_difference(dataset)
    return visit.page(
        "compare.html",
        chosen=asked,
        providers=list(providers),
        ours=ours,
        theirs=theirs,
        unit=unit,
        days=sorted(days, key=lambda day: abs(day["difference"]), reverse=True),
        usual=round(mean(abs(day["difference"]) for day in days), 2) if days else None,
        chart=chart(f"{ours} less {theirs}", unit, [Line.of("difference", days, "rate_date", "difference")]),
        as_of=inquiry.as_of,
    )


def lineage(visit: Visit) -> Response:
    dataset, name, day = _dataset(visit), visit.text("name"), visit.day("on")
    with visit.shown.inquiring(as_of := visit.moment("as_of")) as inquiry:
        steps = explain_rate(inquiry, name, day, dataset.name)
    links: Row = {"dataset": dataset.name, "name": name, "as_of": as_of and as_of.isoformat()}
    links |= {"from": visit.day("from"), "to": visit.day("to") or day, "period": visit.text("period")}
    return visit.page(
        "lineage.html", steps=[(step, _links(step.detail)) for step in steps], links=links, day=day, as_of=as_of
    )


def _links(detail: str) -> Row:
    """Find the hold or the file that a step of a lineage names, so that the page can link to it."""
    hold = re.match(r"([0-9a-f]{8}), (open|released|dismissed|superseded),", detail)
    file = re.search(r"SHA-256 (\w{64})$", detail)
    return {"hold": hold and hold[1], "file": file and file[1]}


def _dataset(visit: Visit) -> Dataset:
    if not (dataset := dataset_named(visit.text("dataset") or FX_SPOT.name)):
        raise UsageError(f"there is no dataset {visit.text('dataset')}", f"Choose from {', '.join(DATASETS)}.")
    return dataset


def _asked(visit: Visit, inquiry: Inquiry) -> _SeriesRange:
    """Read the series and its days: those of a period if one is named, or else a range that ends with its newest."""
    dataset = _dataset(visit)
    period = read_period(text, inquiry.settings.financial_year_end) if (text := visit.text("period")) else None
    day = min(period.last_day, today(inquiry.now)) if period else visit.day("to")
    series, newest = find(inquiry, dataset, visit.text("name"), day)
    links = {"dataset": dataset.name, "name": series.name, "as_of": inquiry.as_of and inquiry.as_of.isoformat()}
    if period:
        return _SeriesRange(series, newest, period.first_day, period.last_day, period, links | {"period": period.name})
    last = visit.day("to") or newest["rate_date"]
    usual = timedelta(days=3653 if dataset.period == "quarter" else 92)
    first = visit.day("from") or max(last, vocabulary.EARLIEST + usual) - usual
    return _SeriesRange(series, newest, first, last, None, links | {"from": visit.day("from"), "to": visit.day("to")})


def _rows(inquiry: Inquiry, asked: _SeriesRange) -> tuple[list[str], list[Row]]:
    """Give the served rates. For a pair's period, they are exactly the days behind its average."""
    if asked.period and asked.series.dataset is FX_SPOT:
        with suppress(PlatformError):  # The page says why the period has no figures.
            return periods.days_behind(inquiry, asked.period, asked.series.pair, None)
    return served_between(inquiry, asked.series, asked.first, asked.last)


def _providers(inquiry: Inquiry, asked: _SeriesRange) -> dict[str, list[Row]]:
    """Give each provider's rates of the series, unless it can have only one."""
    if len(possible_providers(inquiry, asked.series)) < 2:
        return {}
    return by_provider(inquiry, asked.series, asked.first, asked.last)


def _period_figures(inquiry: Inquiry, asked: _SeriesRange) -> Row:
    """Give the average and end rates of the period that was asked for, or why there are none."""
    if not (asked.series.dataset is FX_SPOT and asked.period):
        return {"period": None, "period_notes": []}
    try:
        found = periods.period_rates(inquiry, asked.period, asked.series.pair)
    except PlatformError as error:
        return {"period": None, "period_notes": [f"{error.cause[0].upper()}{error.cause[1:]}. {error.remedy}"]}
    return {"period": found[0], "period_notes": period_notes(found)}
