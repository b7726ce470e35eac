"""A consumer's tables, their reference DDL, and the DuckDB file that has them when no Postgres is set."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol

from duckdb import DuckDBPyConnection

from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.text import TargetRow, decode
from brp.delivery.declared import MIRRORS, declared_mirror, read_declarations
from brp.delivery.mirror import AnyMirror, Dates, Key, row_text
from brp.warehouse import duckdb_file
from brp.warehouse.duckdb_file import open_file

_ROWS_PER_STATEMENT = 1000


@dataclass(frozen=True)
class TargetTable:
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
        # A first row of nulls gives the list the table's own types. Postgres would take a uuid in it for text.
        typed = ", ".join(f"(SELECT {name} FROM {table} LIMIT 0)" for name in key)
        for tuples, values in self._in_parts(rows, key):
            self.execute(f"DELETE FROM {table} WHERE ({', '.join(key)}) IN (VALUES ({typed}), {tuples})", values)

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

    def locked(self, mirror: AnyMirror) -> AbstractContextManager[TargetTable]:
        """Wait for any other writer, and open the table in a transaction. Commit unless the block raises."""

    def looking(self, mirror: AnyMirror) -> AbstractContextManager[TargetTable]:
        """Open the table only to read it. This takes no lock that a write-back would wait long for."""

    def check(self, mirror: AnyMirror) -> None:
        """Raise if a write-back could not use the table. This changes nothing."""

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Run a user's query, which may only read, and return its headings and rows."""


@dataclass(frozen=True)
class EmbeddedTarget:
    """This target keeps a consumer's tables in DuckDB. Unlike in Postgres, the platform creates the tables."""

    folder: Path
    database: str
    ddl: str
    name: str = "embedded"

    @property
    def path(self) -> Path:
        # DuckDB names a catalogue after its file, and could not tell `payments` from the schema.
        return self.folder / f"{self.database}_db.duckdb"

    @contextmanager
    def locked(self, mirror: AnyMirror) -> Iterator[TargetTable]:
        with open_file(self.path) as connection:
            connection.execute(self.ddl)
            self._require_columns(connection, mirror)
            connection.begin()
            yield TargetTable(mirror, connection.execute, "?")
            connection.commit()

    @contextmanager
    def looking(self, mirror: AnyMirror) -> Iterator[TargetTable]:
        with open_file(self.path, create=False) as connection:
            connection.begin()  # It is never committed, so a table that is created here does not last.
            connection.execute(self.ddl)
            self._require_columns(connection, mirror)
            yield TargetTable(mirror, connection.execute, "?")

    def check(self, mirror: AnyMirror) -> None:
        with self.looking(mirror):
            pass

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        def prepare(connection: DuckDBPyConnection) -> None:
            connection.begin()
            connection.execute(self.ddl)

        with duckdb_file.reading(self.path, prepare) as reader:
            return reader.use(lambda connection: duckdb_file.select(connection, sql))

    def _require_columns(self, connection: DuckDBPyConnection, mirror: AnyMirror) -> None:
        found = {column[0] for column in connection.execute(f"SELECT * FROM {mirror.table} LIMIT 0").description}
        if lacking := [name for name in mirror.columns if name not in found]:
            cause = f"the embedded table {mirror.table} has no column {', '.join(lacking)}"
            remedy = f"Add it with DuckDB's client, or move {self.path} away, and the next run will fill a new one."
            raise PlatformError(Code.TARGET_TABLE_MISMATCH, cause, remedy)


def reference_ddl(mirrors: Iterable[AnyMirror], database: str) -> str:
    """Write the statements that create one database's tables."""
    own = [mirror for mirror in mirrors if mirror.database == database]
    schemas = dict.fromkeys(mirror.table.partition(".")[0] for mirror in own)
    return "\n".join([*(f"CREATE SCHEMA IF NOT EXISTS {name};\n" for name in schemas), *map(_create_table, own)])


def _create_table(mirror: AnyMirror) -> str:
    lines = [f"CREATE TABLE IF NOT EXISTS {mirror.table} ("]
    for name, kind in mirror.columns.items():
        not_null = "" if name in (*mirror.key, *mirror.optional) else " NOT NULL"
        note = f"  -- {mirror.notes[name]}" if name in mirror.notes else ""
        lines.append(f"    {name} {kind.sql}{not_null},{note}")
    return "\n".join([*lines, f"    PRIMARY KEY ({', '.join(mirror.key)})", ");", ""])


def read_write_backs(settings: Settings) -> dict[str, AnyMirror]:
    """Give the built-in write-backs by name, and then those that the run's policy or else the file declares."""

    def entries() -> Mapping[str, object]:
        if settings.policy_write_backs is not None or not (path := settings.writebacks):
            return settings.policy_write_backs or {}
        try:
            return tomllib.loads(decode(path.expanduser().read_bytes()), parse_float=Decimal)
        except OSError as error:
            raise PlatformError(Code.SETTING_INVALID, f"BRP_WRITEBACKS: {path}: {error.strerror}") from error

    return MIRRORS | {name: declared_mirror(name, declared) for name, declared in read_declarations(entries).items()}
