"""Gathers what a person needs to decide a hold: its rates, its lines in the file and the effect of releasing it.

It only reads, so that looking at a hold makes no load wait.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from brp.answers.inquiry import Inquiry
from brp.answers.series import Series, by_provider, stored_by_provider
from brp.changes import approvals, holds
from brp.changes.holds import read_offers
from brp.changes.ordering import Shift, dated_shifts, fx_shifts
from brp.core.errors import Code, PlatformError
from brp.core.secrets import masked
from brp.core.text import Row, decode
from brp.datasets.catalogue import DATASETS, FX_SPOT, series_name
from brp.datasets.dataset import Dataset, figure
from brp.files import containers
from brp.files.grids import read_workbook
from brp.rates.crosses import Market, Quote
from brp.rates.curves import choose_dated
from brp.rates.daily import rates_from
from brp.rates.order import choose_fx
from brp.rates.snapshots import read_legs, read_snapshots
from brp.warehouse.schema import query

_REACH = {"instant": timedelta(days=45), "day": timedelta(days=45), "quarter": timedelta(days=4 * 365)}
_INTRADAY_REACH = timedelta(days=1)

LARGEST_TEXT, LARGEST_WORKBOOK = 32 * 2**20, 2 * 2**20
"""A larger file would take too long to open while someone waits."""
_LONGEST_LINE, _AROUND = 600, 160


@dataclass(frozen=True)
class Review:
    hold: Row
    series: Series
    suspect: Row
    """This is the held row that the hold's reason names."""
    rows: list[Row]
    """These are all the held rows, oldest first."""
    load: Row
    """This is the log's entry for the load that brought the suspect row."""
    providers: dict[str, list[Row]]
    """This gives each provider's accepted rates of the series, around the suspect's date."""
    is_intraday: bool
    served_until: datetime | None
    """This is when the rate that is served in the suspect's place goes stale."""
    effect: list[Shift]
    """These served series would change if the hold were released now."""
    requests: list[Row]
    """These proposals to release the hold wait for a second person."""
    decisions: list[Row]
    overrides: list[Row]
    """These overrides of the same pair are proposed or in force."""


