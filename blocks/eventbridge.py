"""Publishes events on an EventBridge bus."""

import json
from collections.abc import Sequence
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from blocks import aws
from domain.errors import Code, PlatformError, TransientError
from domain.rows import Row


def require_bus(client: Any, bus: str) -> None:
    """AWS drops an event for a bus that does not exist, and reports success."""
    try:
        client.describe_event_bus(Name=bus)
    except client.exceptions.ResourceNotFoundException as error:
        raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus}") from error
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.EVENTBRIDGE_PUBLISH_FAILED, error) from error


def put_events(client: Any, bus: str, source: str, kind: str, details: Sequence[Row]) -> None:
    """Up to ten. Where none may overtake an earlier one that failed, give one at a time."""
    entries = [
        {"EventBusName": bus, "Source": source, "DetailType": kind, "Detail": json.dumps(each)} for each in details
    ]
    try:
        reply = client.put_events(Entries=entries)
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.EVENTBRIDGE_PUBLISH_FAILED, error) from error
    if reply["FailedEntryCount"]:
        result = next(entry for entry in reply["Entries"] if entry.get("ErrorCode"))
        failure = TransientError if result.get("ErrorCode") in aws.PASSING_FAULTS else PlatformError
        raise failure(Code.EVENTBRIDGE_PUBLISH_FAILED, f"{result.get('ErrorCode')}: {result.get('ErrorMessage')}")
