import json

from tests.fixtures.files import FRIDAY, ecb_csv


def test_a_dry_run_shows_the_rows_the_holds_and_the_changes_and_stores_nothing(brp, each_warehouse):
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    state = "SELECT COUNT(*) FROM market_raw.{}"
    tables = ("runs", "fx_spot", "holds", "outbox", "source_files", "rejected_rows", "fx_snapshots")
    before = [brp.sql(state.format(table)) for table in tables]
    out = brp("ingest", "ecb", brp.file(ecb_csv("2026-11-23,1.1,19.9,x")), "--dry-run").succeeded().out
    for expected in (
        "EUR            USD              1.10000000  1.1         2026-11-23 13:15:00Z",
        "Would reject line 2: mid_rate 'x'",
        "fx_spot: 1 would be stored, 1 rejected, 1 held",
        "Would hold: EUR/NZD 19.9",
        "moves      fx_spot EUR/USD: 1.099 from ecb to 1.1 from ecb",
    ):
        assert expected in out
    brp("ingest", "ecb", brp.file("nonsense"), "--dry-run").failed("FILE_UNRECOGNISED")
    assert [brp.sql(state.format(table)) for table in tables] == before


def test_a_dry_run_of_a_curve_makes_no_warehouse(brp):
    result = brp.swaps("NZ,2Y,2026-11-20,3.1", options=["--dry-run", "--format", "json"]).succeeded()
    assert [(row["tenor"], row["rate"]) for row in json.loads(result.out)] == [("2Y", "3.10000000")]
    assert "added      swap_curve NZ 2Y: 3.1 from desk for 2026-11-20" in result.err
    assert list(brp.folder.rglob("*.duckdb")) == []
