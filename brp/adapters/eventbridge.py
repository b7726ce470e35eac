"""Publishes events on an EventBridge bus."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from brp.adapters import aws
from brp.adapters.outlets import Outlet
from brp.domain.errors import Code, PlatformError, TransientError

_MOST_ENTRIES = 10


def publish(bus: Outlet, source: str, kind: str, details: Sequence[Mapping[str, object]]) -> None:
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


def require_bus(bus: Outlet) -> bool:
    """Raise if the bus is missing. Give False if this identity may not ask."""
    return _is_known_to_exist(bus.client("events"), bus)


def _is_known_to_exist(client: Any, bus: Outlet) -> bool:
    """Check that the bus exists, because AWS silently drops the events for a missing one.

    The owner of a shared bus may grant only PutEvents, and then nothing can be checked.
    """
    with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
        try:
            return aws.unless_denied(lambda: client.describe_event_bus(Name=bus.name)) is not None
        except client.exceptions.ResourceNotFoundException as error:
            raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus.name}") from error
