import csv
import io
import re
from pathlib import Path

import pytest

from tests.fixtures.files import FRIDAY, MONDAY, workbook


def test_json_has_decimal_strings_and_utc_times(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    (row,) = brp.show("fx", "nzd-usd")
    assert row.items() >= {"mid_rate": "0.54479805", "bid_rate": None, "is_derived": True, "is_stale": False}.items()
    assert row["valid_at"] == "2026-11-23T13:15:00+00:00"
    assert brp.sql("SELECT 0.00000001::DECIMAL(18,8) AS A, 2 AS a, 'nan'::DOUBLE") == [("0.00000001", 2, "nan")]


def test_a_stale_rate_is_refused_or_if_asked_for_shown_as_stale(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp.set(now="2026-11-25T15:30:01Z")
    brp("show", "fx", "EUR/NZD").failed("RATE_STALE")
    assert brp("show", "fx", "EUR/NZD", "--allow-stale").out.split()[-1] == "true"


def test_on_works_out_any_cross_and_a_weekend_has_friday_s_rate(brp):
    brp.table("EUR,USD,1.1,2026-11-20", "EUR,GBP,0.88,2026-11-20", "EUR,USD,1.2,2026-11-23").succeeded()
    assert [brp.rate("GBP/USD", "--on", f"2026-11-{day}") for day in (19, 20, 22, 23)] == [
        None,
        "1.25000000",
        "1.25000000",
        None,
    ]


def test_on_without_a_pair_gives_what_was_current(brp):
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    then = [{name: value for name, value in row.items() if name != "is_stale"} for row in brp.show("fx")]
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    assert brp.show("fx", "--on", "2026-11-20") == [row | {"rate_date": "2026-11-20"} for row in then]


def test_runs_account_for_every_row_and_rejects_are_listed_once(brp):
    rows = ["NZD,USD,0.55,2026-11-23", "NZD,USD,0.55,2026-11-23", "NZD,EUR,-1,2026-11-23"]
    for _ in range(2):
        brp.table(*rows).succeeded()
    assert [(r["stored"], r["unchanged"], r["rejected"]) for r in brp.show("runs")] == [(0, 2, 1), (1, 1, 1)]
    assert [(r["error_code"], r["location"], r["raw_row"]) for r in brp.show("rejects")] == [
        ("PROVIDER_NON_POSITIVE_RATE", "line 4", rows[2])
    ]


def test_a_file_with_no_good_row_fails_and_keeps_its_rejects(brp):
    assert "line 2" in brp.table("NZD,USD,abc,2026-11-23").failed("NO_GOOD_ROWS").err
    assert len(brp.show("rejects")) == 1


def test_a_provider_s_text_stays_text(brp):
    brp.table("=1+1,USD,\x1b[31m[bold]',2026-11-23", "NZD,USD,0.5,2026-11-23", provider="o'brien; --").succeeded()
    table = brp("show", "rejects").out
    assert r"\x1b[31m[bold]'" in table
    (row,) = csv.DictReader(io.StringIO(brp("show", "rejects", "--format", "csv").out))
    assert (row["raw_row"][:5], row["provider_id"]) == ("'=1+1", "o'brien; --")


def test_an_export_of_the_view_loads_back(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    before, export = brp.show("fx"), brp.file(brp("show", "fx", "--format", "csv").out)
    brp.set(home=brp.folder / "other")
    brp("ingest", "table", export, "--dataset", "fx_spot", "--provider", "ecb").succeeded()
    assert [(r["mid_rate"], r["is_derived"]) for r in brp.show("fx")] == [
        (r["mid_rate"], r["is_derived"]) for r in before
    ]


def test_a_mapped_provider_is_loaded_by_name(brp):
    brp.set(providers=brp.file('[Acme]\ndataset = "fx_spot"\ncolumns = {pair = "P", mid_rate = "R", valid_at = "D"}'))
    brp("ingest", "acme", brp.file("D,P,R\n2026-11-23,NZD/USD,0.55\n")).succeeded()
    assert brp.show("fx", "NZD/USD")[0]["provider_id"] == "acme"


def test_a_file_over_the_limit_is_refused_unread(brp):
    with (path := brp.file("")).open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    brp("ingest", "ecb", path).failed("FILE_TOO_LARGE")


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO market_raw.retractions VALUES (1, '', '', now())",
        "DROP VIEW market.v_fx_spot_current",
        "SELECT 1; DROP SCHEMA market CASCADE",
        "COPY (SELECT 1) TO 'out.csv'",
        "SELECT * FROM read_csv('file1.csv')",
        "SELEC 1",
    ],
)
def test_sql_reads_the_warehouse_and_does_nothing_else(brp, query):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    brp("sql", query).failed("QUERY_FAILED")
    assert brp.rate("EUR/NZD") == "2.00790000"


@pytest.mark.parametrize(
    "arguments",
    [
        "ingest nobody",
        "ingest rbnz",
        "ingest table x.csv",
        "ingest table x.csv --dataset fx_spot --provider p --timezone Mars",
        "ingest ecb x.csv --provider p",
        "show fx NZD",
    ],
)
def test_wrong_usage_exits_2(brp, arguments):
    brp(*arguments.split()).failed("USAGE", 2)


def test_read_only_commands_import_nothing_heavy_and_create_nothing(brp):
    script = (
        "import contextlib, sys; from cli.app import app; from brp.core.errors import PlatformError\n"
        "for command in ('show fx', 'show runs', 'show events', 'sql FROM(VALUES(1))'):\n"
        "    app(command.split(), standalone_mode=False)\n"
        "with contextlib.suppress(PlatformError):  # There is no such rate.\n"
        "    app('show fx NZD/USD --on 2026-11-23'.split(), standalone_mode=False)\n"
        "print({'prefect', 'great_expectations', 'polars', 'pandas', 'boto3'} & set(sys.modules))"
    )
    assert brp.process("-c", script).succeeded().out.endswith("set()\n")
    assert not (brp.folder / "home").exists()


def test_columns_and_sheets_that_were_not_read_are_named(brp):
    rows = [["Pair", "Date", "Mid", "Scale"], ["NZDUSD", "2026-11-23", 0.55, 1]]
    file = brp.file(workbook(Good=rows, Other=[["Ccy pair", "Date", "Mid"], rows[1][:3]]))
    out = brp("ingest", "table", file, "--dataset", "fx_spot", "--provider", "desk").succeeded().out
    assert ("no such header: Other" in out, "columns: Scale" in out) == (True, True)


def test_the_version_is_the_changelog_s_newest(brp):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert brp("--version").succeeded().out.strip() == re.search(r"\n## ([0-9.]+)", changelog)[1]
