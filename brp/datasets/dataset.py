"""What it takes to declare a dataset, with the limit on how far its rates may move. All else about one is derived."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from math import expm1, log
from typing import Literal, NamedTuple

from babel import Locale
from babel.core import get_global
from babel.numbers import get_territory_currencies

from brp.core.text import as_text
from brp.core.vocabulary import JURISDICTIONS, Coverage, length_in_days, spelled_as_name

_WIDEST = Decimal(4)
"""The factor at which widening stops, so that a slipped decimal point shows after any pause."""
_SMALLEST_TO_SLIP = Decimal("0.25")
_DAYS_IN_A_QUARTER = 91.3

Kind = Literal["spot", "forward", "curve", "benchmark", "index"]

CLOCK_GRACE = timedelta(minutes=5)
TIMES = ("fixing_at", "rate_date", "next_date", "valid_at", "stale_after")
"""Every stored row has these columns. `fixing_at` says which observation of its series the row is a version of."""


class Point(NamedTuple):
    """A point is one rate of a series."""

    at: datetime
    value: Decimal
    origin: str = "the accepted rate"
    """This says whose rate of what time it is, for a hold's reason."""
    row: int = -1
    """This is its number among the rows that are being judged."""


@dataclass(frozen=True)
class Limit:
    """A limit is the most that a rate may move in one step, which is a weekday or a quarter. It also measures moves."""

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
            is_inverse = not self.is_far(Point(new.at, 1 / new.value), old, 1) and self.times(2).is_far(new, old, 1)
            return is_inverse or not old.value / 2 < new.value < old.value * 2
        return self._has_slipped(new.value, old.value) or abs(new.value - old.value) > _WIDEST * self.one_step

    def move(self, new: Decimal, old: Decimal) -> float:
        """Measure a move so that 0.01 is about one per cent of a price, or 100 basis points of an interest rate."""
        return log(new / old) if self.is_relative else float((new - old) / (self.points_per_cent or 1)) / 100

    def in_words(self, move: float, sign: str = "+") -> str:
        """Write a measured move, as in `+3.00%` or `-18 basis points`."""
        if self.is_relative:
            return f"{expm1(move):{sign},.2%}"
        return f"{move * 10_000:{sign},.0f} basis points{' a year' * bool(self.points_per_cent)}"

    def times(self, factor: Decimal | int) -> "Limit":
        return Limit(self.size * factor, self.is_relative, self.is_quarterly, self.points_per_cent)

    def describe(self, new: Point, old: Point, steps: int | None = None) -> str:
        """Say how far a rate has moved past the limit, and from whose rate."""
        low, high = _band(self.one_step, self.is_relative, steps or self.steps(new.at, old.at))
        most = self.move(high if new.value > old.value else low, Decimal(self.is_relative))
        if self.is_far(new, old, steps) and abs(self.move(new.value, old.value)) <= abs(most):
            return f"{self.describe_move(new, old)}, as if its decimal point had slipped"
        return f"{self.describe_move(new, old)}, where at most {self.in_words(most).lstrip('+-')} was expected"

    def describe_move(self, new: Point, old: Point) -> str:
        """Put a move in words, such as `+3.00% from 0.58, xe's rate of 2026-11-23 17:55 UTC`."""
        return f"{self.in_words(self.move(new.value, old.value))} from {figure(old.value)}, {old.origin}"

    def _has_slipped(self, new: Decimal, old: Decimal) -> bool:
        """Say whether one interest rate is about ten or a hundred times the other, which may be a small move."""
        smaller, larger = sorted((abs(new), abs(old)))
        is_comparable = larger >= _SMALLEST_TO_SLIP * (self.points_per_cent or 1) and new * old > 0
        return is_comparable and any(4 * n * smaller <= 5 * larger <= 6 * n * smaller for n in (10, 100))


def figure(value: Decimal) -> str:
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


@dataclass(frozen=True)
class Context:
    """The context holds what the rules need from outside: the time, the supported currencies and the coverage."""

    now: datetime
    currencies: frozenset[str]
    coverage: Coverage | None = None
    """If this is None, each dataset has only what it declares."""
    is_for_stored_rows: bool = False
    """If true, any well-formed name or tenor is valid, since the coverage may have been wider when it was stored."""

    def covered(self, dataset: "Dataset") -> "Dataset":
        return dataset.widened(self.coverage) if self.coverage else dataset


