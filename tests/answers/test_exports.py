"""Files for other tools, and the manual's recipes for consumers."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib.util import find_spec

import openpyxl
import polars as pl
import psycopg
import pytest

from brp import connect
from tests.fixtures.files import MONDAY
from tests.fixtures.manual import blocks

DAY = "2026-11-23"


def test_a_table_is_the_same_in_each_format_and_its_text_stays_text(brp, each_warehouse):
    brp.indices(
        "NZ,=1+1,,,2026-Q2,123456789.12345678", "NZ,Otago,,,2026-Q2,1500.1", "NZ,Otago,,,2026-Q1,1500"
    ).succeeded()
    for ending in ("csv", "parquet", "XLSX"):
        assert "2 rows" in brp("export", "property", "--from", "2026-04-01", "--out", f"a.{ending}").succeeded().out
    values = ["123456789.12345678", "1500.10000000"]
    assert pl.read_csv("a.csv", infer_schema=False)["region", "index_value"].rows() == [
        ("'=1+1", values[0]),
        ("Otago", values[1]),
    ]
    assert pl.read_parquet("a.parquet")["index_value"].to_list() == list(map(Decimal, values))
    sheet = openpyxl.load_workbook(brp.folder / "a.XLSX").active
    assert (sheet["B2"].value, sheet["B2"].data_type, sheet["F2"].value, sheet["F3"].value) == (
        "=1+1",
        "s",
        values[0],
        1500.1,
    )


def test_an_export_that_cannot_work_writes_nothing(brp, monkeypatch):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp("export", "fx_daily", "--out", "a.pdf").failed("USAGE", 2)
    brp("export", "fx_yearly", "--out", "a.csv").failed("USAGE", 2)
    brp("export", "fx_daily", "--out", "a.csv", "--on", "2020-01-01").failed("RATE_NOT_FOUND")
    brp("export", "fx_daily", "--out", "absent/a.csv").failed("FILE_UNREADABLE")
    monkeypatch.setattr("tempfile.tempdir", str(brp.folder / "absent"))
    assert "TMPDIR" in brp("export", "fx_daily", "--out", "a.xlsx").failed("FILE_UNREADABLE").err
    assert sorted(path.name for path in brp.folder.iterdir()) == ["file1.csv", "home"]


@pytest.fixture
def ore_files(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp.swaps(f"NZ,2Y,{DAY},3.15", f"AU,3Y,{DAY},4", f"AU,5Y,{DAY},4.12345678").succeeded()
    brp.table(f"BKBM,3M,{DAY},2.5", header="rate_name,tenor,date,rate", dataset="benchmark_rates").succeeded()
    brp.table(f"AUD_OIS,3M,{DAY},3.6", header="curve_name,tenor,date,rate", dataset="ois_curve").succeeded()
    brp.table(f"NZD/USD,3M,{DAY},12.5", header="pair,tenor,date,points", dataset="fx_forward").succeeded()
    brp.table(f"NZD,USD,0.545,{DAY}").succeeded()
    brp("order", "set", "ecb,desk", "--reason", "ours", "--yes").succeeded()
    brp("export", "ore-market", "--on", DAY, "--out", "market.txt").succeeded()
    brp("export", "ore_fixings", "--out", "fixings.txt").succeeded()
    return {
        line.split()[1]: float(line.split()[2])
        for name in ("market", "fixings")
        for line in (brp.folder / f"{name}.txt").read_text().splitlines()
    }


@pytest.mark.slow
def test_ore_s_files_have_fractions_and_load_again(brp, ore_files):
    expected = {
        "FX/RATE/NZD/USD": 0.545,
        "FX/RATE/AUD/USD": 0.66168643,
        "FXFWD/RATE/NZD/USD/3M": 12.5,
        "MM/RATE/NZD/0D/3M": 0.025,
        "IR_SWAP/RATE/NZD/2D/3M/2Y": 0.0315,
        "IR_SWAP/RATE/AUD/1D/3M/3Y": 0.04,
        "IR_SWAP/RATE/AUD/1D/6M/5Y": 0.0412345678,
        "IR_SWAP/RATE/AUD/0D/1D/3M": 0.036,
        "NZD-BKBM-3M": 0.025,
        "FX-ECB-NZD-USD": 0.54479805,
    }
    assert expected.items() <= ore_files.items()
    before = connect().curve("AU")["rate"].to_list()
    brp.set(home=brp.folder / "another")
    brp("ingest", "ore", "market.txt").succeeded()
    assert connect().curve("AU")["rate"].to_list() == before


def in_another_process(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("ORE"), reason="ORE has no package for this platform")
def test_ore_itself_reads_every_line(ore_files):
    program = """
