"""Connections as Prefect blocks. One saved as `brp-ENV-NAME` overrides the settings for that environment."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from prefect.blocks.core import Block
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from pydantic import Field, SecretStr

from blocks.settings import Settings

if TYPE_CHECKING:
    from prefect_aws import AwsCredentials

B = TypeVar("B", bound=Block)


class ConsumerDatabase(Block):
    """A Postgres that receives rates, named payments or credit."""

    _block_type_name = "BRP Consumer Database"

    dsn: SecretStr = Field(title="Connection string", description="postgresql://user:password@host:port/database")


def with_saved_blocks(settings: Settings) -> Settings:
    saved = {name: _load(ConsumerDatabase, settings, name) for name in ("payments", "credit")}
    return settings.model_copy(update={f"{name}_dsn": block.dsn for name, block in saved.items() if block})


def aws_credentials(settings: Settings) -> AwsCredentials:
    """With none saved, boto3 finds its own."""
    from prefect_aws import AwsCredentials  # Slow to import, and needed only with a bus or a topic.

    return _load(AwsCredentials, settings, "aws") or AwsCredentials()


def _load(kind: type[B], settings: Settings, name: str) -> B | None:
    if not FlowRunContext.get():  # No server to ask.
        return None
    try:
        block = kind.load(f"brp-{settings.env}-{name}")
    except ValueError as error:
        if isinstance(error.__cause__, ObjectNotFound):
            return None
        raise
    assert isinstance(block, kind)
    return block
