"""Connections as Prefect blocks. One saved as `brp-ENV-NAME` overrides the settings for that environment."""

from typing import TypeVar

from prefect.blocks.core import Block
from prefect.exceptions import ObjectNotFound
from pydantic import Field, SecretStr

from brp.core.aws import AwsLogin

B = TypeVar("B", bound=Block)


class ConsumerDatabase(Block):
    """A Postgres that receives a write-back. Name the block after its database, such as brp-prod-payments."""

    _block_type_name = "BRP Consumer Database"

    dsn: SecretStr = Field(title="Connection string", description="postgresql://user:password@host:port/database")


class SavedBlocks:
    """Reads the saved connections from the Prefect server, for `bootstrap`."""

    def dsn(self, env: str, database: str) -> SecretStr | None:
        block = _load(ConsumerDatabase, env, database)
        return block.dsn if block else None

    def snowflake_settings(self, env: str) -> dict[str, object]:
        """Give the settings that a saved login with a private key replaces."""
        from prefect_snowflake import SnowflakeCredentials  # Slow to import.

        login = _load(SnowflakeCredentials, env, "snowflake")
        if not (login and login.private_key):
            return {}
        return {
            "snowflake_account": login.account,
            "snowflake_user": login.user,
            "snowflake_private_key": SecretStr(login.private_key.get_secret_value().decode()),
            "snowflake_private_key_passphrase": login.private_key_passphrase,
            "snowflake_private_key_file": None,
            **({"snowflake_role": login.role} if login.role else {}),
        }

    def aws_login(self, env: str) -> AwsLogin | None:
        """Start a new session each time. The block caches its own clients, which keep a role's expired keys."""
        from prefect_aws import AwsCredentials  # Slow to import.

        block = _load(AwsCredentials, env, "aws")
        return AwsLogin(block.get_boto3_session(), block.aws_client_parameters.endpoint_url) if block else None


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
