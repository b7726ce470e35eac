"""Chooses the current FX rates from the providers' newest ones, as `market.v_fx_spot_current` does."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from brp.domain.fx.crosses import Pair, Rate
from brp.domain.serving.order import Order

Snapshots = Mapping[str, Iterable[Rate]]
"""Each provider's newest rates, published and derived."""


@dataclass(frozen=True)
class Offer:
    provider_id: str
    rate: Rate


def choose_fx(snapshots: Snapshots, order: Order) -> dict[Pair, Offer]:
    """Choose each pair's rate. Overrides are left out, so this is what is served once they end."""
    offers: dict[Pair, list[tuple[int, Offer]]] = defaultdict(list)
    for provider_id, rates in snapshots.items():
        for rate in rates:
            if rank := order.rank("fx_spot", rate.pair, provider_id):
                offers[rate.pair].append((rank, Offer(provider_id, rate)))
    return {pair: _best(ranked) for pair, ranked in offers.items()}


def _best(ranked: list[tuple[int, Offer]]) -> Offer:
    newest = max(offer.rate.valid_at for _, offer in ranked)

    def preference(entry: tuple[int, Offer]) -> tuple[object, ...]:
        rank, offer = entry
        is_overtaken = offer.rate.stale_after < newest
        return is_overtaken, rank, newest - offer.rate.valid_at, offer.rate.is_derived, offer.provider_id

    return min(ranked, key=preference)[1]
