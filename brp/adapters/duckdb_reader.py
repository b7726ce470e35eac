"""Reads a DuckDB file without holding up anyone else.

A reader starts on the file itself. If it is slow and someone waits, it moves to a private copy and lets the file go.
The copy is of the same moment, so a statement that was cut short is simply run again.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread
from typing import TypeVar

from duckdb import DuckDBPyConnection

from brp.adapters import duckdb_file, locks
from brp.domain.errors import Code, PlatformError

T = TypeVar("T")
Prepare = Callable[[DuckDBPyConnection], object]

GRACE_SECONDS = 2.0
"""A reader keeps the file for this long whoever waits. Most have finished by then, and a copy takes a while too."""
_LOOK_SECONDS = 0.1


class Reader:
    def __init__(self, path: Path, prepare: Prepare, opened: ExitStack) -> None:
        self._path, self._prepare, self._opened = path, prepare, opened
        self._connection = opened.enter_context(duckdb_file.opened(path, create=False))
        self._in_use, self._is_settled = Lock(), Event()
        self._failure: Exception | None = None
        self._is_settled.set()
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
            copies = [Path(shutil.copy(part, folder)) for part in duckdb_file.parts_of(self._path)]
        self._connection = self._opened.enter_context(duckdb_file.opened(folder / self._path.name))
        for copy in copies:
            copy.unlink(missing_ok=True)  # It stays readable while open, and a killed reader then leaves no copy.
        self._prepare(self._connection)


@contextmanager
def reading(path: Path, prepare: Prepare) -> Iterator[Reader]:
    """Open a file for reading. `prepare` readies each connection, and begins a transaction that is never committed."""
    with ExitStack() as opened:
        reader, is_over = Reader(path, prepare, opened), Event()
        watcher = Thread(target=reader.give_way_when_awaited, args=[is_over], daemon=True)
        watcher.start()
        try:
            yield reader
        finally:
            is_over.set()
            watcher.join()