import json, ORE
loader = ORE.CSVLoader(False)
loader.fromFiles("market.txt", "fixings.txt")
quotes = {each.name(): each.quote().value() for each in loader.loadQuotes(ORE.Date(23, 11, 2026))}
print(json.dumps(quotes | {each.name: each.fixing for each in loader.loadFixings()}))
"""
    assert in_another_process(program) == ore_files


@pytest.mark.slow
def test_the_quantlib_recipe_reprices_every_swap(brp, real_files):
    for name in ("hb2-daily-close_2025-07-25.xlsx", "hb2-daily_2025-07-25.xlsx"):
        brp("ingest", "rbnz", real_files / "rbnz" / name).succeeded()
    check = """
import json
index, errors = bkbm(3, ql.YieldTermStructureHandle(curve)), []
for point in points.filter(source="swap").iter_rows(named=True):
    swap = ql.MakeVanillaSwap(
        ql.Period(point["tenor"]), index, 0.01, ql.Period(0, ql.Days), settlementDays=2,
        fixedLegTenor=ql.Period(6, ql.Months), fixedLegDayCount=ql.Actual365Fixed(),
    )
    errors.append(abs(swap.fairRate() * 100 - float(point["rate"])) * 100)
print(json.dumps(errors))
"""
    errors_bp = in_another_process(blocks("python", "python")[-1] + check)
    assert len(errors_bp) >= 7
    assert max(errors_bp) < 0.01


@pytest.mark.slow
def test_the_manual_s_first_python_example_runs(brp, real_files):
    brp("ingest", "ecb", real_files / "ecb/eurofxref-hist_2026-11-23.zip").succeeded()
    brp("ingest", "rbnz", real_files / "rbnz/hb2-daily-close_2025-07-25.xlsx").succeeded()
    names = {}
    exec("".join(blocks("python", "python")[:-1]), names)
    assert names["converted"]["converted"].null_count() == 0


def test_the_manual_s_query_prices_only_from_a_fresh_row(brp, postgres):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    with psycopg.connect(postgres.dsn) as connection:
        for stale_after, expected in ((timedelta(hours=1), [(Decimal("0.54479805"),)]), (-timedelta(seconds=1), [])):
            connection.execute("UPDATE payments.fx_rates SET stale_after = %s", [datetime.now(UTC) + stale_after])
            assert (
                connection.execute(blocks("contracts", "sql")[0], {"base": "NZD", "quote": "USD"}).fetchall()
                == expected
            )


def test_the_manual_s_handler_acts_once_on_each_event_even_after_a_failure(brp, postgres, bus):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    (event,) = bus.take()
    postgres(blocks("contracts", "sql")[1])
    names, handled = {}, []
    exec(blocks("contracts", "python")[0], names)
    with psycopg.connect(postgres.dsn, autocommit=True) as connection:
        with pytest.raises(ZeroDivisionError):
            names["handle"](connection, event, lambda connection, detail: 1 / 0)
        for _ in range(2):
            names["handle"](connection, event, lambda connection, detail: handled.append(detail["refresh_id"]))
    assert handled == [event["detail"]["refresh_id"]]


def test_the_manual_s_sql_survives_large_rates(brp, each_warehouse):
    brp.table(f"NZD,VND,14500.5,{DAY}", f"NZD,USD,0.55,{DAY}").succeeded()
    assert brp.sql(blocks("answers", "sql")[0].replace("2026-03-31", DAY))[0][0].startswith("14500500000.00")


def test_the_event_schemas_are_printed(brp):
    assert json.loads(brp("schemas", "swap_grid_updated").succeeded().out)["title"] == "swap_grid_updated"
    assert "market_rates_updated" in json.loads(brp("schemas").succeeded().out)
    brp("schemas", "../x").failed("USAGE", 2)
