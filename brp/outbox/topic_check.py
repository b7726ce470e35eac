"""Checks that an alert on an SNS topic would reach someone, whether the platform or CloudWatch's alarm sends it."""

import json
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from brp.core import aws
from brp.core.errors import Code, PlatformError
from brp.outbox.publishers import Publisher

_ALARMS = "cloudwatch.amazonaws.com"


def check_topic(topic: Publisher, alarm: str | None) -> list[str]:
    """Raise if an alert could not reach anyone, and list what this identity may not check.

    If there is an `alarm`, the CloudWatch alarm of that name must be able to publish to the topic too.
    """
    client = topic.client("sns")
    if alarm and str(topic.name).endswith(".fifo"):
        cause = f"{topic.name} is a FIFO topic, whose messages need a group that CloudWatch's alarm cannot give"
        raise PlatformError(Code.ALERT_PUBLISH_FAILED, cause, "Use a standard topic.")
    with aws.named_failures(Code.ALERT_PUBLISH_FAILED):
        if not (reply := aws.unless_denied(lambda: client.get_topic_attributes(TopicArn=topic.name))):
            return ["that it exists, its policy or its key, without sns:GetTopicAttributes"]
        pages = client.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic.name)
        subscriptions = aws.unless_denied(lambda: [each for page in pages for each in page["Subscriptions"]])
        if subscriptions is not None and not any(each["SubscriptionArn"].startswith("arn:") for each in subscriptions):
            raise PlatformError(
                Code.ALERT_PUBLISH_FAILED, f"{topic.name} has no subscriber", "Subscribe someone to it."
            )
        if alarm and not admits_alarm(reply["Attributes"]["Policy"], str(topic.name), alarm):
            cause = f"the policy of {topic.name} leaves out CloudWatch's alarm, so a dead worker would alert nobody"
            raise PlatformError(Code.ALERT_PUBLISH_FAILED, cause, f"In that policy, allow {_ALARMS} sns:Publish.")
        unchecked = ["its subscribers, without sns:ListSubscriptionsByTopic"] if subscriptions is None else []
        key = reply["Attributes"].get("KmsMasterKeyId")
        return unchecked + (_check_key(topic, key, alarm) if key else [])


def _check_key(topic: Publisher, key: str, alarm: str | None) -> list[str]:
    """Check the key that a topic is encrypted with. A data key is made and thrown away, which changes nothing."""
    kms = topic.client("kms")
    is_named_as_aws_s = key.endswith("alias/aws/sns")
    described = None if is_named_as_aws_s else aws.unless_denied(lambda: kms.describe_key(KeyId=key)["KeyMetadata"])
    if is_named_as_aws_s or (described and described.get("KeyManager") == "AWS"):
        if alarm:
            cause = f"{topic.name} is encrypted with AWS's own key, under which CloudWatch's alarm cannot publish"
            raise PlatformError(Code.ALERT_PUBLISH_FAILED, cause, f"Use a key of your own that allows {_ALARMS}.")
        return []
    made = aws.unless_denied(lambda: kms.generate_data_key(KeyId=key, KeySpec="AES_256"))
    if not (made and aws.unless_denied(lambda: kms.decrypt(CiphertextBlob=made["CiphertextBlob"]))):
        remedy = "Allow kms:GenerateDataKey* and kms:Decrypt on it, as infra/iam/encrypted_topic.json does."
        raise PlatformError(Code.ALERT_PUBLISH_FAILED, f"this identity may not use the topic's key {key}", remedy)
    if not alarm:
        return []
    policy = described and aws.unless_denied(lambda: kms.get_key_policy(KeyId=described["Arn"], PolicyName="default"))
    if policy and _ALARMS not in policy["Policy"]:
        remedy = f"In the key's policy, allow {_ALARMS} kms:GenerateDataKey* and kms:Decrypt."
        raise PlatformError(Code.ALERT_PUBLISH_FAILED, f"CloudWatch's alarm may not use the topic's key {key}", remedy)
    return [] if policy else ["that CloudWatch may use its key, without kms:DescribeKey and kms:GetKeyPolicy"]


def admits_alarm(policy: str, topic_arn: str, alarm: str) -> bool:
    """Say whether a topic's policy lets an alarm of the topic's own account and region publish to it."""
    _, partition, _, region, account, _ = topic_arn.split(":")
    request = {
        "aws:sourceowner": account,
        "aws:sourceaccount": account,
        "aws:sourcearn": f"arn:{partition}:cloudwatch:{region}:{account}:alarm:{alarm}",
        "aws:securetransport": "true",
        "aws:principalisawsservice": "true",
    }
    effects = {
        statement["Effect"]
        for statement in _each(json.loads(policy).get("Statement", []))
        if _matches("sns:publish", statement.get("Action", []))
        and _matches(_ALARMS, list(_principals(statement)))
        and _holds(statement.get("Condition", {}), request)
    }
    return effects == {"Allow"}


def _principals(statement: Mapping[str, Any]) -> Iterator[str]:
    principal = statement.get("Principal", {})
    for named in principal.values() if isinstance(principal, dict) else [principal]:
        yield from _each(named)


def _holds(conditions: Mapping[str, Mapping[str, Any]], request: Mapping[str, str]) -> bool:
    """Judge a statement's conditions. A key that the request lacks matches nothing, unless it need not exist."""
    return all(
        _matches(request[key.lower()], wanted) != ("Not" in operator)
        if key.lower() in request
        else "Not" in operator or operator.endswith("IfExists")
        for operator, keys in conditions.items()
        for key, wanted in keys.items()
    )


def _matches(text: str, patterns: object) -> bool:
    return any(fnmatchcase(text.lower(), str(pattern).lower()) for pattern in _each(patterns))


def _each(value: Any) -> list[Any]:
    """List a policy's values. Where it has only one, it may leave out the brackets."""
    return value if isinstance(value, list) else [value]
