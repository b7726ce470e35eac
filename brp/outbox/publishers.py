"""Names a bus or a topic in AWS, and publishes events on an EventBridge bus."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from brp.core import aws
from brp.core.errors import Code, PlatformError, TransientError

_MOST_ENTRIES = 10


@dataclass(frozen=True)
class Publisher:
    name: str | None
    """This is the bus's name or the topic's ARN. If it is None, messages stay in the outbox."""
    env: str
    account: aws.Aws

    @property
    def destination(self) -> str | None:
        """Name the publisher as the outbox records it: with its environment, since two may have a bus of one name."""
        return self.name and f"{self.env}:{self.name}"

    def client(self, service: str) -> Any:
        """Make an AWS client, in the region of the publisher's ARN if it has one."""
        parts = (self.name or "").split(":")
        region = parts[3] if parts[0] == "arn" and len(parts) > 5 else None
        return self.account.client(service, region)


def publish_events(bus: Publisher, source: str, kind: str, details: Sequence[Mapping[str, object]]) -> None:
    """Publish one event for each detail, in batches.

    A batch can fail in part. If no event may overtake an earlier one that failed, pass one detail at a time.
    """
    client = bus.client("events")
    _is_known_to_exist(client, bus)
    entries = [
        {"EventBusName": bus.name, "Source": source, "DetailType": kind, "Detail": json.dumps(each)} for each in details
    ]
    for start in range(0, len(entries), _MOST_ENTRIES):
        with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
            reply = client.put_events(Entries=entries[start : start + _MOST_ENTRIES])
        if reply["FailedEntryCount"]:
            result = next(entry for entry in reply["Entries"] if entry.get("ErrorCode"))
            failure = TransientError if result["ErrorCode"] in aws.PASSING_FAULTS else PlatformError
            raise failure(Code.EVENTBRIDGE_PUBLISH_FAILED, f"{result['ErrorCode']}: {result.get('ErrorMessage')}")


def require_bus(bus: Publisher) -> bool:
    """Raise if the bus is missing. Give False if this identity may not ask."""
    return _is_known_to_exist(bus.client("events"), bus)


def _is_known_to_exist(client: Any, bus: Publisher) -> bool:
    """Check that the bus exists, because AWS silently drops the events for a missing one.

    The owner of a shared bus may grant only PutEvents, and then nothing can be checked.
    """
    with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
        try:
            return aws.unless_denied(lambda: client.describe_event_bus(Name=bus.name)) is not None
        except client.exceptions.ResourceNotFoundException as error:
            raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus.name}") from error
