"""Connects to Kafka, and asks which cluster and which topic a name now stands for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from brp.adapters import process
from brp.adapters.loopback import require_loopback
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError

CONNECT_SECONDS = 20.0
SESSION_SECONDS = 15
"""The other consumers wait this long before they take over from one that has died."""
_quiet = logging.getLogger("brp_librdkafka")
_quiet.addHandler(logging.NullHandler())
_quiet.propagate = False


@dataclass(frozen=True)
class Connection:
    consumer: Consumer
    admin: AdminClient
    topics: set[str]
    """These topics existed when the connection was made."""

    def identity(self, topic: str, timeout: float) -> str | None:
        """Give the ids of the cluster and of a topic as one text, or None if the broker does not say in time."""
        self.admin.poll(0)  # This renews a login's token.
        try:
            cluster = self.admin.describe_cluster(request_timeout=timeout)
            described = self.admin.describe_topics(TopicCollection([topic]), request_timeout=timeout)
            return f"{cluster.result().cluster_id}:{described[topic].result().topic_id}"
        except KafkaException:
            return None


@contextmanager
def connected(settings: Settings) -> Iterator[Connection]:
    faults: list[KafkaError] = []
    login: dict[str, Any] = _login(settings) | {"logger": _quiet}
    try:
        consumer, admin = Consumer(login | _consuming(settings) | {"error_cb": faults.append}), AdminClient(login)
    except KafkaException as error:
        raise PlatformError(
            Code.SETTING_INVALID, f"the BRP_KAFKA_ settings cannot be used: {error.args[0].str()}"
        ) from error
    try:
        try:
            topics = set(consumer.list_topics(timeout=CONNECT_SECONDS).topics)
        except KafkaException as error:
            consumer.poll(0)
            raise PlatformError(Code.KAFKA_UNAVAILABLE, (faults[0] if faults else error.args[0]).str()) from error
        yield Connection(consumer, admin, topics)
    finally:
        consumer.close()


def _consuming(settings: Settings) -> dict[str, Any]:
    return {
        "group.id": settings.kafka_group,
        "enable.auto.commit": False,
        "auto.offset.reset": "error",  # With any other choice the client would pass over lost messages in silence.
        "enable.partition.eof": True,
        "session.timeout.ms": SESSION_SECONDS * 1000,
        "fetch.queue.backoff.ms": 20,
        "fetch.max.bytes": 4 * 2**20,
        "queued.max.messages.kbytes": 8 * 2**10,
    }


def _login(settings: Settings) -> dict[str, Any]:
    if not (servers := settings.kafka_bootstrap_servers):
        raise PlatformError(
            Code.ENV_MISSING, "ticks need BRP_KAFKA_BOOTSTRAP_SERVERS", "Set it, or use `brp ticks replay`."
        )
    if settings.is_local:
        require_loopback([server.rsplit(":", 1)[0].strip("[]") for server in servers], "Kafka")
    has_tls = (
        bool(settings.kafka_ca_file or not settings.is_local) if settings.kafka_tls is None else settings.kafka_tls
    )
    files = {
        "ssl.ca.location": settings.kafka_ca_file,
        "ssl.certificate.location": settings.kafka_certificate_file,
        "ssl.key.location": settings.kafka_key_file,
    }
    sasl = _sasl(settings, has_tls)
    return {
        "bootstrap.servers": ",".join(servers),
        "security.protocol": "SASL_" * bool(sasl) + ("SSL" if has_tls else "PLAINTEXT"),
        "topic.metadata.refresh.interval.ms": 30_000,
        "enable.metrics.push": False,
        **{name: str(path) for name, path in files.items() if path},
        **sasl,
    }


def _sasl(settings: Settings, has_tls: bool) -> dict[str, Any]:
    if settings.kafka_sasl_mechanism == "aws-msk-iam":
        if not (region := process.aws_region()):
            raise PlatformError(Code.ENV_MISSING, "MSK's IAM login needs AWS_REGION")
        if not has_tls:
            raise PlatformError(Code.SETTING_INVALID, "MSK's IAM login needs BRP_KAFKA_TLS to be on")
        return {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": partial(_msk_token, region)}
    if not settings.kafka_username:
        return {}
    return {
        "sasl.mechanism": settings.kafka_sasl_mechanism.upper(),
        "sasl.username": settings.kafka_username,
        **({"sasl.password": settings.kafka_password.get_secret_value()} if settings.kafka_password else {}),
    }


def _msk_token(region: str, _configuration: str | None) -> tuple[str, float]:
    """Sign a token with the AWS credentials, and give it with its expiry, before which it is renewed."""
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    token, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    return token, expires_ms / 1000
