"""The warehouse on Snowflake. `brp deploy` migrates it; a run only checks that it has."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from blocks.settings import Settings
from blocks.snowflake.dynamic_tables import DYNAMIC_TABLES
from blocks.snowflake.login import logged_in
from blocks.snowflake.objects import CUSTOMERS, checksum
from blocks.snowflake.session import SnowflakeSession
from blocks.snowflake.turns import turn
from blocks.warehouse import schema
from blocks.warehouse.as_known import note_answer
from domain.errors import Code, PlatformError, TransientError

_log = logging.getLogger("brp")


@dataclass
class SnowflakeWarehouse:
    settings: Settings
    query_tag: str
    _is_checked: bool = False

    @contextmanager
    def writing(self) -> Iterator[SnowflakeSession]:
        with turn("writing", self._checked_session) as mine:
            session = mine.session
            try:
                yield session
                if session.appended:
                    mine.require_unlapsed()
                    session.execute("COMMIT")
            except BaseException:
                with suppress(PlatformError):
                    session.execute("ROLLBACK")
                raise
        self._refresh_after(session.appended)

    def reading(self) -> AbstractContextManager[SnowflakeSession]:
        return self.session()

    def close_moment(self, moment: datetime) -> None:
        """Do nothing unless BRP_NOW is set: otherwise every stamp comes from Snowflake's own clock."""
        if self.settings.now:
            with self.writing() as session:
                note_answer(session, moment)

    def check(self) -> str:
        database = self.settings.snowflake_database
        with self._checked_session() as session:
            _, version, defined = latest_step(session)
            is_whole = has_every_view(session)
            states = session.rows(f"SHOW DYNAMIC TABLES IN DATABASE {database}")
        if defined != checksum(self.settings.snowflake_warehouse or "") or not is_whole:
            raise PlatformError(
                Code.WAREHOUSE_NOT_DEPLOYED, f"{database} lacks a view or a grant, or is of another release"
            )
        if suspended := [row["name"] for row in states if row["scheduling_state"] == "SUSPENDED"]:
            remedy = "Mend what made its refreshes fail, then run `brp deploy`."
            raise PlatformError(Code.SNOWFLAKE_QUERY_FAILED, f"{', '.join(suspended)} is suspended", remedy)
        return f"Snowflake {database} as {self.settings.snowflake_role}, format {version}"

    def lock(self, name: str) -> AbstractContextManager[object]:
        return turn(name, self._checked_session)

    @contextmanager
    def session(self, role: str | None = None) -> Iterator[SnowflakeSession]:
        with logged_in(self.settings, self.query_tag, role) as connection:
            yield SnowflakeSession(connection, self.settings.clock, is_replay=bool(self.settings.now))

    def require_deployed(self, session: SnowflakeSession) -> None:
        _, version, _ = latest_step(session)
        schema.refuse_if_newer(version)
        if version < (wanted := len(schema.migrations())):
            seen = f"has format {version} of {wanted}" if version else "has no tables that this role can see"
            raise PlatformError(Code.WAREHOUSE_NOT_DEPLOYED, f"{self.settings.snowflake_database} {seen}")

    @contextmanager
    def _checked_session(self) -> Iterator[SnowflakeSession]:
        with self.session() as session:
            if not self._is_checked:
                self.require_deployed(session)
                self._is_checked = True
            yield session

    def _refresh_after(self, appended: set[str]) -> None:
        """The rows are committed whatever happens here. A write-back refreshes for itself, and does fail."""
        if due := [dataset for dataset, table in DYNAMIC_TABLES.items() if appended & table.follows]:
            try:
                with self.session() as session:
                    for dataset in due:
                        session.refresh(dataset)
            except PlatformError as error:
                _log.warning("The view of %s may lag until Snowflake refreshes it: %s", ", ".join(due), error)


def has_every_view(session: SnowflakeSession, with_customers: bool = False) -> bool:
    try:
        for name in (name for name in schema.views() if with_customers or not name.startswith(CUSTOMERS)):
            session.run(f"SELECT * FROM {name} LIMIT 0")
    except TransientError:
        raise
    except PlatformError:
        return False
    return True


def latest_step(session: SnowflakeSession) -> schema.Step:
    rows = _read_ledger(session, schema.LATEST_STEP)
    return rows[0] if rows else schema.EMPTY


def applied_migrations(session: SnowflakeSession) -> dict[int, str]:
    """Read the recorded checksum of each migration, by its number."""
    return dict(_read_ledger(session, schema.APPLIED))


def _read_ledger(session: SnowflakeSession, sql: str) -> list[tuple[Any, ...]]:
    try:
        return session.run(sql)[1]
    except PlatformError as error:
        if "does not exist" not in error.cause:
            raise
        return []
