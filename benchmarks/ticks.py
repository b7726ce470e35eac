"""Ticks from Apache Kafka's broker into Iceberg: ours, Bytewax's, and a loop that only consumes."""

import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from importlib.util import find_spec
from io import StringIO
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from confluent_kafka import Consumer, Producer

import tests.fixtures.plain_tasks  # noqa: F401
from benchmarks import sized
from benchmarks.inputs import peak_gb
from brp.bootstrap import read_settings
from brp.ticks.feeds import FX
from brp.ticks.kafka import fewer_collections
from brp.ticks.lake import open_tables
from brp.ticks.queries import count
from flows.tick_ingest import tick_ingest
from tests.fixtures import kafka
from tests.ticks.samples import as_avro

_TICKS, _PARTITIONS = sized(400_000, 1_000), 10
_ROUNDS = sized(5, 1)
_PACED = sized(10_000, 100)
_PAIRS = ("NZDUSD", "AUDUSD", "NZDAUD", "EURUSD", "GBPUSD", "USDJPY", "USDCAD", "USDCHF", "EURGBP", "USDSGD")


def measure() -> dict[str, float]:
    with kafka.running() as broker:
        small, large, avro = (broker.topic(_PARTITIONS) for _ in range(3))
        broker.send(small, _messages(_TICKS), _PARTITIONS)
        broker.send(large, _messages(10 * _TICKS), _PARTITIONS)
        broker.send(avro, (as_avro(FX, json.loads(each)) for each in _messages(10 * _TICKS)), _PARTITIONS)

        def run(way: Callable[..., Any], topic: str, *arguments: object) -> Any:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh, TemporaryDirectory() as home:
                settings = {
                    "BRP_KAFKA_BOOTSTRAP_SERVERS": broker.address,
                    "BRP_KAFKA_FX_TOPIC": topic,
                    "BRP_HOME": home,
                }
                return fresh.submit(_in_environment, settings, way, *arguments).result()

        _, small_gb = run(_ours, small, _TICKS)
        rounds = [(*run(_ours, large, 10 * _TICKS), run(_bare, large, 10 * _TICKS)) for _ in range(_ROUNDS)]
        seconds, large_gb, bare_seconds = map(median, zip(*rounds, strict=True))
        return {
            "ticks_per_s": 10 * _TICKS / seconds,
            "ticks_bare_consume_per_s": 10 * _TICKS / bare_seconds,
            "ticks_vs_bare": bare_seconds / seconds,
            "ticks_tuned_bare_consume_per_s": 10 * _TICKS / run(_tuned_bare, large, 10 * _TICKS),
            **({"ticks_bytewax_per_s": 10 * _TICKS / run(_bytewax, large)} if find_spec("bytewax") else {}),
            "ticks_avro_per_s": 10 * _TICKS / run(_ours, avro, 10 * _TICKS)[0],
            "ticks_peak_gb": small_gb,
            "ticks_10x_peak_gb": large_gb,
            "ticks_readable_within_s": run(_paced, broker.topic(_PARTITIONS)),
        }


def _messages(total: int) -> Iterator[bytes]:
    """Generate FX ticks that are stamped at 10,000 a minute and end now."""
    first = int(time.time() * 1000) - 6 * total
    return (_message(number, first + 6 * number) for number in range(total))


def _message(number: int, timestamp: int) -> bytes:
    return b'{"currency_pair":"%s","rate":1.%05d,"timestamp":%d,"source":"bench"}' % (
        _PAIRS[number % 10].encode(),
        number % 9973,
        timestamp,
    )


def _in_environment(settings: dict[str, str], way: Callable[..., Any], *arguments: object) -> Any:
    import expectations.suites  # noqa: F401  # Imports are no part of the rate.
    import tasks.ticks  # noqa: F401

    os.environ |= settings | {"BRP_KAFKA_GROUP": uuid4().hex}
    with redirect_stdout(StringIO()):
        return way(*arguments)


def _consume_until(watch: Callable[[], None]) -> None:
    """Run the tick flow until `watch`, which runs in another thread, returns."""

    def stop_after() -> None:
        try:
            watch()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_after).start()
    tick_ingest.fn()


def _ours(total: int) -> tuple[float, float]:
    """Consume `total` ticks with our flow, and return the seconds taken and the peak memory in GB."""
    table, start, end = open_tables(read_settings(), create=True)["fx_rates"], time.perf_counter(), list[float]()

    def watch() -> None:
        while count(table.refresh()) < total:
            time.sleep(0.25)
        end.append(time.perf_counter())

    _consume_until(watch)
    return end[0] - start, peak_gb()


def _paced() -> float:
    """Send ticks at 10,000 a minute, and return the longest that any of them took to become readable."""
    settings, delays = read_settings(), list[float]()
    table, producer = (
        open_tables(settings, create=True)["fx_rates"],
        Producer({"bootstrap.servers": settings.kafka_bootstrap_servers[0]}),
    )

    def watch() -> None:
        sent, seen, start = list[float](), 0, time.time()
        while seen < _PACED:
            while len(sent) < min(_PACED, (time.time() - start) * 10_000 / 60):
                producer.produce(settings.kafka_fx_topic, _message(len(sent), int(start * 1000) + 6 * len(sent)))
                sent.append(time.time())
            if (stored := count(table.refresh())) > seen:
                delays.append(time.time() - sent[seen])
                seen = stored
            time.sleep(0.1)
        producer.flush()

    _consume_until(watch)
    return max(delays)


def _bare(total: int) -> float:
    """Time a loop that consumes `total` messages and does nothing with them."""
    settings, start = read_settings(), time.perf_counter()
    options = {"group.id": settings.kafka_group, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 20}
    consumer = Consumer({"bootstrap.servers": settings.kafka_bootstrap_servers[0], **options})
    consumer.subscribe([settings.kafka_fx_topic])
    while total > 0:
        total -= len([message.value() for message in consumer.consume(10_000, 0.2)])
    return time.perf_counter() - start


def _tuned_bare(total: int) -> float:
    with fewer_collections():
        return _bare(total)


def _bytewax() -> float:
    from benchmarks.ticks_bytewax import run

    start = time.perf_counter()
    run(read_settings())
    return time.perf_counter() - start
