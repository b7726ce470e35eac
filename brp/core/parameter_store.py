"""Settings from SSM and Secrets Manager, outside `local`. The environment overrides them."""

import json
import os
from collections.abc import Container
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import PydanticBaseSettingsSource

from brp.core.setting_names import database_of

EVERYTHING = "ssm"
"""A fault under this key of `store_faults` may hide any setting, so it stops every run."""
OWN_PATH = "risk-platform/settings"
"""Any setting can be stored under this path by its name, such as `.../BRP_PROVIDER_ORDER`."""
PATHS = {
    "event_bus": "eventbridge/bank-risk-platform/arn",
    "platform_bus": "eventbridge/bank-platform/arn",
    "alert_topic_arn": "sns/alerts/arn",
    "snowflake_account": "snowflake/account-locator",
    "snowflake_warehouse": "snowflake/mod-085/warehouse",
    "snowflake_database": "snowflake/mod-085/database",
    "snowflake_role": "snowflake/mod-085/ingest-role",
}
SECRET_PATHS = {
    "payments_dsn": "secrets/sd04/payments-writeback-arn",
    "credit_dsn": "secrets/credit/rates-writeback-arn",
    "snowflake_private_key": "snowflake/mod-085/ingest-secret-arn",
}
"""Each of these parameters holds the ARN of a secret."""
_KEYS = {
    "snowflake_user": ("user", "username"),
    "snowflake_private_key": ("private_key", "privatekey"),
    "snowflake_private_key_passphrase": ("private_key_passphrase", "passphrase"),
}
_OWN_KEY = ("snowflake_private_key", "snowflake_private_key_file")


class ParameterStore(PydanticBaseSettingsSource):
    """This source of settings reads SSM and Secrets Manager.

    It does not raise when a read fails. It records the fault in `store_faults`, under the setting that could not be
    read, so that only the runs which need that setting are stopped.
    """

    def __call__(self) -> dict[str, Any]:
        given = self.current_state
        env = str(given.get("env", "local")).strip().lower()
        if env not in ("dev", "uat", "prod") or not _is_on(given.get("ssm", True)):
            return {}
        from botocore.exceptions import BotoCoreError, ClientError  # Slow to import.

        try:
            return _read(f"/bank/{env}/", given, self.settings_cls.model_fields)
        except (BotoCoreError, ClientError, ValueError) as error:
            return {"store_faults": {EVERYTHING: str(error)}}

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        """Give no value. pydantic requires this method, but `__call__` fetches all the parameters together."""
        return None, field_name, False


def _is_on(value: object) -> bool:
    """Read a switch as the settings do. An invalid value counts as off here, and the settings refuse it later."""
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        return False


def _read(prefix: str, given: dict[str, Any], known: Container[str]) -> dict[str, Any]:
    """Fetch the parameters under a prefix, and the secrets that they name for settings that are still unset."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import ClientError

    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    config = Config(connect_timeout=5, read_timeout=20, retries={"total_max_attempts": 3, "mode": "standard"})
    ssm, secrets = (session.client(name, config=config) for name in ("ssm", "secretsmanager"))
    pages = ssm.get_paginator("get_parameters_by_path").paginate(Path=prefix + OWN_PATH, WithDecryption=True)
    own = {each["Name"].rpartition("/")[2].upper(): each["Value"] for page in pages for each in page["Parameters"]}
    reply = ssm.get_parameters(Names=[prefix + path for path in (PATHS | SECRET_PATHS).values()], WithDecryption=True)
    stored = {each["Name"].removeprefix(prefix): each["Value"] for each in reply["Parameters"]}

    addresses = {
        name: own.pop(name)
        for name in list(own)
        if name.endswith("_URL") and name.removeprefix("BRP_").lower() not in known
    }
    found: dict[str, Any] = {name: stored[path] for name, path in PATHS.items() if path in stored}
    faults = {}
    others = {}
    for name, value in own.items():
        if (field := name.removeprefix("BRP_").lower()) in known or database_of(name):
            found[field] = value
        else:
            others[name] = value  # A mapping may name it as a secret.
    settled = found | given | {f"{database}_dsn": dsn for database, dsn in given.get("dsns", {}).items()}
    # Someone who brings a login of their own is not lent the service's key or passphrase.
    has_login = any(settled.get(name) for name in _OWN_KEY) or _is_on(settled.get("snowflake_personal", False))
    for name, path in SECRET_PATHS.items():
        is_key = name == "snowflake_private_key"
        if path in stored and name not in settled and not (is_key and has_login):
            try:
                secret = secrets.get_secret_value(SecretId=stored[path])
                text = secret.get("SecretString") or secret["SecretBinary"].decode(errors="replace")
                found = (_login(text) if is_key else {name: _dsn(text)}) | found
            except (ClientError, ValueError) as error:
                faults[EVERYTHING if is_key else name] = (
                    f"the secret that {prefix}{path} names cannot be used ({error})"
                )
    dsns = {name.removesuffix("_dsn"): found.pop(name) for name in list(found) if name.endswith("_dsn")}
    return found | {
        "dsns": dsns,
        "stored_addresses": addresses,
        "stored_secrets": others,
        "store_faults": faults,
    }


def _json_fields(text: str) -> dict[str, str] | None:
    try:
        fields = json.loads(text, strict=False)
    except ValueError:
        return None
    return {key.lower(): str(value) for key, value in fields.items() if value} if isinstance(fields, dict) else None


def _login(text: str) -> dict[str, str]:
    """Read the Snowflake login from a secret: either a PEM key, or JSON with the user, key and passphrase."""
    fields = _json_fields(text) or {"private_key": text}
    return {name: fields[key] for name, keys in _KEYS.items() for key in reversed(keys) if key in fields}


def _dsn(text: str) -> str:
    """Read a connection string from a secret.

    The secret may be the string itself, JSON that contains it, or JSON in the form that RDS rotation writes.
    """
    if (fields := _json_fields(text)) is None:
        return text
    if whole := next((fields[key] for key in ("dsn", "url", "connection_string") if key in fields), None):
        return whole
    parts = {"user": fields.get("username"), "dbname": fields.get("database")}
    parts |= {key: fields[key] for key in ("host", "port", "user", "password", "dbname", "sslmode") if key in fields}
    if "host" not in parts:
        raise ValueError("a database's secret is JSON with neither dsn nor host")
    return "postgresql://?" + "&".join(f"{key}={quote(value, safe='')}" for key, value in parts.items() if value)
