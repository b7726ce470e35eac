"""Keeps a run's connection between its sessions, so that a run which only reads logs in once."""

import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Lock

from snowflake.connector import SnowflakeConnection, errors

_LONGEST_IDLE_SECONDS = 600
"""A connection that has been idle for longer is not used again, since Snowflake or a firewall may have ended it."""


@dataclass(frozen=True)
class _Idle:
    connection: SnowflakeConnection
    logged_in_at: float
    since: float


class Connections:
    """This lends out connections, each to one borrower at a time, because a connection has only one transaction."""

    def __init__(self, log_in: Callable[[], SnowflakeConnection]) -> None:
        self._log_in = log_in
        self._idle: list[_Idle] = []
        self._oldest_login = 0.0
        self._lock = Lock()
        weakref.finalize(self, _close_all, self._idle)

    def catch_up(self) -> None:
        """Lend only connections that are made from now on. An older one may briefly miss another's commit."""
        self._oldest_login = time.monotonic()

    @contextmanager
    def borrowed(self) -> Iterator[SnowflakeConnection]:
        """Lend the newest connection, or a new one. After a failure it is closed, which rolls its transaction back."""
        idle, now = self._take(), time.monotonic()
        connection, logged_in_at = (idle.connection, idle.logged_in_at) if idle else (self._log_in(), now)
        try:
            yield connection
        except BaseException:
            close(connection)
            raise
        with self._lock:
            self._idle.append(_Idle(connection, logged_in_at, time.monotonic()))

    def _take(self) -> _Idle | None:
        with self._lock:
            idle_since = time.monotonic() - _LONGEST_IDLE_SECONDS
            usable = [
                each for each in self._idle if each.logged_in_at >= self._oldest_login and each.since > idle_since
            ]
            spent = [each for each in self._idle if each not in usable]
            self._idle[:] = sorted(usable, key=lambda each: each.logged_in_at)
            newest = self._idle.pop() if self._idle else None
        _close_all(spent)
        return newest


def close(connection: SnowflakeConnection) -> None:
    with suppress(errors.Error):
        connection.close(retry=False)


def _close_all(idle: list[_Idle]) -> None:
    for each in idle:
        close(each.connection)
