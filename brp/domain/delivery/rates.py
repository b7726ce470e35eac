"""The values that a write-back reads from the warehouse's views."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal


@dataclass(frozen=True)
class Served:
    """What every served value says of its origin and its life."""

    valid_at: datetime
    stale_after: datetime
    provider_id: str
    ingested_at: datetime

    def is_fresh(self, now: datetime) -> bool:
        return now <= self.stale_after


@dataclass(frozen=True)
class FxRate(Served):
    """Quote units for one base unit."""

    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    is_derived: bool

    @property
    def pair(self) -> tuple[str, str]:
        return self.base_currency, self.quote_currency


@dataclass(frozen=True)
class SwapRate(Served):
    """One point of a swap curve, in per cent a year."""

    jurisdiction: str
    tenor: str
    tenor_months: int
    rate_date: date
    rate: Decimal

    # The credit database has other names for these two.

    @property
    def curve_date(self) -> date:
        return self.rate_date

    @property
    def rate_pct(self) -> Decimal:
        return self.rate


@dataclass(frozen=True)
class IndexValue(Served):
    """One quarter of a house price index."""

    jurisdiction: str
    region: str
    suburb: str
    property_subtype: str
    index_period: str
    rate_date: date
    index_value: Decimal
    index_change_pct: Decimal | None
