"""The rate for a past date, which may be a cross that was never stored."""

from collections import defaultdict
from dataclasses import fields

from brp.domain.fx.crosses import Market, Pair, Quote
from brp.domain.rows import Row
from brp.domain.serving.order import Order

_SHOWN = (
    "base_currency",
    "quote_currency",
    "mid_rate",
    "bid_rate",
    "ask_rate",
    "valid_at",
    "stale_after",
    "is_derived",
)


def rates_from(quotes: list[Row], pair: Pair | None, order: Order) -> list[Row]:
    """Work out one pair, or all that are served, from one day's quotes. Providers rank as in the current view."""
    by_provider: dict[str, list[Quote]] = defaultdict(list)
    for row in quotes:
        by_provider[row["provider_id"]].append(Quote(**{field.name: row[field.name] for field in fields(Quote)}))
    offers = []
    for provider_id, provided in by_provider.items():
        market = Market(provided)
        for rate in filter(None, [market.rate(pair)] if pair else market.rates()):
            if rank := order.rank("fx_spot", rate.pair, provider_id):
                offers.append(((rank, -rate.valid_at.timestamp(), rate.is_derived, provider_id), rate))

    loads = {row["load_seq"]: {n: row[n] for n in ("provider_id", "source_version", "ingested_at")} for row in quotes}
    best: dict[Pair, Row] = {}
    for _, rate in sorted(offers, key=lambda offer: offer[0]):
        shown = {name: getattr(rate, name) for name in _SHOWN} | loads[rate.load_seq]
        best.setdefault((rate.base_currency, rate.quote_currency), shown)
    return [best[key] for key in sorted(best)]
