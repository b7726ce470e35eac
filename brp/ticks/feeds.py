"""The tick feeds. A feed's table, rules, gate, health and statistics all follow from its declaration here."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from typing import Literal
from zoneinfo import ZoneInfo

from brp.domain.calendars import Calendar

LATE_AFTER = timedelta(minutes=5)
RETENTION = timedelta(days=366)


@dataclass(frozen=True, eq=False)
class Feed:
    name: str
    """The feed's settings are named after this: BRP_KAFKA_{name}_TOPIC and BRP_KAFKA_{name}_TIMESTAMPS."""
    noun: str
    table: str
    partitioned_by: Literal["hour", "day"]
    record: str
    """This is the name of the feed's Avro record."""
    fields: dict[str, str]
    """This maps a message's fields, in order, to their Avro types. The series comes first, and then its price."""
    series_kind: Literal["pair", "isin", "symbol"]
    is_open: Callable[[datetime], bool]
    """This says whether the feed's market is open at a moment."""
    optional: tuple[str, ...] = ()
    """A message may have these numbers too."""
    ranges: tuple[tuple[str, int, int], ...] = ()
    """Each of these names a number, and two bounds that it must lie strictly between. A price must be above zero."""

    @property
    def dataset(self) -> str:
        """The quality monitor knows the feed by this name."""
        return f"{self.name}_ticks"

    @property
    def series(self) -> str:
        return next(iter(self.fields))

    @property
    def price(self) -> str:
        return self.numbers[0]

    @property
    def numbers(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.fields.items() if kind == "double")

    @property
    def labels(self) -> tuple[str, ...]:
        """These are the text fields other than the series."""
        return tuple(name for name, kind in self.fields.items() if kind == "string" and name != self.series)

    @property
    def identity(self) -> tuple[str, ...]:
        """A tick that equals a stored one in all these columns is a resend."""
        return (self.series, "timestamp", *self.numbers, *self.optional, *self.labels)


def _in_the_fx_week(moment: datetime) -> bool:
    """Say whether a moment is between 17:00 on Sunday and 17:00 on Friday in New York."""
    return (moment.astimezone(ZoneInfo("America/New_York")) + timedelta(hours=7)).weekday() < 5


def _in_sydney_hours(opens: time, closes: time, moment: datetime) -> bool:
    local = moment.astimezone(ZoneInfo("Australia/Sydney"))
    return Calendar.SYDNEY.is_open(local.date()) and opens <= local.time() < closes


FX = Feed(
    name="fx",
    noun="FX tick",
    table="fx_rates",
    partitioned_by="hour",
    record="FXRate",
    fields={"currency_pair": "string", "rate": "double", "timestamp": "long", "source": "string"},
    optional=("bid", "ask"),
    series_kind="pair",
    is_open=_in_the_fx_week,
)
BONDS = Feed(
    name="bond",
    noun="bond price",
    table="bond_prices",
    partitioned_by="day",
    record="BondPrice",
    fields={"bond_isin": "string", "price": "double", "yield": "double", "timestamp": "long"},
    ranges=(("yield", -1, 100),),
    series_kind="isin",
    is_open=partial(_in_sydney_hours, time(8, 30), time(16, 30)),
)
INDICES = Feed(
    name="index",
    noun="index level",
    table="equity_indices",
    partitioned_by="day",
    record="EquityIndex",
    fields={"index_symbol": "string", "level": "double", "timestamp": "long", "source": "string"},
    series_kind="symbol",
    is_open=partial(_in_sydney_hours, time(10), time(16)),
)
FEEDS = (FX, BONDS, INDICES)
SERIES_PATTERNS = {"isin": "^[A-Z]{2}[A-Z0-9]{9}[0-9]$", "symbol": "^[A-Z0-9.^$][A-Z0-9.^&/:_ -]{0,39}$"}
