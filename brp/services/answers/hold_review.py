"""Gathers what a person needs in order to decide a hold. It only reads."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from brp.adapters.warehouse import approvals, holds
from brp.adapters.warehouse.fx_snapshots import read_legs, read_snapshots
from brp.adapters.warehouse.screens import read_offers
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS, FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.errors import Code, PlatformError
from brp.domain.fx.crosses import Market, Quote
from brp.domain.rows import Row
from brp.domain.serving.changes import Shift, dated_shifts, fx_shifts
from brp.domain.serving.dated import choose_dated
from brp.domain.serving.fx import choose_fx
from brp.services.answers import series as any_series
from brp.services.answers.inquiry import Inquiry
from brp.services.answers.series import Series

_REACH = {"instant": timedelta(days=45), "day": timedelta(days=45), "quarter": timedelta(days=4 * 365)}
_INTRADAY_REACH = timedelta(days=1)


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
    )


def release_effect(inquiry: Inquiry, hold: Row, rows: pl.DataFrame) -> list[Shift]:
    """Work out what releasing a hold's rows would change in what is served, with what matters most first."""
    session, dataset, provider_id = inquiry.session, DATASETS[hold["dataset"]], hold["provider_id"]
    rows, order = _not_replaced(inquiry, dataset, hold, rows.filter("is_live")), inquiry.order()
    if rows.is_empty():
        return []
    if dataset is not FX_SPOT:
        offers = read_offers(session, dataset).join(rows, on=dataset.subject_fields, how="semi")
        released = rows.with_columns(provider_id=pl.lit(provider_id)).select(offers.columns)
        after = pl.concat([offers, released], how="vertical_relaxed").unique(["provider_id", *dataset.key], keep="last")
        served = (choose_dated(dataset, each, order) for each in (offers, after))
        shifts = dated_shifts(dataset, next(served), next(served), lambda series: None)
        return sorted(shifts, key=lambda each: not hold["reason"].startswith(f"{each.series} "))
    before = read_snapshots(session)
    quotes = holds.numbered(session, dataset, rows).select(list(Quote.__dataclass_fields__))
    being_served = {rate.pair for rate in before.get(provider_id, ())}
    rates = Market(read_legs(session, provider_id, quotes)).rates(being_served=being_served)
    shifts = fx_shifts(choose_fx(before, order), choose_fx(before | {provider_id: rates}, order), lambda pair: None)
    overridden = {f"{row['base_currency']}/{row['quote_currency']}" for row in session.rows(query("fx.overridden"))}
    main = [*("/".join(pair) for pair in inquiry.settings.required_pairs), hold["series"]]
    return sorted((each for each in shifts if each.series not in overridden), key=lambda each: each.series not in main)


def _not_replaced(inquiry: Inquiry, dataset: Dataset, hold: Row, rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the held rows of which the same load or a later one has a stored version, which would stand."""
    if rows.is_empty():
        return rows
    stored = (
        holds.read_stored_since(inquiry.session, hold, rows).group_by(dataset.key).agg(stored_seq=pl.max("load_seq"))
    )
    rows = rows.sort("load_seq").unique(dataset.key, keep="last").join(stored, on=dataset.key, how="left")
    return rows.filter(pl.col("load_seq") > pl.col("stored_seq").fill_null(0))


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
        quotes = any_series.stored_by_provider(inquiry, series, *last_days)
        own = {row["valid_at"]: row["rate_date"] for row in (*quotes.get(provider_id, ()), suspect)}
        if len(own) > len(set(own.values())):
            return any_series.by_provider(inquiry, series, *last_days) | quotes, True
    reach = _REACH[series.dataset.period]
    return any_series.by_provider(inquiry, series, day - reach, day + reach), False
