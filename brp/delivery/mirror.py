"""A mirror is a consumer's table that is kept equal to a view. This module plans the changes to one.

A stray is a row of the table that this warehouse does not serve and did not write, as a restore leaves behind. It may
be someone else's, so no write-back touches it until a person signs for that.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from hashlib import sha256
from typing import Any, Generic, Literal, TypeVar
from uuid import uuid4

from brp.core.text import TargetRow, as_text
from brp.outbox.alerts import Message

R = TypeVar("R")
"""The type of a view's rows, such as `FxRate`. It has an attribute for each of the table's columns."""
Bus = Literal["event_bus", "platform_bus"]
Key = tuple[Any, ...]

Dates = frozenset[str] | None
"""These are the dates of a table of history that are to be compared, as text. None stands for the whole table."""

SCHEMA_VERSION = 1

_MOST_DATES = 500
"""If more dates differ, as when a table is first filled, reading all of it is quicker."""

Evidence = dict[str, list[dict[str, str | None]]]
"""Some of the rows that a change writes and removes, as text."""

MOST_EVIDENCE = 100
"""A change records at most this many of the rows that it writes, and as many of those that it removes."""


class ColumnType(StrEnum):
    TEXT = "text"
    UUID = "uuid"
    INTEGER = "integer"
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMPTZ = "timestamptz"

    @property
    def sql(self) -> str:
        return "numeric(18, 8)" if self is ColumnType.NUMERIC else self.value

    def parse(self, text: str) -> object:
        """Read a value from its text. Nonsense raises ValueError."""
        try:
            return _PARSERS[self](text)
        except (ArithmeticError, KeyError) as error:
            raise ValueError(text) from error

    def parse_leniently(self, text: str | None) -> object:
        """Read a value from its text. Nonsense stays text, and so differs from whatever it should be."""
        try:
            return None if text is None else self.parse(text)
        except ValueError:
            return text


def _instant(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    if not instant.tzinfo:
        raise ValueError(text)
    return instant


_PARSERS: dict[ColumnType, Callable[[str], object]] = {
    ColumnType.TEXT: str,
    ColumnType.UUID: str,
    ColumnType.INTEGER: int,
    ColumnType.NUMERIC: Decimal,
    ColumnType.BOOLEAN: {"true": True, "false": False}.__getitem__,
    ColumnType.DATE: date.fromisoformat,
    ColumnType.TIMESTAMPTZ: _instant,
}


@dataclass(frozen=True)
class Comparison(Generic[R]):
    """The view and the table, read under the table's lock."""

    wanted: Mapping[Key, R]
    target_rows: Mapping[Key, TargetRow]
    ours: Collection[Key]
    """Rows of the table that are known to have come from this warehouse."""
    withdrawn: Collection[Key]
    """Those of them that the warehouse no longer stands behind."""
    now: datetime
    horizon: datetime
    """The latest time that has come. It is after `now` when an old file is replayed."""
    delivered: Mapping[Key, TargetRow] = field(default_factory=dict)
    """A declared write-back last wrote these keys and guarded numbers, whatever its table holds now."""
    delivered_before_a_restore: Collection[Key] = ()
    """The table may have had a later delivery of these, which the restored warehouse does not know of."""
    restored: Collection[Key] = ()
    """A restore has brought back these rows of the view, and the table has a later word on each."""


@dataclass(frozen=True)
class TableChange(Generic[R]):
    """What one event announces."""

    upserts: list[R]
    removals: list[TargetRow]
    payload: Mapping[str, object]
    provider_id: str
    valid_at: datetime | None
    loaded_at: datetime | None = None
    """When the newest of the upserted rows was loaded."""
    refresh_id: str = field(default_factory=lambda: str(uuid4()))


@dataclass(frozen=True)
class Plan(Generic[R]):
    changes: list[TableChange[R]]
    newer_left: int = 0
    """How many rows were left alone because someone else wrote a newer one."""
    doubts: list[str] = field(default_factory=list)
    """Why a person must approve these changes first, if they must."""
    figures: str = ""
    """This text has every key and guarded number that would change, which is what an approval covers."""


