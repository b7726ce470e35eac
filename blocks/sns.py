"""Publishes alerts on an SNS topic."""

from hashlib import sha256

from blocks import aws
from blocks.masking import masked
from blocks.settings import Settings
from domain.delivery.mirror import Message
from domain.errors import Code

_LONGEST_TEXT = 20_000


def publish(settings: Settings, topic_arn: str, alert: Message) -> None:
    key, env = sha256(alert.idempotency_key.encode()).hexdigest(), settings.env
    texts = {"kind": alert.kind, "env": env, "idempotency_key": key}
    footer = f"Raised at {alert.detail['raised_at']}. See {alert.kind} in the runbook."
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        aws.client_for(settings, "sns", topic_arn).publish(
            TopicArn=topic_arn,
            Subject=f"[{env}] bank-risk-platform: {alert.kind}",
            Message=f"{masked(alert.detail['message'])[:_LONGEST_TEXT]}\n\n{footer}",
            MessageAttributes={name: {"DataType": "String", "StringValue": text} for name, text in texts.items()},
            **({"MessageGroupId": env, "MessageDeduplicationId": key} if topic_arn.endswith(".fifo") else {}),
        )


def count_subscribers(settings: Settings, topic_arn: str) -> int:
    """Those that are confirmed. A topic that does not exist is a failure."""
    client = aws.client_for(settings, "sns", topic_arn)
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        client.get_topic_attributes(TopicArn=topic_arn)
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic_arn)
        return sum(each["SubscriptionArn"].startswith("arn:") for page in pages for each in page["Subscriptions"])
