"""Where a rate must lie when there is no accepted rate to compare it with. The defaults are coarse on purpose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from brp.domain.datasets.catalogue import FX_SPOT
from brp.domain.datasets.dataset import Dataset
from brp.domain.holds.limits import Limit, Point, shown
from brp.domain.holds.magnitudes import inversion_objection
from brp.domain.holds.subjects import setting_names

RangeSettings = Mapping[str, tuple[Decimal, Decimal] | None]

CURRENT_FOR = timedelta(days=3 * 365)
"""An older rate is history, which the ranges were not drawn for."""
_WIDER_IN_HISTORY = 3
_FRACTIONS_BELOW = Decimal("0.2")
_FX = {
    "NZD/USD": "0.35 0.95",
    "AUD/USD": "0.45 1.15",
    "EUR/USD": "0.8 1.7",
    "GBP/USD": "0.95 2.2",
    "USD/CAD": "0.9 1.8",
    "USD/CHF": "0.55 1.85",
    "USD/CNH": "5 10",
    "USD/CNY": "5 10",
    "USD/DKK": "4 10",
    "USD/HKD": "6 10",
    "USD/JPY": "70 250",
    "USD/NOK": "4.5 16",
    "USD/SEK": "5 16",
    "USD/SGD": "1 2",
    "USD/ZAR": "5 40",
    # Through the US dollar these would be too wide to show an inversion.
    "NZD/AUD": "0.65 1.05",
    "NZD/CAD": "0.55 1.05",
    "NZD/SGD": "0.5 1.3",
}


@dataclass(frozen=True)
class Range:
    low: Decimal
    high: Decimal

    def inverted(self) -> "Range":
        return Range(1 / self.high, 1 / self.low) if self.low > 0 else Range(1 / self.high, Decimal(10**10))

    def times(self, other: "Range") -> "Range":
        return Range(self.low * other.low, self.high * other.high)

    def objection(self, value: Decimal) -> str | None:
        """Say why a value is out of range, if it is."""
        if self.low <= value <= self.high:
            return None
        return f"is outside the range {shown(Decimal(f'{self.low:.3g}'))} to {shown(Decimal(f'{self.high:.3g}'))}"


def fx_range(pair: Sequence[str], settings: RangeSettings) -> Range | None:
    """Find a pair's range: as it is set, or as it is listed, or else through the US dollar."""
    direct, inverse, everything = setting_names(FX_SPOT, pair)
    for name in (direct, inverse):
        if name in settings:
            found = (bounds := settings[name]) and Range(*bounds)
            return found.inverted() if found and name == inverse else found
    if everything in settings:  # One range cannot fit every pair, so the setting can only be `off`.
        return None
    if listed := _listed(*pair):
        return listed
    first, second = _listed(pair[0], "USD"), _listed("USD", pair[1])
    return first.times(second) if first and second else None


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
        return f"looks like a fraction, and may be {shown(point.value * 100)} per cent"
    unlike = sum(limit.looks_like_a_slip(point, Point(point.at, other)) for other in other_tenors)
    if 2 * unlike > len(other_tenors):
        return "is unlike the other tenors of its curve"
    return None


def _listed(base: str, quote: str) -> Range | None:
    if text := _FX.get(f"{base}/{quote}"):
        return Range(*map(Decimal, text.split()))
    return Range(*map(Decimal, text.split())).inverted() if (text := _FX.get(f"{quote}/{base}")) else None
