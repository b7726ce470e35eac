"""What it takes to declare a dataset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

from domain.errors import Code

CLOCK_GRACE = timedelta(minutes=5)
_LONGEST_REASON = 500
TIMES = ("fixing_at", "rate_date", "next_date", "valid_at", "stale_after")
"""Every stored row has these. `fixing_at` says which observation of its series the row is a version of."""


@dataclass(frozen=True)
class Context:
    """What the rules need to know of the world."""

    now: datetime
    currencies: frozenset[str]


@dataclass(frozen=True)
class Rule:
    """A row is rejected with `code` where `broken` is true. `reason` is formatted with the `shown` columns."""

    code: Code
    broken: pl.Expr
    reason: str
    shown: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """One kind of market data, from a provider's text to the rows that are stored."""

    name: str
    series: tuple[str, ...]
    """The fields that name a series."""
    values: tuple[str, ...]
    """The numeric fields. In a table with a column for each series, the cells hold the first."""
    time_field: str
    needs: tuple[tuple[str, ...], ...]
    """A file needs every field of one of these sets, besides the time."""
    tidy: Callable[[pl.DataFrame], pl.DataFrame]
    """Spells the series canonically and casts the values, which arrive as plain numeric text."""
    rules: Callable[[Context], list[Rule]]
    """In order: the first one broken names the fault. A value's own text is in `{field}_text`."""
    other_fields: tuple[str, ...] = ()
    """Fields that a file may give in place of the stored ones."""
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Other headings for a field in a user's own table."""
    period: Literal["instant", "day", "quarter"] = "day"
    """What one observation is for. Only an instant has a time of day."""
    identity: tuple[str, ...] = ()
    """The columns that tell one series from another, if they are not `series` itself."""
    derived: tuple[str, ...] = ()
    """Columns that `tidy` adds, to be stored."""
    in_scope: pl.Expr = field(default_factory=lambda: pl.lit(True))
    """Tidy rows for which this is false are skipped."""
    curve: tuple[str, ...] = ()
    """The fields that name a curve, whose points for one date stand or fall together."""
    in_percent: tuple[str, ...] = ()
    """Values that may carry a per cent sign."""
    joint_rules: Callable[[pl.DataFrame], list[Rule]] = lambda rows: []
    """Those that compare a file's sound rows with each other."""

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.series, *self.other_fields, self.time_field, *self.values)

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


def apply_rules(rules: list[Rule], rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that pass every rule, and the others with the first rule that each breaks."""
    is_bad = rows.with_columns(is_bad=pl.any_horizontal(rule.broken for rule in rules).fill_null(False))["is_bad"]
    bad = rows.filter(is_bad).with_columns(
        error_code=pl.coalesce(pl.when(rule.broken).then(pl.lit(rule.code.name)) for rule in rules),
        reason=pl.coalesce(
            pl.when(rule.broken).then(pl.format(rule.reason, *rule.shown)).str.head(_LONGEST_REASON) for rule in rules
        ),
    )
    return rows.filter(~is_bad) if bad.height else rows, bad


def missing(name: str, column: str | None = None) -> Rule:
    return Rule(Code.PROVIDER_FIELD_MISSING, pl.col(column or name).is_null(), f"{name} is empty")


def not_a_number(name: str) -> Rule:
    broken = pl.col(name).is_null() & pl.col(f"{name}_text").is_not_null()
    reason = f"{name} '{{}}' is not a number below 10,000,000,000, spelled like the file's other numbers"
    return Rule(Code.PROVIDER_BAD_RATE, broken, reason, (f"{name}_text",))
