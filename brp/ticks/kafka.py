"""Logs in to Kafka, and consumes ticks from the offsets in the tables, not from those that Kafka keeps.

Wherever an offset is in doubt, its partition is read from the start. That is safe, since a stored tick is dropped.
"""

import gc
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, filterfalse
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from pyiceberg.table import Table

from brp.core import process
from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.validation import require_loopback
from brp.outbox.alerts import Alert, ticks_lost, ticks_topic_replaced
from brp.ticks.appending import stored_offsets
from brp.ticks.lake import named_failures

BATCH_SECONDS = 4.0
BATCH_MESSAGES = 250_000
_AT_A_CALL = 10_000
_WORTH_A_COMMIT = 10_000
"""Once a backlog is read, a batch of this many messages does not wait for more."""
_IDENTITY_SECONDS = 4.0
"""The topics' identities are checked this often, and the check may take this long."""
_FATAL = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)

Place = tuple[str, int]
"""A place is a topic and a partition."""

CONNECT_SECONDS = 20.0
SESSION_SECONDS = 15
"""The other consumers wait this long before they take over from one that has died."""
_quiet = logging.getLogger("brp_librdkafka")

_quiet.propagate = False


@dataclass
class Messages:
    """This holds a batch of one topic's messages as parallel lists, in order of arrival."""

    values: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    last_sent_ms: int = 0
    next_offsets: dict[int, int] = field(default_factory=dict)
    """This has each partition that has moved, even if only past a transaction's marker, which is no message."""
    identity: str = ""
    """The offsets belong to this cluster and topic."""

    def extend(self, received: list[Message]) -> None:
        self.values += map(Message.value, received)
        self.partitions += map(Message.partition, received)  # type: ignore[arg-type]
        self.offsets += map(Message.offset, received)  # type: ignore[arg-type]
        self.last_sent_ms = received[-1].timestamp()[1]


