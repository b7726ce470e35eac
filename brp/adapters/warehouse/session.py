"""One transaction on the warehouse, whichever engine it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from brp.adapters.warehouse.schema import STAMPED_TABLES, qualified
from brp.adapters.warehouse.statements import query
from brp.domain.moments import is_far_ahead, next_stamp, time_to_stamp, without_leap
from brp.domain.rows import Row

if TYPE_CHECKING:
    import polars as pl

Result = tuple[list[str], list[tuple[Any, ...]]]
"""A query's result is its headings, as the engine spells them, and its rows."""


class Session(ABC):
    """A session can read anything, but writes only by appending. A query names its values as `$name`."""

    dialect: ClassVar[str]
    """This is sqlglot's name for the engine's dialect of SQL."""

    def __init__(self, clock: Callable[[], datetime], keeps_engine_time: bool = False) -> None:
        """Start a session. With `keeps_engine_time`, rows are stamped by the engine's clock, which all share."""
        self._clock = clock
        self._keeps_engine_time = keeps_engine_time

    def rows(self, sql: str, **values: object) -> list[Row]:
        return self.table(sql, **values)[1]

    def table(self, sql: str, **values: object) -> tuple[list[str], list[Row]]:
        """Run a query, and return its column names as well as its rows, since an empty result has names too."""
        headings, rows = self.run(sql, **values)
        names = [heading.lower() for heading in headings]
        return names, [dict(zip(names, row, strict=True)) for row in rows]

    def value(self, sql: str, **values: object) -> Any:
        return self.run(sql, **values)[1][0][0]

    def next(self, table: str, column: str) -> int:
        """Give the next number in a table's sequence. Writers take turns, so no other writer can take it."""
        return int(self.value(query("loads.last", table=qualified(table), column=column))) + 1

    def append(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            stamp = self._stamp(table)
            self._insert(qualified(table), [{**row, **stamp} for row in rows])

    def append_frame(self, table: str, rows: pl.DataFrame) -> None:
        if rows.height:
            self._insert_frame(qualified(table), rows.with_columns(**self._stamp(table)))

    def append_numbered(self, table: str, column: str, rows: pl.DataFrame) -> None:
        """Append rows, numbering them in `column` from where the table's sequence left off."""
        if rows.height:
            import polars as pl  # Read-only commands never get here.

            numbers = pl.int_range(pl.len(), dtype=pl.Int64) + self.next(table, column)
            self.append_frame(table, rows.with_columns(numbers.alias(column)))

    def _stamp(self, table: str) -> dict[str, datetime]:
        return {"known_at": self._known_at} if qualified(table) in STAMPED_TABLES else {}

    @cached_property
    def _known_at(self) -> datetime:
        """Choose this transaction's stamp, such that nothing is added to what was known at a past moment."""
        ((engine_at, stamped_at, answered_for),) = self.run(query("moments.clocks"))[1]
        now, leapt = time_to_stamp(self._clock(), engine_at, self._keeps_engine_time), list[datetime]()
        if stamped_at and is_far_ahead(stamped_at, engine_at):
            moments = [moment for (moment,) in self.run(query("moments.since"), moment=engine_at)[1]]
            stamped_at, leapt = without_leap(moments, engine_at) if moments else (stamped_at, [])
        stamp = next_stamp(now, stamped_at, answered_for)
        if stamp != stamped_at:
            self._insert("market_raw.moments", [{"known_at": stamp}])
        if leapt:
            self._insert("market_raw.redated_moments", [{"wrong_at": each, "known_at": stamp} for each in leapt])
        return stamp

    @abstractmethod
    def run(self, sql: str, **values: object) -> Result: ...

    @abstractmethod
    def frame(self, sql: str, **values: object) -> pl.DataFrame: ...

    @abstractmethod
    def select(self, sql: str) -> Result:
        """Run a user's query, which must be one SELECT that only reads."""

    @abstractmethod
    def refresh(self, dataset: str) -> None:
        """Bring the dataset's view up to date. Call it before appending anything."""

    @abstractmethod
    def _insert(self, table: str, rows: list[Row]) -> None: ...

    @abstractmethod
    def _insert_frame(self, table: str, rows: pl.DataFrame) -> None: ...


def insert_statement(table: str, rows: list[Row]) -> tuple[str, list[object]]:
    names = list(rows[0])
    tuples = ", ".join([f"({', '.join('?' * len(names))})"] * len(rows))
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {tuples}", [row[name] for row in rows for name in names]
