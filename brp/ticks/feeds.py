"""Declares the tick feeds, and measures their health. A feed's table, rules and gate follow from its declaration."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from itertools import groupby, islice, takewhile
from typing import Literal
from zoneinfo import ZoneInfo

from brp.core.calendars import Calendar
from brp.core.text import listed

LATE_AFTER = timedelta(minutes=5)
LONG_WEEKEND = timedelta(days=4)
RETENTION = timedelta(days=366)

SERIES_PATTERNS = {"isin": "^[A-Z]{2}[A-Z0-9]{9}[0-9]$", "symbol": "^[A-Z0-9.^$][A-Z0-9.^&/:_ -]{0,39}$"}

FRESHNESS_SECONDS = (180, 300)
LAG_SECONDS = (30, 60)
COMPLETENESS_PCT = (99.5, 95)
"""In each of these three pairs, the first value is the limit for a warning and the second for a failed check."""
WINDOW_MINUTES = 60
_MINUTE = timedelta(minutes=1)
_FURTHEST_BACK = timedelta(days=7)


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
    def has_sources(self) -> bool:
        return "source" in self.fields

    def inverse(self, series: str) -> str:
        """Name a pair the other way up, which is the same series. An ISIN or an index has only its own name."""
        return series[3:] + series[:3] if self.series_kind == "pair" else series

    def one_way(self, names: Iterable[str]) -> list[str]:
        """List some series once each, by the name that comes first."""
        kept = dict[str, None]()
        for name in names:
            if self.inverse(name) not in kept:
                kept[name] = None
        return list(kept)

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


@dataclass(frozen=True)
class Health:
    """A feed is as fresh and as complete as the worst of its expected series."""

    newest_at: datetime
    freshness_seconds: int
    lag_seconds: int | None
    """The lag is how far behind Kafka the last batch was. It is None if no batch has come from Kafka."""
    completeness_pct: float
    stale_series: tuple[str, ...] = ()
    incomplete_series: tuple[str, ...] = ()
    disputes: tuple[str, ...] = ()
    """Each of these names a source and a series on which it is disputed."""
    differences: tuple[str, ...] = ()
    """Each of these names a source and a series on which it differs from another price, without being disputed."""
    is_only_history: bool = False
    """The feed has only replayed ticks, and none so recent that anyone would expect another."""

    @property
    def summary(self) -> str:
        lag = "" if self.lag_seconds is None else f", lag {self.lag_seconds} s"
        faults = {"stale": self.stale_series, "with holes": self.incomplete_series, "disputed": self.disputes}
        faults["differing"] = self.differences
        named = "".join(f"; {fault}: {listed(names)}" for fault, names in faults.items() if names)
        return f"newest {self.newest_at:%Y-%m-%d %H:%M:%S} UTC{lag}, {self.completeness_pct:g}% complete{named}"

    @property
    def status(self) -> str:
        for level, name in ((1, "critical"), (0, "warning")):
            is_slow = self.freshness_seconds > FRESHNESS_SECONDS[level] or (self.lag_seconds or 0) > LAG_SECONDS[level]
            if is_slow or self.completeness_pct < COMPLETENESS_PCT[level] or self.disputes:
                return name
        return "warning" if self.differences else "ok"


def last_open_minutes(feed: Feed, now: datetime, count: int) -> list[datetime]:
    """List the starts of the last `count` whole minutes in which the market was open, newest first."""
    return list(islice(_open_minutes(feed, now), count))


def freshness_seconds(feed: Feed, newest_at: datetime, now: datetime) -> int:
    """Count the seconds of open market since the newest tick. If that is over a week old, closed time counts too."""
    if now - newest_at > _FURTHEST_BACK:
        return int((now - newest_at).total_seconds())
    starts = takewhile(lambda start: start + _MINUTE > newest_at, _open_minutes(feed, now + _MINUTE))
    return int(sum(max(0.0, (min(start + _MINUTE, now) - max(start, newest_at)).total_seconds()) for start in starts))


def completeness_pct(present: Collection[datetime], minutes: Collection[datetime]) -> float:
    """Work out the percentage of some minutes that have a tick."""
    return round(100 * sum(minute in present for minute in minutes) / len(minutes), 2) if minutes else 100.0


def open_minutes_between(feed: Feed, start: datetime, end: datetime) -> list[datetime]:
    """List the starts of the whole minutes of open market in a period, oldest first."""
    return list(takewhile(start.__le__, _open_minutes(feed, end)))[::-1]


def holes(present: Collection[datetime], minutes: Sequence[datetime]) -> Iterator[tuple[datetime, datetime, int]]:
    """Give the start, the end and the open minutes of each run of some minutes that has no tick."""
    for has_ticks, run in groupby(minutes, present.__contains__):
        if not has_ticks:
            empty = list(run)
            yield empty[0], empty[-1] + _MINUTE, len(empty)


def _open_minutes(feed: Feed, now: datetime) -> Iterator[datetime]:
    minute = now.replace(second=0, microsecond=0)
    while True:
        minute -= _MINUTE
        if feed.is_open(minute):
            yield minute
