"""Opens a DuckDB file that several processes use one at a time. A slow reader gives way to a writer.

A reader starts on the file itself. If it is slow and someone waits, it moves to a private copy and lets the file go.
The copy is of the same moment, so a statement that was cut short is simply run again.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from brp.core import locks
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.locks import exclusive

if TYPE_CHECKING:
    import pyarrow as pa

# DuckDB may not download extensions, or read or write other files, whatever a query asks for.
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_READING_TABLE_FUNCTIONS = re.compile(
    r"(duckdb|pragma)_\w+|range|generate_series|unnest|repeat|json_each|json_tree|pg_timezone_names"
)
"""Only these table functions are allowed. Others may take a checkpoint, change the logging, or run text as SQL."""
_WRITING_FUNCTIONS = {"nextval", "setval", "write_log"}

T = TypeVar("T")
Prepare = Callable[[DuckDBPyConnection], object]

GRACE_SECONDS = 2.0
"""A reader keeps the file for this long whoever waits. Most have finished by then, and a copy takes a while too."""
_LOOK_SECONDS = 0.1


@contextmanager
def open_file(path: Path, *, create: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Wait for the file's lock, and open a connection in UTC.

    Without `create`, a file that does not exist reads as an empty database.
    """
    is_absent = not create and not path.exists()
    lock = nullcontext() if is_absent else exclusive(path)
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


def another_connection(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    return connection.cursor().execute(_SESSION)


def _connect(database: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(database, config=_CONFIG)
    connection.execute(_SESSION)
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


def only_reads(connection: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """Say whether the text is one query that only reads.

    Every part of the parsed query is checked, since DuckDB calls `WITH x AS (UPDATE ...) SELECT ...` a SELECT.
    """
    if [statement.type for statement in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        return False
    ((serialised,),) = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    parts: list[dict[str, Any]] = []

    def collect(part: dict[str, Any]) -> dict[str, Any]:
        parts.append(part)
        return part

    tree = json.loads(serialised, object_hook=collect)
    return not tree["error"] and all(map(_is_read, parts))


def _is_read(part: dict[str, Any]) -> bool:
    kind = part.get("type")
    if kind == "TABLE_FUNCTION":
        return bool(_READING_TABLE_FUNCTIONS.fullmatch(part["function"].get("function_name", "").lower()))
    if kind == "FUNCTION":
        return part["function_name"].lower() not in _WRITING_FUNCTIONS
    if isinstance(kind, str) and kind.endswith("_NODE"):
        return kind in _READING_NODES
    return True


class _SharedFile:
    """The readers of one process share one opening of a file, so that they can read at the same time.

    A new reader joins the others only while nobody waits for the file, so a writer waits only for earlier ones.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._queue, self._state = path, Lock(), Lock()
        self._opened, self._readers = ExitStack(), 0
        self.preparing = Lock()  # The first reader may have to migrate the file.
        self._connection: DuckDBPyConnection

    @contextmanager
    def joined(self) -> Iterator[DuckDBPyConnection]:
        with self._queue:
            if not self._join_the_others():
                with ExitStack() as opened:
                    connection = opened.enter_context(open_file(self._path))
                    with self._state:
                        self._connection, self._opened, self._readers = connection, opened.pop_all(), 1
        try:
            with named_failures(self._path), another_connection(self._connection) as cursor:
                yield cursor
        finally:
            with self._state:
                self._readers -= 1
                if not self._readers:
                    self._opened.close()

    def _join_the_others(self) -> bool:
        with self._state:
            may_join = bool(self._readers) and not locks.is_awaited(self._path)
            self._readers += may_join
            return may_join


_shared_files: dict[Path, _SharedFile] = {}


class YieldingReader:
    def __init__(self, path: Path, prepare: Prepare, opened: ExitStack) -> None:
        self._path, self._prepare, self._opened = path, prepare, opened
        shared = _shared_files.setdefault(path, _SharedFile(path))
        self._connection = opened.enter_context(shared.joined() if path.exists() else open_file(path, create=False))
        self._in_use, self._is_settled = Lock(), Event()
        self._failure: Exception | None = None
        self._is_settled.set()
        with shared.preparing:
            prepare(self._connection)

    def use(self, work: Callable[[DuckDBPyConnection], T]) -> T:
        """Run some work that only reads, and run it again if a move to the copy cuts it short."""
        while True:
            self._is_settled.wait()
            with self._in_use:
                if self._failure:
                    raise self._failure
                try:
                    return work(self._connection)
                except Exception:
                    if self._is_settled.is_set():
                        raise

    def give_way_when_awaited(self, is_over: Event) -> None:
        is_over.wait(GRACE_SECONDS)
        while not is_over.is_set() and self._path.exists():
            if locks.is_awaited(self._path):
                self._move()
                return
            is_over.wait(_LOOK_SECONDS)

    def _move(self) -> None:
        self._is_settled.clear()
        while not self._in_use.acquire(timeout=_LOOK_SECONDS):
            self._connection.interrupt()
        try:
            self._open_a_copy()
        except OSError as error:
            cause = f"{self._path} is needed by another run, and cannot be copied to read from ({error.strerror})"
            self._failure = PlatformError(Code.WAREHOUSE_FAILED, cause)
        except Exception as error:
            self._failure = error
        finally:
            self._in_use.release()
            self._is_settled.set()

    def _open_a_copy(self) -> None:
        with self._opened.pop_all():  # This lets the file go, whether or not it could be copied.
            folder = Path(self._opened.enter_context(TemporaryDirectory(prefix=".reading-", dir=self._path.parent)))
            self._connection.close()
            copies = [Path(shutil.copy(part, folder)) for part in parts_of(self._path)]
        self._connection = self._opened.enter_context(open_file(folder / self._path.name))
        for copy in copies:
            copy.unlink(missing_ok=True)  # It stays readable while open, and a killed reader then leaves no copy.
        self._prepare(self._connection)


@contextmanager
def reading(path: Path, prepare: Prepare) -> Iterator[YieldingReader]:
    """Open a file for reading. `prepare` readies each connection, and begins a transaction that is never committed."""
    with ExitStack() as opened:
        reader, is_over = YieldingReader(path, prepare, opened), Event()
        watcher = Thread(target=reader.give_way_when_awaited, args=[is_over], daemon=True)
        watcher.start()
        try:
            yield reader
        finally:
            is_over.set()
            watcher.join()
