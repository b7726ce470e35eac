"""A bus or a topic that messages go out on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AwsLogin:
    session: Any
    """A boto3 session."""
    endpoint_url: str | None = None


@dataclass(frozen=True)
class Outlet:
    name: str | None
    """The bus's name or the topic's ARN. With none, messages stay in the outbox."""
    env: str
    saved_login: Callable[[], AwsLogin | None]

    @property
    def destination(self) -> str | None:
        """Give what an outbox row is bound to. Two environments may have a bus of the same name."""
        return self.name and f"{self.env}:{self.name}"

    def client(self, service: str) -> Any:
        """Make an AWS client, in the region of the outlet's ARN if it has one."""
        from brp.adapters import aws  # Slow to import.

        parts = (self.name or "").split(":")
        region = parts[3] if parts[0] == "arn" and len(parts) > 5 else None
        return aws.client(service, self.env == "local", region, self.saved_login())
