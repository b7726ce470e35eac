"""Against Apache Kafka's own broker."""

import os
import random
import signal
import time
from concurrent.futures import wait
from contextlib import contextmanager

import pytest
from confluent_kafka import Producer, TopicPartition

from brp.ticks import queries, upkeep
from brp.ticks.appending import stored_offsets
from brp.ticks.feeds import BONDS
from tests.faults import processes
from tests.fixtures.kafka import PASSWORD
from tests.fixtures.web import wait_for
from tests.formats.test_format_1_ticks import MESSAGES, TOPIC, unpack_ticks
from tests.ticks.samples import as_avro, as_json, bond, counts, fx, replay, rows, table, ticks

pytestmark = pytest.mark.slow


@contextmanager
def consuming():
    consumer = processes.start("tick_ingest")
    try:
        yield consumer
    finally:
        consumer.terminate()
    assert processes.finish(consumer) == 0


def consume_until(condition):
    with consuming():
        wait_for(condition)


def next_offset(topic):
    return stored_offsets(table().properties, topic, 0)[0]


def some(ages):
    return [as_json(fx(age)) for age in ages]


def discard(kafka, topic, before):
    wait(kafka.admin.delete_records([TopicPartition(topic, 0, before)]).values(), 60)


def alerts(brp):
    return [alert["kind"] for alert in brp.show("alerts")]


def test_both_topics_over_tls_and_sasl_and_a_restart_resumes_where_it_stopped(brp, kafka, monkeypatch):
    rates, prices = kafka.topic(), kafka.topic()
    brp.set(kafka_fx_topic=rates, kafka_bond_topic=prices, kafka_bootstrap_servers=kafka.secure_address)
    brp.set(
        kafka_ca_file=kafka.certificate, kafka_sasl_mechanism="PLAIN", kafka_username="brp", kafka_password=PASSWORD
    )
    kafka.send(rates, [as_json(fx()), b"\xff", as_json(fx(2))])
    kafka.send(prices, [as_avro(BONDS, bond())])
    consume_until(lambda: counts(brp) == (2, 1, 1))
    assert [(row["origin"], row["offset"]) for row in ticks(brp, "rejects")] == [(rates, 1)]

    kafka.send(rates, [as_json(fx(age)) for age in (3, 4, 1, 5)])
    discard(kafka, rates, 5)
    consume_until(lambda: next_offset(rates) == 7)
    assert (counts(brp), ticks(brp, "stats")[0]["fx_lag_seconds"] >= 0) == ((3, 1, 1), True)
    assert "offsets 3 to 4" in brp.show("alerts")[0]["message"]

    monkeypatch.setattr("brp.ticks.kafka.CONNECT_SECONDS", 2)
    brp.set(kafka_password=PASSWORD + "x")
    error = brp.flow("tick_ingest", seconds=1).failed("KAFKA_UNAVAILABLE").err
    assert ("uthentication" in error, PASSWORD in error) == (True, False)


def test_the_consumer_exports_its_metrics_and_reports_a_pair_that_has_stopped(brp, kafka, monkeypatch):
    exported = {}
    monkeypatch.setattr("flows.tick_ingest.metric", lambda name, value, **by: exported.update({name: (value, by)}))
    brp.set(kafka_fx_topic=(topic := kafka.topic()))
    kafka.send(topic, [*some(range(1, 600, 30)), as_json(fx(330, 0.66, "AUDUSD"))])
    replay(brp, fx(9000, 0.82, "NZDAUD")).succeeded()
    brp.flow("tick_ingest", seconds=9).succeeded()
    assert (exported.pop("kafka_lag_seconds")[1], exported) == (
        {"topic": topic},
        {"data_freshness_minutes": (5.5, {"table": "fx_rates"}), "data_completeness_pct": (0, {"table": "fx_rates"})},
    )
    assert "no sound tick of AUDUSD for" in brp.show("alerts")[0]["message"]
    kafka.send(topic, [as_json(fx(1, 0.66, "AUDUSD"))])
    brp.flow("tick_ingest", seconds=9).succeeded()
    assert alerts(brp) == ["ticks_fresh", "ticks_stale"]
    brp("ticks", "retract", topic, "--reason", "x").failed("RUN_NOT_FOUND")


