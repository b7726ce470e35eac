"""The provider order: who may be served, best first, for all data, for one dataset or for one series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brp.core.errors import UsageError
from brp.core.vocabulary import Coverage
from brp.datasets.catalogue import DATASETS, datasets_with, read_subject

EVERY = "*"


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

    @classmethod
    def of_only(cls, provider_id: str) -> "Order":
        """Give the order that serves one provider alone, for a question about that provider."""
        return cls({Scope(): (provider_id,)})

    def rank(self, dataset: str, series: Sequence[str], provider_id: str) -> int | None:
        """Give a provider's rank for a series under the narrowest list that covers it, or None if it is left out."""
        scopes = (Scope(dataset, _series_name(dataset, series)), Scope(dataset), Scope())
        providers = next((self.lists[scope] for scope in scopes if scope in self.lists), (EVERY,))
        if providers == (EVERY,):
            return 1
        return providers.index(provider_id) + 1 if provider_id in providers else None

    def allows(self, dataset: str, series: Sequence[str], provider_id: str) -> bool:
        return self.rank(dataset, series, provider_id) is not None

    def names_series(self, dataset: str, series: Sequence[str]) -> bool:
        """Say whether a series has a list of its own."""
        return Scope(dataset, _series_name(dataset, series)) in self.lists

    def allows_any_of(self, dataset: str, provider_id: str) -> bool:
        """Say whether a provider may be served for at least one series of a dataset."""
        of_series = [providers for scope, providers in self.lists.items() if scope.dataset == dataset]
        is_named = any(provider_id in providers or providers == (EVERY,) for providers in of_series)
        return is_named or self.allows(dataset, [EVERY], provider_id)

    def with_list(self, scope: Scope, providers: tuple[str, ...]) -> "Order":
        """Give the order with one list replaced. An empty list clears the scope, which then follows the wider one."""
        lists = {**self.lists, scope: providers}
        return Order({each: listed for each, listed in lists.items() if listed})


def read_scope(dataset: str | None, series: str | None, coverage: Coverage) -> Scope:
    """Read `--dataset` and `--series` as a person types them. The dataset may be left out if the series implies it."""
    dataset = dataset and dataset.strip().lower()
    if dataset and dataset not in DATASETS:
        raise UsageError(f"there is no dataset {dataset}", f"Choose from {', '.join(DATASETS)}.")
    if not series:
        return Scope(dataset or EVERY)
    candidates = [DATASETS[dataset].widened(coverage)] if dataset else datasets_with(series, coverage)
    candidates = [each for each in candidates if each.kind == "spot"] or candidates
    if len(candidates) != 1 or not (subject := read_subject(candidates[0], series)):
        remedy = "Give a pair, a benchmark or an OIS curve; or NZ or AU, with --dataset."
        raise UsageError(f"{series} is not a series of {dataset or 'one dataset'}", remedy)
    return Scope(candidates[0].name, _series_name(candidates[0].name, subject))


def _series_name(dataset: str, series: Sequence[str]) -> str:
    """Name a series as an order does. A pair and its inverse share a name, so that the two cannot disagree."""
    return "/".join(sorted(series[: len(DATASETS[dataset].subject_fields)]))
