"""Publishes events on an EventBridge bus."""

import json
from collections.abc import Sequence
from typing import Any

from blocks import aws
from blocks.settings import Settings
from domain.errors import Code, PlatformError, TransientError
from domain.rows import Row

_MOST_ENTRIES = 10


def publish(settings: Settings, bus: str, source: str, kind: str, details: Sequence[Row]) -> None:
    """Where no event may overtake an earlier one that failed, give one at a time."""
    client = _client(settings, bus)
    entries = [
        {"EventBusName": bus, "Source": source, "DetailType": kind, "Detail": json.dumps(each)} for each in details
    ]
    for start in range(0, len(entries), _MOST_ENTRIES):
        with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
            reply = client.put_events(Entries=entries[start : start + _MOST_ENTRIES])
        if reply["FailedEntryCount"]:
            result = next(entry for entry in reply["Entries"] if entry.get("ErrorCode"))
            failure = TransientError if result["ErrorCode"] in aws.PASSING_FAULTS else PlatformError
            raise failure(Code.EVENTBRIDGE_PUBLISH_FAILED, f"{result['ErrorCode']}: {result.get('ErrorMessage')}")


def require_bus(settings: Settings, bus: str) -> None:
    _client(settings, bus)


def _client(settings: Settings, bus: str) -> Any:
    """AWS drops an event for a bus that does not exist, and reports success."""
    client = aws.client_for(settings, "events", bus)
    with aws.named_failures(Code.EVENTBRIDGE_PUBLISH_FAILED):
        try:
            client.describe_event_bus(Name=bus)
        except client.exceptions.ResourceNotFoundException as error:
            raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus}") from error
    return client