@dataclass(frozen=True)
class MessageBatch:
    topics: dict[str, Messages]
    alerts: list[Alert]
    """These must be raised before the batch is stored, since its offsets move past what they report."""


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
def fewer_collections() -> Iterator[None]:
    """Keep the garbage collector from searching the messages of each call, which are many objects and no garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(3 * _AT_A_CALL)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class TickConsumer:
    def __init__(
        self, connection: Connection, tables: Mapping[str, Table], is_stored: Callable[[str, Messages], bool]
    ) -> None:
        """Subscribe to the topics of `tables`. `is_stored` says whether a message is in its table, at its offset.

        Both are used in the reading thread, so neither may share a Table object with whatever stores the batches.
        """
        self._connection, self._consumer, self._tables = connection, connection.consumer, tables
        self._is_stored = is_stored
        self._identities: dict[str, str] = {}
        self._checked_at = time.monotonic()
        self._next: dict[Place, int] = {}
        self._unproven: dict[Place, int] = {}
        """These offsets of format 1 are believed only if the message before each turns out to be the stored one."""
        self._batch: dict[str, Messages] = defaultdict(Messages)
        self._alerts: list[Alert] = []
        self._consumer.subscribe(list(tables), on_assign=self._on_assign, on_revoke=self._on_revoke)

    def batches(self, is_stopping: Callable[[], bool]) -> Generator[MessageBatch, None, None]:
        """Yield batches until the consumer is stopping. Each is read, in a thread, while the one before is stored."""
        with fewer_collections(), ThreadPoolExecutor(1) as thread:
            reading: Future[MessageBatch] | None = thread.submit(self._read, is_stopping)
            while reading:
                batch = reading.result()
                reading = None if is_stopping() else thread.submit(self._read, is_stopping)
                yield batch
                thread.submit(self._report, {topic: each.next_offsets for topic, each in batch.topics.items()})

    def _read(self, is_stopping: Callable[[], bool]) -> MessageBatch:
        """Collect messages by topic until the batch is full, its time is up, or the consumer is stopping."""
        self._batch, self._alerts = defaultdict(Messages), []
        self._follow_replaced_topics()
        deadline, count = time.monotonic() + BATCH_SECONDS, 0
        while count < BATCH_MESSAGES and time.monotonic() < deadline and not is_stopping():
            received = self._consumer.consume(_AT_A_CALL, 0.2)
            if events := list(filter(Message.error, received)):
                received = list(filterfalse(Message.error, received))
            restarts = self._prove_old_offsets(received) if self._unproven else {}
            self._collect(received)
            if restarts := self._heed(events) | restarts:
                self._restart(restarts)
            count += len(received)
            if count >= _WORTH_A_COMMIT and not received:
                break
        return MessageBatch(self._batch, list(dict.fromkeys(self._alerts)))

    def _report(self, stored: Mapping[str, Mapping[int, int]]) -> None:
        """Commit offsets to Kafka. This serves only to let Kafka's own tools show the group's lag."""
        if places := [TopicPartition(topic, *each) for topic in stored for each in stored[topic].items()]:
            self._consumer.commit(offsets=places, asynchronous=True)

    def _collect(self, received: list[Message]) -> None:
        """Add messages to the batch, and note how far each partition has been read."""
        topics: list[Any] = list(map(Message.topic, received))
        for topic in (distinct := set(topics)):
            mine = received if len(distinct) == 1 else list(compress(received, map(topic.__eq__, topics)))
            (part := self._part(topic)).extend(mine)
            # A position is past any marker that followed the last message.
            read = [TopicPartition(topic, partition) for partition in set(part.partitions[-len(mine) :])]
            for each in self._consumer.position(read):
                self._advance((topic, each.partition), each.offset)

    def _advance(self, place: Place, offset: int) -> None:
        """Note that a partition has been read up to an offset, if it is still ours."""
        if offset > self._next.get(place, offset) and place not in self._unproven:
            self._next[place] = self._part(place[0]).next_offsets[place[1]] = offset

    def _part(self, topic: str) -> Messages:
        """Give the batch's messages of a topic. They keep the identity that the topic had at the first of them."""
        messages = self._batch[topic]
        messages.identity = messages.identity or self._identities.get(topic, "unknown")
        return messages

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for topic in {each.topic for each in partitions}:
            if identity := self._connection.identity(topic, CONNECT_SECONDS):
                self._identities[topic] = identity
        self._next, self._unproven = {}, {}
        self._restart(self._stored_starts([(each.topic, each.partition) for each in partitions]))

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._next, self._unproven = {}, {}

    def _stored_starts(self, places: list[Place]) -> dict[Place, int]:
        """Find where the tables say that each partition should be read from."""
        with named_failures():
            properties = {topic: table.refresh().properties for topic, table in self._tables.items()}
        starts = dict.fromkeys(places, OFFSET_BEGINNING)
        for topic, partition in places:
            offset, then = stored_offsets(properties[topic], topic, partition)
            now = self._identities.get(topic)
            if offset and then is None:
                starts[topic, partition], self._unproven[topic, partition] = offset - 1, offset
            elif offset is not None and then == now:
                starts[topic, partition] = offset
            elif now and then not in (None, "unknown"):
                self._alerts.append(ticks_topic_replaced(topic, now))
        return starts

    def _follow_replaced_topics(self) -> None:
        """Start a topic afresh if it has been re-created, or if the brokers are now those of another cluster."""
        if time.monotonic() - self._checked_at < _IDENTITY_SECONDS:
            return
        for topic in {topic for topic, _ in self._next}:
            if (now := self._connection.identity(topic, _IDENTITY_SECONDS)) not in (None, self._identities.get(topic)):
                self._identities[topic] = str(now)
                self._restart(self._stored_starts([place for place in self._next if place[0] == topic]))
        self._checked_at = time.monotonic()

    def _prove_old_offsets(self, received: list[Message]) -> dict[Place, int]:
        """Check the first message after each unproven offset, and give the partitions that must start again."""
        restarts = {}
        for message in received:
            place: Any = (message.topic(), message.partition())
            if self._unproven.pop(place, None) is not None:
                (first := Messages()).extend([message])
                if not self._is_stored(place[0], first):
                    restarts[place] = OFFSET_BEGINNING
        return restarts

    def _heed(self, events: list[Message]) -> dict[Place, int]:
        """Act on what the client reports, and give the partitions that must start again. It mends the rest itself."""
        restarts = {}
        for event in events:
            error: Any = event.error()
            place: Any = (event.topic(), event.partition())
            if error.fatal() or error.code() in _FATAL:
                raise PlatformError(Code.KAFKA_UNAVAILABLE, error.str())
            if error.code() == KafkaError._PARTITION_EOF:
                self._advance(place, event.offset() or 0)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET and place in self._next:
                restarts[place] = self._after_a_gap(place)
        return restarts

    def _after_a_gap(self, place: Place) -> int:
        """Note what is lost from a partition that no longer has our next offset, and say where to read it from."""
        if (first := self._first_offset(place)) is None:
            return self._next[place]  # The broker or the topic has gone, so the client is to try again.
        if 0 <= (wanted := self._unproven.pop(place, self._next[place])) < first:
            self._alerts.append(ticks_lost(*place, wanted, first - 1))
        return first

    def _first_offset(self, place: Place) -> int | None:
        try:
            return self._consumer.get_watermark_offsets(TopicPartition(*place), timeout=_IDENTITY_SECONDS)[0]
        except KafkaException:
            return None

    def _restart(self, starts: Mapping[Place, int]) -> None:
        """Read some partitions from other offsets, and go on with the rest from where they are.

        Each start is stored with the batch, so that a later loss is noticed even if no message comes first.
        """
        for place, start in starts.items():
            first = self._first_offset(place) if start == OFFSET_BEGINNING else None
            self._next[place] = start if first is None else first
            next_offsets = self._part(place[0]).next_offsets
            next_offsets.pop(place[1], None)
            if self._next[place] >= 0 and place not in self._unproven:
                next_offsets[place[1]] = self._next[place]
        self._consumer.assign([TopicPartition(*place, offset) for place, offset in self._next.items()])


_quiet.addHandler(logging.NullHandler())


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
        "group.id": settings.consumer_group,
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
