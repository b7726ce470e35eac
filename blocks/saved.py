"""Connections as Prefect blocks. One saved as `brp-ENV-NAME` overrides the settings for that environment."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from prefect.blocks.core import Block
from prefect.exceptions import ObjectNotFound
from pydantic import Field, SecretBytes, SecretStr

from brp.core.aws import AwsLogin
from brp.core.errors import Code, PlatformError
from brp.core.secrets import in_setting, keep_masked

B = TypeVar("B", bound=Block)

_SNOWFLAKE_LOGIN = ("account", "user", "authenticator")
_CLIENT_SECONDS = 600


class ConsumerDatabase(Block):
    """A Postgres that receives a write-back. Name the block after its database, such as brp-prod-payments."""

    _block_type_name = "BRP Consumer Database"

    dsn: SecretStr = Field(title="Connection string", description="postgresql://user:password@host:port/database")


class SavedBlocks:
    """This makes a flow's connections, for `bootstrap`: through the saved blocks, or else through unsaved ones."""

    def __init__(self) -> None:
        self._snowflake: Any = None

    def dsn(self, env: str, database: str) -> SecretStr | None:
        block = _load(ConsumerDatabase, env, database)
        return block.dsn if block else None

    def snowflake_settings(self, env: str) -> dict[str, object]:
        """Read the saved login, and give the settings that it replaces."""
        from prefect_snowflake import SnowflakeCredentials  # Slow to import.

        if not (login := _load(SnowflakeCredentials, env, "snowflake")):
            return {}
        if login.private_key:  # A key that was pasted as one line has its line breaks escaped.
            login.private_key = SecretBytes(login.private_key.get_secret_value().replace(b"\\n", b"\n"))
            keep_masked(in_setting(login.private_key.get_secret_value().decode(errors="replace")))
        if login.private_key or login.private_key_path:
            login.authenticator = "snowflake_jwt"
        keep_masked(value.get_secret_value() for _, value in login if isinstance(value, SecretStr))
        self._snowflake = login
        role = {"snowflake_role": login.role} if login.role else {}
        return {
            "has_saved_snowflake_login": True,
            "snowflake_account": login.account,
            "snowflake_user": login.user,
        } | role

    def connect_to_snowflake(self, env: str, **options: Any) -> Any:
        from prefect_snowflake.credentials import InvalidPemFormat, SnowflakeCredentials

        login = self._snowflake or SnowflakeCredentials(**{name: options.pop(name) for name in _SNOWFLAKE_LOGIN})
        try:
            return login.get_client(**options, autocommit=True)
        except (InvalidPemFormat, FileNotFoundError, TypeError, ValueError):
            cause = f"the block {block_name(env, 'snowflake')} has no key in PEM form that its passphrase fits"
            raise PlatformError(Code.SETTING_INVALID, cause, "Correct that block in Prefect.") from None

    def aws_login(self, env: str) -> AwsLogin:
        from prefect_aws import AwsCredentials  # Slow to import.

        block = _load(AwsCredentials, env, "aws") or AwsCredentials()
        return AwsLogin(partial(_aws_client, block), block.region_name, block.aws_client_parameters.endpoint_url)


def _aws_client(block: Any, service: str, region: str, endpoint: str | None, config: Mapping[str, object]) -> Any:
    """Have the block make a client.

    A block keeps its clients for as long as its fields are the same, and so would keep a role's expired keys. The user
    agent therefore names the present period, which is shorter than any role's keys last.
    """
    agent = {"user_agent_extra": f"brp/{int(time.time() // _CLIENT_SECONDS)}"}
    given = block.aws_client_parameters
    parameters = given.model_copy(
        update={"endpoint_url": endpoint, "config": {**config, **(given.config or {}), **agent}}
    )
    return block.model_copy(update={"region_name": region, "aws_client_parameters": parameters}).get_client(service)


def block_name(env: str, name: str) -> str:
    return f"brp-{env}-{name.replace('_', '-')}"


def _load(kind: type[B], env: str, name: str) -> B | None:
    try:
        block = kind.load(block_name(env, name))
    except ValueError as error:
        if isinstance(error.__cause__, ObjectNotFound):
            return None
        raise
    assert isinstance(block, kind)
    return block
