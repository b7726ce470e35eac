"""The reports: month end, the providers' scores and a day's summary as pages, and the files of `brp report`."""

import os
from dataclasses import asdict, replace
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import quote

from starlette.responses import Response

from brp import sample
from brp.answers import periods
from brp.answers.inquiry import Inquiry
from brp.answers.periods import Period, PeriodRates, period_notes, read_period
from brp.bootstrap import Platform
from brp.core.errors import Code, PlatformError
from brp.core.secrets import masked_value
from brp.quality import data_docs
from brp.quality.day import DaySummary, summarise_day
from brp.sources.bkbm_days import today
from brp.warehouse.schema import query
from cli.console import charts
from cli.console.rendering import PAGE_SIZE, ListPage, render
from cli.console.status import attention, shown_break, state_of_feeds, tick_healths
from cli.console.visit import Visit, as_file

_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def show_month_end(visit: Visit) -> Response:
    rates, why_none = [], None
    with visit.shown.inquiring() as inquiry:
        period, closes = _asked_period(visit, inquiry), periods.closes_in_force(inquiry.session)
        try:
            rates = _period_rates(inquiry, period)
        except PlatformError as error:
            if error.code is not Code.RATE_NOT_FOUND:
                raise
            why_none = error.cause
    return visit.page(
        "month_end.html",
        period=period,
        rates=rates,
        why_none=why_none,
        notes=period_notes(rates),
        may_close=any(each.is_restated or not each.closed_at for each in rates),
        closes=list(closes.values()),
    )


def download_month_end(visit: Visit) -> Response:
    import polars as pl  # These are slow to import.

    from brp.answers.exports import as_workbook

    with visit.shown.inquiring() as inquiry:
        rates = _period_rates(inquiry, period := _asked_period(visit, inquiry))
    book = as_workbook(pl.DataFrame(masked_value(list(map(asdict, rates))), infer_schema_length=None))
    return as_file(book, f"rates {period.name}.xlsx", _WORKBOOK)


def _asked_period(visit: Visit, inquiry: Inquiry) -> Period:
    """Read the period that is asked for, which is by default the last whole month."""
    last_month = today(inquiry.now).replace(day=1) - timedelta(days=1)
    return read_period(visit.text("period") or f"{last_month:%Y-%m}", inquiry.settings.financial_year_end)


def _period_rates(inquiry: Inquiry, period: Period) -> list[PeriodRates]:
    """Give every pair's figures, with the required pairs first and then New Zealand's."""

    def place(rates: PeriodRates) -> tuple[bool, bool, bool]:
        pair = rates.base_currency, rates.quote_currency
        return pair not in inquiry.settings.required_pairs, pair[0] != "NZD", pair[0] != "AUD"

    return sorted(periods.period_rates(inquiry, period, None), key=place)


def show_providers(visit: Visit) -> Response:
    from brp.quality.providers import read_days, scorecards  # It imports Polars.

    with visit.shown.inquiring() as inquiry:
        first, last = read_days(inquiry.now, visit.day("from"), visit.day("to"))
        cards = scorecards(inquiry, first, last)
    return visit.page("providers.html", cards=cards, first=first, last=last)


def show_day(visit: Visit) -> Response:
    return visit.page("day.html", summary=_summary(visit.shown, visit.day("on")), a_day=timedelta(days=1))


def _summary(platform: Platform, day: date | None) -> DaySummary:
    with platform.inquiring() as inquiry:
        summary = summarise_day(inquiry, day)
    return replace(summary, breaks=list(map(shown_break, summary.breaks)))


def render_day(own: Platform, day: date) -> str:
    """Give the HTML of a day's summary, in which no list is cut."""

    def whole(name: str, rows: list[object], size: int = 0) -> ListPage[object]:
        return ListPage(rows, first=1, total=len(rows), has_more=False)

    platform = sample.as_it_was_replayed(own)
    return render("day.html", platform, summary=_summary(platform, day), paged=whole)


def render_report(own: Platform, folder: Path) -> str:
    """Give the report's HTML. `folder` is where it will be saved, which its link to the Data Docs is relative to."""
    platform = sample.as_it_was_replayed(own)
    index = platform.settings.data_docs / data_docs.INDEX
    with platform.inquiring() as inquiry:
        rejects = inquiry.session.rows(f"{query('show.rejects')} LIMIT {PAGE_SIZE + 1}", run_id=None)
        values = state_of_feeds(inquiry) | {
            "histories": list(filter(None, charts.histories(inquiry))),
            "curves": list(filter(None, charts.curves(inquiry))),
            "bkbm": charts.bkbm_timeline(inquiry),
        }
    return render(
        "export.html",
        platform,
        **values,
        rejects=ListPage(rejects[:PAGE_SIZE], first=1, total=None, has_more=len(rejects) > PAGE_SIZE),
        found=attention(platform),
        ticks=tick_healths(platform),
        data_docs=quote(Path(os.path.relpath(index, folder)).as_posix()) if index.exists() else None,
    )
