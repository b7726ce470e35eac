"""Works out what releasing a hold would change. It only reads, so that looking at a hold makes no load wait."""

from collections.abc import Iterator

import polars as pl

from brp.adapters.warehouse import holds
from brp.adapters.warehouse.fx_snapshots import read_legs, read_snapshots
from brp.adapters.warehouse.screens import read_offers
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS, FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.datasets.naming import series_name
from brp.domain.fx.crosses import Market, Quote
from brp.domain.fx.dated import rates_from
from brp.domain.holds.limits import shown
from brp.domain.rows import Row
from brp.domain.serving.changes import Shift, dated_shifts, fx_shifts
from brp.domain.serving.dated import choose_dated
from brp.domain.serving.fx import choose_fx
from brp.services.answers.inquiry import Inquiry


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
        [f"{shown(rate.mid_rate)} from {rate.provider_id}" for rate in rates_from(each, pair, inquiry.order())]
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
