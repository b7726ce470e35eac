"""A consumer's Postgres. Nothing here outlives its transaction, so it is safe behind a pooler such as Neon's."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from typing import Any

import psycopg
from psycopg import Connection, errors
from psycopg.conninfo import conninfo_to_dict

from brp.core.errors import Code, PlatformError, TransientError
from brp.delivery.mirror import AnyMirror, ColumnType
from brp.delivery.targets import TargetTable

_CONNECTION = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000, "application_name": "brp"}
_TRANSACTION = """
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
SET LOCAL statement_timeout = '120s'; SET LOCAL idle_in_transaction_session_timeout = '300s'
"""
# libpq gives no SQLSTATE for a failed login, so a refusal is recognised by its text.
_REFUSED = re.compile("authentication failed|does not exist|no password|pg_hba|permission denied|not permitted|invalid")
_VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "service": "PGSERVICE",
}

# Postgres marks as volatile every function with a side effect, such as pg_terminate_backend, and a few with none.
_VOLATILE = """
SELECT proname FROM pg_catalog.pg_proc
WHERE provolatile = 'v' AND lower(proname) = ANY(%s)
  AND proname !~ '^(random|clock_timestamp|timeofday|gen_random_uuid|system|bernoulli|pg_is_in_recovery|pg_.*_size)$'
