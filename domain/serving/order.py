"""The provider order: who may be served, best first, for all data, for one dataset or for one series."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from domain.datasets.views import VIEWS
from domain.datasets.vocabulary import BENCHMARKS
from domain.errors import UsageError
from domain.fx.currencies import real_currencies
from domain.validation import currency_pair

EVERY = "*"
SERIES_FIELDS = {
    "fx_spot": ("base_currency", "quote_currency"),
    "fx_forward": ("base_currency", "quote_currency"),
    "swap_curve": ("jurisdiction",),
    "ois_curve": ("curve_name",),
    "benchmark_rates": ("rate_name",),
    "property_indices": ("jurisdiction",),
}
"""The fields that name what an order can be set for. A curve is served whole, so one tenor cannot have its own."""


@dataclass(frozen=True, order=True)
class Scope:
    """What one list of providers applies to."""

    dataset: str = EVERY
    series: str = EVERY

    def __str__(self) -> str:
        return " ".join(part for part in (self.dataset, self.series) if part != EVERY) or "all data"


@dataclass(frozen=True)
class Order:
    """The lists of providers that are in force. The list `("*",)` makes all providers equal."""

    lists: Mapping[Scope, tuple[str, ...]] = field(default_factory=dict)

    def rank(self, dataset: str, series: Sequence[str], provider_id: str) -> int | None:
        """Give a provider's rank for a series under the narrowest list that covers it, or None if it is left out."""
        scopes = (Scope(dataset, _series_name(dataset, series)), Scope(dataset), Scope())
        providers = next((self.lists[scope] for scope in scopes if scope in self.lists), (EVERY,))
        if providers == (EVERY,):
            return 1
        return providers.index(provider_id) + 1 if provider_id in providers else None

    def allows(self, dataset: str, series: Sequence[str], provider_id: str) -> bool:
        return self.rank(dataset, series, provider_id) is not None

    def allows_any_of(self, dataset: str, provider_id: str) -> bool:
        """Say whether a provider may be served for at least one series of a dataset."""
        of_series = [providers for scope, providers in self.lists.items() if scope.dataset == dataset]
        is_named = any(provider_id in providers or providers == (EVERY,) for providers in of_series)
        return is_named or self.allows(dataset, [EVERY], provider_id)

    def with_list(self, scope: Scope, providers: tuple[str, ...]) -> "Order":
        """Give the order with one list replaced. An empty list clears the scope, which then follows the wider one."""
        lists = {**self.lists, scope: providers}
        return Order({each: listed for each, listed in lists.items() if listed})


def read_scope(dataset: str | None, series: str | None) -> Scope:
    """Read `--dataset` and `--series` as a person types them. The dataset may be left out if the series implies it."""
    dataset = dataset and dataset.strip().lower()
    if dataset and dataset not in VIEWS:
        raise UsageError(f"there is no dataset {dataset}", f"Choose from {', '.join(VIEWS)}.")
    if not series:
        return Scope(dataset or EVERY)
    name = series.strip().upper()
    with suppress(ValueError):
        if set(pair := currency_pair(name)) <= real_currencies() and dataset in (None, "fx_spot", "fx_forward"):
            return Scope(dataset or "fx_spot", _series_name("fx_spot", pair))
    if name in BENCHMARKS and dataset in (None, "benchmark_rates"):
        return Scope("benchmark_rates", name)
    if name in ("NZ", "AU") and dataset in ("swap_curve", "property_indices"):
        return Scope(dataset, name)
    if dataset == "ois_curve" or (not dataset and name.endswith("_OIS")):
        return Scope("ois_curve", name)
    raise UsageError(
        f"{series} is not a series of {dataset or 'one dataset'}",
        "Give a pair, a benchmark or an OIS curve; or NZ or AU with --dataset swap_curve or property_indices.",
    )


def _series_name(dataset: str, series: Sequence[str]) -> str:
    """Name a series as an order does. A pair and its inverse share a name, so that the two cannot disagree."""
    return "/".join(sorted(series[: len(SERIES_FIELDS[dataset])]))
