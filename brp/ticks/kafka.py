"""One member of the consumer group. It starts from the offsets in the tables, not from those that Kafka keeps."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from pyiceberg.table import Table

from brp.adapters.loopback import require_loopback
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError
from brp.ticks.appending import offset_property
from brp.ticks.lake import named_failures

BATCH_SECONDS = 4.0
BATCH_MESSAGES = 100_000
CONNECT_SECONDS = 20.0
SESSION_SECONDS = 15
"""The other consumers wait this long before they take over from one that has died."""
_FATAL = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_quiet = logging.getLogger("brp_librdkafka")
_quiet.addHandler(logging.NullHandler())
_quiet.propagate = False


@dataclass
class Messages:
    """This holds a batch of one topic's messages as parallel lists, in order of arrival."""

    values: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    last_sent_ms: int = 0


class Reader:
    def __init__(self, consumer: Consumer, tables: Mapping[str, Table]) -> None:
        self._consumer, self._tables = consumer, tables
        self.losses: list[tuple[str, int, int, int]] = []
        """Each loss is the topic, partition, and first and last offset of messages that Kafka discarded unread."""
        consumer.subscribe(list(tables), on_assign=self._seek)

    def batch(self, is_stopping: Callable[[], bool]) -> dict[str, Messages]:
        """Collect messages by topic until the batch is full, its time is up, or the consumer is stopping."""
        topics: dict[str, Messages] = defaultdict(Messages)
        deadline, count = time.monotonic() + BATCH_SECONDS, 0
        while count < BATCH_MESSAGES and time.monotonic() < deadline and not is_stopping():
            last: dict[Any, Any] = {}
            for message in (received := self._consumer.consume(10_000, 0.2)):
                if error := message.error():
                    if error.fatal() or error.code() in _FATAL:
                        raise PlatformError(Code.KAFKA_UNAVAILABLE, error.str())
                    continue  # The client mends anything else by itself.
                into = topics[topic := message.topic()]  # type: ignore[index]
                into.values.append(message.value())
                into.partitions.append(message.partition())  # type: ignore[arg-type]
                into.offsets.append(message.offset())  # type: ignore[arg-type]
                last[topic] = message
            for topic, message in last.items():
                topics[topic].last_sent_ms = message.timestamp()[1]
            count += len(received)
        return topics

    def report(self, topic: str, next_offsets: Mapping[int, int]) -> None:
        """Commit offsets to Kafka. This serves only to let Kafka's own tools show the group's lag."""
        self._consumer.commit(
            offsets=[TopicPartition(topic, *each) for each in next_offsets.items()], asynchronous=True
        )

    def _seek(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Start each newly assigned partition at the offset stored in its table, and note any messages lost."""
        with named_failures():
            stored = {topic: table.refresh().properties for topic, table in self._tables.items()}
        for each in partitions:
            each.offset = int(stored[each.topic].get(offset_property(each.topic, each.partition), OFFSET_BEGINNING))
            with suppress(KafkaException):  # The broker is away, and nothing waits on this.
                if each.offset >= 0 and each.offset < (first := consumer.get_watermark_offsets(each, timeout=5)[0]):
                    self.losses.append((each.topic, each.partition, each.offset, first - 1))
        consumer.assign(partitions)


@contextmanager
def connected(settings: Settings) -> Iterator[tuple[Consumer, set[str]]]:
    """Connect to Kafka, and yield the consumer and the names of the topics that exist."""
    faults: list[KafkaError] = []
    try:
        consumer = Consumer(_config(settings) | {"error_cb": faults.append, "logger": _quiet})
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
        yield consumer, topics
    finally:
        consumer.close()


def _config(settings: Settings) -> dict[str, Any]:
    if not (servers := settings.kafka_bootstrap_servers):
        raise PlatformError(
            Code.ENV_MISSING, "ticks need BRP_KAFKA_BOOTSTRAP_SERVERS", "Set it, or use `brp ticks replay`."
        )
    if settings.is_local:
        require_loopback([server.rsplit(":", 1)[0].strip("[]") for server in servers], "Kafka")
    has_tls = (
        bool(settings.kafka_ca_file or not settings.is_local) if settings.kafka_tls is None else settings.kafka_tls
    )
    optional = {
        "ssl.ca.location": settings.kafka_ca_file,
        "ssl.certificate.location": settings.kafka_certificate_file,
        "ssl.key.location": settings.kafka_key_file,
        "sasl.mechanism": settings.kafka_username and settings.kafka_sasl_mechanism.upper(),
        "sasl.username": settings.kafka_username,
        "sasl.password": settings.kafka_password and settings.kafka_password.get_secret_value(),
    }
    return {name: str(value) for name, value in optional.items() if value} | {
        "bootstrap.servers": ",".join(servers),
        "security.protocol": "SASL_" * bool(settings.kafka_username) + ("SSL" if has_tls else "PLAINTEXT"),
        "group.id": settings.kafka_group,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "session.timeout.ms": SESSION_SECONDS * 1000,
        "fetch.queue.backoff.ms": 20,
        "fetch.max.bytes": 4 * 2**20,
        "queued.max.messages.kbytes": 8 * 2**10,
        "topic.metadata.refresh.interval.ms": 30_000,
        "enable.metrics.push": False,
    }
