"""How often a provider publishes, and so when one of its rates goes stale."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from brp.core.calendars import Calendar
from brp.core.validation import read_close

INTRADAY_LIFE = timedelta(minutes=30)
_AHEAD_OF_NEW_YORK = timedelta(hours=7)
"""On a clock that is this far ahead of New York's, the FX market's week is exactly Monday to Friday."""
MISSED_UNTIL_STALE = 2
"""A rate that is not intraday goes stale when this many publications in a row have been missed."""


@dataclass(frozen=True)
class Cadence:
    """A cadence says when a provider publishes. Its times of day are in `zone`."""

    zone: str | None = None
    calendar: Calendar = Calendar.WEEKDAYS
    intraday: bool = False
    interval: timedelta = timedelta(minutes=5)
    """An intraday feed quotes this often. It is late once it has missed two quotes."""
    life: timedelta = INTRADAY_LIFE
    """An intraday quote goes stale after this much open market."""
    fixed_at: time = time(0)
    """A rate that comes with only a date is given this time of day."""
    published_by: time = time(23, 59, 59)
    """A day's publication counts as missed after this time."""
    lag_days: int = 0
    """A rate is published this many publication days after its own date."""
    refixed: tuple[date, time] | None = None
    """From this date on, this time of day takes the place of `fixed_at`."""
    is_dated_by_close: bool = False
    """If true, each row is a daily candle whose time is its open, and its rate is dated a day later, at its close."""
    asked_day: date | None = None
    """The rows answer a request for this one day's rates."""

    def today(self, now: datetime) -> date:
        return now.astimezone(ZoneInfo(self.zone or "UTC")).date()

    def first_open_day(self, now: datetime) -> date:
        """Give the first date whose daily rate may still change. An intraday feed is never asked again."""
        local = now.astimezone(ZoneInfo(self.zone or "UTC"))
        is_final = self.fixed_at != time(0) or local.time() >= self.published_by
        return date.max if self.intraday else local.date() + timedelta(days=is_final)

    def due_by(self, day: date) -> datetime:
        """Give the time after which a day's publication counts as missed."""
        return datetime.combine(
            self.calendar.after(day, self.lag_days), self.published_by, ZoneInfo(self.zone or "UTC")
        )

    @property
    def lead(self) -> timedelta:
        """Say how long before an intraday quote goes stale its feed is late."""
        return self.life - 2 * self.interval

    def fixing_on(self, day: pl.Expr, zone: str) -> pl.Expr:
        """Give the instant of a rate that comes with only a date."""
        usual = on_the_clock(day, self.fixed_at, zone)
        if not self.refixed:
            return usual
        since, at = self.refixed
        return pl.when(day >= since).then(on_the_clock(day, at, zone)).otherwise(usual)

    def with_expiry(self, rates: pl.DataFrame) -> pl.DataFrame:
        """Add `next_date`, the next day that has a rate of its own, and `stale_after`."""
        years = rates["rate_date"].dt.year().drop_nulls().unique()
        closed = self.calendar.holidays({year + near for year in years for near in (-1, 0, 1, 2)})
        next_date, last_chance = (
            pl.col("rate_date").dt.add_business_days(count, holidays=closed, roll="backward")
            for count in (1, MISSED_UNTIL_STALE + self.lag_days)
        )
        stale_after = on_the_clock(last_chance, self.published_by, self.zone or "UTC")
        rates = rates.with_columns(next_date=next_date, stale_after=stale_after)
        if self.intraday:
            return rates.with_columns(stale_after=_after_open_market(pl.col("valid_at"), self.life))
        return rates

    def with_quarterly_expiry(self, rates: pl.DataFrame) -> pl.DataFrame:
        """Add `next_date` and `stale_after` to rates dated at a quarter's end. Here `lag_days` counts calendar days."""
        next_date, last_chance = (
            pl.col("rate_date").dt.offset_by(f"{count}q").dt.month_end() for count in (1, MISSED_UNTIL_STALE)
        )
        stale_after = on_the_clock(last_chance + timedelta(days=self.lag_days), self.published_by, self.zone or "UTC")
        return rates.with_columns(next_date=next_date, stale_after=stale_after)


def on_the_clock(day: pl.Expr, at: time, zone: str) -> pl.Expr:
    """Give the instant at which the clocks of `zone` show `at` on `day`, or an hour later if they skip that time."""
    wall = day.dt.combine(at)
    instant, an_hour_later = (
        (wall + pl.duration(hours=hours)).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for hours in (0, 1)
    )
    return pl.coalesce(instant, an_hour_later).dt.convert_time_zone("UTC")


def is_market_open(at: pl.Expr) -> pl.Expr:
    """Test whether the FX market is open, as it is from 17:00 on Sunday to 17:00 on Friday in New York."""
    return _market_clock(at).dt.weekday() <= 5


def open_market_seconds(at: pl.Expr) -> pl.Expr:
    """Count the seconds for which the FX market has been open, from an arbitrary start."""
    clock, open_week = _market_clock(at), timedelta(days=5)
    monday = clock.dt.truncate("1w")
    this_week = pl.min_horizontal(clock - monday, open_week).dt.total_seconds()
    return monday.dt.epoch("d") // 7 * int(open_week.total_seconds()) + this_week


def _market_clock(at: pl.Expr) -> pl.Expr:
    return at.dt.convert_time_zone("America/New_York").dt.replace_time_zone(None) + _AHEAD_OF_NEW_YORK


def _after_open_market(start: pl.Expr, life: timedelta) -> pl.Expr:
    """Give the instant at which the FX market has been open for `life` since `start`."""
    clock = _market_clock(start)
    close = clock.dt.truncate("1w") + pl.duration(days=5)
    end = pl.min_horizontal(clock, close) + life
    end = pl.when(end > close).then(end + pl.duration(days=2)).otherwise(end)
    return (end - _AHEAD_OF_NEW_YORK).dt.replace_time_zone("America/New_York").dt.convert_time_zone("UTC")


def close_days(close: str) -> pl.DataFrame:
    """Give each weekday's span up to a close, under its date and those on either side, as `fx_close_days` has it."""
    (at, zone), day = read_close(close), pl.col("close_date")
    days = pl.date_range(date(1995, 1, 1), date(2075, 1, 1), eager=True).to_frame("close_date")
    days = days.filter(day.dt.is_business_day()).with_columns(
        fx_close=pl.lit(close),
        next_close_date=day.dt.add_business_days(1),
        opens_at=on_the_clock(day, time(0), zone),
        closes_at=on_the_clock(day, at, zone),
    )
    return pl.concat(days.with_columns(quoted_on=day + timedelta(days=shift)) for shift in (-1, 0, 1))
