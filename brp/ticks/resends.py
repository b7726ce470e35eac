"""Finds the ticks of a batch that a table already has."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from typing import Any

import polars as pl
from pyiceberg.expressions import AlwaysTrue, And, BooleanExpression, GreaterThanOrEqual, LessThanOrEqual, Or
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.table import FileScanTask, Table

from brp.ticks.feeds import Feed
from brp.ticks.lake import SUSPECT

_MOST_RANGES = 48
_MOST_FILES_KNOWN = 200
Spans = dict[str, tuple[datetime, datetime]]
"""Spans map each series to the times of its first and last tick."""
_spans_of_files: dict[str, Spans] = {}
"""A data file never changes, so its spans are read once. They show that most files have none of a batch's ticks."""


def without_stored(table: Table, feed: Feed, rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the ticks that are in the table's current snapshot."""
    if rows.is_empty():
        return rows
    near, spans = _near(rows), _spans(feed, rows)
    reader = ArrowScan(table.metadata, table.io, table.schema().select(*feed.identity, SUSPECT), near)
    for task in table.scan(near).plan_files():
        if _overlap(spans, _spans_of_file(table, feed, task)):
            there = pl.DataFrame(reader.to_table([task]))
            rows = without(rows, there, feed.identity)
            if feed.optional and there[SUSPECT].has_nulls():
                # Format 1 dropped a message's optional fields, so its ticks are matched without them.
                bare = there.filter(pl.all_horizontal(pl.col(SUSPECT, *feed.optional).is_null()))
                rows = without(rows, bare, [name for name in feed.identity if name not in feed.optional])
    return rows


def without(rows: pl.DataFrame, others: pl.DataFrame, identity: Sequence[str]) -> pl.DataFrame:
    return rows.join(others, on=identity, how="anti", nulls_equal=True) if others.height else rows


def between(column: str, first: Any, last: Any) -> BooleanExpression:
    return And(GreaterThanOrEqual(column, first), LessThanOrEqual(column, last))


def _near(rows: pl.DataFrame) -> BooleanExpression:
    """Give a condition on the time that every one of the rows meets, and few stored ticks do."""
    hour = pl.col("timestamp").dt.truncate("1h").alias("hour")
    hours = rows.group_by(hour).agg(a=pl.min("timestamp"), b=pl.max("timestamp"))
    ranges = hours.select("a", "b") if hours.height <= _MOST_RANGES else hours.select(pl.min("a"), pl.max("b"))
    return reduce(Or, [between("timestamp", a.isoformat(), b.isoformat()) for a, b in ranges.rows()])


def _spans(feed: Feed, rows: pl.DataFrame) -> Spans:
    spans = rows.group_by(feed.series).agg(first=pl.min("timestamp"), last=pl.max("timestamp"))
    return {series: (first, last) for series, first, last in spans.rows()}


def _spans_of_file(table: Table, feed: Feed, task: FileScanTask) -> Spans:
    if (spans := _spans_of_files.get(task.file.file_path)) is None:
        reader = ArrowScan(table.metadata, table.io, table.schema().select(feed.series, "timestamp"), AlwaysTrue())
        if len(_spans_of_files) >= _MOST_FILES_KNOWN:
            _spans_of_files.clear()
        spans = _spans_of_files[task.file.file_path] = _spans(feed, pl.DataFrame(reader.to_table([task])))
    return spans


def _overlap(ours: Spans, theirs: Spans) -> bool:
    return any(ours[name][0] <= theirs[name][1] and theirs[name][0] <= ours[name][1] for name in ours.keys() & theirs)
