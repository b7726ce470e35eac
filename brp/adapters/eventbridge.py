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
    client = _client(bus)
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


def require_bus(bus: Outlet) -> None:
    _client(bus)


def _client(bus: Outlet) -> Any:
    """Make a client and check that the bus exists, because AWS silently drops the events for a missing bus."""
    client = bus.client("events")
    with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
        try:
            client.describe_event_bus(Name=bus.name)
        except client.exceptions.ResourceNotFoundException as error:
            raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus.name}") from error
    return client