@dataclass(frozen=True)
class Refresh:
    """These settings say how Snowflake refreshes the dataset's view, which is a Dynamic Table there."""

    lag: str
    cluster_by: str
    mode: Literal["FULL", "INCREMENTAL"] = "FULL"
    also_after: tuple[str, ...] = ()
    """New rows in these tables change the view too, besides those in the dataset's own table."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset is one kind of market data, such as FX spot rates or swap curves."""

    name: str
    kind: Kind
    """The kind chooses the rules that each row passes, and the Great Expectations suite."""
    view: str
    refresh: Refresh
    command: str
    """This is the dataset's subcommand under `brp show`."""
    summary: str
    """This is the help text of the dataset's `brp show` subcommand."""

    series: tuple[str, ...]
    """These fields together name a series, such as a jurisdiction and a tenor."""
    values: tuple[str, ...]
    """These fields are numeric. In a table with a column for each series, the cells hold the first of them."""
    time_field: str
    needs: tuple[tuple[str, ...], ...]
    """A file needs every field of one of these sets, besides the time."""

    limit: Limit
    """A rate that moves further than this is held, unless a setting says otherwise."""
    watched: str
    """The monitor expects fresh rows for each value of this field.

    Within one value, a pair, a tenor or a suburb may be discontinued.
    """
    first_range: tuple[Decimal, Decimal] | None = None
    """The first rate of a series must lie in this range. It is None if no one range fits every series."""
    has_short_names: bool = False
    """If true, a setting may name a series without naming the dataset, as `NZ 2Y` does."""

    names: Mapping[str, str] | None = None
    """This maps each spelling of the first series field to its canonical name. If it is None, any name is allowed."""
    tenors: tuple[str, ...] = ()
    """These tenors are kept, and are listed shortest first. Rows with other tenors are skipped."""
    other_fields: tuple[str, ...] = ()
    """A file may give these fields in place of the stored ones, such as `pair` for the two currencies."""
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """A user's own table may give a field under these other headings."""
    period: Literal["instant", "day", "quarter"] = "day"
    """One observation covers this period. Only an instant has a time of day."""
    identity: tuple[str, ...] = ()
    """These columns tell one series from another. If there are none, the `series` fields do."""
    derived: tuple[str, ...] = ()
    """These columns are worked out from the fields, and stored."""
    curve: tuple[str, ...] = ()
    """These fields name a curve. A curve's points for one date are accepted or rejected together."""
    in_percent: tuple[str, ...] = ()
    """These values may be written with a per cent sign."""

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.series, *self.other_fields, self.time_field, *self.values)

    @property
    def is_of_pairs(self) -> bool:
        return self.kind in ("spot", "forward")

    @property
    def subject_fields(self) -> tuple[str, ...]:
        """Name the fields of the pair, curve, benchmark or country that a person asks for or sets an order for."""
        return self.series[: 2 if self.is_of_pairs else 1]

    @property
    def series_key(self) -> tuple[str, ...]:
        """Name the columns that tell one series from another."""
        return self.identity or self.series

    @property
    def key(self) -> tuple[str, ...]:
        return (*self.series_key, "fixing_at")

    @property
    def held_together(self) -> tuple[str, ...]:
        """Name the columns of the rows that are held as one: a date's curve, or else a single rate."""
        return (*self.curve, "rate_date") if self.curve else self.key

    @property
    def stored(self) -> tuple[str, ...]:
        return (*self.series, *self.derived, *self.values, *TIMES, "location")

    def widened(self, coverage: Coverage) -> "Dataset":
        """Give this declaration with the tenors and the names that a bank has added."""
        added = {
            "curve": coverage.curve_tenors,
            "forward": coverage.forward_tenors,
            "benchmark": coverage.benchmark_tenors,
        }
        tenors = tuple(sorted({*self.tenors, *added.get(self.kind, ())}, key=length_in_days))
        if self.names is None:
            return replace(self, tenors=tenors)
        is_benchmark = self.kind == "benchmark"
        names = {name: name for name in coverage.benchmarks} if is_benchmark else _spellings(coverage.jurisdictions)
        return replace(self, tenors=tenors, names={**self.names, **names, **self.names})


def tenor_setting(dataset: Dataset) -> str:
    """Name the setting that adds tenors to a dataset."""
    return f"BRP_EXTRA_{dataset.kind.upper()}_TENORS"


def name_setting(dataset: Dataset) -> str:
    """Name the setting that adds benchmarks or jurisdictions to a dataset."""
    return "BRP_EXTRA_BENCHMARKS" if dataset.kind == "benchmark" else "BRP_EXTRA_JURISDICTIONS"


def _spellings(codes: Iterable[str]) -> dict[str, str]:
    """Map each way of writing these countries to its code. A currency that two of them share stands for neither."""
    pairs = [(spelling, code) for code in set(codes) - set(JURISDICTIONS) for spelling in _country_spellings(code)]
    uses = Counter(spelling for spelling, _ in pairs)
    return {spelling: code for spelling, code in sorted(pairs) if uses[spelling] == 1}


def _country_spellings(code: str) -> set[str]:
    aliases = [alias for alias, codes in get_global("territory_aliases").items() if codes == [code] and alias.isalpha()]
    return {code, *aliases, spelled_as_name(Locale("en").territories[code]), *get_territory_currencies(code)}
