"""Publishes alerts on an SNS topic."""

from hashlib import sha256

from brp.adapters import aws
from brp.adapters.masking import masked
from brp.adapters.outlets import Outlet
from brp.domain.delivery.mirror import Message
from brp.domain.errors import Code, PlatformError

_LONGEST_TEXT = 20_000
_ALARMS = "cloudwatch.amazonaws.com"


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


def check(topic: Outlet, has_alarm: bool) -> list[str]:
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


def _check_key(topic: Outlet, key: str, has_alarm: bool) -> list[str]:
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
