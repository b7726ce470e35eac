"""The write-back of current FX rates to the payments database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import uuid4

from domain.delivery.mirror import Change, Comparison, Mirror, Plan
from domain.rows import Row, as_text, counted

_PAIR = ("base_currency", "quote_currency")
_CLOCK_SKEW = timedelta(minutes=5)
_PAIRS_PER_EVENT = 1000
"""About 130 KB, well inside what EventBridge takes."""


def is_fresh(rate: Row, now: datetime) -> bool:
    return bool(now <= rate["stale_after"])


def is_withdrawn(held: Row, newest: Mapping[tuple[str, str, str], datetime]) -> bool:
    """Say whether a row's provider no longer has a rate as new that may be served.

    `newest` is by provider, base and quote.
    """
    valid_at = newest.get((held["provider_id"], held["base_currency"], held["quote_currency"]))
    return valid_at is None or not isinstance(held["valid_at"], datetime) or valid_at < held["valid_at"]


def _plan(mirror: Mirror, sides: Comparison) -> Plan:
    fresh = {pair: rate for pair, rate in sides.wanted.items() if is_fresh(rate, sides.now)}
    different = {pair: rate for pair, rate in fresh.items() if mirror.differs(rate, sides.held.get(pair))}
    # A row from another warehouse, or from this one before it was restored, may know better.
    newer = {
        p for p, rate in different.items() if p not in sides.ours and _is_newer(sides.held.get(p), rate, sides.horizon)
    }
    upserts = [rate for pair, rate in different.items() if pair not in newer]
    removals = [sides.held[pair] for pair in sorted(sides.withdrawn) if pair not in fresh]
    notes = [f"Left {counted(len(newer), 'newer row')} that this warehouse did not write."] if newer else []
    return Plan(list(_changes(upserts, removals)), notes)


def _is_newer(held: Row | None, rate: Row, horizon: datetime) -> bool:
    """A row that is dated in the future is wrong, not newer."""
    valid_at = held and held["valid_at"]
    return isinstance(valid_at, datetime) and rate["valid_at"] < valid_at <= horizon + _CLOCK_SKEW


def _changes(upserts: list[Row], removals: list[Row]) -> Iterator[Change]:
    by_provider: dict[str, list[tuple[Row, bool]]] = defaultdict(list)
    for rows, is_removal in ((upserts, False), (removals, True)):
        for row in rows:
            by_provider[row["provider_id"]].append((row, is_removal))
    for provider_id, entries in sorted(by_provider.items()):
        for start in range(0, len(entries), _PAIRS_PER_EVENT):
            part, refresh_id = entries[start : start + _PAIRS_PER_EVENT], str(uuid4())
            written: list[Row] = [row | {"refresh_id": refresh_id} for row, is_removal in part if not is_removal]
            removed = [row for row, is_removal in part if is_removal]
            payload = {
                "refresh_type": "fx_spot",
                "provider_id": provider_id,
                "pairs_updated": [{n: as_text(row[n]) for n in (*_PAIR, "mid_rate", "ingested_at")} for row in written],
                "pairs_removed": [{name: row[name] for name in _PAIR} for row in removed],
            }
            valid_at = max(row["valid_at"] for row in written) if written else None
            yield Change(refresh_id, provider_id, valid_at, written, removed, payload)


FX_RATES = Mirror(
    dataset="fx_spot",
    database="payments",
    table="payments.fx_rates",
    columns={
        **dict.fromkeys(_PAIR, str),
        **dict.fromkeys(["mid_rate", "bid_rate", "ask_rate"], Decimal),
        **dict.fromkeys(["valid_at", "stale_after"], datetime),
        "is_derived": bool,
        "provider_id": str,
        "ingested_at": datetime,
        "refresh_id": str,
    },
    key=_PAIR,
    provenance=("ingested_at", "refresh_id"),
    bus="event_bus",
    event_source="bank.risk-platform",
    detail_type="market_rates_updated",
    plan=_plan,
)
