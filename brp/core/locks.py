"""File locks, which the processes and threads of one machine hold one at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from filelock import FileLock, Timeout

from brp.core import process
from brp.core.errors import Code, PlatformError, TransientError

PATIENCE_SECONDS = 120
_ONE_LOOK = Lock()
"""A look holds the file for a moment, so two threads that looked at once would take each other for a waiter."""


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait until no other process or thread holds the lock named by `path`."""
    lock = FileLock(f"{path}.lock", timeout=PATIENCE_SECONDS, thread_local=False)
    try:
        with in_use(_waiting(path)):
            lock.acquire()
    except Timeout as error:
        cause = f"another run has held {path} for {PATIENCE_SECONDS} seconds"
        raise TransientError(Code.WAREHOUSE_BUSY, cause) from error
    except OSError as error:
        raise PlatformError(Code.WAREHOUSE_FAILED, f"{path} cannot be locked ({error.strerror})") from error
    try:
        yield
    finally:
        lock.release()


def is_awaited(path: Path) -> bool:
    """Say whether anyone is waiting for the lock named by `path`."""
    with _ONE_LOOK, unless_in_use(_waiting(path)) as is_free:
        return not is_free


@contextmanager
def in_use(path: Path) -> Iterator[None]:
    """Mark something as in use for the length of the block. Any number of holders may do so at once."""
    with _opened(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextmanager
def unless_in_use(path: Path) -> Iterator[bool]:
    """Say whether something is free. If it is, nobody can begin to use it until the block ends."""
    with _opened(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_free = False
        else:
            is_free = True
        yield is_free


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    process.make_folder(path.parent)
    descriptor = os.open(f"{path}.lock", os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _waiting(path: Path) -> Path:
    return path.with_name(f"{path.name}.waiting")
