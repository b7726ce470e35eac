"""Appends the rows that a table lacks, with the offsets that they came from, in one commit.

That makes each tick land once, whatever brings it back: a resend, a restart, or a consumer that has lost its partition.
Each partition's next offset is a property of its table, since a snapshot's property would expire with the snapshot.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial, reduce
from typing import Any

import orjson
import polars as pl
import pyarrow as pa
from pyiceberg.expressions import (
    AlwaysTrue,
    And,
    BooleanExpression,
    EqualTo,
    GreaterThanOrEqual,
    In,
    IsNull,
    LessThanOrEqual,
    NotEqualTo,
    NotNull,
    Or,
)
from pyiceberg.io.pyarrow import ArrowScan, _dataframe_to_data_files
from pyiceberg.manifest import DataFile
from pyiceberg.table import FileScanTask, Table

from brp.ticks import spikes
from brp.ticks.feeds import LONG_WEEKEND, Feed
from brp.ticks.lake import SUSPECT, VERSION, until_committed

NEWEST, OLDEST, LAG = "brp.newest-tick", "brp.oldest-tick", "brp.lag-seconds"
RETRACTIONS = "brp.retractions"
"""This property lists the ids of the retractions that have been carried out on the table."""
LIVE_SERIES = "brp.live-series"
"""This property has the times of the first and the last sound tick that Kafka has brought of each series."""

_MOST_RANGES = 48
_MOST_FILES_KNOWN = 200
_MOST_LIVE_SERIES = 10_000
Spans = dict[str, tuple[datetime, datetime]]
"""Spans map each series to the times of its first and last tick."""
_spans_of_files: dict[str, Spans] = {}
"""These are spans that cover each file, which never changes. They show that most have none of a batch's ticks."""


def append_ticks(table: Table, rows: pl.DataFrame, feed: Feed, properties: Mapping[str, str]) -> pl.DataFrame:
    """Append the ticks that the table lacks and set `properties`, in one commit. Return the ticks that were new.

    A batch that has a lag among its properties is from Kafka.
    """

    def with_summaries(rows: pl.DataFrame) -> dict[str, str]:
        live = {LIVE_SERIES: _with_live_series(table, feed, rows)} if LAG in properties else {}
        return {**properties, **live, **_extremes(table, rows), **spikes.remembered(feed, table.properties, rows)}

    if rows.select(feed.identity).hash_rows().n_unique() < rows.height:
        rows = rows.unique(feed.identity, keep="first", maintain_order=True)
    new, files = _append(table, rows, partial(without_stored, table, feed), with_summaries)
    spans = _spans(feed, new)
    for file in files:
        _note_spans(file, spans)
    return new


def append_rejects(table: Table, rows: pl.DataFrame) -> None:
    identity = ("origin", "partition", "offset", "message")
    near = And(In("origin", set(rows["origin"])), between("offset", rows["offset"].min(), rows["offset"].max()))

    def without_stored(rows: pl.DataFrame) -> pl.DataFrame:
        for there in read_stored(table, near, identity):
            rows = _without_matches(rows, there, identity)
        return rows

    _append(table, rows.unique(identity, keep="first", maintain_order=True), without_stored, lambda rows: {})


def note_resends(resent: Table, table: Table, feed: Feed, rows: pl.DataFrame) -> None:
    """Keep the dropped ticks that another file had brought first, so that they outlast that file's retraction."""
    is_other = Or(IsNull(VERSION), NotEqualTo(VERSION, rows[VERSION][0])) if VERSION in rows else NotNull(VERSION)
    stored = read_stored(table, And(_near(rows), is_other), feed.identity)
    if twins := [rows.join(there, on=feed.identity, how="semi", nulls_equal=True) for there in stored]:
        _append(resent, pl.concat(twins).with_columns(feed=pl.lit(feed.table)), lambda rows: rows, lambda rows: {})


