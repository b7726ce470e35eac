"""What works, and what the doctor says, under the rights that a bank really grants."""

import json

import boto3
import pytest

from brp.bootstrap import bootstrap
from brp.core.errors import PlatformError
from brp.outbox.topic_check import admits_alarm, check_topic
from tests.fixtures.aws import Topic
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
        return check_topic(bootstrap().alert_topic, "no-runs")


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


ACCOUNT, ALARMS = "123456789012", {"Service": "cloudwatch.amazonaws.com"}


def statement(principal, action="sns:Publish", effect="Allow", **condition):
    return {"Effect": effect, "Principal": principal, "Action": action, "Condition": condition}


@pytest.mark.parametrize(
    ("statements", "is_admitted"),
    [
        (statement(ALARMS), True),
        ([statement({"AWS": "*"}, ["SNS:Publish"], StringEquals={"AWS:SourceOwner": ACCOUNT})], True),
        ([statement(ALARMS, ArnLike={"aws:SourceArn": f"arn:aws:cloudwatch:*:{ACCOUNT}:alarm:no-*"})], True),
        ([statement(ALARMS), statement("*", effect="Deny", Bool={"aws:SecureTransport": "false"})], True),
        ([statement({"AWS": f"arn:aws:iam::{ACCOUNT}:role/worker"})], False),
        ([statement({"Service": "events.amazonaws.com"})], False),
        ([statement(ALARMS, "sns:Subscribe")], False),
        ([statement(ALARMS, ArnLike={"aws:SourceArn": f"arn:aws:cloudwatch:*:{ACCOUNT}:alarm:other"})], False),
        ([statement("*", StringEquals={"aws:PrincipalOrgID": "o-1"})], False),
        ([statement(ALARMS), statement("*", "sns:*", "Deny", StringNotEquals={"aws:SourceVpce": "vpce-1"})], False),
    ],
)
def test_a_topic_s_policy_is_read_as_aws_reads_it(statements, is_admitted):
    policy = json.dumps({"Statement": statements})
    assert admits_alarm(policy, f"arn:aws:sns:ap-southeast-2:{ACCOUNT}:alerts", "no-runs") is is_admitted


def test_the_doctor_says_when_a_dead_worker_would_alert_nobody(brp, bank, aws):
    policy = json.dumps({"Statement": [statement({"Service": "events.amazonaws.com"})]})
    boto3.client("sns").set_topic_attributes(TopicArn=bank.topic.arn, AttributeName="Policy", AttributeValue=policy)
    assert "leaves out CloudWatch's alarm" in brp("doctor").err
    bank.set(alert_topic_arn=f"{Topic(aws).arn}.fifo")
    assert "is a FIFO topic" in brp("doctor").err
