"""Mutual exclusion for a role that may only read and insert. Snowflake enforces no key, and inserts take no lock.

A writer inserts a claim, and then looks for other claims from a new session, which is sure to see them. Of two that
claim at once, at least one sees the other. It withdraws and takes a place in a queue, where the oldest goes first.
A holder renews its claim, so only the claim of a writer that has died lapses.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from threading import Event, Thread
from uuid import uuid4

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.locks import PATIENCE_SECONDS
from brp.warehouse.schema import query
from brp.warehouse.session import Session

LAPSES_AFTER_SECONDS = 300
RENEWAL_SECONDS = 45
LAST_COMMIT_SECONDS = 120
"""A commit must start within this long of the last renewal. It then ends, or is cancelled, before the claim lapses."""
GRACE_SECONDS = 10.0
"""While nobody holds the lock, each writer ahead in the queue gets this long to take it. It may have died."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 2.0


@dataclass(frozen=True)
class _Entry:
    """An entry is a claim on a lock, or a place in its queue."""

    turn_id: str
    is_claim: bool
    began_at: datetime
    ended_at: datetime | None


class TableLock:
    """This is one writer's wish for a named lock. A session opened under it sees what earlier holders wrote."""

    def __init__(
        self, name: str, session: Callable[[], AbstractContextManager[Session]], catch_up: Callable[[], None]
    ) -> None:
        self._name, self._queue, self._session, self._catch_up = name, f"{name} queue", session, catch_up
        self._renewed_at = 0.0

    @contextmanager
    def held(self) -> Iterator["TableLock"]:
        """Wait until no other run holds the lock, and then hold it for the length of the block."""
        deadline, place = time.monotonic() + PATIENCE_SECONDS, None
        with ExitStack() as queueing:
            while True:
                self._renewed_at = time.time()
                with self._entered(self._name) as claim:
                    self._catch_up()
                    if self._is_won(claim, has_queued=place is not None):
                        with self._renewing(claim):
                            yield self
                        return
                place = place or queueing.enter_context(self._entered(self._queue))
                self._wait_until_first(place, deadline)

    def require_unlapsed(self) -> None:
        if not self._is_safe():
            cause = f"Snowflake's {self._name} lock could not be renewed, so the transaction was rolled back"
            raise TransientError(Code.WAREHOUSE_BUSY, cause, "Run again.")

    def _is_safe(self) -> bool:
        return time.time() - self._renewed_at <= LAST_COMMIT_SECONDS

    def _is_won(self, claim: str, has_queued: bool) -> bool:
        """Say whether every other claim had ended before this one began. A newcomer also gives way to the queue."""
        others = {entry.turn_id: entry for entry in self._recent()}
        mine = others.pop(claim, None)
        for other in others.values():
            has_ended = mine and other.ended_at and other.ended_at < mine.began_at
            if not has_ended and (other.is_claim or not has_queued):
                return False
        return True

    def _wait_until_first(self, place: str, deadline: float) -> None:
        pause, free_since = _FIRST_PAUSE_SECONDS, time.monotonic()
        while time.monotonic() < deadline:
            entries = [entry for entry in self._recent() if not entry.ended_at]
            ahead = list(takewhile(lambda entry: entry.turn_id != place, entries))
            if any(entry.is_claim for entry in entries):
                free_since = time.monotonic()
            elif time.monotonic() - free_since >= GRACE_SECONDS * len(ahead):
                return
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        remedy = f"Run again. The lock of a run that died lapses after {LAPSES_AFTER_SECONDS} seconds."
        raise TransientError(Code.WAREHOUSE_BUSY, f"other runs have held Snowflake's {self._name} lock", remedy)

    @contextmanager
    def _entered(self, name: str) -> Iterator[str]:
        """Make a claim or take a place, and end it after the block."""
        turn_id = uuid4().hex
        try:
            self._mark(name, turn_id, is_over=False)
            yield turn_id
        finally:
            for _ in range(2):  # If both tries fail, it lapses by itself. Committed work must not fail for it.
                with suppress(PlatformError):
                    self._mark(name, turn_id, is_over=True)
                    break

    @contextmanager
    def _renewing(self, claim: str) -> Iterator[None]:
        def renew() -> None:
            while not is_over.wait(RENEWAL_SECONDS):
                with suppress(PlatformError):
                    asked_at = time.time()
                    self._mark(self._name, claim, is_over=False)
                    if not self._is_safe():  # It may have lapsed meanwhile, and someone else may have held it.
                        return
                    self._renewed_at = asked_at

        is_over = Event()
        renewer = Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            is_over.set()
            renewer.join()

    def _mark(self, name: str, turn_id: str, is_over: bool) -> None:
        with self._session() as session:
            session.run(query("lock.mark"), name=name, turn_id=turn_id, is_over=is_over)

    def _recent(self) -> list[_Entry]:
        with self._session() as session:
            sql = query("lock.recent", seconds=str(LAPSES_AFTER_SECONDS))
            return [_Entry(**row) for row in session.rows(sql, name=self._name, queue=self._queue)]
