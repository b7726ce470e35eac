"""SQL, bars, and the ticks as they stood."""

import subprocess
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import brp as library
from brp.bootstrap import read_settings
from brp.ticks import upkeep
from tests.fixtures.files import NOW
from tests.fixtures.manual import ROOT, blocks
from tests.ticks.samples import bond, fx, index, replay, table, ticks

COUNT = "SELECT count(*) AS n FROM market_data.fx_rates"


def test_sql_reads_every_table_and_changes_nothing(brp):
    assert ticks(brp, "sql", COUNT) == [{"n": 0}]
    replay(brp, fx(), bond(), index(), fx(rate=0)).succeeded()
    joined = "SELECT rate, price, level, error_code FROM fx_rates, bond_prices, equity_indices, rejected_ticks"
    assert list(ticks(brp, "sql", joined)[0].values()) == [
        "0.54480000",
        "99.50000000",
        "13250.50000000",
        "PROVIDER_NON_POSITIVE_RATE",
    ]
    assert library.connect().ticks_sql("SELECT rate FROM fx_rates").item() == Decimal("0.5448")
    for wrong in ("DELETE FROM fx_rates", "SELECT 1; SELECT 2", "FROM 'file1.csv'", "SELECT rat FROM fx_rates"):
        brp("ticks", "sql", wrong).failed("QUERY_FAILED")


def test_a_condition_on_the_time_leaves_other_hours_files_unopened(brp):
    replay(brp, fx(), fx(86_400)).succeeded()
    oldest = min(task.file.file_path for task in table().scan().plan_files())
    Path(oldest.removeprefix("file://")).write_bytes(b"damaged")
    since = NOW - timedelta(hours=2)
    days = (datetime.now(UTC).date() - NOW.date()).days
    for bound in (f"'{since}'", f"DATE '{NOW.date()}'", f"CURRENT_DATE - INTERVAL ({days}) DAYS"):
        assert ticks(brp, "sql", f"{COUNT} WHERE timestamp >= {bound}") == [{"n": 1}]
    assert len(ticks(brp, "bars", "--from", since.isoformat())) == 1
    assert brp("ticks", "sql", "SELECT max(rate) FROM fx_rates").status == 1


def test_bars_follow_the_ticks_times_and_not_their_arrival(brp):
    replay(brp, fx(10, 0.55), fx(30, 0.551), fx(50, 0.5495), fx(20, 0.549), fx(70, 0.548), bond(), index()).succeeded()
    bars = library.connect().tick_bars("NZD/USD", start=NOW - timedelta(minutes=1), end=NOW)
    assert bars.rows() == [
        ("NZDUSD", NOW - timedelta(minutes=1), *map(Decimal, ("0.5495", "0.551", "0.549", "0.55")), 4, None, 1)
    ]
    assert [len(ticks(brp, "bars", "--every", every)) for every in ("30s", "1h")] == [3, 1]
    assert [ticks(brp, "bars", name)[0]["close"] for name in ("au0000xvgza3", "nz50")] == [
        "99.50000000",
        "13250.50000000",
    ]
    assert "length of a bar" in brp("ticks", "bars", "--every", "5").err


def test_bars_take_a_source_have_the_spread_and_invert(brp):
    replay(brp, fx(30, 0.5, bid=0.4, ask=0.6), fx(20, 0.504, bid=0.5, ask=0.508), fx(10, 0.502, source="b")).succeeded()
    figures = ("currency_pair", "open", "high", "low", "close", "spread", "sources")
    found = [ticks(brp, "bars", *asked)[0] for asked in (["NZD/USD"], ["USD/NZD", "--source", "A"])]
    assert [[bar[name] for name in figures] for bar in found] == [
        ["NZDUSD", "0.50000000", "0.50400000", "0.50000000", "0.50200000", "0.10400000", 2],
        ["USDNZD", "2.00000000", "2.00000000", "1.98412698", "1.98412698", "0.43241470", 1],
    ]
    assert ticks(brp, "bars", "USD/JPY") == []
    brp("ticks", "bars", "AU0000XVGZA3", "--source", "a").failed("USAGE", 2)


def test_the_ticks_as_they_stood_outlive_compaction_and_the_snapshots(brp):
    then = NOW - timedelta(days=300)
    for stored_at, age, rate in ((then, 20, 0.55), (then + timedelta(hours=1), 10, 0.56)):
        brp.set(now=stored_at.isoformat())
        replay(brp, fx(300 * 86_400 + age, rate)).succeeded()
    brp.set(now=NOW.isoformat())
    assert (upkeep.compact(table(), 2), upkeep.expire_snapshots(table(), timedelta(0))) == (1, 2)
    assert [ticks(brp, "bars", *when)[0]["close"] for when in ([], ["--as-of", then.isoformat()])] == [
        "0.56000000",
        "0.55000000",
    ]
    assert library.connect(as_of=then - timedelta(seconds=1)).ticks_sql(COUNT).item() == 0


def replay_yesterday(brp):
    """Store ticks for the manual's queries, which go by the real clock."""
    brp.set(now=datetime.now(UTC).isoformat())
    start = (int(time.time()) // 86_400 - 1) * 86_400_000
    rates = {"NZDUSD": [0.5, 0.504, 5040, 0.515, 0.515, 0.515], "AUDUSD": [0.66, 0.661, 0.662]}
    replay(
        brp,
        *(fx(0, rate, pair, timestamp=start + n // 2 * 60_000) for pair in rates for n, rate in enumerate(rates[pair])),
    ).succeeded()


def test_the_manuals_queries_run(brp):
    replay_yesterday(brp)
    volatility, moves = (ticks(brp, "sql", query) for query in blocks("ticks", "sql"))
    assert [(row["currency_pair"], row["max_rate"]) for row in volatility] == [
        ("NZDUSD", "0.51500000"),
        ("AUDUSD", "0.66200000"),
    ]
    assert [(row["currency_pair"], float(row["pct_move"])) for row in moves] == [("NZDUSD", 3)]


@pytest.mark.slow
def test_apache_spark_gives_the_same_answers(brp):
    replay_yesterday(brp)
    jars, queries = ROOT / ".venv/spark", blocks("ticks", "sql")
    assert jars.exists(), "run scripts/jars spark"
    opens = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "sun.nio.ch", "sun.util.calendar")]
    program = [
        "java",
        "-Xmx1g",
        "-XX:TieredStopAtLevel=1",
        *opens,
        "-cp",
        f"{jars}/*",
        Path(__file__).with_name("Ask.java"),
    ]
    spark = subprocess.run([*program, read_settings().lake, *queries], capture_output=True, text=True, cwd=brp.folder)
    assert spark.returncode == 0, [line for line in spark.stderr.splitlines() if "Exception" in line or "Error" in line]
    ours = [row for query in queries for row in library.connect().ticks_sql(query).rows()]
    theirs = [line.split("\t")[1:] for line in spark.stdout.splitlines() if line.startswith("row\t")]
    assert len(ours) == 3
    for our, their in zip(ours, theirs, strict=True):
        numbers = [value.timestamp() if isinstance(value, datetime) else float(value) for value in our[1:]]
        assert (their[0], list(map(float, their[1:]))) == (our[0], pytest.approx(numbers, abs=1e-6))