"""

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), attnotnull AND NOT atthasdef AND attidentity = ''
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""
_KEYS = """
SELECT array_agg(attname::text) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
WHERE indrelid = %s::regclass AND indisunique AND indimmediate AND indpred IS NULL GROUP BY indexrelid
"""
_FITS = {
    **dict.fromkeys([ColumnType.TEXT, ColumnType.UUID], r"text|uuid|character.*"),
    ColumnType.INTEGER: r"smallint|integer|bigint",
    ColumnType.BOOLEAN: r"boolean",
    ColumnType.DATE: r"date",
    ColumnType.TIMESTAMPTZ: r"timestamp(\(6\))? with time zone",
    ColumnType.NUMERIC: r"numeric(\(\d\d+,([89]|\d\d+)\))?",
}


class PostgresTarget:
    def __init__(self, dsn: str, setting: str) -> None:
        """Parse a connection string. `setting` is the name of the setting that it came from, for error messages."""
        try:
            self._options: dict[str, Any] = _CONNECTION | conninfo_to_dict(dsn) | {"client_encoding": "UTF8"}
            self._where = {key: str(self._options.get(key) or os.environ.get(v, "")) for key, v in _VARIABLES.items()}
            # An unescaped @ or / in a password moves part of it into these fields, which errors and logs show.
            if "@" in self._where["host"] + self._where["dbname"] or not re.fullmatch(r"[\d,]*", self._where["port"]):
                raise ValueError(setting)
        except (psycopg.Error, ValueError):
            remedy = "Write it as postgresql://user:password@host:port/database, with the password percent-encoded."
            raise PlatformError(Code.SETTING_INVALID, f"{setting} is not a connection string", remedy) from None

    @property
    def name(self) -> str:
        where = self._where
        host = where["host"] or where["hostaddr"] or where["service"] or "localhost"
        return f"{host}:{where['port'] or 5432}/{where['dbname'] or self._options.get('user', '')}"

    @property
    def hosts(self) -> list[str | None]:
        """List every host that libpq might connect to. None stands for a host that a service file may name."""
        named: list[str | None] = [*filter(None, f"{self._where['host']},{self._where['hostaddr']}".split(","))]
        return [*named, None] if self._where["service"] else named

    @contextmanager
    def locked(self, mirror: AnyMirror) -> Iterator[TargetTable]:
        with self._named_failures(mirror), self._transaction() as connection:
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [mirror.table])
            yield TargetTable(mirror, connection.execute, "%s")

    @contextmanager
    def looking(self, mirror: AnyMirror) -> Iterator[TargetTable]:
        with self._named_failures(mirror), self._transaction(read_only=True) as connection:
            connection.execute("SET LOCAL lock_timeout = '500ms'")  # Someone is waiting for a page.
            yield TargetTable(mirror, connection.execute, "%s")

    def check(self, mirror: AnyMirror) -> None:
        with self._named_failures(mirror), self._transaction(read_only=True) as connection:
            faults = shape_faults(connection, mirror)
            denied = denied_privileges(connection, mirror)
        if faults:
            raise PlatformError(Code.TARGET_TABLE_MISMATCH, f"{mirror.table} {'; '.join(faults)}")
        if denied:
            raise PlatformError(Code.TARGET_REFUSED, f"the role may not {', '.join(denied)} on {mirror.table}")

    def select(self, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        try:
            with self._transaction(read_only=True) as connection:
                refuse_side_effects(connection, sql)
                with connection.cursor("query") as cursor:
                    cursor.execute(sql.encode())  # A named cursor takes one SELECT and nothing else.
                    result = [column.name for column in cursor.description or []], cursor.fetchall()
                connection.rollback()
                return result
        except psycopg.Error as error:
            raise self._failure(error, Code.QUERY_FAILED) from error

    @contextmanager
    def _transaction(self, read_only: bool = False) -> Iterator[psycopg.Connection]:
        # If the commit fails, the driver leaves the connection open, holding the lock that a retry would wait for.
        with closing(psycopg.connect(**self._options, prepare_threshold=None)) as connection, connection:
            # Under a stricter default, what is read after waiting for the lock would date from before the wait.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            connection.read_only = read_only or None
            connection.execute(_TRANSACTION)
            yield connection

    @contextmanager
    def _named_failures(self, mirror: AnyMirror) -> Iterator[None]:
        try:
            yield
        except (errors.UndefinedTable, errors.InvalidSchemaName) as error:
            raise PlatformError(Code.TARGET_TABLE_MISSING, f"{self.name} has no table {mirror.table}") from error
        except psycopg.Error as error:
            raise self._failure(error, Code.TARGET_TABLE_MISMATCH) from error

    def _failure(self, error: psycopg.Error, otherwise: Code) -> PlatformError:
        cause = f"{self.name}: {error.diag.message_primary or str(error).strip().splitlines()[0]}"
        is_outage = isinstance(error, psycopg.OperationalError | errors.IdleInTransactionSessionTimeout)
        if is_outage and not _REFUSED.search(cause):
            return TransientError(Code.TARGET_UNAVAILABLE, cause)
        is_refusal = is_outage or isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction)
        return PlatformError(Code.TARGET_REFUSED if is_refusal else otherwise, cause)


def refuse_side_effects(connection: psycopg.Connection, sql: str) -> None:
    """Refuse a query that calls a function which may change something."""
    import sqlglot  # Slow to import, and a write-back never needs it.

    try:
        tokens = sqlglot.tokenize(sql, read="postgres")
    except sqlglot.errors.TokenError as error:
        raise PlatformError(Code.QUERY_FAILED, "the query has a quotation or a comment that does not end") from error
    called = [name.text.lower() for name, after in pairwise(tokens) if after.token_type is sqlglot.TokenType.L_PAREN]
    if found := connection.execute(_VOLATILE, [called]).fetchone():
        raise PlatformError(Code.QUERY_FAILED, f"this command is read-only, and {found[0]}() may change something")


def shape_faults(connection: Connection, mirror: AnyMirror) -> list[str]:
    """Describe each way in which the table's columns or unique key do not suit the write-back."""
    found = {name: (kind, is_required) for name, kind, is_required in connection.execute(_COLUMNS, [mirror.table])}
    faults = []
    for name, kind in mirror.columns.items():
        if name not in found:
            faults.append(f"has no column {name}")
        elif not re.fullmatch(_FITS[kind], found[name][0]):
            faults.append(f"has {name} as {found[name][0]}, not {kind.sql}")
    extra = [name for name, (_, is_required) in found.items() if is_required and name not in mirror.columns]
    faults += [f"requires {name}, which no write-back fills" for name in extra]
    if set(mirror.key) not in [set(key) for (key,) in connection.execute(_KEYS, [mirror.table])]:
        faults.append(f"has no unique key on {', '.join(mirror.key)}")
    return faults


def denied_privileges(connection: Connection, mirror: AnyMirror) -> list[str]:
    sql = "SELECT verb FROM unnest(%s::text[]) AS verb WHERE NOT has_table_privilege(%s, verb)"
    return [verb for (verb,) in connection.execute(sql, [["SELECT", "INSERT", "UPDATE", "DELETE"], mirror.table])]
