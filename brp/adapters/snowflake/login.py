"""Sessions on Snowflake, and what their failures mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import snowflake.connector
from cryptography.hazmat.primitives import serialization
from snowflake.connector import SnowflakeConnection, errors
from snowflake.connector.network import RetryRequest
from snowflake.connector.vendored.urllib3.exceptions import HTTPError

from brp.adapters.files import read_file
from brp.adapters.loopback import require_loopback
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError, TransientError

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


def log_in(settings: Settings, query_tag: str, role: str | None = None) -> SnowflakeConnection:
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
        return snowflake.connector.connect(**options, **_address(settings), **_credentials(settings))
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
