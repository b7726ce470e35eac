"""Keeps each provider's newest FX rates, derived ones included, for the current view to choose from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.fx.crosses import ONE_FIXING, Market, Quote, Rate
from brp.domain.fx.currencies import HOME_CURRENCIES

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
        rows = [snapshot | vars(rate) for rate in rates]
        session.append_frame("fx_snapshot_rates", pl.DataFrame(rows, infer_schema_length=None))


def read_snapshots(session: Session) -> dict[str, list[Rate]]:
    """Read every provider's last snapshot."""
    snapshots = defaultdict(list)
    for row in session.rows(query("fx.snapshots")):
        provider_id, _ = row.pop("provider_id"), row.pop("fixing_at")
        snapshots[provider_id].append(Rate(**row))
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
    rows = [row for row in session.rows(query("fx.snapshots")) if row["provider_id"] == provider_id]
    if searches_history:
        rows += session.rows(query("fx.newest_times"), provider_id=provider_id)
    return [row["fixing_at"] for row in rows]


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
        selects.append(query("fx.alive_between", first=f"first{number}", last=f"last{number}"))
        values |= {f"first{number}": first, f"last{number}": last}
    rows = session.rows(query("fx.legs", spans=" UNION ALL ".join(selects)), **values)
    if incoming is not None:
        alive = ((pl.col("stale_after") >= first) & (pl.col("fixing_at") <= last) for first, last in spans)
        rows += incoming.filter(pl.any_horizontal(alive)).to_dicts()
    latest = {(row["base_currency"], row["quote_currency"], row["fixing_at"]): row for row in rows}
    return [Quote(**row) for row in latest.values()]


def _daily_spans(times: Iterable[datetime]) -> list[tuple[datetime, datetime]]:
    days = (list(same_day) for _, same_day in groupby(sorted(times), key=datetime.date))
    return [(same_day[0], same_day[-1] + ONE_FIXING) for same_day in days]