def test_two_hundred_thousand_ticks_land_once_through_kills_a_rebalance_and_a_broker_restart(brp, kafka):
    topic, chance, stored = kafka.topic(6), random.Random(7), table()
    brp.set(kafka_fx_topic=topic, kafka_bond_topic=kafka.topic())
    consumers = [processes.start("tick_ingest") for _ in range(2)]
    try:
        for part in range(8):
            before = queries.count(stored.refresh())
            # Pairs of ticks share a millisecond, and each part resends the end of the one before.
            numbers = range(max(0, part * 25_000 - 500), (part + 1) * 25_000)
            kafka.send(topic, [*(as_json(fx(n // 2 / 20, 0.5 + n / 10**7)) for n in numbers), b"bad"], 6)
            wait_for(lambda before=before: queries.count(stored.refresh()) > before)
            time.sleep(chance.random() / 2)
            if part == 3:
                kafka.stop()
                kafka.start()
            elif part == 5:
                consumers.append(processes.start("tick_ingest"))
                upkeep.compact(table(), 2)
            else:
                (victim := consumers.pop(0)).kill()
                assert processes.finish(victim) == processes.KILLED
                consumers.append(processes.start("tick_ingest"))
        wait_for(
            lambda: (
                sum(int(at) for name, at in stored.refresh().properties.items() if f"next-offset.{topic}" in name)
                == 203_508
            )
        )
    finally:
        for consumer in consumers:
            consumer.terminate()
    assert [processes.finish(consumer) for consumer in consumers] == [0] * 3
    assert (counts(brp), rows()["rate"].n_unique(), rows().height) == ((200_000, 0, 8), 200_000, 200_000)


def test_a_topic_that_is_re_created_is_read_from_its_start_whether_or_not_a_consumer_is_running(brp, kafka):
    brp.set(kafka_fx_topic=(topic := kafka.topic()))
    kafka.send(topic, some(range(100)))
    consume_until(lambda: counts(brp)[0] == 100)
    kafka.recreate(topic)
    kafka.send(topic, some(range(100, 250)))
    with consuming() as consumer:
        wait_for(lambda: next_offset(topic) == 150)
        assert counts(brp) == (250, 0, 0)
        with paused(consumer):
            kafka.recreate(topic)
            kafka.send(topic, some(range(250, 450)))
        wait_for(lambda: counts(brp)[0] == 450)
        wait_for(lambda: alerts(brp) == ["ticks_topic_replaced"] * 2)


@contextmanager
def paused(consumer):
    """Keep a consumer from fetching. The wait lets the broker answer the fetch that was already on its way."""
    os.kill(consumer.pid, signal.SIGSTOP)
    try:
        time.sleep(1)
        yield
    finally:
        os.kill(consumer.pid, signal.SIGCONT)


def test_messages_that_are_discarded_under_a_running_consumer_are_reported(brp, kafka):
    brp.set(kafka_fx_topic=(topic := kafka.topic()))
    with consuming() as consumer:
        for start in (0, 60):
            wait_for(lambda start=start: next_offset(topic) == start)
            with paused(consumer):
                kafka.send(topic, some(range(start, start + 60)))
                discard(kafka, topic, start + 50)
        wait_for(lambda: next_offset(topic) == 120)
    reported = sorted(alert["message"].split(" of ")[0] for alert in brp.show("alerts"))
    assert (counts(brp)[0], reported) == (20, [f"Kafka discarded offsets {gap}" for gap in ("0 to 49", "60 to 109")])


def test_the_markers_of_transactions_are_no_loss_and_aborted_ticks_are_not_stored(brp, kafka):
    brp.set(kafka_fx_topic=(topic := kafka.topic()))
    producer = Producer(kafka.client | {"transactional.id": topic})
    producer.init_transactions(60)
    for ages, end in ((range(5), producer.commit_transaction), (range(5, 8), producer.abort_transaction)):
        producer.begin_transaction()
        for value in some(ages):
            producer.produce(topic, value)
        producer.flush(60)
        end(60)
    consume_until(lambda: next_offset(topic) == 10)
    discard(kafka, topic, 10)
    kafka.send(topic, some([9]))
    consume_until(lambda: next_offset(topic) == 11)
    assert (counts(brp)[0], alerts(brp)) == (6, [])


@pytest.mark.parametrize("is_the_same_topic", [True, False])
def test_the_offsets_of_format_1_go_on_with_nothing_lost_or_doubled(brp, kafka, is_the_same_topic):
    unpack_ticks(brp)
    brp.set(kafka_fx_topic=TOPIC)
    kafka.recreate(TOPIC)
    # The first message stands for those before the stored offset. Only another topic's would be stored.
    kafka.send(TOPIC, [*some([50]), *(MESSAGES[1:] if is_the_same_topic else some([51, 52])), *some([53])])
    consume_until(lambda: stored_offsets(table().properties, TOPIC, 0)[0] == 4)
    assert (counts(brp)[0], alerts(brp)) == (4 if is_the_same_topic else 7, [])
