"""Publishes events on an EventBridge bus."""

import json
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from blocks import aws
from domain.delivery.mirror import Message
from domain.errors import Code, PlatformError, TransientError


def require_bus(client: Any, bus: str) -> None:
    """AWS drops an event for a bus that does not exist, and reports success."""
    try:
        client.describe_event_bus(Name=bus)
    except client.exceptions.ResourceNotFoundException as error:
        raise PlatformError(Code.EVENT_BUS_NOT_FOUND, f"there is no event bus called {bus}") from error
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.EVENTBRIDGE_PUBLISH_FAILED, error) from error


def put_event(client: Any, bus: str, source: str, event: Message) -> None:
    """One at a time, so that no event overtakes an earlier one that failed."""
    entry = {"EventBusName": bus, "Source": source, "DetailType": event.kind, "Detail": json.dumps(event.detail)}
    try:
        reply = client.put_events(Entries=[entry])
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.EVENTBRIDGE_PUBLISH_FAILED, error) from error
    if reply["FailedEntryCount"]:
        result = reply["Entries"][0]
        kind = TransientError if result.get("ErrorCode") in aws.PASSING_FAULTS else PlatformError
        raise kind(Code.EVENTBRIDGE_PUBLISH_FAILED, f"{result.get('ErrorCode')}: {result.get('ErrorMessage')}")
