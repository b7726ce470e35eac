"""A bus or a topic that messages go out on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AwsLogin:
    session: Any
    """This is a boto3 session."""
    endpoint_url: str | None = None


@dataclass(frozen=True)
class Outlet:
    name: str | None
    """This is the bus's name or the topic's ARN. If it is None, messages stay in the outbox."""
    env: str
    saved_login: Callable[[], AwsLogin | None]

    @property
    def destination(self) -> str | None:
        """Name the outlet as the outbox records it: with its environment, since two may have a bus of one name."""
        return self.name and f"{self.env}:{self.name}"

    def client(self, service: str) -> Any:
        """Make an AWS client, in the region of the outlet's ARN if it has one."""
        from brp.adapters import aws  # Slow to import.

        parts = (self.name or "").split(":")
        region = parts[3] if parts[0] == "arn" and len(parts) > 5 else None
        return aws.client(service, self.env == "local", region, self.saved_login())
