"""Publishes events on an EventBridge bus, and alerts on an SNS topic."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from brp.core import aws
from brp.core.aws import AwsLogin
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.secrets import masked
from brp.outbox.alerts import Message

_MOST_ENTRIES = 10

_LONGEST_TEXT = 20_000
_ALARMS = "cloudwatch.amazonaws.com"


@dataclass(frozen=True)
class Publisher:
    name: str | None
    """This is the bus's name or the topic's ARN. If it is None, messages stay in the outbox."""
    env: str
    saved_login: Callable[[], AwsLogin | None]

    @property
    def destination(self) -> str | None:
        """Name the publisher as the outbox records it: with its environment, since two may have a bus of one name."""
        return self.name and f"{self.env}:{self.name}"

    def client(self, service: str) -> Any:
        """Make an AWS client, in the region of the publisher's ARN if it has one."""

        parts = (self.name or "").split(":")
        region = parts[3] if parts[0] == "arn" and len(parts) > 5 else None
        return aws.client(service, self.env == "local", region, self.saved_login())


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


def publish_alert(topic: Publisher, alert: Message) -> None:
    key, env = sha256(alert.idempotency_key.encode()).hexdigest(), topic.env
    texts = {"kind": alert.kind, "env": env, "idempotency_key": key}
    footer = f"Raised at {alert.detail['raised_at']}. See {alert.kind} in the runbook."
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        topic.client("sns").publish(
            TopicArn=topic.name,
            Subject=f"[{env}] bank-risk-platform: {alert.kind}",
            Message=f"{masked(alert.detail['message'])[:_LONGEST_TEXT]}\n\n{footer}",
            MessageAttributes={name: {"DataType": "String", "StringValue": text} for name, text in texts.items()},
            **({"MessageGroupId": env, "MessageDeduplicationId": key} if str(topic.name).endswith(".fifo") else {}),
        )


def check_topic(topic: Publisher, has_alarm: bool) -> list[str]:
    """Raise if an alert could not reach anyone, and list what this identity may not check.

    With `has_alarm`, a CloudWatch alarm must be able to publish to the topic too.
    """
    client = topic.client("sns")
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        if not (reply := aws.unless_denied(lambda: client.get_topic_attributes(TopicArn=topic.name))):
            return ["that it exists, or its key, without sns:GetTopicAttributes"]
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic.name)
        subscriptions = aws.unless_denied(lambda: [each for page in pages for each in page["Subscriptions"]])
        if subscriptions is not None and not any(each["SubscriptionArn"].startswith("arn:") for each in subscriptions):
            raise PlatformError(
                Code.ALERT_PUBLISH_FAILED, f"{topic.name} has no subscriber", "Subscribe someone to it."
            )
        unchecked = ["its subscribers, without sns:ListSubscriptionsByTopic"] if subscriptions is None else []
        key = reply["Attributes"].get("KmsMasterKeyId")
        return unchecked + (_check_key(topic, key, has_alarm) if key else [])


def _check_key(topic: Publisher, key: str, has_alarm: bool) -> list[str]:
    """Check the key that a topic is encrypted with. A data key is made and thrown away, which changes nothing."""
    kms = topic.client("kms")
    is_named_as_aws_s = key.endswith("alias/aws/sns")
    described = None if is_named_as_aws_s else aws.unless_denied(lambda: kms.describe_key(KeyId=key)["KeyMetadata"])
    if is_named_as_aws_s or (described and described.get("KeyManager") == "AWS"):
        if has_alarm:
            cause = f"{topic.name} is encrypted with AWS's own key, under which CloudWatch's alarm cannot publish"
            raise PlatformError(Code.ALERT_PUBLISH_FAILED, cause, f"Use a key of your own that allows {_ALARMS}.")
        return []
    made = aws.unless_denied(lambda: kms.generate_data_key(KeyId=key, KeySpec="AES_256"))
    if not (made and aws.unless_denied(lambda: kms.decrypt(CiphertextBlob=made["CiphertextBlob"]))):
        remedy = "Allow kms:GenerateDataKey* and kms:Decrypt on it, as infra/iam/encrypted_topic.json does."
        raise PlatformError(Code.ALERT_PUBLISH_FAILED, f"this identity may not use the topic's key {key}", remedy)
    if not has_alarm:
        return []
    policy = described and aws.unless_denied(lambda: kms.get_key_policy(KeyId=described["Arn"], PolicyName="default"))
    if policy and _ALARMS not in policy["Policy"]:
        remedy = f"In the key's policy, allow {_ALARMS} kms:GenerateDataKey* and kms:Decrypt."
        raise PlatformError(Code.ALERT_PUBLISH_FAILED, f"CloudWatch's alarm may not use the topic's key {key}", remedy)
    return [] if policy else ["that CloudWatch may use its key, without kms:DescribeKey and kms:GetKeyPolicy"]
