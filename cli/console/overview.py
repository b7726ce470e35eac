"""The charts and figures that give the whole picture, for the console's pages and the report."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta

from brp.adapters.warehouse.statements import query
from brp.domain.bkbm import nz_open_days
from brp.domain.datasets.catalogue import BENCHMARK_RATES, DATASETS, PROPERTY_INDICES
from brp.domain.datasets.dataset import Dataset
from brp.domain.datasets.naming import curve_title, series_name
from brp.domain.fx.dated import rates_from
from brp.domain.rows import Row, as_text
from brp.services.answers import history
from brp.services.answers import series as any_series
from brp.services.answers.inquiry import Inquiry
from brp.services.answers.series import Series
from cli.console.charts import Band, Chart, Line, chart

TITLES = {
    "fx_spot": "Exchange rates",
    "fx_forward": "FX forwards",
    "swap_curve": "Swap curves",
    "ois_curve": "OIS curves",
    "government_yields": "Government bond yields",
    "benchmark_rates": "Benchmarks",
    "property_indices": "House price indices",
}
_UNITS = {"spot": "Quote units for one base unit", "forward": "Forward points", "index": "Index"}
_A_MONTH, _A_YEAR, _BKBM_DAYS = timedelta(days=30), timedelta(days=365), timedelta(days=90)


def unit_of(dataset: Dataset) -> str:
    return _UNITS.get(dataset.kind, "Per cent a year")


def histories(inquiry: Inquiry) -> Iterator[Chart | None]:
    """Chart a year of each required pair, three years of the main benchmarks, and twenty of national house prices."""
    yield from _pair_histories(inquiry)
    benchmarks = [row for row in any_series.newest(inquiry, BENCHMARK_RATES) if row["tenor"] in ("ON", "3M")]
    lines = [_line(inquiry, BENCHMARK_RATES, row, 3 * _A_YEAR) for row in benchmarks]
    yield chart("Cash rates and three-month bills", unit_of(BENCHMARK_RATES), lines)
    indices = any_series.newest(inquiry, PROPERTY_INDICES)
    national = [row for row in indices if Series.of(PROPERTY_INDICES, row).name == row["jurisdiction"]]
    yield chart(
        "House prices", "National indices", [_line(inquiry, PROPERTY_INDICES, r, 20 * _A_YEAR) for r in national]
    )


def curves(inquiry: Inquiry) -> Iterator[Chart | None]:
    for dataset in (each for each in DATASETS.values() if each.kind == "curve"):
        for row in {row[dataset.series[0]]: row for row in any_series.newest(inquiry, dataset)}.values():
            yield curve_chart(inquiry, Series.of(dataset, row), history.LATEST)


def curve_chart(inquiry: Inquiry, series: Series, day: date) -> Chart | None:
    """Chart the whole curve of a date, beside the one of a month before."""
    dataset = series.dataset
    if not (points := any_series.curve_up_to(inquiry, series, day)):
        return None
    earlier = any_series.curve_up_to(inquiry, series, points[0]["rate_date"] - _A_MONTH)
    lines = [Line.of(str(points[0]["rate_date"]), points, "tenor", dataset.values[0])]
    lines += [Line.of(str(earlier[0]["rate_date"]), earlier, "tenor", dataset.values[0], "earlier")] if earlier else []
    return chart(curve_title(dataset, series_name(dataset, list(series.curve.values()))), unit_of(dataset), lines)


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
    """Chart every required pair from one reading of the year's quotes, which for a live feed are very many."""
    pairs, order, days = inquiry.settings.required_pairs, inquiry.order(), defaultdict(list)
    currencies = " ".join({"EUR", "USD", "AUD", "NZD", *(currency for pair in pairs for currency in pair)})
    for quote in inquiry.session.rows(query("report.fx_quotes"), currencies=currencies):
        days[quote["rate_date"]].append(quote)
    for pair in pairs:
        if rates := [rate for day in sorted(days) for rate in rates_from(days[day], pair, order)]:
            name, last = "/".join(pair), rates[-1]
            caption = f"{as_text(last.mid_rate)} on {last.rate_date}, from {last.provider_id}"
            yield chart(name, caption, [Line(name, [(rate.rate_date, rate.mid_rate) for rate in rates])])


def _line(inquiry: Inquiry, dataset: Dataset, newest: Row, length: timedelta) -> Line:
    series, last = Series.of(dataset, newest), newest["rate_date"]
    rows = any_series.served_between(inquiry, series, last - length, last)[1]
    return Line.of(series.name, rows, "rate_date", dataset.values[0])
