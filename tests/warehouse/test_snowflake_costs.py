"""What a cycle costs on Snowflake, which is paid for by the statement, and how its writers take turns."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from brp.bootstrap import bootstrap
from brp.warehouse.snowflake import lock
from tests.fixtures.bank import MAPPING
from tests.fixtures.snowflake import REAL_SNOWFLAKE
from tests.fixtures.vendor import reply

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(REAL_SNOWFLAKE), reason="reads the stand-in's record")]


def cycle(brp, snowflake, engine=False):
    """Run the main job, and give its logins and its statements."""
    before = snowflake.record
    brp.writeback(engine=engine).succeeded()
    after = snowflake.record
    statements = after["statements"][len(before["statements"]) :]
    return len(after["logins"]) - len(before["logins"]), [" ".join(each.split())[:90] for each in statements]


@pytest.mark.parametrize("source", ["acme", "vendor"], ids=["download", "share"])
def test_a_quiet_cycle_logs_in_once_and_writes_nothing(brp, snowflake, prefect, postgres, bus, web, acme, source):
    def publish(rate, minute):
        web.answers = [reply("NZD/USD", "AUD/USD").replace("0.55", rate)]
        snowflake(f"INSERT INTO shared.fx VALUES ('NZDUSD', {rate}, '2026-11-23T17:{minute}:00Z')")

    acme('url = "URL/latest"\n' + MAPPING)
    brp.set(fx_sources=source, provider_order=source, required_pairs="NZD/USD")
    snowflake("CREATE SCHEMA shared", "CREATE TABLE shared.fx (pair VARCHAR, mid NUMBER(9, 4), quoted_at TIMESTAMP_TZ)")
    publish("0.55", 50)
    cycle(brp, snowflake)

    logins, statements = cycle(brp, snowflake, engine=True)
    assert (logins, [each for each in statements if each.startswith("INSERT")]) == (1, [])
    assert len(statements) <= 11, statements

    bus.take()
    publish("0.551", 55)
    _, statements = cycle(brp, snowflake, engine=True)
    assert len(statements) <= 43, statements
    assert (brp.delivered()["NZD/USD"], len(bus.take())) == ("0.55100000", 1)


def test_waiting_writers_go_in_the_order_that_they_came(brp, snowflake):
    order = []

    def write(name):
        with bootstrap().warehouse.writing():
            order.append(name)

    def places():
        return snowflake("SELECT COUNT(*) FROM market_raw.turns WHERE name = 'writing queue'")[0][0]

    with ThreadPoolExecutor(3) as pool, bootstrap().warehouse.writing():
        for name in range(3):
            pool.submit(write, name)
            while places() <= name:
                time.sleep(0.05)
    assert order == [0, 1, 2]


def test_a_place_in_the_queue_that_its_writer_has_left_delays_no_one_for_long(brp, snowflake, monkeypatch):
    monkeypatch.setattr(lock, "GRACE_SECONDS", 0.1)
    snowflake("INSERT INTO market_raw.turns SELECT 'writing queue', 'dead', FALSE, CURRENT_TIMESTAMP")
    assert "1 stored" in brp.table("NZD,USD,0.55,2026-11-23").succeeded().out


def test_customer_data_has_a_turn_of_its_own(brp, snowflake, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0)
    with bootstrap().warehouse.for_customer_data().writing():
        assert "1 stored" in brp.table("NZD,USD,0.55,2026-11-23").succeeded().out


def test_a_turn_is_renewed_for_as_long_as_it_is_held(brp, snowflake, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.05)
    with bootstrap().warehouse.lock("sender"):
        while snowflake("SELECT COUNT(*) FROM market_raw.turns")[0][0] < 3:
            time.sleep(0.05)
    assert snowflake("SELECT COUNT(DISTINCT turn_id), SUM(is_over::INT) FROM market_raw.turns") == [(1, 1)]
