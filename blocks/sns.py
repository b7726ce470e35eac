"""Publishes alerts on an SNS topic."""

from hashlib import sha256
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from blocks import aws
from domain.delivery.mirror import Message
from domain.errors import Code

_LONGEST_TEXT = 20_000


def publish(client: Any, topic_arn: str, env: str, alert: Message) -> None:
    key = sha256(alert.idempotency_key.encode()).hexdigest()
    attributes = {"kind": alert.kind, "env": env, "idempotency_key": key}
    footer = f"Raised at {alert.detail['raised_at']}. See {alert.kind} in the runbook."
    try:
        client.publish(
            TopicArn=topic_arn,
            Subject=f"[{env}] bank-risk-platform: {alert.kind}",
            Message=f"{alert.detail['message'][:_LONGEST_TEXT]}\n\n{footer}",
            MessageAttributes={
                name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()
            },
            **({"MessageGroupId": env, "MessageDeduplicationId": key} if topic_arn.endswith(".fifo") else {}),
        )
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.ALERT_PUBLISH_FAILED, error) from error


def require_topic(client: Any, topic_arn: str) -> int:
    """The number of its confirmed subscriptions."""
    try:
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
        client.get_topic_attributes(TopicArn=topic_arn)
        return sum(each["SubscriptionArn"].startswith("arn:") for page in pages for each in page["Subscriptions"])
    except (BotoCoreError, ClientError) as error:
        raise aws.failure(Code.ALERT_PUBLISH_FAILED, error) from error