@dataclass(frozen=True, eq=False)
class Mirror(Generic[R]):
    """One write-back."""

    name: str
    dataset: str
    """What the logs and the monitor call its data."""
    view: str
    view_columns: Sequence[str]
    row_type: Callable[..., R]
    """Makes a row from the view's columns, given by name."""
    database: str
    table: str
    columns: Mapping[str, ColumnType]
    key: tuple[str, ...]
    bus: Bus
    event_source: str
    detail_type: str
    plan: Callable[[Mirror[R], Comparison[R]], Plan[R]]
    optional: tuple[str, ...] = ()
    """Columns that may be null."""
    stamps: tuple[str, ...] = ()
    """Columns that are written with a change, but whose difference alone is no change."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the reference DDL says of some columns."""
    is_expected: Callable[[R, datetime], bool] = lambda row, now: True
    """Says whether the table should have a row of the view at a time."""
    dated_by: str | None = None
    """A table of history is compared by a digest for each value of this column, and only those that differ are read."""
    names_in_view: Mapping[str, str] = field(default_factory=dict)
    """This gives the view's name for each column that the table calls something else."""

    @property
    def needs(self) -> tuple[str, str]:
        """Name the settings that it cannot do without outside `local`."""
        return f"{self.database}_dsn", self.bus

    def by_key(self, rows: Iterable[R]) -> dict[Key, R]:
        return {tuple(getattr(row, name) for name in self.key): row for row in rows}

    def target_by_key(self, rows: Iterable[TargetRow]) -> dict[Key, TargetRow]:
        return {tuple(row[name] for name in self.key): row for row in rows}

    def as_target_rows(self, change: TableChange[R]) -> list[TargetRow]:
        """Give a change's upserts as the table is to hold them."""
        return [
            {name: change.refresh_id if name == "refresh_id" else getattr(row, name) for name in self.columns}
            for row in change.upserts
        ]

    def differing_columns(self, wanted: R, target_row: TargetRow) -> list[str]:
        return [name for name in self.columns if name not in self.stamps and getattr(wanted, name) != target_row[name]]

    def differs(self, wanted: R, target_row: TargetRow | None) -> bool:
        return target_row is None or bool(self.differing_columns(wanted, target_row))

    def parse(self, texts: Mapping[str, str | None]) -> TargetRow:
        """Read a row of the table from its text."""
        return {name: self.columns[name].parse_leniently(text) for name, text in texts.items()}

    def event(self, change: TableChange[R], destination: str | None, trace_id: str, now: datetime) -> Message:
        envelope = {
            "event_id": str(uuid4()),
            "idempotency_key": change.refresh_id,
            "schema_version": SCHEMA_VERSION,
            "trace_id": trace_id,
            "refresh_id": change.refresh_id,
            "event_time": as_text(now),
        }
        return Message(change.refresh_id, destination, self.detail_type, {**envelope, **change.payload})


AnyMirror = Mirror[Any]


def row_text(mirror: AnyMirror, name_of: Callable[[str], str] = str) -> str:
    """Write the SQL for a row's text, which is the same on every engine. The date is left out, as they spell it."""
    names = (name_of(name) for name in mirror.columns if name != mirror.dated_by)
    return " || '|' || ".join(f"COALESCE(CAST({name} AS VARCHAR), '')" for name in names)


def differing_dates(in_view: Mapping[str, str], in_table: Mapping[str | None, str]) -> Dates:
    """Compare the two sides' digests. An empty view, or a row with no date, has the whole table compared."""
    dates = {day for day in in_table.keys() | in_view.keys() if day is None or in_view.get(day) != in_table.get(day)}
    if not in_view or None in dates or len(dates) > _MOST_DATES:
        return None
    return frozenset(day for day in dates if day is not None)


def evidence_of(mirror: Mirror[R], change: TableChange[R], target_rows: Mapping[Key, TargetRow]) -> Evidence:
    """Pick rows that the change really alters, to be recorded before it is made."""
    upserts = mirror.target_by_key(mirror.as_target_rows(change))
    wanted = mirror.by_key(change.upserts)
    altered = [row for key, row in upserts.items() if mirror.differs(wanted[key], target_rows.get(key))]
    return {"upserts": _as_texts(altered, mirror.columns), "removals": _as_texts(change.removals, mirror.key)}


def has_committed(mirror: Mirror[R], evidence: Evidence, target_rows: Mapping[Key, TargetRow]) -> bool:
    """Look for the change in the table. It was one transaction, so one row that has changed proves it."""
    upserts, removals = (mirror.target_by_key(map(mirror.parse, evidence[part])) for part in ("upserts", "removals"))
    is_written = any(target_rows.get(key) == row for key, row in upserts.items())
    return is_written or any(key not in target_rows for key in removals)


def _as_texts(rows: list[TargetRow], names: Iterable[str]) -> list[dict[str, str | None]]:
    return [{name: None if row[name] is None else as_text(row[name]) for name in names} for row in rows[:MOST_EVIDENCE]]


def plan_changes(mirror: Mirror[R], sides: Comparison[R]) -> Plan[R]:
    """Plan a table's changes. A row that was written after the backup of a restored warehouse is left as it is."""
    wanted = {key: row for key, row in sides.wanted.items() if key not in sides.restored}
    plan = mirror.plan(mirror, replace(sides, wanted=wanted))
    return replace(plan, newer_left=plan.newer_left + len(sides.restored))


def strays(mirror: Mirror[R], sides: Comparison[R]) -> dict[Key, TargetRow]:
    """Pick the rows that differ from the view, and that the next write-back would leave as they are."""
    changes = plan_changes(mirror, sides).changes
    touched = {key for each in changes for key in (*mirror.by_key(each.upserts), *mirror.target_by_key(each.removals))}
    return {
        key: row
        for key, row in sides.target_rows.items()
        if key not in touched
        and key not in sides.ours
        and (key not in sides.wanted or mirror.differs(sides.wanted[key], row))
    }


def mark_of(mirror: AnyMirror, row: TargetRow) -> str:
    """Give a digest of all of a row's values, so that a signature covers only the row that its signer saw."""
    return sha256(repr([as_text(row[name]) for name in mirror.columns]).encode()).hexdigest()[:16]


def subject_of(mirror: AnyMirror, rows: Iterable[TargetRow]) -> str:
    """Name some rows in a request to remove them."""
    return f"{mirror.name}:{' '.join(sorted(mark_of(mirror, row) for row in rows))}"


def marks_in(subject: str) -> set[str]:
    return set(subject.partition(":")[2].split())
