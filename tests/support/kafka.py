"""Apache Kafka's own broker in KRaft mode, on loopback, with a plain listener and one with TLS and SASL."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.web import free_port, wait_for

JARS = Path(__file__).parents[2] / ".venv/kafka"
PASSWORD = "kafka-s3cret"
CONFIG = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
listeners=PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{secure},CONTROLLER://127.0.0.1:{controller}
log.dirs={folder}/logs
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=2097152
ssl.keystore.type=PEM
ssl.keystore.location={folder}/both.pem
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \\
    required user_brp="{password}";
"""


class Broker:
    def __init__(self, folder):
        assert JARS.exists(), "run scripts/kafka"
        self.folder, ports = folder, {name: free_port() for name in ("port", "secure", "controller")}
        self.address, self.secure_address = (f"127.0.0.1:{ports[name]}" for name in ("port", "secure"))
        self.certificate = folder / "certificate.pem"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem"
        subprocess.run(
            ["openssl", *request.split(), "-out", self.certificate], cwd=folder, check=True, capture_output=True
        )
        (folder / "both.pem").write_text((folder / "key.pem").read_text() + self.certificate.read_text())
        (folder / "kafka.properties").write_text(CONFIG.format(folder=folder, password=PASSWORD, **ports))
        self._java("kafka.tools.StorageTool", "format", "-t", "brpTestClusterAAAAAAAA", "-c", "kafka.properties").wait()
        self.client = {"bootstrap.servers": self.address, "log_level": 0, "enable.metrics.push": False}
        self.admin = AdminClient(self.client)

    def _java(self, *arguments):
        command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*", *arguments]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def start(self):
        self.process = self._java("kafka.Kafka", "kafka.properties")
        wait_for(lambda: self._answers() or self.process.poll() is not None)
        assert self.process.poll() is None

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _answers(self):
        try:
            return self.admin.list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def topic(self, partitions=1):
        self.admin.create_topics([NewTopic(name := uuid4().hex, partitions)])[name].result()
        return name

    def send(self, topic, values, partitions=1):
        producer = Producer(
            self.client | {"linger.ms": 20, "queue.buffering.max.messages": 0, "message.max.bytes": 10**6}
        )
        for number, value in enumerate(values):
            producer.produce(topic, value, partition=number % partitions)
        assert producer.flush(120) == 0


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="brp-kafka-") as folder:
        broker = Broker(Path(folder))
        broker.start()
        try:
            yield broker
        finally:
            broker.process.kill()
            broker.process.wait()


@pytest.fixture(scope="session")
def kafka_broker():
    with running() as broker:
        yield broker


@pytest.fixture
def kafka(kafka_broker, brp):
    brp.set(kafka_bootstrap_servers=kafka_broker.address, kafka_group=uuid4().hex)
    return kafka_broker
