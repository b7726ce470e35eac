"""Reads the provider order, and keeps each provider's newest FX rates for the board to be made from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from brp.core.text import Row
from brp.core.vocabulary import HOME_CURRENCIES
from brp.rates.crosses import ONE_FIXING, Market, Quote, Rate, quote_of, rate_along
from brp.rates.order import EVERY, Order, Scope
from brp.warehouse.as_of import as_known
from brp.warehouse.schema import query
from brp.warehouse.session import Session

if TYPE_CHECKING:
    import polars as pl


def take_snapshot(session: Session, provider_id: str, now: datetime) -> None:
    """Derive the provider's rates afresh from all of its current quotes, and store them if they have changed."""
    legs = _legs_at(session, provider_id, _times(session, provider_id, searches_history=True))
    before = set(read_snapshots(session).get(provider_id, ()))
    rates = Market(legs).rates(being_served={rate.pair for rate in before})
    record_snapshot(session, provider_id, None if set(rates) == before else rates, now)


def record_snapshot(session: Session, provider_id: str, rates: list[Rate] | None, now: datetime) -> None:
    import polars as pl  # Commands that only read never get here.

    if rates is not None:
        snapshot = {"snapshot_seq": session.next("fx_snapshots", "snapshot_seq")}
        session.append("fx_snapshots", [snapshot | {"provider_id": provider_id, "written_at": now}])
        rows = [snapshot | {name: value for name, value in vars(rate).items() if name != "legs"} for rate in rates]
        session.append_frame("fx_snapshot_rates", pl.DataFrame(rows, infer_schema_length=None))


def read_snapshots(session: Session) -> dict[str, list[Rate]]:
    """Read every provider's last snapshot."""
    snapshots, rows = defaultdict(list), session.rows(query("snapshots.snapshots"))
    for _, same_rate in groupby(rows, key=itemgetter("provider_id", "base", "quote")):
        legs = list(same_rate)
        rate = rate_along((legs[0]["base"], legs[0]["quote"]), map(quote_of, legs))
        snapshots[legs[0]["provider_id"]].append(replace(rate, load_seq=legs[0]["rate_load_seq"]))
    return dict(snapshots)


def read_legs(session: Session, provider_id: str, incoming: pl.DataFrame | None = None) -> list[Quote]:
    """Read each pair's newest quote, and the quotes that could be crossed with it.

    `incoming` has rows that are not stored yet, with the columns of a `Quote`. They count as if they were, so that
    a load can see its effect first.

    The last snapshot says where to look, unless a cross in it has overtaken a pair that is published. Only then is the
    whole history searched for each pair's newest quote.
    """
    rates = read_snapshots(session).get(provider_id, ())
    hides_a_quote = any(rate.is_derived and not set(rate.pair) & set(HOME_CURRENCIES) for rate in rates)
    return _legs_at(session, provider_id, _times(session, provider_id, searches_history=hides_a_quote), incoming)


def _times(session: Session, provider_id: str, searches_history: bool) -> list[datetime]:
    """List the times of the quotes that the provider's last snapshot rests on, and perhaps of each pair's newest."""
    rows = [row for row in session.rows(query("snapshots.snapshots")) if row["provider_id"] == provider_id]
    if searches_history:
        rows += session.rows(query("snapshots.newest_times"), provider_id=provider_id)
    return list({row["fixing_at"] for row in rows})


def _legs_at(
    session: Session, provider_id: str, times: list[datetime], incoming: pl.DataFrame | None = None
) -> list[Quote]:
    """Read the quotes that stood at some times. They are asked for by plain spans, so that the rest is skipped."""
    if incoming is not None:
        import polars as pl  # Commands that only read never get here.

        times += incoming.group_by("base_currency", "quote_currency").agg(pl.max("fixing_at"))["fixing_at"].to_list()
    if not (spans := _daily_spans(times)):
        return []
    selects, values = [], dict[str, object](provider_id=provider_id)
    for number, (first, last) in enumerate(spans):
        selects.append(query("snapshots.alive_between", first=f"first{number}", last=f"last{number}"))
        values |= {f"first{number}": first, f"last{number}": last}
    rows = session.rows(query("snapshots.legs", spans=" UNION ALL ".join(selects)), **values)
    if incoming is not None:
        alive = ((pl.col("stale_after") >= first) & (pl.col("fixing_at") <= last) for first, last in spans)
        rows += incoming.filter(pl.any_horizontal(alive)).to_dicts()
    latest = {(row["base_currency"], row["quote_currency"], row["fixing_at"]): row for row in rows}
    return [Quote(**row) for row in latest.values()]


def _daily_spans(times: Iterable[datetime]) -> list[tuple[datetime, datetime]]:
    days = (list(same_day) for _, same_day in groupby(sorted(times), key=datetime.date))
    return [(same_day[0], same_day[-1] + ONE_FIXING) for same_day in days]


def read_order(session: Session, as_of: datetime | None = None) -> Order:
    lists: dict[Scope, tuple[str, ...]] = defaultdict(tuple)
    for row in session.rows(as_known(session, query("orders.in_force"), as_of)):
        lists[Scope(row["dataset"], row["series"])] += (row["provider_id"],)
    return Order(dict(lists))


def order_history(session: Session) -> list[Row]:
    """List every order that has been set, the newest first, each with its providers as a tuple."""
    history = []
    for _, group in groupby(session.rows(query("orders.history")), key=itemgetter("order_seq")):
        rows = list(group)
        history.append(rows[0] | {"providers": tuple(row["provider_id"] for row in rows if row["provider_id"])})
    return history


def orders_of_all_data(session: Session) -> list[tuple[str, ...]]:
    """List the orders that anyone has set for all data, the newest first. A new warehouse has none."""
    return [row["providers"] for row in order_history(session) if row["dataset"] == EVERY and row["order_seq"] > 0]


def loaded_providers(session: Session) -> set[str]:
    return {row["provider_id"] for row in session.rows(query("orders.providers"))}


def has_loads(session: Session) -> bool:
    return bool(session.value(query("orders.has_loads")))
