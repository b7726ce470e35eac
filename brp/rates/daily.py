"""Works out an exchange rate for a date, which may be a cross that was never stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Self

from brp.core.text import Row
from brp.core.vocabulary import Pair
from brp.rates.crosses import SMALLEST_TO_START, Market, Quote, Rate, exact_mid
from brp.rates.order import Order


@dataclass(frozen=True)
class SpotRate:
    """A spot rate is in quote units for one base unit. Its decimals are rounded once, to eight places."""

    base_currency: str
    quote_currency: str
    mid_rate: Decimal
    bid_rate: Decimal | None
    ask_rate: Decimal | None
    valid_at: datetime
    stale_after: datetime
    is_derived: bool
    provider_id: str
    """This is `override` for a manual rate, whose id is then the `source_version`."""
    source_version: str
    ingested_at: datetime
    rate_date: date
    exact_mid: Fraction = field(repr=False)
    """This is the mid before it was rounded."""
    row_ids: tuple[int, ...] = field(default=(), repr=False)
    """These are the stored quotes that it was worked out from."""

    @classmethod
    def along(cls, rate: Rate, legs: Sequence[Row]) -> Self:
        """Describe a rate, given the stored rows of its legs in order."""
        newest = max(legs, key=lambda leg: leg["load_seq"])
        return cls(
            **{name: value for name, value in vars(rate).items() if name in cls.__dataclass_fields__},
            **{name: newest[name] for name in ("provider_id", "source_version", "ingested_at")},
            rate_date=min(leg["rate_date"] for leg in legs),
            exact_mid=exact_mid(rate.base_currency, map(quote_of, legs)),
            row_ids=tuple(rate.row_ids),
        )

    @property
    def pair(self) -> tuple[str, str]:
        return self.base_currency, self.quote_currency

    def as_row(self) -> Row:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


def quote_of(row: Row) -> Quote:
    return Quote(**{each.name: row[each.name] for each in fields(Quote)})


def rates_from(
    quotes: list[Row], pair: Pair | None, order: Order, smallest: Decimal = SMALLEST_TO_START
) -> list[SpotRate]:
    """Work out one pair, or all that are served, from the quotes that stand on one date.

    The best-ranked provider is chosen. Among equals, a rate of that very date comes first, then a published rate before
    an inverted one or a cross, and then the newest. `market.v_fx_daily` chooses in the same way.
    """
    rows = {row["row_id"]: row for row in quotes}
    by_provider: dict[str, list[Quote]] = defaultdict(list)
    for row in quotes:
        by_provider[row["provider_id"]].append(quote_of(row))
    offers = []
    for provider_id, provided in by_provider.items():
        market = Market(provided)
        for rate in filter(None, [market.rate(pair, smallest)] if pair else market.rates()):
            if rank := order.rank("fx_spot", rate.pair, provider_id):
                spot = SpotRate.along(rate, [rows[row_id] for row_id in rate.row_ids])
                route = len(rate.row_ids), rate.is_derived
                offers.append(
                    ((rank, -spot.rate_date.toordinal(), route, -rate.valid_at.timestamp(), provider_id), spot)
                )
    best: dict[Pair, SpotRate] = {}
    for _, spot in sorted(offers, key=lambda offer: offer[0]):
        best.setdefault(spot.pair, spot)
    return [best[key] for key in sorted(best)]
