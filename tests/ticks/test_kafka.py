"""Against Apache Kafka's own broker."""

import random
import time
from concurrent.futures import wait

import pytest
from confluent_kafka import TopicPartition

from brp.ticks import questions, upkeep
from brp.ticks.feeds import BONDS
from tests.faults import processes
from tests.fixtures.kafka import PASSWORD
from tests.fixtures.web import wait_for
from tests.ticks.samples import as_avro, as_json, bond, counts, fx, rows, table, ticks

pytestmark = pytest.mark.slow


def consume_until(condition):
    consumer = processes.start("tick_ingest")
    try:
        wait_for(condition)
    finally:
        consumer.terminate()
    assert processes.finish(consumer) == 0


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
    wait(kafka.admin.delete_records([TopicPartition(rates, 0, 5)]).values(), 60)
    consume_until(lambda: table().properties[f"brp.next-offset.{rates}.0"] == "7")
    assert (counts(brp), ticks(brp, "stats")[0]["fx_lag_seconds"] >= 0) == ((3, 1, 1), True)
    assert "offsets 3 to 4" in brp.show("alerts")[0]["message"]

    monkeypatch.setattr("brp.ticks.kafka.CONNECT_SECONDS", 2)
    brp.set(kafka_password=PASSWORD + "x")
    error = brp.flow("tick_ingest", seconds=1).failed("KAFKA_UNAVAILABLE").err
    assert ("uthentication" in error, PASSWORD in error) == (True, False)


def test_two_hundred_thousand_ticks_land_once_through_kills_a_rebalance_and_a_broker_restart(brp, kafka):
    topic, chance, stored = kafka.topic(6), random.Random(7), table()
    brp.set(kafka_fx_topic=topic, kafka_bond_topic=kafka.topic())
    consumers = [processes.start("tick_ingest") for _ in range(2)]
    try:
        for part in range(8):
            before = questions.count(stored.refresh())
            # Pairs of ticks share a millisecond, and each part resends the end of the one before.
            numbers = range(max(0, part * 25_000 - 500), (part + 1) * 25_000)
            kafka.send(topic, [*(as_json(fx(n // 2 / 20, 0.5 + n / 10**7)) for n in numbers), b"bad"], 6)
            wait_for(lambda before=before: questions.count(stored.refresh()) > before)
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
        wait_for(lambda: sum(int(at) for name, at in stored.refresh().properties.items() if topic in name) == 203_508)
    finally:
        for consumer in consumers:
            consumer.terminate()
    assert [processes.finish(consumer) for consumer in consumers] == [0] * 3
    assert (counts(brp), rows()["rate"].n_unique(), rows().height) == ((200_000, 0, 8), 200_000, 200_000)
