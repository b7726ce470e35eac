"""How far a rate may move."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from brp.domain.rows import as_text

AGREEMENT = Decimal("0.4")
"""Two providers agree if they are within this share of the limit."""
_WIDEST = Decimal(4)
"""The factor at which widening stops, so that a slipped decimal point shows after any pause."""
_SMALLEST_TO_SLIP = Decimal("0.25")
_DAYS_IN_A_QUARTER = 91.3


class Point(NamedTuple):
    """One rate of a series."""

    at: datetime
    value: Decimal
    row: int = -1
    """Its number among the rows that are being judged."""


@dataclass(frozen=True)
class Limit:
    """The most that a rate may move in one step, which is a weekday or a quarter."""

    size: Decimal
    """Per cent if the limit is relative, and otherwise basis points."""
    is_relative: bool
    is_quarterly: bool = False
    points_per_cent: Decimal | None = None
    """For forward points: how many of them make one per cent a year."""

    def steps(self, one: datetime, other: datetime) -> int:
        """Count the steps between two times. Times that are less than a step apart count as one."""
        if self.is_quarterly:
            return max(1, round(abs((one - other).days) / _DAYS_IN_A_QUARTER))
        return max(1, weekdays_between(one, other))

    @property
    def one_step(self) -> Decimal:
        """Give the limit as a share of the rate if it is relative, and otherwise in the rate's own unit."""
        return self.size / 100 * (self.points_per_cent or 1)

    def is_far(self, new: Point, old: Point, steps: int | None = None) -> bool:
        """Say whether a move is past the limit, which widens with the square root of the steps."""
        low, high = _band(self.one_step, self.is_relative, steps or self.steps(new.at, old.at))
        if self.is_relative:
            return not low * old.value <= new.value <= high * old.value
        return not low <= new.value - old.value <= high or self._has_slipped(new.value, old.value)

    def looks_like_a_slip(self, new: Point, old: Point) -> bool:
        """Say whether a move is one that no market makes overnight: a change of unit, or an inversion."""
        if self.is_relative:
            is_inverse = not self.is_far(Point(new.at, 1 / new.value), old, steps=1)
            return is_inverse or not old.value / 2 < new.value < old.value * 2
        return self._has_slipped(new.value, old.value) or abs(new.value - old.value) > _WIDEST * self.one_step

    def agrees(self, one: Point, other: Point) -> bool:
        return self.steps(one.at, other.at) == 1 and not self.times(AGREEMENT).is_far(one, other)

    def times(self, factor: Decimal | int) -> "Limit":
        return Limit(self.size * factor, self.is_relative, self.is_quarterly, self.points_per_cent)

    def describe(self, new: Point, old: Point, old_is: str = "accepted") -> str:
        """Put a move in words, such as `+905.6% from the accepted 1.9968`."""
        if self.is_relative:
            move = f"{new.value / old.value - 1:+,.1%}"
        else:
            move = f"{(new.value - old.value) * 100 / (self.points_per_cent or 1):+,.0f} basis points"
        return f"{move}{' a year' * bool(self.points_per_cent)} from the {old_is} {shown(old.value)}"

    def _has_slipped(self, new: Decimal, old: Decimal) -> bool:
        """Say whether one interest rate is about ten or a hundred times the other, which may be a small move."""
        smaller, larger = sorted((abs(new), abs(old)))
        is_comparable = larger >= _SMALLEST_TO_SLIP * (self.points_per_cent or 1) and new * old > 0
        return is_comparable and any(4 * n * smaller <= 5 * larger <= 6 * n * smaller for n in (10, 100))


def shown(value: Decimal) -> str:
    return as_text(round(value, 8).normalize())


def weekdays_between(one: datetime, other: datetime) -> int:
    return abs(_weekdays_until(one.date()) - _weekdays_until(other.date()))


def _weekdays_until(day: date) -> int:
    weeks, weekday = divmod(day.toordinal() - 1, 7)
    return weeks * 5 + min(weekday, 4)


@cache
def _band(size: Decimal, is_relative: bool, steps: int) -> tuple[Decimal, Decimal]:
    widening = Decimal(steps).sqrt()
    if is_relative:
        low, high = 1 - size if size < 1 else 1 / (1 + size), 1 + size
        return max(low**widening, min(low, 1 / _WIDEST)), min(high**widening, max(high, _WIDEST))
    return -size * widening, size * widening
