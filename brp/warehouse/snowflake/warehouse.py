"""The warehouse on Snowflake. `brp deploy` migrates it; a run only checks that it has been migrated."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.process import this_account
from brp.core.settings import Settings
from brp.warehouse import schema
from brp.warehouse.as_of import note_answer
from brp.warehouse.session import Upgrade
from brp.warehouse.snowflake.connection import Connect, Connections, log_in
from brp.warehouse.snowflake.lock import TableLock
from brp.warehouse.snowflake.objects import CUSTOMERS, DYNAMIC_TABLES, Names, checksum, names_of, replacement, upgrade
from brp.warehouse.snowflake.session import SnowflakeSession
from brp.warehouse.views import views

_log = logging.getLogger("brp")


class _DryRunOverError(Exception):
    """Raising this rolls a dry run back."""


@dataclass
class SnowflakeWarehouse:
    settings: Settings
    query_tag: str
    connect: Connect | None = None
    lock_name: str = "writing"
    _is_checked: bool = False
    _by_role: dict[str | None, Connections] = field(default_factory=dict, repr=False)
    _refreshed_at: dict[str, float] = field(default_factory=dict, repr=False)
    is_embedded = False

    def is_yet_to_be_made(self) -> bool:
        return False

    def identity(self) -> str:
        """Name the person who logged in through the browser. With a service's key, name the machine's account."""
        return self._user if self.settings.snowflake_personal else this_account()

    @cached_property
    def _user(self) -> str:
        with self.session() as session:
            return f"snowflake:{session.value('SELECT CURRENT_USER()')}"

    def for_customer_data(self) -> "SnowflakeWarehouse":
        if not (role := self.settings.snowflake_customer_role):
            raise PlatformError(Code.ENV_MISSING, "customer data on Snowflake needs BRP_SNOWFLAKE_CUSTOMER_ROLE")
        settings = self.settings.model_copy(update={"snowflake_role": role})
        # It shares no table with a load, so it has a lock of its own.
        return SnowflakeWarehouse(settings, self.query_tag, self.connect, "customer data")

    def for_deploying(self) -> "SnowflakeWarehouse":
        return SnowflakeWarehouse(
            self.settings.model_copy(update={"snowflake_role": self._deploy_role}), self.query_tag, self.connect
        )

    @property
    def _deploy_role(self) -> str:
        return self.settings.snowflake_deploy_role or f"BRP_{self.settings.env.upper()}_OWNER"

    def plan_upgrade(self) -> Upgrade:
        """Plan the upgrade as the deploy role. With incomplete settings, plan as if the database were empty."""
        settings, latest, applied = self.settings, schema.EMPTY, dict[int, str]()
        role = self._deploy_role
        if is_reachable := not (settings.missing() or settings.store_faults):
            with self.session(role) as session:
                latest, applied = latest_step(session), applied_migrations(session)
                latest = latest if has_every_view(session, with_customers=True) else (*latest[:2], "")
        names = names_of(settings)
        statements = upgrade(names, latest, applied)

        def apply() -> list[str]:
            with self.session(role) as session:
                return [line for statement in statements for line in _run_or_replace(session, statement, names)]

        formats = f"format {latest[1]} to {len(schema.migrations())}" if is_reachable else "as if it were empty"
        description = f"Snowflake: {len(statements)} statements in {names.database}, as {role} ({formats})"
        return Upgrade(description, apply, tuple(statements))

    @contextmanager
    def writing(self) -> Iterator[SnowflakeSession]:
        with self.lock(self.lock_name) as lock, self._committing(lock.require_unlapsed) as session:
            session.remember_answers()
            yield session
        self._refresh_after(session.transaction.tables)

    def writing_to_outbox(self) -> AbstractContextManager[SnowflakeSession]:
        return self._committing(lambda: None)

    def catch_up(self) -> None:
        self._connections().catch_up()

    @contextmanager
    def reading(self) -> Iterator[SnowflakeSession]:
        with self._naming_a_missing_deploy(), self.session() as session:
            yield session

    @contextmanager
    def rolled_back(self) -> Iterator[SnowflakeSession]:
        with suppress(_DryRunOverError), self.writing() as session:
            yield session
            raise _DryRunOverError

    def close_moment(self, moment: datetime) -> None:
        """Record that a moment has been answered for, if BRP_NOW is set.

        Otherwise there is no need, because every stamp comes from Snowflake's own clock.
        """
        if self.settings.now:
            with self.writing() as session:
                note_answer(session, moment)

    def check(self) -> str:
        database = self.settings.snowflake_database
        with self.session() as session:
            self.require_deployed(session)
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

    @contextmanager
    def lock(self, name: str) -> Iterator[TableLock]:
        with self._naming_a_missing_deploy(), TableLock(name, self.session, self.catch_up).held() as lock:
            yield lock

    @contextmanager
    def session(self, role: str | None = None) -> Iterator[SnowflakeSession]:
        borrow, settings = self._connections(role).borrowed, self.settings
        with borrow() as connection:
            yield SnowflakeSession(connection, borrow, settings.clock, bool(settings.now), self._refreshed_at)

    def require_deployed(self, session: SnowflakeSession) -> None:
        version = (session.opening and session.opening.format_version) or latest_step(session)[1]
        schema.refuse_if_newer(version)
        if version < (wanted := len(schema.migrations())):
            seen = f"has format {version} of {wanted}" if version else "has no tables that this role can see"
            raise PlatformError(Code.WAREHOUSE_NOT_DEPLOYED, f"{self.settings.snowflake_database} {seen}")
        self._is_checked = True

    def _connections(self, role: str | None = None) -> Connections:
        log_in_as_role = partial(log_in, self.settings, self.query_tag, self.connect, role)
        return self._by_role.setdefault(role, Connections(log_in_as_role))

    @contextmanager
    def _committing(self, check: Callable[[], None]) -> Iterator[SnowflakeSession]:
        with self.session() as session:
            try:
                yield session
                if not self._is_checked:
                    self.require_deployed(session)
                session.transaction.commit(check)
            except BaseException:
                session.transaction.roll_back()
                raise

    @contextmanager
    def _naming_a_missing_deploy(self) -> Iterator[None]:
        """After a statement is refused, say so if that is because the warehouse is not of this release."""
        try:
            yield
        except PlatformError as error:
            is_refusal = error.code is Code.SNOWFLAKE_QUERY_FAILED and not isinstance(error, TransientError)
            if is_refusal and not self._is_checked:
                with self.session() as session:
                    self.require_deployed(session)
            raise

    def _refresh_after(self, appended: set[str]) -> None:
        """Refresh the Dynamic Tables that depend on the tables that were appended to.

        A failure is only a warning, since the rows are already committed. A write-back refreshes its own view, and does
        fail if it cannot.
        """
        if due := [dataset for dataset, table in DYNAMIC_TABLES.items() if appended & table.follows]:
            self._refreshed_at.clear()
            try:
                with self.session() as session:
                    session.refresh(*due)
            except PlatformError as error:
                _log.warning("The view of %s may lag until Snowflake refreshes it: %s", ", ".join(due), error)


def _run_or_replace(session: SnowflakeSession, statement: str, names: Names) -> list[str]:
    """Run a statement of a deploy. If it finds that a Dynamic Table cannot be refreshed, replace that, and say so.

    Some faults, such as a base table that was restored or whose change history has expired, have no other cure.
    """
    try:
        session.execute(statement)
    except PlatformError as error:
        table = next((each for each in DYNAMIC_TABLES.values() if statement in each.resume_and_refresh), None)
        if isinstance(error, TransientError) or not table:
            raise
        for definition in replacement(table, names.warehouse):
            session.execute(definition)
        return [f"Snowflake: replaced {table.name}, which could not be refreshed ({error.cause})"]
    return []


def has_every_view(session: SnowflakeSession, with_customers: bool = False) -> bool:
    try:
        for name in (name for name in views() if with_customers or not name.startswith(CUSTOMERS)):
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
