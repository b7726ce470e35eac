"""How far a rate may move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache

DEFAULTS = {"fx_spot": Decimal(5), **dict.fromkeys(["swap_curve", "ois_curve", "benchmark_rates"], Decimal(100))}
"""For one business day: per cent for FX, basis points for interest rates."""
AGREEMENT = Decimal("0.4")
"""Two providers agree if they are within this share of the limit."""
_WIDEST = Decimal(4)
"""The factor at which widening stops, so that a slipped decimal point shows after any pause."""
_SMALLEST_TO_SLIP = Decimal("0.25")


@dataclass(frozen=True)
class Point:
    at: datetime
    value: Decimal
    index: int = -1
    """Its row in the batch that is being judged."""


@dataclass(frozen=True)
class Limit:
    size: Decimal
    is_relative: bool

    def is_far(self, new: Point, old: Point, days: int | None = None) -> bool:
        """The limit widens with the square root of the business days between the two."""
        low, high = self._band(max(1, business_days(new.at, old.at) if days is None else days))
        if self.is_relative:
            return not low * old.value <= new.value <= high * old.value
        return not low <= new.value - old.value <= high or _has_slipped(new.value, old.value)

    def is_gross(self, new: Point, old: Point) -> bool:
        """Beyond what a year does to a sound currency, or a month to an interest rate."""
        if self.is_relative:
            return not old.value / _WIDEST <= new.value <= old.value * _WIDEST
        is_wild = _has_slipped(new.value, old.value) or abs(new.value - old.value) > _WIDEST * self.size / 100
        return is_wild and business_days(new.at, old.at) <= 20

    def is_inverse(self, new: Point, old: Point) -> bool:
        return self.is_relative and not self.is_far(Point(new.at, 1 / new.value), old, days=1)

    def agrees(self, one: Point, other: Point) -> bool:
        near = Limit(self.size * AGREEMENT, self.is_relative)
        return business_days(one.at, other.at) <= 1 and not near.is_far(one, other)

    def describe(self, new: Point, old: Point) -> str:
        if self.is_relative:
            return f"{new.value / old.value - 1:+,.1%}"
        return f"{(new.value - old.value) * 100:+,.0f} basis points"

    def _band(self, days: int) -> tuple[Decimal, Decimal]:
        return _band(self.size / 100, self.is_relative, days)


def limit_for(dataset: str, series: Sequence[str], settings: Mapping[str, Decimal | None]) -> Limit | None:
    """The setting for the series, or else for its curve or benchmark, or else for the dataset. None is no limit."""
    names = [series_name(dataset, series), series_name(dataset, series[::-1]), series[0], dataset.upper()]
    size = next((settings[name] for name in names if name in settings), DEFAULTS[dataset])
    return None if size is None else Limit(size, is_relative=dataset == "fx_spot")


def series_name(dataset: str, series: Sequence[str]) -> str:
    return ("/" if dataset == "fx_spot" else " ").join(series)


def business_days(one: datetime, other: datetime) -> int:
    return abs(_weekdays_until(one.date()) - _weekdays_until(other.date()))


def _weekdays_until(day: date) -> int:
    weeks, weekday = divmod(day.toordinal() - 1, 7)
    return weeks * 5 + min(weekday, 4)


@cache
def _band(size: Decimal, is_relative: bool, days: int) -> tuple[Decimal, Decimal]:
    widening = Decimal(days).sqrt()
    if is_relative:
        low, high = 1 - size if size < 1 else 1 / (1 + size), 1 + size
        return max(low**widening, min(low, 1 / _WIDEST)), min(high**widening, max(high, _WIDEST))
    return -size * widening, size * widening


def _has_slipped(new: Decimal, old: Decimal) -> bool:
    """About ten or a hundred times the other. When rates are low, that is still under 100 basis points."""
    smaller, larger = sorted((abs(new), abs(old)))
    is_comparable = larger >= _SMALLEST_TO_SLIP and new * old > 0
    return is_comparable and any(4 * n * smaller <= 5 * larger <= 6 * n * smaller for n in (10, 100))
