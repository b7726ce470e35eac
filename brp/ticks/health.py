"""Freshness, lag and completeness, counted only while the feed's market is open."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from brp.ticks.feeds import Feed

FRESHNESS_SECONDS = (180, 300)
LAG_SECONDS = (30, 60)
COMPLETENESS_PCT = (99.5, 95)
"""In each of these three pairs, the first value is the limit for a warning and the second for a failed check."""
WINDOW_MINUTES = 60
_MINUTE = timedelta(minutes=1)
_FURTHEST_BACK = timedelta(days=7)


@dataclass(frozen=True)
class Health:
    newest_at: datetime
    freshness_seconds: int
    lag_seconds: int | None
    """The lag is how far behind Kafka the last batch was. It is None if no batch has come from Kafka."""
    completeness_pct: float

    @property
    def summary(self) -> str:
        lag = "" if self.lag_seconds is None else f", lag {self.lag_seconds} s"
        return f"newest {self.newest_at:%Y-%m-%d %H:%M:%S} UTC{lag}, {self.completeness_pct:g}% complete"

    @property
    def status(self) -> str:
        for level, name in ((1, "critical"), (0, "warning")):
            is_slow = self.freshness_seconds > FRESHNESS_SECONDS[level] or (self.lag_seconds or 0) > LAG_SECONDS[level]
            if is_slow or self.completeness_pct < COMPLETENESS_PCT[level]:
                return name
        return "ok"


def last_open_minutes(feed: Feed, now: datetime, count: int) -> list[datetime]:
    """List the starts of the last `count` whole minutes in which the market was open, newest first."""
    return list(islice(_open_minutes(feed, now), count))


def freshness_seconds(feed: Feed, newest_at: datetime, now: datetime) -> int:
    """Count the seconds of open market since the newest tick. If that is over a week old, closed time counts too."""
    if now - newest_at > _FURTHEST_BACK:
        return int((now - newest_at).total_seconds())
    starts = takewhile(lambda start: start + _MINUTE > newest_at, _open_minutes(feed, now + _MINUTE))
    return int(sum(max(0.0, (min(start + _MINUTE, now) - max(start, newest_at)).total_seconds()) for start in starts))


def completeness_pct(
    present: Collection[tuple[str, datetime]], minutes: Collection[datetime], required: Collection[str]
) -> float:
    """Work out the percentage of minutes that have a tick, averaged over the required series in `present`.

    If none of the required series is present, a tick of any series counts.
    """
    seen = set(present)
    if not (series := {name for name, _ in seen} & set(required)):
        seen, series = {("", minute) for _, minute in seen}, {""}
    expected = [(name, minute) for name in series for minute in minutes]
    return round(100 * sum(each in seen for each in expected) / len(expected), 2) if expected else 100.0


def _open_minutes(feed: Feed, now: datetime) -> Iterator[datetime]:
    minute = now.replace(second=0, microsecond=0)
    while True:
        minute -= _MINUTE
        if feed.is_open(minute):
            yield minute
