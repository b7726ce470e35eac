"""What `--as-of` answers does not depend on a clock being right."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest


def test_a_clock_that_is_far_ahead_stores_nothing(brp, each_warehouse):
    brp.set(now=(datetime.now(UTC) + timedelta(days=3653)).isoformat())
    brp.table("NZD,USD,0.55,2026-11-20").failed("CLOCK_AHEAD")
    brp.set(now="2026-11-23T18:00Z")
    brp.table("NZD,USD,0.551,2026-11-23").succeeded()
    assert brp.rate("NZD/USD", "--as-of", "2026-11-23T18:00Z") == "0.55100000"


@pytest.mark.slow
@pytest.mark.parametrize("set_back_to", ["17:00", "18:00", "18:30", "19:00"])
def test_a_clock_that_is_set_back_changes_no_answer_that_was_given(brp, each_warehouse, set_back_to):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp.set(now="2026-11-23T20:00Z")
    assert brp.rate("NZD/USD", "--as-of", "2026-11-23T19:00Z") == "0.55000000"
    brp.set(now=f"2026-11-23T{set_back_to}Z")
    brp.table("NZD,USD,0.551,2026-11-23").succeeded()
    answers = [brp.rate("NZD/USD", "--as-of", f"2026-11-23T{at}Z") for at in ("19:00", "19:01")]
    assert answers == ["0.55000000", "0.55100000"]


def test_a_stamp_from_a_machine_that_was_years_ahead_does_not_outlast_the_mistake(brp):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        connection.execute("INSERT INTO market_raw.moments SELECT CURRENT_TIMESTAMP + INTERVAL 10 YEAR")
        connection.execute(
            "INSERT INTO market_raw.retractions SELECT 1, 'wrong', 'os:a', MAX(known_at), MAX(known_at) "
            "FROM market_raw.moments"
        )
    brp.set(now="2026-11-23T19:00Z")
    brp.swaps("NZ,1Y,2026-11-20,3").succeeded()
    assert len(brp.show("swaps", "--as-of", "2026-11-23T19:00Z")) == 1
    answers = [brp.rate("NZD/USD", "--on", "2026-11-20", "--as-of", f"2026-11-23T{at}Z") for at in ("18:59", "19:00")]
    assert answers == ["0.55000000", None]
