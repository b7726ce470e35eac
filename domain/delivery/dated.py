"""The write-backs of dated history to the credit database. History is mirrored whether or not it is fresh."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial
from operator import itemgetter
from uuid import uuid4

from domain.delivery.mirror import Change, Comparison, Mirror, Plan
from domain.rows import Row, as_text

_PLACE = ("jurisdiction", "region", "suburb", "property_subtype")


def _plan(
    group: tuple[str, ...], is_whole: bool, dates: Callable[[list[Row]], Row], mirror: Mirror, sides: Comparison
) -> Plan:
    """A `group` of rows comes from one provider, so another's leftovers go. If `is_whole`, it is written whole."""
    group_of = itemgetter(*group)
    served = set(map(group_of, sides.wanted.values()))
    leftovers = [key for key in sorted(sides.ours) if key not in sides.wanted]
    removals = [sides.held[key] for key in leftovers if key in sides.withdrawn or group_of(sides.held[key]) in served]
    upserts = [row for key, row in sides.wanted.items() if mirror.differs(row, sides.held.get(key))]
    if not (touched := upserts + removals):
        return Plan([])
    if is_whole:
        changed = set(map(group_of, touched))
        upserts = [row for row in sides.wanted.values() if group_of(row) in changed]
    payload = {
        **dates(touched),
        "jurisdictions": sorted({row["jurisdiction"] for row in touched}),
        "rows_upserted": len(upserts),
        "rows_removed": len(removals),
    }
    providers = ", ".join(sorted({row["provider_id"] for row in upserts}))
    valid_at = max(row["valid_at"] for row in upserts) if upserts else None
    return Plan([Change(str(uuid4()), providers, valid_at, upserts, removals, payload)])


def _span(column: str, rows: list[Row]) -> Row:
    values = [row[column] for row in rows]
    return {column: as_text(max(values)), f"first_{column}": as_text(min(values))}


SWAP_RATES = Mirror(
    dataset="swap_curve",
    database="credit",
    table="credit.swap_rates_mirror",
    columns={"jurisdiction": str, "tenor_months": int, "curve_date": date, "rate_pct": Decimal},
    key=("jurisdiction", "tenor_months", "curve_date"),
    bus="event_bus",
    event_source="bank.risk-platform",
    detail_type="swap_curve_updated",
    plan=partial(_plan, ("jurisdiction", "curve_date"), True, partial(_span, "curve_date")),
)
PROPERTY_MIRROR = Mirror(
    dataset="property_indices",
    database="credit",
    table="credit.property_indices_mirror",
    columns={**dict.fromkeys([*_PLACE, "index_period"], str), "index_value": Decimal, "index_change_pct": Decimal},
    key=(*_PLACE, "index_period"),
    bus="platform_bus",
    event_source="bank-platform",
    detail_type="property_index_updated",
    plan=partial(_plan, _PLACE, False, partial(_span, "index_period")),
)