def read_stored(table: Table, where: BooleanExpression, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Read the matching rows one file at a time, so that memory does not grow with the table."""
    scan = table.scan(where, selected_fields=tuple(columns))
    reader = ArrowScan(table.metadata, table.io, scan.projection(), where)
    return (pl.DataFrame(reader.to_table([task])) for task in scan.plan_files())


def write_files(table: Table, rows: pl.DataFrame) -> list[DataFile]:
    """Write rows as data files without committing them, so that a commit can be retried with the same files."""
    if rows.is_empty():
        return []
    schema = table.schema().as_arrow()
    columns = [pl.col(name) if name in rows.columns else pl.lit(None).alias(name) for name in schema.names]
    return write_data_files(table, rows.select(columns).to_arrow().cast(schema))


def _append(
    table: Table,
    rows: pl.DataFrame,
    without_stored: Callable[[pl.DataFrame], pl.DataFrame],
    properties_for: Callable[[pl.DataFrame], dict[str, str]],
) -> tuple[pl.DataFrame, list[DataFile]]:
    """Append the rows that are not yet stored, and give them and their files. Each attempt calls both functions."""
    files = list[DataFile]()

    def attempt() -> pl.DataFrame:
        nonlocal rows, files
        if files and any(task.file.file_path == files[0].file_path for task in table.scan().plan_files()):
            return rows  # The last attempt did land, and only its reply was lost.
        rows = without_stored(rows)
        if not ((properties := properties_for(rows)) or rows.height):
            return rows
        if sum(file.record_count for file in files) != rows.height:
            files = write_files(table, rows)
        with table.transaction() as transaction:
            with transaction.update_snapshot().merge_append() as append:
                for file in files:
                    append.append_data_file(file)
            transaction.set_properties(properties)
        return rows

    return until_committed(table, attempt), files


def _extremes(table: Table, rows: pl.DataFrame) -> dict[str, str]:
    """Work out the table properties that give its oldest and newest tick once these rows are added."""
    if rows.is_empty():
        return {}
    times = [*rows.select(a=pl.min("timestamp"), b=pl.max("timestamp")).row(0)]
    times += [datetime.fromisoformat(table.properties[name]) for name in (OLDEST, NEWEST) if name in table.properties]
    return {OLDEST: min(times).isoformat(), NEWEST: max(times).isoformat()}


def is_live(table: Table) -> bool:
    """Say whether Kafka has ever brought a table any tick."""
    return LAG in table.properties


def series_spans(table: Table, feed: Feed) -> Spans:
    """Give the span of each series that Kafka has brought or, if the table does not say, of its last four days."""
    if LIVE_SERIES in table.properties:
        stored = orjson.loads(table.properties[LIVE_SERIES]).items()
        return {name: (datetime.fromisoformat(first), datetime.fromisoformat(last)) for name, (first, last) in stored}
    if NEWEST not in table.properties:
        return {}
    newest = datetime.fromisoformat(table.properties[NEWEST])
    parts = read_stored(table, sound_between(table, newest - LONG_WEEKEND, newest), (feed.series, "timestamp"))
    return reduce(widened, (_spans(feed, part) for part in parts), {})


def _with_live_series(table: Table, feed: Feed, rows: pl.DataFrame) -> str:
    earlier = series_spans(table, feed) if is_live(table) else {}
    spans = widened(earlier, _spans(feed, rows.select(feed.series, "timestamp").filter(~rows[SUSPECT])))
    return orjson.dumps(dict(sorted(spans.items(), key=lambda each: each[1][1])[-_MOST_LIVE_SERIES:])).decode()


def widened(spans: Spans, others: Spans) -> Spans:
    times = {name: (*spans.get(name, ()), *span) for name, span in others.items()}
    return spans | {name: (min(its), max(its)) for name, its in times.items()}


def write_data_files(table: Table, rows: pa.Table) -> list[DataFile]:
    """Write rows as the table's data files, without committing them.

    Private API: this is the one use of a part of pyiceberg that is not public. pyproject.toml pins it tightly for this.
    """
    return list(_dataframe_to_data_files(table.metadata, rows, table.io))


def offset_properties(topic: str, identity: str, next_offsets: Mapping[int, int]) -> dict[str, str]:
    """Give the properties that store some offsets, with the identity of the cluster and topic that they belong to."""
    properties = {}
    for partition, offset in next_offsets.items():
        properties[_offset_name(topic, partition)] = str(offset)
        properties[_identity_name(topic, partition)] = identity
    return properties


def stored_offsets(properties: Mapping[str, str], topic: str, partition: int) -> tuple[int | None, str | None]:
    """Give a partition's next offset, and the identity that it belongs to. Format 1 stored no identity."""
    offset = properties.get(_offset_name(topic, partition))
    return int(offset) if offset else None, properties.get(_identity_name(topic, partition))


def _offset_name(topic: str, partition: int) -> str:
    return f"brp.next-offset.{topic}.{partition}"


def _identity_name(topic: str, partition: int) -> str:
    return f"brp.offset-belongs-to.{topic}.{partition}"


def without_stored(table: Table, feed: Feed, rows: pl.DataFrame) -> pl.DataFrame:
    """Leave out the ticks that are in the table's current snapshot."""
    if rows.is_empty():
        return rows
    near, spans = _near(rows), _spans(feed, rows)
    reader = ArrowScan(table.metadata, table.io, table.schema().select(*feed.identity, SUSPECT), near)
    for task in table.scan(near).plan_files():
        if _overlap(spans, _spans_of_file(table, feed, task)):
            there = pl.DataFrame(reader.to_table([task]))
            rows = _without_matches(rows, there, feed.identity)
            if feed.optional and there[SUSPECT].has_nulls():
                # Format 1 dropped a message's optional fields, so its ticks are matched without them.
                bare = there.filter(pl.all_horizontal(pl.col(SUSPECT, *feed.optional).is_null()))
                rows = _without_matches(rows, bare, [name for name in feed.identity if name not in feed.optional])
    return rows


def _without_matches(rows: pl.DataFrame, others: pl.DataFrame, identity: Sequence[str]) -> pl.DataFrame:
    return rows.join(others, on=identity, how="anti", nulls_equal=True) if others.height else rows


def between(column: str, first: Any, last: Any) -> BooleanExpression:
    return And(GreaterThanOrEqual(column, first), LessThanOrEqual(column, last))


def sound_between(table: Table, first: datetime, last: datetime) -> BooleanExpression:
    """Give the condition that a tick is in a period, and is not suspect."""
    where = between("timestamp", first.isoformat(), last.isoformat())
    return And(where, Or(IsNull(SUSPECT), EqualTo(SUSPECT, False))) if SUSPECT in table.schema().column_names else where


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
        _note_spans(task.file, spans := _spans(feed, pl.DataFrame(reader.to_table([task]))))
    return spans


def _note_spans(file: DataFile, spans: Spans) -> None:
    if len(_spans_of_files) >= _MOST_FILES_KNOWN:
        _spans_of_files.clear()
    _spans_of_files[file.file_path] = spans


def _overlap(ours: Spans, theirs: Spans) -> bool:
    return any(ours[name][0] <= theirs[name][1] and theirs[name][0] <= ours[name][1] for name in ours.keys() & theirs)
