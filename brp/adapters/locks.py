"""File locks, by which the processes and threads of one machine take turns."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from brp.adapters import process
from brp.domain.errors import Code, PlatformError, TransientError

PATIENCE_SECONDS = 120


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """Wait until no other process or thread holds the lock named by `path`."""
    lock = FileLock(f"{path}.lock", timeout=PATIENCE_SECONDS)
    try:
        process.make_folder(path.parent)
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
