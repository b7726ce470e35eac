"""A consumer's table that is kept equal to a view, and the changes made to it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import uuid4

from domain.rows import Row, as_text

Database = Literal["payments", "credit"]
Bus = Literal["event_bus", "platform_bus"]
Key = tuple[Any, ...]
Witness = dict[str, list[dict[str, str | None]]]
"""Some of the rows that a change writes and removes, as text."""

SCHEMA_VERSION = 1
_WITNESSES = 100


@dataclass(frozen=True)
class Comparison:
    """The view and the table, read under the table's lock."""

    wanted: Mapping[Key, Row]
    held: Mapping[Key, Row]
    ours: Collection[Key]
    """Rows of the table that are known to have come from this warehouse."""
    withdrawn: Collection[Key]
    """Those of them that the warehouse no longer stands behind."""
    now: datetime
    horizon: datetime
    """The latest time that has come. It is after `now` when an old file is replayed."""


@dataclass(frozen=True)
class Change:
    """What one event announces."""

    refresh_id: str
    provider_id: str
    valid_at: datetime | None
    upserts: list[Row]
    removals: list[Row]
    payload: Row


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Message:
    """An event or an alert."""

    idempotency_key: str
    destination: str | None
    """The environment and the bus or topic that it was written for. With none, it stays in the outbox."""
    kind: str
    detail: Row


@dataclass(frozen=True)
class Mirror:
    """One write-back."""

    dataset: str
    database: Database
    table: str
    columns: Mapping[str, type]
    key: tuple[str, ...]
    bus: Bus
    event_source: str
    detail_type: str
    plan: Callable[["Mirror", Comparison], Plan]
    provenance: tuple[str, ...] = ()
    """Columns that are written with a change, but whose difference alone is no change."""

    def by_key(self, rows: Iterable[Row]) -> dict[Key, Row]:
        return {tuple(row[name] for name in self.key): row for row in rows}

    def differs(self, wanted: Row, held: Row | None) -> bool:
        return held is None or any(wanted[name] != held[name] for name in self.columns if name not in self.provenance)

    def parse(self, texts: Mapping[str, str | None]) -> Row:
        """A value that was edited into nonsense stays text, and so differs from whatever it should be."""
        return {name: _parse(self.columns[name], text) for name, text in texts.items()}

    def witness(self, change: Change, held: Mapping[Key, Row]) -> Witness:
        altered = [row for key, row in self.by_key(change.upserts).items() if self.differs(row, held.get(key))]

        def sample(rows: list[Row], names: Iterable[str]) -> list[dict[str, str | None]]:
            return [{n: None if row[n] is None else as_text(row[n]) for n in names} for row in rows[:_WITNESSES]]

        return {"upserts": sample(altered, self.columns), "removals": sample(change.removals, self.key)}

    def has_committed(self, witness: Witness, held: Mapping[Key, Row]) -> bool:
        """Each row differed before the change, which was one transaction; so one row that agrees now proves it."""
        upserts, removals = (self.by_key(map(self.parse, witness[part])) for part in ("upserts", "removals"))
        return any(held.get(key) == row for key, row in upserts.items()) or any(key not in held for key in removals)

    def event(self, change: Change, destination: str | None, trace_id: str, now: datetime) -> Message:
        envelope = {
            "event_id": str(uuid4()),
            "idempotency_key": change.refresh_id,
            "schema_version": SCHEMA_VERSION,
            "trace_id": trace_id,
            "refresh_id": change.refresh_id,
            "event_time": as_text(now),
        }
        return Message(change.refresh_id, destination, self.detail_type, envelope | change.payload)


def _instant(text: str) -> datetime:
    instant = datetime.fromisoformat(text)
    if not instant.tzinfo:
        raise ValueError(text)
    return instant


_PARSERS: dict[type, Callable[[str], object]] = {
    str: str,
    int: int,
    Decimal: Decimal,
    bool: {"true": True, "false": False}.__getitem__,
    date: date.fromisoformat,
    datetime: _instant,
}


def _parse(kind: type, text: str | None) -> object:
    try:
        return None if text is None else _PARSERS[kind](text)
    except (ArithmeticError, KeyError, ValueError):
        return text