def review(inquiry: Inquiry, hold_id: str) -> Review:
    session = inquiry.session
    if not (hold := holds.find(session, hold_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {hold_id}")
    dataset, rows = DATASETS[hold["dataset"]], holds.read_rows(session, hold)
    suspect = _suspect(dataset, hold, rows.to_dicts())
    series = Series.of(dataset, suspect)
    providers, is_intraday = _around(inquiry, series, suspect, hold["provider_id"])
    may_be_released = hold["status"] in ("open", "superseded")
    return Review(
        hold=hold,
        series=series,
        suspect=suspect,
        rows=rows.to_dicts(),
        load=session.rows(query("holds.load_of"), load_seq=suspect["load_seq"], dataset=dataset.name)[0],
        providers=providers,
        is_intraday=is_intraday,
        served_until=holds.served_until(session, [dataset.name]).get(hold_id),
        effect=release_effect(inquiry, hold, rows) if may_be_released else [],
        requests=approvals.waiting_for(session, hold_id),
        decisions=session.rows(query("explain.decisions"), id=hold_id),
        overrides=_overrides(inquiry, series) if dataset is FX_SPOT else [],
    )


def _overrides(inquiry: Inquiry, series: Series) -> list[Row]:
    live = (row for row in inquiry.session.rows(query("show.overrides")) if row["status"] in ("proposed", "approved"))
    return [row for row in live if {row["base_currency"], row["quote_currency"]} == set(series.pair)]


def _suspect(dataset: Dataset, hold: Row, rows: list[Row]) -> Row:
    def likeness(row: Row) -> tuple[object, ...]:
        is_named = (row[dataset.values[0]], row["valid_at"]) == (hold["held_value"], hold["valid_at"])
        return row["is_suspect"], is_named, row["valid_at"], row["load_seq"]

    return max(rows, key=likeness)


def _around(inquiry: Inquiry, series: Series, suspect: Row, provider_id: str) -> tuple[dict[str, list[Row]], bool]:
    """Give each provider's rates around a suspect's date, and say whether they are quotes within the day."""
    day = suspect["rate_date"]
    if series.dataset is FX_SPOT:
        last_days = day - _INTRADAY_REACH, day + _INTRADAY_REACH
        quotes = stored_by_provider(inquiry, series, *last_days)
        own = {row["valid_at"]: row["rate_date"] for row in (*quotes.get(provider_id, ()), suspect)}
        if len(own) > len(set(own.values())):
            return by_provider(inquiry, series, *last_days) | quotes, True
    reach = _REACH[series.dataset.period]
    return by_provider(inquiry, series, day - reach, day + reach), False


def release_effect(inquiry: Inquiry, hold: Row, rows: pl.DataFrame) -> list[Shift]:
    """List what releasing a hold's rows would change in what is served, with what matters most first."""
    dataset = DATASETS[hold["dataset"]]
    rows = _not_replaced(inquiry, dataset, hold, rows.filter("is_live"))
    if rows.is_empty():
        return []
    rows = rows.with_columns(provider_id=pl.lit(hold["provider_id"]))
    if dataset is not FX_SPOT:
        shifts = _of_dated(inquiry, dataset, rows)
        return sorted(
            shifts, key=lambda each: (each.kind != "withdrawn", not hold["reason"].startswith(f"{each.series} "))
        )
    quotes = holds.numbered(inquiry.session, dataset, rows)
    main = [*("/".join(pair) for pair in inquiry.settings.required_pairs), hold["series"]]
    current = sorted(_of_current_fx(inquiry, hold["provider_id"], quotes), key=lambda each: each.series not in main)
    is_current = any(each.series == hold["series"] for each in current)
    return current if is_current else [*_of_fx_on_its_date(inquiry, quotes), *current]


def _of_dated(inquiry: Inquiry, dataset: Dataset, rows: pl.DataFrame) -> Iterator[Shift]:
    offers = read_offers(inquiry.session, dataset).join(rows, on=dataset.subject_fields, how="semi")
    released = pl.concat([offers, rows.select(offers.columns)], how="vertical_relaxed")
    released = released.unique(["provider_id", *dataset.key], keep="last")
    before, after = (choose_dated(dataset, each, inquiry.order()) for each in (offers, released))
    yield from dated_shifts(dataset, before, after, lambda series: None)
    if dataset.curve:
        was, now = (each.filter(pl.col("rate_date") == pl.max("rate_date")) for each in (before, after))
        detail = "the newest curve would no longer have it, and the monitor would tell consumers to halt"
        for series in was.join(now, on=dataset.series, how="anti").select(dataset.series).rows():
            yield Shift(dataset.name, series_name(dataset, series), "withdrawn", detail)


def _of_current_fx(inquiry: Inquiry, provider_id: str, quotes: pl.DataFrame) -> Iterator[Shift]:
    session, order, before = inquiry.session, inquiry.order(), read_snapshots(inquiry.session)
    legs = read_legs(session, provider_id, quotes.select(list(Quote.__dataclass_fields__)))
    after = before | {provider_id: Market(legs).rates(being_served={rate.pair for rate in before.get(provider_id, ())})}
    overridden = {"/".join(pair) for pair in session.run(query("fx.overridden"))[1]}
    shifts = fx_shifts(choose_fx(before, order), choose_fx(after, order), lambda pair: None)
    return (shift for shift in shifts if shift.series not in overridden)


def _of_fx_on_its_date(inquiry: Inquiry, quotes: pl.DataFrame) -> Iterator[Shift]:
    """Compare the pair's rate for the last held date, which conversions use even if another rate is current."""
    last = quotes.sort("valid_at").with_columns(ingested_at=inquiry.now).row(-1, named=True)
    pair, day = (last["base_currency"], last["quote_currency"]), last["rate_date"]
    stored = inquiry.session.rows(query("fx.quotes_on"), day=day)
    others = [row for row in stored if any(row[name] != last[name] for name in ("provider_id", *FX_SPOT.key))]
    was, now = (
        [f"{figure(rate.mid_rate)} from {rate.provider_id}" for rate in rates_from(each, pair, inquiry.order())]
        for each in (stored, [*others, last])
    )
    if was != now:
        detail = f"{' to '.join([*was, *now])}, in conversions and other answers for that date"
        yield Shift(FX_SPOT.name, f"{'/'.join(pair)} for {day}", "moves" if was else "added", detail)


def _not_replaced(inquiry: Inquiry, dataset: Dataset, hold: Row, rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the held rows of which the same load or a later one has a stored version, which would stand."""
    if rows.is_empty():
        return rows
    stored = (
        holds.read_stored_since(inquiry.session, hold, rows).group_by(dataset.key).agg(stored_seq=pl.max("load_seq"))
    )
    rows = rows.sort("load_seq").unique(dataset.key, keep="last").join(stored, on=dataset.key, how="left")
    return rows.filter(pl.col("load_seq") > pl.col("stored_seq").fill_null(0))


class ExcerptLine(NamedTuple):
    """A line of a file is split around the rate's value, if it is the rate's line and has that value once."""

    number: int | None
    is_the_rate_s: bool
    before: str
    value: str = ""
    after: str = ""


def excerpt(data: bytes, location: str, value: Decimal) -> list[ExcerptLine]:
    """Give the line at a location with its neighbours and the file's first line, or nothing if it cannot be shown."""
    data = containers.unzip(data)
    if len(data) > (LARGEST_WORKBOOK if containers.is_workbook(data) else LARGEST_TEXT):
        return []
    if containers.is_workbook(data):
        place = re.match(r"sheet (.+?), row ([0-9]+)", location)
        return _near(_rows_of_sheet(data, place[1]), int(place[2]), value) if place else []
    text = decode(data)
    if place := re.match(r"line ([0-9]+)", location):
        return _near(dict(enumerate(re.split("\r\n|\r|\n", text), 1)), int(place[1]), value)
    # A record of JSON or XML has no line of its own, so it is found by its value.
    line = _split(None, masked(text), value)
    return [line._replace(before=line.before[-_AROUND:], after=line.after[:_AROUND])] if line.value else []


def _rows_of_sheet(data: bytes, sheet: str) -> dict[int, str]:
    grids = (grid for grid in read_workbook(data, False) if grid.sheet == sheet)
    rows = (row for grid in grids for row in grid.rows.select("line", *grid.columns).iter_rows())
    return {number: " | ".join(cell or "" for cell in cells).rstrip(" |") for number, *cells in rows}


def _near(lines: dict[int, str], wanted: int, value: Decimal) -> list[ExcerptLine]:
    first = next((number for number, text in lines.items() if text.strip()), wanted)
    numbers = (number for number in sorted({first, wanted - 1, wanted, wanted + 1}) if lines.get(number))
    return [
        _shortened(
            _split(number, masked(lines[number]), value)
            if number == wanted
            else ExcerptLine(number, False, masked(lines[number]))
        )
        for number in numbers
    ]


def _split(number: int | None, text: str, value: Decimal) -> ExcerptLine:
    digits = re.escape(figure(value)).replace(r"\.", "[.,]") + ("0*" if value % 1 else r"(?:\.0+)?")
    parts = re.split(rf"(?<![0-9.])({digits})(?![0-9.])", text, maxsplit=2)
    return ExcerptLine(number, True, *parts) if len(parts) == 3 else ExcerptLine(number, True, text)


def _shortened(line: ExcerptLine) -> ExcerptLine:
    """Cut a long line to its start, and to what lies around its value."""
    before, after = line.before, line.after
    if len(before) > _LONGEST_LINE:
        before = f"{before[: _LONGEST_LINE - _AROUND]} ... {before[-_AROUND:] if line.value else ''}"
    return line._replace(before=before, after=after if len(after) <= _LONGEST_LINE else f"{after[:_AROUND]} ...")
