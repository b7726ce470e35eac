"""Finds a series' limit, and the range in which its rate must lie when no accepted rate is near."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal

from brp.core.vocabulary import Coverage
from brp.datasets.catalogue import DATASETS, FX_SPOT, datasets_with, read_subject, series_name
from brp.datasets.dataset import Dataset, Limit, Point, figure
from brp.datasets.usual_sizes import Range, inversion_objection, usual_range

RangeSettings = Mapping[str, tuple[Decimal, Decimal] | None]

CURRENT_FOR = timedelta(days=3 * 365)
"""An older rate is history, which the ranges were not drawn for."""
_WIDER_IN_HISTORY = 3
_FRACTIONS_BELOW = Decimal("0.2")


def limit_for(dataset: Dataset, series: Sequence[str], settings: Mapping[str, Decimal | None]) -> Limit | None:
    """Find a series' limit: the most particular setting, or else the default. None means that it is off."""
    size = next((settings[name] for name in setting_names(dataset, series) if name in settings), dataset.limit.size)
    return None if size is None else replace(dataset.limit, size=size)


def setting_names(dataset: Dataset, series: Sequence[str]) -> list[str]:
    """List the names under which a setting for a series may stand, the most particular first."""
    if dataset.is_of_pairs:
        particular = [series[:2], series[1::-1]]
    else:
        particular = [series, series[:1]] if dataset.tenors else [series[:1]]
    return [*(_setting_name(dataset, each) for each in particular), dataset.name.upper()]


def subject(text: str, coverage: Coverage) -> str:
    """Spell a setting's subject as `setting_names` does. A misspelt one is refused, or the default would stay."""
    words = text.upper().split()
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


@dataclass(frozen=True)
class Tolerances:
    """These are the limits and the ranges that a bank has set, by their subjects. None switches one off."""

    limits: Mapping[str, Decimal | None] = field(default_factory=dict)
    ranges: RangeSettings = field(default_factory=dict)


def fx_range(pair: Sequence[str], settings: RangeSettings) -> Range | None:
    """Find a pair's range: as it is set, or as it is listed, or else through the US dollar."""
    direct, inverse, everything = setting_names(FX_SPOT, pair)
    for name in (direct, inverse):
        if name in settings:
            found = (bounds := settings[name]) and Range(*bounds)
            return found.inverted() if found and name == inverse else found
    if everything in settings:  # One range cannot fit every pair, so the setting can only be `off`.
        return None
    return usual_range(pair)


def fx_objection(pair: Sequence[str], value: Decimal, is_current: bool, settings: RangeSettings) -> str | None:
    """Say why an exchange rate is out of range. History gets a range that is wide enough for the 1970s.

    A pair with no range is only checked for inversion, unless its range is set to `off`.
    """
    if not (bounds := fx_range(pair, settings)):
        is_off = settings.keys() & set(setting_names(FX_SPOT, pair))
        return None if is_off else inversion_objection(pair, value, is_current)
    widening = Range(1 / Decimal(_WIDER_IN_HISTORY), Decimal(_WIDER_IN_HISTORY))
    return (bounds if is_current else bounds.times(widening)).objection(value)


def range_for(dataset: Dataset, series: Sequence[str], settings: RangeSettings) -> tuple[Range | None, bool]:
    """Find the range of anything but an exchange rate, and say whether it is the default."""
    for name in setting_names(dataset, series):
        if name in settings:
            return (bounds := settings[name]) and Range(*bounds), False
    return dataset.first_range and Range(*dataset.first_range), True


def unit_objection(point: Point, other_tenors: Sequence[Decimal], limit: Limit) -> str | None:
    """Say why an interest rate seems to be in the wrong unit, judging by the other tenors of its curve.

    Rates under 0.2 per cent have been real, but then the rest of the curve was under one per cent too.
    """
    if 0 < point.value < _FRACTIONS_BELOW and not any(_FRACTIONS_BELOW <= other < 1 for other in other_tenors):
        return f"looks like a fraction, and may be {figure(point.value * 100)} per cent"
    unlike = sum(limit.looks_like_a_slip(point, Point(point.at, other)) for other in other_tenors)
    if 2 * unlike > len(other_tenors):
        return "is unlike the other tenors of its curve"
    return None
