"""moto's server, with a queue behind each bus."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from uuid import uuid4

import boto3
import botocore.session
import jsonschema
import pytest

from tests.support.web import free_port, is_listening, wait_for


def parse_models_once():
    """Each new client would parse botocore's JSON again, which is a quarter of a short flow."""
    botocore.session.create_loader = cache(botocore.session.create_loader)
    boto3.Session().client("events")


def check_schema(detail_type, detail):
    schema = json.loads((files("domain.delivery") / "schemas" / f"{detail_type}.json").read_text())
    jsonschema.validate(detail, schema, format_checker=jsonschema.FormatChecker())


class Queue:
    def __init__(self, endpoint):
        self.sqs = boto3.client("sqs", endpoint_url=endpoint)
        self.url = self.sqs.create_queue(QueueName=uuid4().hex)["QueueUrl"]
        self.arn = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["QueueArn"])["Attributes"][
            "QueueArn"
        ]

    def take(self):
        bodies = []
        while messages := self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                bodies.append(json.loads(message["Body"]))
                self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
        return bodies


class Bus:
    def __init__(self, endpoint, name=None):
        self.name, self.queue = name or f"bus-{uuid4().hex}", Queue(endpoint)
        events = boto3.client("events", endpoint_url=endpoint)
        events.create_event_bus(Name=self.name)
        pattern = json.dumps({"source": [{"prefix": "bank"}]})
        events.put_rule(Name="all", EventBusName=self.name, EventPattern=pattern)
        events.put_targets(Rule="all", EventBusName=self.name, Targets=[{"Id": "queue", "Arn": self.queue.arn}])

    def take(self):
        """The events since the last call, each checked against its published schema."""
        events = self.queue.take()
        for event in events:
            check_schema(event["detail-type"], event["detail"])
        return events


class Topic:
    def __init__(self, endpoint, name=None):
        self.queue, sns = Queue(endpoint), boto3.client("sns", endpoint_url=endpoint)
        self.arn = sns.create_topic(Name=name or uuid4().hex)["TopicArn"]
        sns.subscribe(TopicArn=self.arn, Protocol="sqs", Endpoint=self.queue.arn)

    def take(self):
        """The kind and the text of each alert since the last call."""
        return [(body["MessageAttributes"]["kind"]["Value"], body["Message"]) for body in self.queue.take()]


@contextmanager
def running():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: is_listening(port))
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="session")
def moto_server():
    parse_models_once()
    with running() as endpoint:
        yield endpoint


@pytest.fixture
def aws(moto_server, brp):
    os.environ["AWS_ENDPOINT_URL"] = moto_server
    return moto_server


@pytest.fixture
def bus(aws, brp):
    bus = Bus(aws)
    brp.set(event_bus=bus.name)
    return bus


@pytest.fixture
def topic(aws, brp):
    topic = Topic(aws)
    brp.set(alert_topic_arn=topic.arn)
    return topic
