"""Connections as Prefect blocks. One saved as `brp-ENV-NAME` overrides the settings for that environment."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from prefect.blocks.core import Block
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from pydantic import Field, SecretStr

from blocks.configured_secrets import remember_secrets
from blocks.settings import Settings

B = TypeVar("B", bound=Block)
_is_asking = ContextVar("is_asking", default=False)


class ConsumerDatabase(Block):
    """A Postgres that receives rates, named payments or credit."""

    _block_type_name = "BRP Consumer Database"

    dsn: SecretStr = Field(title="Connection string", description="postgresql://user:password@host:port/database")


def block_name(settings: Settings, name: str) -> str:
    return f"brp-{settings.env}-{name}"


def with_saved_blocks(settings: Settings, databases: Iterable[str] = ()) -> Settings:
    saved = {name: saved_block(ConsumerDatabase, settings, name) for name in databases}
    changes: dict[str, object] = {f"{name}_dsn": block.dsn for name, block in saved.items() if block}
    if settings.uses_snowflake and _can_ask():
        from prefect_snowflake import SnowflakeCredentials  # Slow to import.

        if (login := saved_block(SnowflakeCredentials, settings, "snowflake")) and login.private_key:
            fields = {"account": login.account, "user": login.user, "role": login.role or settings.snowflake_role}
            key = SecretStr(login.private_key.get_secret_value().decode())
            fields |= {"private_key": key, "private_key_passphrase": login.private_key_passphrase}
            changes |= {f"snowflake_{name}": value for name, value in {**fields, "private_key_file": None}.items()}
    settings = settings.model_copy(update=changes)
    remember_secrets(settings)
    return settings


@contextmanager
def asking() -> Iterator[None]:
    """Use saved blocks outside a flow too. The server must be there."""
    token = _is_asking.set(True)
    try:
        yield
    finally:
        _is_asking.reset(token)


def _can_ask() -> bool:
    return bool(FlowRunContext.get()) or _is_asking.get()


def saved_block(kind: type[B], settings: Settings, name: str) -> B | None:
    if not _can_ask():
        return None
    try:
        block = kind.load(block_name(settings, name))
    except ValueError as error:
        if isinstance(error.__cause__, ObjectNotFound):
            return None
        raise
    assert isinstance(block, kind)
    return block
