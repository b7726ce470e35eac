"""What it takes to declare a dataset. Everything else about one is derived from its declaration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from brp.domain.holds.limits import Limit

Kind = Literal["spot", "forward", "curve", "benchmark", "index"]

CLOCK_GRACE = timedelta(minutes=5)
TIMES = ("fixing_at", "rate_date", "next_date", "valid_at", "stale_after")
"""Every stored row has these. `fixing_at` says which observation of its series the row is a version of."""


@dataclass(frozen=True)
class Context:
    """What the rules need to know of the world."""

    now: datetime
    currencies: frozenset[str]


@dataclass(frozen=True)
class Refresh:
    """How Snowflake keeps the dataset's view, as a Dynamic Table."""

    lag: str
    cluster_by: str
    mode: Literal["FULL", "INCREMENTAL"] = "FULL"
    also_after: tuple[str, ...] = ()
    """Other tables than the dataset's own whose new rows change the view."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """One kind of market data."""

    name: str
    kind: Kind
    """It chooses the rules that each row passes, and the Great Expectations suite."""
    view: str
    refresh: Refresh
    command: str
    """Its name under `brp show`."""
    summary: str
    """The help of that command."""

    series: tuple[str, ...]
    """The fields that name a series."""
    values: tuple[str, ...]
    """The numeric fields. In a table with a column for each series, the cells hold the first."""
    time_field: str
    needs: tuple[tuple[str, ...], ...]
    """A file needs every field of one of these sets, besides the time."""

    limit: Limit
    """How far a rate may move before it is held, unless a setting says otherwise."""
    watched: str
    """The field that says what must keep coming. Within it, a pair, a tenor or a suburb may be discontinued."""
    first_range: tuple[Decimal, Decimal] | None = None
    """Where a first rate must lie, if one range fits every series."""
    has_short_names: bool = False
    """A setting may name one of its series without naming the dataset, as `NZ 2Y` does."""

    names: Mapping[str, str] | None = None
    """Each spelling of the first series field, with the name that it stands for. With none, any name is allowed."""
    tenors: tuple[str, ...] = ()
    """Those that are kept, shortest first. Others are skipped."""
    other_fields: tuple[str, ...] = ()
    """Fields that a file may give in place of the stored ones."""
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Other headings for a field in a user's own table."""
    period: Literal["instant", "day", "quarter"] = "day"
    """What one observation is for. Only an instant has a time of day."""
    identity: tuple[str, ...] = ()
    """The columns that tell one series from another, if they are not `series` itself."""
    derived: tuple[str, ...] = ()
    """Columns that are worked out from the fields, and stored."""
    curve: tuple[str, ...] = ()
    """The fields that name a curve, whose points for one date stand or fall together."""
    in_percent: tuple[str, ...] = ()
    """Values that may carry a per cent sign."""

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
