"""Keeps each provider's newest FX rates, derived ones included, for the current view to choose from."""

from datetime import datetime
from itertools import groupby

import polars as pl

from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.fx.crosses import ONE_FIXING, Market, Quote, Rate


def take_snapshot(session: Session, provider_id: str, now: datetime) -> None:
    """Derive afresh from the provider's standing quotes, and record the result if it is new."""
    before = {Rate(**row) for row in session.rows(query("fx.snapshot"), provider_id=provider_id)}
    market = Market(_legs(session, provider_id))
    rates = market.rates(being_served={(rate.base_currency, rate.quote_currency) for rate in before})
    if set(rates) != before:
        snapshot = {"snapshot_seq": session.next("fx_snapshots", "snapshot_seq")}
        session.append("fx_snapshots", [snapshot | {"provider_id": provider_id, "written_at": now}])
        rows = [snapshot | vars(rate) for rate in rates]
        session.append_frame("fx_snapshot_rates", pl.DataFrame(rows, infer_schema_length=None))


def _legs(session: Session, provider_id: str) -> list[Quote]:
    """Each pair's newest quote, and those that could have been crossed with it.

    They are asked for by plain spans of time, one a day, which lets either engine skip the rest of the history.
    """
    times = sorted(row["newest_at"] for row in session.rows(query("fx.newest_times"), provider_id=provider_id))
    spans, values = [], dict[str, object](provider_id=provider_id)
    for number, same_day in enumerate(list(group) for _, group in groupby(times, key=datetime.date)):
        spans.append(query("fx.alive_between", first=f"first{number}", last=f"last{number}"))
        values |= {f"first{number}": same_day[0], f"last{number}": same_day[-1] + ONE_FIXING}
    rows = session.rows(query("fx.legs", spans=" UNION ALL ".join(spans)), **values) if spans else []
    return [Quote(**row) for row in rows]
