"""What works, and what the doctor says, under the rights that a bank really grants."""

import json

import boto3
import pytest

from brp.bootstrap import bootstrap
from brp.core.errors import PlatformError
from brp.outbox.publishers import check_topic
from tests.fixtures.files import MONDAY
from tests.fixtures.iam import only_allowing


def test_with_only_put_events_it_publishes_and_the_doctor_says_what_it_could_not_check(brp, postgres, bus, topic):
    with only_allowing("worker", but=["events:DescribeEventBus"]):
        brp.writeback("ecb", brp.file(MONDAY)).succeeded()
        found = {row["check"]: row for row in json.loads(brp("doctor", "--format", "json").succeeded().out)}
    assert len(bus.take()) == 1
    assert [check for check, row in found.items() if row["status"] == "unchecked"] == ["event bus", "alert topic"]
    assert "without events:DescribeEventBus" in found["event bus"]["detail"]


def check_under(topic, key, *policies):
    boto3.client("sns").set_topic_attributes(TopicArn=topic.arn, AttributeName="KmsMasterKeyId", AttributeValue=key)
    with only_allowing("deployer", *policies):
        return check_topic(bootstrap().alert_topic, has_alarm=True)


def new_key(service):
    allow = {"Effect": "Allow", "Principal": {"AWS": "*", "Service": service}, "Action": "kms:*", "Resource": "*"}
    return boto3.client("kms").create_key(Policy=json.dumps({"Statement": [allow]}))["KeyMetadata"]["KeyId"]


def test_an_encrypted_topic_needs_a_key_that_both_the_platform_and_the_alarm_may_use(topic):
    with pytest.raises(PlatformError, match="AWS's own key"):
        check_under(topic, "alias/aws/sns", "encrypted_topic")
    with pytest.raises(PlatformError, match=r"may not use the topic's key.*kms:GenerateDataKey"):
        check_under(topic, new_key("cloudwatch.amazonaws.com"))
    with pytest.raises(PlatformError, match="CloudWatch's alarm may not"):
        check_under(topic, new_key("sns.amazonaws.com"), "encrypted_topic")
    assert check_under(topic, new_key("cloudwatch.amazonaws.com"), "encrypted_topic") == []
