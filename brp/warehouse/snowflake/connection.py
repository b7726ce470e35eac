"""Logs in to Snowflake, keeps a run's connection between its sessions, runs statements and names their failures."""

import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import polars as pl
import snowflake.connector
from cryptography.hazmat.primitives import serialization
from snowflake.connector import SnowflakeConnection, errors
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata
from snowflake.connector.network import RetryRequest
from snowflake.connector.vendored.urllib3.exceptions import HTTPError

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.settings import Settings
from brp.core.text import as_text
from brp.core.validation import require_loopback
from brp.files.containers import read_file

_LOGIN_SECONDS = 30
_PASSING = (603, 604, 627, 630, 2724)
"""These error numbers are timeouts, and faults that Snowflake's documentation says to try again after."""
_TIMESTAMP = "YYYY-MM-DD HH24:MI:SS.FF3"
_OUTPUT_FORMATS = {
    "DATE_OUTPUT_FORMAT": "YYYY-MM-DD",
    "TIME_OUTPUT_FORMAT": "HH24:MI:SS",
    "TIMESTAMP_NTZ_OUTPUT_FORMAT": _TIMESTAMP,
    **{f"TIMESTAMP{kind}_OUTPUT_FORMAT": f"{_TIMESTAMP} TZHTZM" for kind in ("", "_LTZ", "_TZ")},
}
"""These are Snowflake's defaults. Stored fingerprints are of times cast to text, so an account's own must not apply."""
_FINAL = (errors.ProgrammingError, errors.IntegrityError, errors.ForbiddenError)

_LONGEST_IDLE_SECONDS = 600
"""A connection that has been idle for longer is not used again, since Snowflake or a firewall may have ended it."""

Connect = Callable[..., SnowflakeConnection]
"""This takes the place of the driver's own `connect`, and has the same options. In a flow it is a Prefect block's."""
Reply = tuple[list[ResultMetadata], list[tuple[Any, ...]]]

_TYPES: dict[str, Any] = {
    "REAL": pl.Float64,
    "DATE": pl.Date,
    "BOOLEAN": pl.Boolean,
    "BINARY": pl.Binary,
    "TIME": pl.Time,
    "TIMESTAMP_NTZ": pl.Datetime("us"),
    **dict.fromkeys(["TIMESTAMP_LTZ", "TIMESTAMP_TZ"], pl.Datetime("us", "UTC")),
}


def log_in(settings: Settings, query_tag: str, connect: Connect | None, role: str | None) -> SnowflakeConnection:
    """Open a new session in UTC, which sees everything that was committed before it began."""
    seconds = settings.snowflake_timeout_seconds
    options = {
        "account": settings.snowflake_account,
        "user": settings.snowflake_user,
        "database": settings.snowflake_database,
        "warehouse": settings.snowflake_warehouse,
        "role": role or settings.snowflake_role,
        "paramstyle": "qmark",
        "timezone": "UTC",
        "login_timeout": min(seconds, _LOGIN_SECONDS),
        "network_timeout": seconds,
        "client_store_temporary_credential": settings.snowflake_personal,  # Or each session would open the browser.
        "session_parameters": {
            "AUTOCOMMIT": True,
            "QUERY_TAG": query_tag,
            "STATEMENT_TIMEOUT_IN_SECONDS": seconds,
            "LOCK_TIMEOUT": seconds,
            "ABORT_DETACHED_QUERY": True,
            "CLIENT_TELEMETRY_ENABLED": False,
            **_OUTPUT_FORMATS,
        },
    }
    try:
        return (connect or snowflake.connector.connect)(**options, **_address(settings), **_credentials(settings))
    except errors.Error as error:
        is_refusal = type(error) is errors.DatabaseError or isinstance(error, _FINAL)
        raise (PlatformError if is_refusal else TransientError)(Code.SNOWFLAKE_CONNECT_FAILED, _cause(error)) from None


@contextmanager
def named_failures(code: Code = Code.SNOWFLAKE_QUERY_FAILED) -> Iterator[None]:
    """Turn the driver's errors into platform errors with this code. Those that a retry may cure are transient."""
    try:
        yield
    except errors.Error as error:
        is_final = isinstance(error, _FINAL) and error.errno not in _PASSING
        raise (PlatformError if is_final else TransientError)(code, _cause(error)) from error
    except (OSError, RetryRequest, HTTPError) as error:  # Their text may hold a signed address, so it is left out.
        raise TransientError(code, f"a result or a file could not be transferred ({type(error).__name__})") from None


def _cause(error: errors.Error) -> str:
    return " ".join(str(error.raw_msg or type(error).__name__).split())[:500]


def _credentials(settings: Settings) -> dict[str, Any]:
    """Give the driver's options for logging in: through the browser as a person, or else with the private key."""
    if settings.has_saved_snowflake_login:
        return {}
    if settings.snowflake_personal:
        return {"authenticator": "externalbrowser"}
    passphrase = settings.snowflake_private_key_passphrase
    try:
        key = serialization.load_pem_private_key(
            pem(settings), passphrase.get_secret_value().encode() if passphrase else None
        )
    except (TypeError, ValueError):
        cause = "Snowflake's private key is not in PEM form, or BRP_SNOWFLAKE_PRIVATE_KEY_PASSPHRASE does not fit it"
        raise PlatformError(Code.SETTING_INVALID, cause) from None
    unencrypted = serialization.NoEncryption()
    der = key.private_bytes(serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, unencrypted)
    return {"authenticator": "snowflake_jwt", "private_key": der}


def pem(settings: Settings) -> bytes:
    """Read the private key, restoring any line breaks that were escaped to fit it into a one-line variable."""
    if settings.snowflake_private_key_file:
        return read_file(settings.snowflake_private_key_file)
    assert settings.snowflake_private_key
    return settings.snowflake_private_key.get_secret_value().replace("\\n", "\n").encode()


def _address(settings: Settings) -> dict[str, Any]:
    parts = urlsplit(str(settings.snowflake_url or ""))
    if settings.is_local:
        require_loopback([parts.hostname], "Snowflake")
    return {"protocol": parts.scheme, "host": parts.hostname, "port": parts.port or 443} if parts.hostname else {}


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


def execute(
    connection: SnowflakeConnection, sql: str, values: Sequence[object] = (), seconds: int | None = None
) -> Reply:
    """Run a statement, and cancel it after `seconds`. A decimal is bound as text, which casts exactly."""
    bound = [as_text(value) if isinstance(value, Decimal) else value for value in values]
    with named_failures(), connection.cursor() as cursor:
        cursor.execute(sql, bound or None, timeout=seconds)
        return cursor.description, [tuple(map(_in_utc, row)) for row in cursor.fetchall()]


def polars_type(column: ResultMetadata) -> Any:
    if (kind := FIELD_ID_TO_NAME[column.type_code]) == "FIXED":
        return pl.Decimal(column.precision or 38, column.scale) if column.scale else pl.Int64
    return _TYPES.get(kind, pl.String)


def _in_utc(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
