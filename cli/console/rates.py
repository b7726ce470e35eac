"""Finding a rate, charting it, tracing it and downloading it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from io import StringIO

from starlette.responses import Response

from brp.answers import inquiry, periods
from brp.answers.explain import explain_rate
from brp.answers.inquiry import Inquiry
from brp.answers.periods import period_notes, read_period
from brp.answers.series import Series, by_provider, curve_up_to, find, newest, possible_providers, served_between
from brp.core import vocabulary
from brp.core.errors import PlatformError, UsageError
from brp.core.secrets import masked_value
from brp.core.text import Row
from brp.core.validation import currency_pair
from brp.core.vocabulary import real_currencies
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset
from cli.console.charts import TITLES, Line, chart, curve_chart, unit_of
from cli.console.visit import Visit
from cli.output import write_csv

_MOST_LISTED, _MOST_FOUND, _MOST_DAYS = 12, 200, 400
_RANGES = {"1 month": 31, "3 months": 92, "1 year": 365, "5 years": 1826}


@dataclass(frozen=True)
class _Shown:
    """This is a series over the range that a visit asks for."""

    series: Series
    newest: Row
    first: date
    last: date
    columns: list[str]
    rows: list[Row]


def search(visit: Visit) -> Response:
    words, groups = visit.text("q").upper().replace("/", " ").split(), []
    pair = _as_pair(visit.text("q"))
    with visit.shown.inquiring() as inquiry:
        main = ["/".join(each) for each in ([pair] if pair else inquiry.settings.required_pairs)]
        for dataset in DATASETS.values():
            rows: list[Row] = [row | {"name": Series.of(dataset, row).name} for row in newest(inquiry, dataset)]
            about = f"{dataset.name} {dataset.command} {TITLES[dataset.name]}"
            found = [row for row in rows if all(word in f"{row['name']} {about}".upper() for word in pair or words)]
            if dataset is FX_SPOT:
                found.sort(
                    key=lambda r: (r["name"] not in main, r["stale_after"] < inquiry.now, r["name"][:3] != "NZD")
                )
            groups += [(dataset, found)] if found else []
    most = _MOST_FOUND if words else _MOST_LISTED
    return visit.page("rates.html", groups=groups, pair=pair and "/".join(pair), most=most, titles=TITLES)


def show(visit: Visit) -> Response:
    with visit.shown.inquiring(as_of := visit.moment("as_of")) as inquiry:
        shown = _read(visit, inquiry)
        series, dataset = shown.series, shown.series.dataset
        value = dataset.values[0]
        lines = [Line.of("served", shown.rows, "rate_date", value), *_other_providers(inquiry, shown)]
        charts = [chart(f"{shown.first} to {shown.last}", unit_of(dataset), lines)]
        charts += [curve_chart(inquiry, series, shown.last)] if dataset.curve else []
        siblings = (
            [Series.of(dataset, row) for row in curve_up_to(inquiry, series, vocabulary.LATEST)]
            if dataset.curve
            else []
        )
        period, at = _period(visit, inquiry, series), inquiry.now
    newest_day = shown.newest["rate_date"]
    ranges = {name: newest_day - timedelta(days=days) for name, days in _RANGES.items()} | {"All": vocabulary.EARLIEST}
    return visit.page(
        "rate.html",
        shown=shown,
        value=value,
        title=TITLES[dataset.name],
        which={"dataset": dataset.name, "name": series.name, "as_of": as_of and as_of.isoformat()},
        as_of=as_of,
        at=at,
        charts=list(filter(None, charts)),
        siblings=siblings,
        for_its_date=next(
            (r for r in shown.rows if r["rate_date"] == newest_day and r[value] != shown.newest[value]), None
        ),
        ranges=ranges,
        most=_MOST_DAYS,
        **period,
    )


def download(visit: Visit) -> Response:
    with visit.shown.inquiring(visit.moment("as_of")) as inquiry:
        shown = _read(visit, inquiry)
    write_csv(masked_value(shown.rows), shown.columns, text := StringIO())
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"{shown.series.name} {shown.first} to {shown.last}")
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.getvalue(), headers=headers, media_type="text/csv")


def lineage(visit: Visit) -> Response:
    dataset, name, day = _dataset(visit), visit.text("name"), visit.day("on")
    with visit.shown.inquiring(as_of := visit.moment("as_of")) as inquiry:
        steps = explain_rate(inquiry, name, day, dataset.name)
    which = {"dataset": dataset.name, "name": name, "as_of": as_of and as_of.isoformat()}
    return visit.page(
        "lineage.html", steps=[(step, _links(step.detail)) for step in steps], which=which, day=day, as_of=as_of
    )


def _links(detail: str) -> Row:
    """Find the hold or the file that a step of a lineage names, so that the page can link to it."""
    hold, file = (
        re.match(r"([0-9a-f]{8}), (open|released|dismissed|superseded),", detail),
        re.search(r"SHA-256 (\w{64})$", detail),
    )
    return {"hold": hold and hold[1], "file": file and file[1]}


def _dataset(visit: Visit) -> Dataset:
    if not (dataset := inquiry.dataset_named(visit.text("dataset") or FX_SPOT.name)):
        raise UsageError(f"there is no dataset {visit.text('dataset')}", f"Choose from {', '.join(DATASETS)}.")
    return dataset


def _read(visit: Visit, inquiry: Inquiry) -> _Shown:
    dataset = _dataset(visit)
    series, newest = find(inquiry, dataset, visit.text("name"))
    last = visit.day("to") or newest["rate_date"]
    usual = timedelta(days=3653 if dataset.period == "quarter" else 92)
    first = visit.day("from") or max(last, vocabulary.EARLIEST + usual) - usual
    columns, rows = served_between(inquiry, series, first, last)
    return _Shown(
        series, newest, rows[0]["rate_date"] if rows and first == vocabulary.EARLIEST else first, last, columns, rows
    )


def _other_providers(inquiry: Inquiry, shown: _Shown) -> list[Line]:
    """Give a line for each provider of the series, unless there is only the one that is served."""
    if len(possible_providers(inquiry, shown.series)) < 2:
        return []
    found = by_provider(inquiry, shown.series, shown.first, shown.last)
    only_served = served if len(served := {row["provider_id"] for row in shown.rows}) == 1 else set()
    value = shown.series.dataset.values[0]
    return [Line.of(name, rows, "rate_date", value) for name, rows in found.items() if name not in only_served]


def _period(visit: Visit, inquiry: Inquiry, series: Series) -> Row:
    """Give the average and end rates of the period that was asked for, or why there are none."""
    if not (series.dataset is FX_SPOT and (text := visit.text("period"))):
        return {"period": None, "period_notes": []}
    try:
        found = periods.period_rates(inquiry, read_period(text, inquiry.settings.financial_year_end), series.pair)
    except PlatformError as error:
        return {"period": None, "period_notes": [f"{error.cause[0].upper()}{error.cause[1:]}. {error.remedy}"]}
    return {"period": found[0], "period_notes": period_notes(found)}


def _as_pair(text: str) -> tuple[str, str] | None:
    with suppress(ValueError):
        return pair if set(pair := currency_pair(text)) <= real_currencies() else None
    return None
