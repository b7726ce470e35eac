"""Mutual exclusion for a role that may only read and insert. Snowflake enforces no key, and inserts take no lock.

A writer inserts a claim, and then looks for other claims from a new session, which is sure to see them. Of two that
claim at once, at least one sees the other, withdraws and tries again. The claim of a writer that died lapses.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

from brp.adapters.locks import PATIENCE_SECONDS
from brp.adapters.snowflake.session import SnowflakeSession
from brp.adapters.warehouse.statements import query
from brp.domain.errors import Code, PlatformError, TransientError

LAPSES_AFTER_SECONDS = 300
LAST_COMMIT_SECONDS = 240
"""A commit must start within this many seconds of the claim, which leaves it a minute before the claim lapses."""


@dataclass(frozen=True)
class Turn:
    session: SnowflakeSession
    """This session began after every earlier turn had ended, so it sees all that they wrote."""
    claimed_at: float

    def require_unlapsed(self) -> None:
        if time.time() - self.claimed_at > LAST_COMMIT_SECONDS:
            cause = f"the transaction took over {LAST_COMMIT_SECONDS} seconds, and was rolled back"
            raise TransientError(Code.WAREHOUSE_BUSY, cause, "Split the file, or use a larger Snowflake warehouse.")


@contextmanager
def turn(name: str, new_session: Callable[[], AbstractContextManager[SnowflakeSession]]) -> Iterator[Turn]:
    """Wait until no other run holds the named turn, and then hold it for the length of the block."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with new_session() as claiming_session:
        while True:
            before = _recent(claiming_session, name)
            if all(before.values()):
                claimed_at, mine = time.time(), uuid4().hex
                with _claim(claiming_session, name, mine), new_session() as session:
                    if _recent(session, name).keys() <= {*before, mine}:
                        yield Turn(session, claimed_at)
                        return
            if time.monotonic() > deadline:
                remedy = f"Run again. The turn of a run that died lapses after {LAPSES_AFTER_SECONDS} seconds."
                raise TransientError(Code.WAREHOUSE_BUSY, f"other runs have held Snowflake's {name} turn", remedy)
            time.sleep(random.uniform(0.1, 1.0))


@contextmanager
def _claim(session: SnowflakeSession, name: str, turn_id: str) -> Iterator[None]:
    try:
        session.run(query("turns.mark"), name=name, turn_id=turn_id, is_over=False)
        yield
    finally:
        for _ in range(2):  # If both tries fail, the claim lapses by itself. Committed work must not fail for it.
            with suppress(PlatformError):
                session.run(query("turns.mark"), name=name, turn_id=turn_id, is_over=True)
                break


def _recent(session: SnowflakeSession, name: str) -> dict[str, bool]:
    """Say, for the id of each claim that has not lapsed, whether its turn is over."""
    return dict(session.run(query("turns.recent", seconds=str(LAPSES_AFTER_SECONDS)), name=name)[1])
