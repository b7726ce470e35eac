"""A write-back: a consumer's table that is kept equal to a view, and the changes made to it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar
from uuid import uuid4

from brp.domain.delivery.columns import ColumnType
from brp.domain.rows import as_text

R = TypeVar("R")
"""The type of a view's rows, such as `FxRate`. It has an attribute for each of the table's columns."""
Bus = Literal["event_bus", "platform_bus"]
Key = tuple[Any, ...]
TargetRow = Mapping[str, object]
"""A row of a consumer's table. Anyone may have edited it, so a value may be of any type."""

Dates = frozenset[str] | None
"""These are the dates of a table of history that are to be compared, as text. None stands for the whole table."""

SCHEMA_VERSION = 1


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


@dataclass(frozen=True)
class Change(Generic[R]):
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
    changes: list[Change[R]]
    newer_left: int = 0
    """How many rows were left alone because someone else wrote a newer one."""
    doubts: list[str] = field(default_factory=list)
    """Why a person must approve these changes first, if they must."""
    figures: str = ""
    """This text has every key and guarded number that would change, which is what an approval covers."""


@dataclass(frozen=True)
class Message:
    """An event or an alert."""

    idempotency_key: str
    destination: str | None
    """The environment and the bus or topic that it was written for. With none, it stays in the outbox."""
    kind: str
    detail: Mapping[str, Any]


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

    def as_target_rows(self, change: Change[R]) -> list[TargetRow]:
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

    def event(self, change: Change[R], destination: str | None, trace_id: str, now: datetime) -> Message:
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
