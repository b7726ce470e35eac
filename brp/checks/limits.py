"""Finds the limit and the range that a bank has set for a series."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from brp.core.vocabulary import Coverage
from brp.datasets.catalogue import DATASETS, datasets_with, read_subject, series_name
from brp.datasets.dataset import Dataset, Limit

_FROM = " FROM "
"""A setting for one provider ends with this word and the provider's name, as in `NZD/USD from xe`."""


@dataclass(frozen=True)
class Tolerances:
    """These are the limits and the ranges that a bank has set, by their subjects. None switches one off."""

    limits: Mapping[str, Decimal | None] = field(default_factory=dict)
    ranges: Mapping[str, tuple[Decimal, Decimal] | None] = field(default_factory=dict)

    def limit(self, dataset: Dataset, series: Sequence[str], provider_id: str) -> Limit | None:
        """Find a series' limit: the most particular setting, or else the default. None means that it is off."""
        names = setting_names(dataset, series, provider_id)
        size = next((self.limits[name] for name in names if name in self.limits), dataset.limit.size)
        return None if size is None else replace(dataset.limit, size=size)


def setting_names(dataset: Dataset, series: Sequence[str], provider_id: str) -> list[str]:
    """List the names under which a setting for a provider's series may stand, the most particular first."""
    if dataset.is_of_pairs:
        particular = [series[:2], series[1::-1]]
    else:
        particular = [series, series[:1]] if dataset.tenors else [series[:1]]
    subjects = [[_setting_name(dataset, each) for each in particular], [dataset.name.upper()]]
    return [name + whose for names in subjects for whose in (_FROM + provider_id.upper(), "") for name in names]


def subject(text: str, coverage: Coverage) -> str:
    """Spell a setting's subject as `setting_names` does. A misspelt one is refused, or the default would stay."""
    series, is_from, provider_id = " ".join(text.upper().split()).partition(_FROM)
    if " " in provider_id:
        raise ValueError(f"{text} names more than one provider")
    return _spelled(series, coverage) + is_from + provider_id


def providers_named(subjects: Iterable[str]) -> set[str]:
    """Give the providers for which some settings have a subject of their own, in small letters."""
    return {each.partition(_FROM)[2].lower() for each in subjects} - {""}


def _spelled(text: str, coverage: Coverage) -> str:
    words = text.split()
    if words and (dataset := DATASETS.get(words[0].lower())):
        if not words[1:]:
            return words[0]
        candidates, words = [dataset.widened(coverage)], words[1:]
    else:
        named = datasets_with(" ".join(words), coverage) or datasets_with(" ".join(words[:1]), coverage)
        candidates = [each for each in named if each.has_short_names]
    for dataset in candidates:
        name, tenor = (" ".join(words), []) if dataset.is_of_pairs else (words[0], words[1:])
        if tenor and " ".join(tenor) not in dataset.tenors:
            raise ValueError(f"the tenor in {text} is not one of {', '.join(dataset.tenors) or 'this dataset'}")
        if series := read_subject(dataset, name):
            return _setting_name(dataset, [*series, *tenor])
    raise ValueError(f"{text} is not a dataset, a pair, a curve or a benchmark")


def _setting_name(dataset: Dataset, series: Sequence[str]) -> str:
    name = series_name(dataset, series)
    return name if dataset.has_short_names else f"{dataset.name.upper()} {name}"
