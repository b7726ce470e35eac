"""Publishes alerts on an SNS topic."""

from hashlib import sha256

from brp.adapters import aws
from brp.adapters.masking import masked
from brp.adapters.outlets import Outlet
from brp.domain.delivery.mirror import Message
from brp.domain.errors import Code

_LONGEST_TEXT = 20_000


def publish(topic: Outlet, alert: Message) -> None:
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


def count_subscribers(topic: Outlet) -> int:
    """Count the topic's confirmed subscriptions. Raise if the topic does not exist."""
    client = topic.client("sns")
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        client.get_topic_attributes(TopicArn=topic.name)
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic.name)
        return sum(each["SubscriptionArn"].startswith("arn:") for page in pages for each in page["Subscriptions"])
