"""Keeps each provider's newest FX rates, derived ones included, for the current view to choose from."""

from datetime import datetime

from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.fx.crosses import Market, Quote, Rate


def take_snapshot(session: Session, provider_id: str, now: datetime) -> None:
    """Derive afresh from the provider's standing quotes, and record the result if it is new."""
    before = {Rate(**row) for row in session.rows(query("fx.snapshot"), provider_id=provider_id)}
    market = Market(Quote(**row) for row in session.rows(query("fx.legs"), provider_id=provider_id))
    rates = market.rates(being_served={(rate.base_currency, rate.quote_currency) for rate in before})
    if set(rates) != before:
        snapshot = {"snapshot_seq": session.next("fx_snapshots", "snapshot_seq")}
        session.append("fx_snapshots", [snapshot | {"provider_id": provider_id, "written_at": now}])
        session.append("fx_snapshot_rates", [snapshot | vars(rate) for rate in rates])
