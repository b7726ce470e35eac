"""Chooses the time with which the warehouse stamps what it learns, although clocks can be wrong."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from brp.domain.errors import Code, PlatformError

_MOST_AHEAD = timedelta(days=1)
_A_LEAP = timedelta(days=366)
_AN_INSTANT = timedelta(microseconds=1)


def time_to_stamp(clock_at: datetime, engine_at: datetime, keeps_engine_time: bool) -> datetime:
    """Check a run's clock against the warehouse engine's, and give a time that has really come."""
    if clock_at > engine_at + _MOST_AHEAD:
        cause = f"this run's clock says {clock_at:%Y-%m-%d %H:%M} UTC, and the warehouse's {engine_at:%Y-%m-%d %H:%M}"
        raise PlatformError(Code.CLOCK_AHEAD, f"{cause}, so nothing was stored")
    return engine_at if keeps_engine_time else min(clock_at, engine_at)


def next_stamp(now: datetime, stamped_at: datetime | None, answered_for: datetime | None) -> datetime:
    """Give a stamp that is not before the last one, and is after every moment that `--as-of` has answered for."""
    return max(now, stamped_at or now, answered_for + _AN_INSTANT if answered_for else now)


def is_far_ahead(moment: datetime, now: datetime) -> bool:
    return moment > now + _A_LEAP


def without_leap(moments: Sequence[datetime], now: datetime) -> tuple[datetime, list[datetime]]:
    """Split stamps into the last sound one and those from a clock that had leapt ahead.

    `moments` begins with the last stamp that is not after `now`. If the next one is years away, the clock leapt and
    has been mended. If the stamps run on with no such gap, it is today's clock that is behind, and they all stand.
    """
    if moments[1:] and is_far_ahead(moments[1], now):
        return moments[0], list(moments[1:])
    return moments[-1], []
