"""Replay, questions, upkeep, and ticks as a source, with no broker."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from decimal import Decimal

import boto3
import pytest

from brp.ticks import appending, upkeep
from brp.ticks.feeds import FX
from tests.fixtures.files import workbook
from tests.fixtures.iam import only_allowing
from tests.ticks.samples import bond, counts, fx, replay, rows, table, ticks

TRUEFX = "USD/JPY,20130101 22:00:00.295,86.655,86.728\nUSD/JPY,20130101 22:00:00.295,86.656,86.727\n"


def test_the_real_truefx_file_gives_a_thousand_rows_however_often_it_is_replayed(brp, real_files):
    for said in ("Stored 1,000 FX ticks", "dropped 1,000 resends"):
        assert said in brp("ticks", "replay", *(real_files / "ticks").glob("*.csv")).succeeded().out
        assert counts(brp) == (1000, 0, 0)
    assert rows().sort("offset").select("rate", "is_late").row(0) == (Decimal("86.6915"), True)
    assert [str(field.transform) for name in ("fx_rates", "bond_prices") for field in table(name).spec().fields] == [
        "hour",
        "day",
    ]


def test_truefx_as_people_save_it_is_the_same_ticks(brp):
    resaved = "My ticks\r\nPair;Time;Bid;Ask\r\n\r\n" + TRUEFX.replace(",", ";").replace("86.", "86,").lower()
    for content in (TRUEFX, resaved, TRUEFX.encode("utf-16"), TRUEFX.replace("20130101 ", "2013-01-01T")):
        brp("ticks", "replay", brp.file(content)).succeeded()
    assert counts(brp) == (2, 0, 0)
    assert "rejected 1" in brp("ticks", "replay", brp.file(TRUEFX[:-2])).succeeded().out
    assert "rejected 1" in brp("ticks", "replay", brp.file(TRUEFX.replace("86.655", "N/A"))).succeeded().out
    for wrong in ("a,b\n", workbook(Data=[["USD/JPY"]]), '[\n  {\n    "rate": 1\n  }\n]'):
        brp("ticks", "replay", brp.file(wrong)).failed("FILE_UNRECOGNISED")
    assert counts(brp) == (2, 0, 2)


def test_only_exact_resends_are_dropped_and_a_reject_is_kept_once(brp):
    assert counts(brp) == (0, 0, 0)
    replay(brp, fx(), fx(), fx(rate=0.5449), fx(source="b"), bond(), fx(rate=-1)).succeeded()
    brp("ticks", "replay", "file1.csv").succeeded()
    replay(brp, fx(pair="nzd/usd"), fx(90_000)).succeeded()
    assert counts(brp) == (4, 1, 1)
    assert [(row["offset"], row["error_code"]) for row in ticks(brp, "rejects")] == [(6, "PROVIDER_NON_POSITIVE_RATE")]
    replay(brp, fx(rate="x")).failed("NO_GOOD_ROWS")


@pytest.mark.parametrize("retries", ["0", "9", None])
def test_writers_at_once_store_each_tick_once_whatever_the_table_says_of_retries(brp, retries):
    replay(brp, *(fx(age) for age in range(100))).succeeded()
    if retries:
        table().transaction().set_properties({"commit.retry.num-retries": retries}).commit_transaction()
    later = rows().with_columns(rows()["timestamp"] + timedelta(milliseconds=1))
    with ThreadPoolExecutor(4) as pool:
        stored = pool.map(lambda each: appending.append_ticks(each, later, FX, {}).height, [table() for _ in range(4)])
    assert (sorted(stored), rows().height) == ([0, 0, 0, 100], 200)


def test_volatility_and_large_moves(brp):
    rates = [0.5, 0.504, 0.52, 0.511]
    for age, rate in zip((3000, 2000, 1000, 10), rates, strict=True):
        replay(brp, fx(age, rate), fx(age, 0.66, "AUDUSD"), fx(age + 40 * 86_400, 9)).succeeded()
    first, second = ticks(brp, "volatility")
    assert (first["volatility"], first["ticks"], second["volatility"]) == (
        f"{statistics.stdev(rates):.8f}",
        4,
        "0.00000000",
    )
    assert [(row["currency_pair"], row["move_pct"]) for row in ticks(brp, "moves")] == [("NZDUSD", "2.20")]


def test_the_newest_fresh_tick_of_each_pair_goes_through_the_gate_to_payments(brp):
    brp.set(fx_sources="ticks")
    brp.writeback().failed("NO_FRESH_RATES")
    replay(brp, fx(5, 0.55), fx(60, 0.549), fx(9, 0.66, "AUDUSD"), fx(1900, 1.1, "EURUSD")).succeeded()
    brp.writeback().succeeded()
    assert (brp.delivered()["NZD/AUD"], "EUR/USD" in brp.delivered()) == ("0.83333333", False)
    replay(brp, fx(3, 0.575), fx(2, 0.575), fx(1, 0.575)).succeeded()
    assert ("1 held" in brp.writeback().succeeded().out, brp.delivered()["NZD/USD"]) == (True, "0.55000000")


@pytest.mark.slow
def test_the_monitor_and_the_report_see_a_hole_in_a_feed(brp):
    replay(brp, *(fx(60 * minute + 1) for minute in range(70) if minute not in range(10, 16))).succeeded()
    brp.flow("quality_monitor").succeeded()
    assert "90% complete" in brp("gate", "fx_ticks").failed("HALT_REQUIRED").err
    brp("report").succeeded()
    assert "90% complete" in (brp.folder / "report.html").read_text()
    replay(brp, *(fx(60 * minute + 1) for minute in range(10, 16))).succeeded()
    brp.flow("quality_monitor").succeeded()
    assert (brp("gate", "fx_ticks").status, brp("gate", "bond_ticks").status) == (0, 0)
    assert [alert["kind"] for alert in brp.show("alerts")] == ["quality_recovered", "quality_breach"]


@pytest.mark.parametrize("catalog", ["local", pytest.param("glue", marks=pytest.mark.slow)])
def test_maintenance_keeps_a_year_in_few_files_and_forgets_no_offset_or_tick(brp, request, monkeypatch, catalog):
    if catalog == "glue":
        request.getfixturevalue("aws")
        boto3.client("s3").create_bucket(
            Bucket="ticks", CreateBucketConfiguration={"LocationConstraint": "ap-southeast-2"}
        )
        brp.set(iceberg_catalog="glue", iceberg_warehouse="s3://ticks")
        request.addfinalizer((stack := ExitStack()).close)
        stack.enter_context(only_allowing("ticks"))
    for age in range(1, 5):
        replay(brp, fx(age), fx(364 * 86_400), fx(368 * 86_400 + age)).succeeded()
    appending.append_ticks(table(), rows().head(0), FX, {"brp.next-offset.t.0": "7"})
    stray = appending.write_files(table(), rows().head(1))[0].file_path
    assert (
        "deleted 4 old rows, merged away 3 files, expired 0 snapshots, removed 0"
        in brp.flow("tick_maintenance").succeeded().out
    )
    assert table().io.new_input(stray).exists()

    brp.set(iceberg_snapshot_minutes="0")
    monkeypatch.setattr(upkeep, "ORPHAN_GRACE", timedelta(0))
    brp.flow("tick_maintenance").succeeded()
    assert (len(table().snapshots()), len(list(table().scan().plan_files())), table().io.new_input(stray).exists()) == (
        1,
        2,
        False,
    )
    assert catalog == "glue" or len(list((brp.folder / "home").glob("**/fx_rates/**/*.parquet"))) == 2
    assert "dropped 1 resend" in replay(brp, fx(1)).succeeded().out
    assert (rows().height, counts(brp)[0], table().properties["brp.next-offset.t.0"]) == (5, 5, "7")


def test_two_compactions_at_once_double_nothing(brp, monkeypatch):
    for age in (1, 2):
        replay(brp, fx(age)).succeeded()

    def overtaken(*arguments):
        monkeypatch.setattr(upkeep, "write_files", appending.write_files)
        assert upkeep.compact(table(), 2) == 1
        return appending.write_files(*arguments)

    monkeypatch.setattr(upkeep, "write_files", overtaken)
    assert (upkeep.compact(table(), 2), rows().height) == (0, 2)


def test_local_refuses_a_catalog_or_a_broker_on_another_machine(brp):
    brp.set(kafka_bootstrap_servers="kafka.invalid:9092")
    brp.flow("tick_ingest", seconds=0).failed("ENV_UNSAFE")
    brp.set(iceberg_catalog="rest", iceberg_uri="https://catalog.invalid")
    brp("ticks", "stats").failed("ENV_UNSAFE")
