"""Chooses the dates to ask a provider for: those of a backfill, and those that a scheduled run has missed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from brp.datasets.cadence import MISSED_UNTIL_STALE, Cadence
from brp.sources.endpoint import Endpoint, Window

CATCH_UP = timedelta(days=90)
"""A scheduled run looks this far back for days that it has missed."""
MOST_CATCH_UP_REQUESTS = 30
"""One scheduled run makes no more requests for missed days than this. The next run goes on with the rest."""
_OVERLAP_DAYS = 5
"""A scheduled request for a range always includes this many publication days, to catch late rates and corrections."""
_RECENT = timedelta(days=3)
_A_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Answer:
    """An answer records what an earlier request was for, and what it brought."""

    asked: Window | None
    gave: Window | None
    """These dates are settled. A reply that settled several runs of dates has an answer for each."""
    asked_at: datetime


def dates_given(
    asked: Window | None,
    counts: Mapping[date, int],
    has_faults: bool,
    today: date,
    usual_count: int = 0,
    first_open_day: date = date.max,
) -> list[Window]:
    """Give the dates that a reply settles, from how many good rates each of its dates has.

    A date is not settled if it has fewer rates than one beside it, or if it is alone and a rate was faulty. A dated
    request does not settle today, whose rates may still change. A request for the latest rates settles their date
    only if the reply has the `usual_count` of rates, since it may have come while they were being published. Nor
    does it settle a date from `first_open_day` on, whose own close is yet to come.
    """
    if not asked:
        is_complete = counts and not has_faults and sum(counts.values()) >= usual_count and max(counts) < first_open_day
        return [Window(max(counts), max(counts))] if is_complete else []
    days = sorted(day for day in counts if day in asked and day < today)
    settled: list[Window] = []
    is_unbroken = False
    for at, day in enumerate(days):
        is_whole = counts[day] >= max(counts[near] for near in days[max(0, at - 1) : at + 2])
        if is_whole and not (has_faults and len(days) == 1):
            settled.append(Window(settled.pop().first if is_unbroken else day, day))
        is_unbroken = is_whole and bool(settled)
    return settled


def unsettled_days(asked: Window, settled: Sequence[Window], cadence: Cadence, today: date) -> list[date]:
    """List the publication days of a request that were due, and that its reply did not settle."""
    due = cadence.calendar.after(today, -1 - cadence.lag_days)
    days = (day for day in asked.days if day <= due and cadence.calendar.is_open(day))
    return [day for day in days if not any(day in window for window in settled)]


def backfill(endpoint: Endpoint, cadence: Cadence, wanted: Window, answers: Sequence[Answer]) -> list[Window]:
    """Split the wanted dates into requests, oldest first, leaving out those that an earlier load has settled."""
    settled = settled_days(answers)
    return _windows(endpoint, cadence, [day for day in wanted.days if day not in settled])


def scheduled(endpoint: Endpoint, cadence: Cadence, answers: Sequence[Answer], now: datetime) -> list[Window | None]:
    """List a routine run's requests: first the current one, where None stands for the latest, and then missed days."""
    today, calendar = cadence.today(now), cadence.calendar
    settled = settled_days(answers)
    if endpoint.has_latest:
        current, start = None, today
    elif endpoint.asks_by_day:
        current, start = Window(today, today), calendar.after(today, -1 - cadence.lag_days)
    else:
        start = calendar.after(today, -_OVERLAP_DAYS - cadence.lag_days)
        current = Window(max(start, today - timedelta(days=endpoint.window_days - 1)), today)
    # An old day that had no rates is probably a holiday, and is asked for again only once a day.
    resting = {day for day in _days(a.asked for a in answers if now - a.asked_at < _A_DAY) if today - day > _RECENT}
    first_asked = min((cadence.today(answer.asked_at) for answer in answers if not answer.asked), default=today)
    span = Window(
        min(start, max(min([*settled, first_asked]), today - CATCH_UP)), (current.first if current else today) - _A_DAY
    )
    missed = _windows(endpoint, cadence, [day for day in span.days if day not in settled and day not in resting])
    is_closed_today = endpoint.asks_by_day and current and not calendar.is_open(today)
    return [*([] if is_closed_today else [current]), *missed[-MOST_CATCH_UP_REQUESTS:]]


def is_overdue(cadence: Cadence, answers: Sequence[Answer], now: datetime) -> bool:
    """Say whether a source has given no rates for so long that a run which brings none has failed."""
    stale_before = cadence.calendar.after(cadence.today(now), -MISSED_UNTIL_STALE - cadence.lag_days - 1)
    return not any(answer.gave and answer.gave.last >= stale_before for answer in answers)


def settled_days(answers: Sequence[Answer]) -> set[date]:
    return _days(answer.gave for answer in answers)


def _days(windows: Iterable[Window | None]) -> set[date]:
    return {day for window in set(windows) if window for day in window.days}


def _windows(endpoint: Endpoint, cadence: Cadence, days: Sequence[date]) -> list[Window]:
    """Group days into requests. A day, or a run of days, on which the provider is closed is not asked for."""
    if endpoint.asks_by_day:
        return [Window(day, day) for day in days if cadence.calendar.is_open(day)]
    runs: list[list[date]] = []
    for day in days:
        if runs and day - runs[-1][-1] == _A_DAY:
            runs[-1].append(day)
        else:
            runs.append([day])
    size = endpoint.window_days
    return [
        Window(run[start], run[start : start + size][-1])
        for run in runs
        if any(map(cadence.calendar.is_open, run))
        for start in range(0, len(run), size)
    ]
