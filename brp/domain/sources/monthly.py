"""Refuses daily rates whose dates look like the labels of months, quarters or years.

A month's average that is dated the 1st would be served as the rate of that day.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache

import polars as pl

from brp.domain.calendars import Calendar
from brp.domain.datasets.normalise import Batch
from brp.domain.errors import Code, PlatformError

_SHORTEST_GAP = timedelta(days=20)
"""Two dates that label successive months are at least this far apart, whatever the holidays."""
_MID_MONTH = 15


def refuse_monthly_labels(batch: Batch) -> None:
    """Refuse a batch whose dates look monthly.

    They do if one series, or the whole file, has three successive dates that are all at the start, all in the middle or
    all at the end of a month.
    """
    dated = batch.rows.with_columns(file=pl.lit("all"))
    for group in (batch.dataset.series, ["file"]):
        for days in _sparse_triples(dated, group):
            if kinds := frozenset.intersection(*map(_kinds_of_label, days)):
                raise PlatformError(
                    Code.FILE_NOT_DAILY,
                    f"the dates {days[0]}, {days[1]} and {days[2]} are each at the {min(kinds)} of a month, with none "
                    "between them, so the rates look like monthly, quarterly or yearly figures",
                    "Load daily rates instead. If each is the rate of that very day, add --daily-rates "
                    "(daily_rates = true in a mapping).",
                )


def _sparse_triples(rows: pl.DataFrame, group: Sequence[str]) -> list[tuple[date, ...]]:
    """List every three successive dates of a group that are weeks apart."""
    day = pl.col("rate_date")
    days = rows.lazy().select(*group, day).unique().sort(day).collect(engine="streaming")
    triples = days.select(first=day.shift(2).over(group), second=day.shift(1).over(group), third=day)
    first, second, third = map(pl.col, triples.columns)
    return triples.filter(second - first >= _SHORTEST_GAP, third - second >= _SHORTEST_GAP).unique().sort(first).rows()


@cache
def _kinds_of_label(day: date) -> frozenset[str]:
    """Say how a date could stand for its month: no business day comes before it, or none after, or it is the 15th."""
    kinds = {
        "start": any(calendar.after(day, -1).month != day.month for calendar in Calendar),
        "end": any(calendar.after(day).month != day.month for calendar in Calendar),
        "middle": day.day == _MID_MONTH,
    }
    return frozenset(kind for kind, fits in kinds.items() if fits)
