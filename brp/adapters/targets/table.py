"""A consumer's table inside one locked transaction. Postgres and DuckDB take the same statements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from brp.domain.delivery.digests import row_text
from brp.domain.delivery.mirror import AnyMirror, Dates, Key, TargetRow

_ROWS_PER_STATEMENT = 1000


@dataclass(frozen=True)
class Table:
    mirror: AnyMirror
    execute: Callable[[Any, list[Any]], Any]
    placeholder: str

    def digests(self) -> dict[str | None, str]:
        """Give a digest of each date's rows, worked out in the database."""
        mirror = self.mirror
        texts = f"SELECT {mirror.dated_by} AS day, {row_text(mirror)} AS line FROM {mirror.table}"
        joined = """string_agg(line, ';' ORDER BY line COLLATE "C")"""
        sql = f"SELECT CAST(day AS text), md5({joined}) FROM ({texts}) AS texts GROUP BY day"
        return dict(self.execute(sql, []).fetchall())

    def read(self, dates: Dates = None) -> dict[Key, TargetRow]:
        """Read the rows of some dates, or else every row, by their keys.

        Values are fetched as text, so that one which Python cannot hold, such as `infinity`, can still be repaired.
        """
        columns = self.mirror.columns
        sql = f"SELECT {', '.join(f'CAST({name} AS text)' for name in columns)} FROM {self.mirror.table}"
        if dates is not None:
            listed = ", ".join(self.placeholder for _ in dates) or "NULL"
            sql += f" WHERE CAST({self.mirror.dated_by} AS text) IN ({listed})"
        rows = self.execute(sql, sorted(dates or ())).fetchall()
        return self.mirror.target_by_key(self.mirror.parse(dict(zip(columns, row, strict=True))) for row in rows)

    def upsert(self, rows: Sequence[TargetRow]) -> None:
        table, columns, key = self.mirror.table, self.mirror.columns, self.mirror.key
        updates = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
        for tuples, values in self._in_parts(rows, columns):
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {tuples}"
            self.execute(f"{insert} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {updates}", values)

    def delete(self, rows: Sequence[TargetRow]) -> None:
        table, key = self.mirror.table, self.mirror.key
        for tuples, values in self._in_parts(rows, key):
            self.execute(f"DELETE FROM {table} WHERE ({', '.join(key)}) IN (VALUES {tuples})", values)

    def _in_parts(self, rows: Sequence[TargetRow], columns: Iterable[str]) -> Iterator[tuple[str, list[Any]]]:
        """Yield the placeholders and the values of one statement for each batch of rows."""
        one = f"({', '.join(self.placeholder for _ in columns)})"
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            part = rows[start : start + _ROWS_PER_STATEMENT]
            yield ", ".join([one] * len(part)), [row[name] for row in part for name in columns]


class Target(Protocol):
    """A target is a database that holds consumers' tables."""

    @property
    def name(self) -> str:
        """Give a name that tells this database from any other, and that contains no secret."""

    def locked(self, mirror: AnyMirror) -> AbstractContextManager[Table]:
        """Wait for any other writer, and open the table in a transaction. Commit unless the block raises."""

    def looking(self, mirror: AnyMirror) -> AbstractContextManager[Table]:
        """Open the table only to read it. This takes no lock that a write-back would wait long for."""

    def check(self, mirror: AnyMirror) -> None:
        """Raise if a write-back could not use the table. This changes nothing."""

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Run a user's query, which may only read, and return its headings and rows."""
