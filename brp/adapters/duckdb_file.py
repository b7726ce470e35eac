"""A DuckDB file that several processes use in turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from brp.adapters.duckdb_reads import only_reads
from brp.adapters.locks import turn
from brp.domain.errors import Code, PlatformError, TransientError

if TYPE_CHECKING:
    import pyarrow as pa

# DuckDB may not download extensions, or read or write other files, whatever a query asks for.
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}


@contextmanager
def opened(path: Path, *, create: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Wait for the file's lock, and open a connection in UTC.

    Without `create`, a file that does not exist reads as an empty database.
    """
    is_absent = not create and not path.exists()
    lock = nullcontext() if is_absent else turn(path)
    with named_failures(path), lock, _connect(":memory:" if is_absent else str(path)) as connection:
        yield connection


@contextmanager
def named_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, duckdb.OutOfMemoryException):
            raise PlatformError(Code.OUT_OF_MEMORY, f"DuckDB ran out of memory ({cause})") from error
        if "Could not set lock" in cause:
            raise TransientError(Code.WAREHOUSE_BUSY, cause) from error
        is_in_the_sql = isinstance(error, duckdb.CatalogException | duckdb.BinderException | duckdb.DataError)
        remedy = (
            "If this is about a view of your own, check its name, its columns and its SQL." if is_in_the_sql else None
        )
        raise PlatformError(Code.WAREHOUSE_FAILED, f"{path}: {cause}", remedy) from error


def parts_of(path: Path) -> list[Path]:
    """List the files that a database is in. It has a log of its own only if a process was killed while writing."""
    return [each for each in (path, path.with_name(f"{path.name}.wal")) if each.exists()]


def in_memory() -> duckdb.DuckDBPyConnection:
    """Open an empty database in UTC, which can reach no file."""
    return _connect(":memory:")


def _connect(database: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(database, config=_CONFIG)
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def select(connection: duckdb.DuckDBPyConnection, sql: str) -> tuple[list[str], list[tuple[object, ...]]]:
    """Run a user's query, which must be one SELECT that only reads, and return its headings and rows."""
    try:
        _require_read(connection, sql)
        cursor = connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()
    except duckdb.Error as error:
        raise _query_failure(error) from error


def select_arrow(connection: duckdb.DuckDBPyConnection, sql: str, values: Sequence[object] = ()) -> "pa.Table":
    """Run a query as `select` does, and return its rows as an Arrow table."""
    try:
        _require_read(connection, sql)
        return connection.sql(sql, params=list(values) or None).to_arrow_table()
    except duckdb.Error as error:
        raise _query_failure(error) from error


def _require_read(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    if not only_reads(connection, sql):
        raise PlatformError(Code.QUERY_FAILED, "this command is read-only, and takes one query")


def describe(connection: duckdb.DuckDBPyConnection, table: str) -> dict[str, str]:
    """Give the type of each column of a table."""
    try:
        return {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE SELECT * FROM {table}").fetchall()}
    except duckdb.Error as error:
        raise _query_failure(error) from error


def _query_failure(error: duckdb.Error) -> PlatformError:
    code = Code.OUT_OF_MEMORY if isinstance(error, duckdb.OutOfMemoryException) else Code.QUERY_FAILED
    return PlatformError(code, " ".join(str(error).partition("\n\n")[0].split()))
