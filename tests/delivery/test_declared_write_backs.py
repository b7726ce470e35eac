"""The manual's transfer-pricing grid, on a real Postgres."""

import json

import duckdb
import pytest

from brp.bootstrap import bootstrap
from brp.delivery.mirror import ColumnType
from deployments.schedules import definitions
from tests.fixtures.manual import blocks
from tests.fixtures.postgres import Database

DECLARATION, VIEW = blocks("write-backs", "toml")[0], blocks("write-backs", "sql")[0]


def in_warehouse(brp, sql):
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        connection.execute(sql)


def swaps(brp, day, one_year, two_years):
    brp.swaps(f"NZ,1Y,2026-11-{day},{one_year}", f"NZ,2Y,2026-11-{day},{two_years}").succeeded()


def run(brp):
    return brp.flow("writeback", name="transfer_prices")


def grid(lending):
    return [
        rate for (rate,) in lending("SELECT transfer_rate::numeric(9, 2)::text FROM lending.transfer_prices ORDER BY 1")
    ]


@pytest.fixture
def lending(brp, postgres_server, bus):
    database = Database(postgres_server)
    brp.set(writebacks=brp.file(DECLARATION, "writebacks.toml"), lending_dsn=database.dsn)
    database(brp("ddl", "lending").succeeded().out)
    swaps(brp, 19, 3, 3.2)
    in_warehouse(brp, VIEW)
    run(brp).succeeded()
    return database


def test_each_change_is_written_and_announced_once(brp, lending, bus):
    assert "No change" in run(brp).succeeded().out
    (event,) = bus.take()
    assert (grid(lending), event["detail-type"]) == (["3.06", "3.32"], "transfer_prices_updated")
    swaps(brp, 20, 3.1, 3.2)
    run(brp).succeeded()
    assert (grid(lending), len(bus.take())) == (["3.16", "3.32"], 1)


@pytest.mark.slow
def test_a_jump_waits_for_an_approval_that_covers_only_that_change(brp, lending):
    swaps(brp, 20, 3.7, 3.2)
    for _ in range(2):
        assert "from 3.06" in run(brp).failed("WRITE_BACK_HELD").err
    assert [alert["kind"] for alert in brp.show("alerts")] == ["write_back_held"]
    brp("approve", brp.show("approvals")[0]["id"], "--reason", "real").succeeded()
    swaps(brp, 23, 3.8, 3.2)
    run(brp).failed("WRITE_BACK_HELD")
    assert grid(lending) == ["3.06", "3.32"]
    brp("approve", brp.show("approvals")[0]["id"], "--reason", "real").succeeded()
    run(brp).succeeded()
    assert grid(lending) == ["3.32", "3.86"]


@pytest.mark.slow
def test_a_request_shows_new_rows_and_ends_when_the_view_moves_on(brp, lending):
    view = "treasury.v_transfer_prices"
    in_warehouse(brp, f"CREATE TABLE good AS FROM {view}")

    def run_with(select):
        in_warehouse(brp, f"CREATE OR REPLACE VIEW {view} AS {select}")
        return run(brp)

    slip = "SELECT * REPLACE (LOWER(tenor) AS tenor, 19 AS transfer_rate) FROM good WHERE tenor = '1Y'"
    assert "NZ/1y would be added, with transfer_rate 19" in run_with(slip).failed("WRITE_BACK_HELD").err
    run_with(slip.replace("19", "18")).failed("WRITE_BACK_HELD")
    (request,) = brp.show("approvals")
    brp("approve", request["id"], "--reason", "real").succeeded()
    run_with("FROM good").succeeded()
    run_with(slip.replace("19", "18")).failed("WRITE_BACK_HELD")
    run_with("FROM good").succeeded()
    assert (grid(lending), brp.show("approvals")) == (["3.06", "3.32"], [])


def test_a_dated_grid_keeps_its_history_and_each_date_is_compared_with_the_last(brp):
    brp.set(writebacks=brp.file(DECLARATION.replace('"tenor"]', '"tenor", "rate_date"]\ndated_by = "rate_date"')))
    swaps(brp, 19, 3, 3.2)
    in_warehouse(brp, VIEW)
    run(brp).succeeded()
    swaps(brp, 20, 3.1, 3.2)
    run(brp).succeeded()
    swaps(brp, 23, 3.9, 3.2)
    run(brp).failed("WRITE_BACK_HELD")
    assert brp.sql("SELECT COUNT(*) FROM lending.transfer_prices", "--db", "lending") == [(4,)]

    with duckdb.connect(brp.folder / "home/lending_db.duckdb") as connection:
        connection.execute("ALTER TABLE lending.transfer_prices DROP COLUMN transfer_rate")
    assert "no column transfer_rate" in run(brp).failed("TARGET_TABLE_MISMATCH").err


@pytest.mark.slow
def test_where_a_second_person_is_needed_two_must_approve(brp, lending, monkeypatch):
    swaps(brp, 20, 3.7, 3.2)
    brp.set(second_person="on")
    for uid in (54321, 54322):
        run(brp).failed("WRITE_BACK_HELD")
        monkeypatch.setattr("brp.core.process.os.getuid", lambda uid=uid: uid)
        brp("approve", brp.show("approvals")[0]["id"], "--reason", "real").succeeded()
    run(brp).succeeded()
    assert (grid(lending), brp.show("approvals")) == (["3.32", "3.76"], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("select", "code"),
    [
        ("* FROM good WHERE tenor = '1Y'", "WRITE_BACK_HELD"),
        ("* FROM good WHERE FALSE", "NOTHING_TO_WRITE"),
        ("* FROM good UNION ALL FROM good", "QUALITY_GATE_FAILED"),
        ("* REPLACE (transfer_rate * 100 AS transfer_rate) FROM good", "QUALITY_GATE_FAILED"),
        ("* REPLACE (rate_date - 30 AS rate_date) FROM good", "QUALITY_GATE_FAILED"),
        ("* REPLACE ('tba' AS transfer_rate) FROM good", "QUALITY_GATE_FAILED"),
    ],
)
def test_a_broken_view_changes_nothing(brp, lending, select, code):
    view = "treasury.v_transfer_prices"
    in_warehouse(brp, f"CREATE TABLE good AS FROM {view}; CREATE OR REPLACE VIEW {view} AS SELECT {select}")
    run(brp).failed(code)
    assert grid(lending) == ["3.06", "3.32"]


@pytest.mark.slow
def test_it_is_reconciled_scheduled_and_examined(brp, lending):
    lending("UPDATE lending.transfer_prices SET transfer_rate = 3.1 WHERE tenor = '1Y'")
    brp.flow("quality_monitor")
    assert [row["subject"] for row in brp.show("breaks") if row["break_type"] == "different"] == ["NZ/1Y"]
    assert "transfer_prices" in {row["dataset"] for row in brp.show("quality")}

    (definition,) = (each for each in definitions(bootstrap()) if each.flow.name == "writeback")
    assert (definition.lacks, definition.deployment("local").parameters) == (None, {"name": "transfer_prices"})

    def finding():
        rows = json.loads(brp("doctor", "--format", "json").out)
        return next(row["status"] for row in rows if row["check"] == "lending.transfer_prices")

    assert finding() == "ok"
    lending("ALTER TABLE lending.transfer_prices DROP COLUMN rate_date")
    assert finding() == "fault"


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("max_change = { transfer_rate = 0.5 }", "", "transfer_rate"),
        ('"tenor"]', '"term"]', "term"),
        ("schedule =", "shedule =", "shedule"),
        ('"lending.transfer_prices"', '"lending.x; DROP TABLE y"', "table"),
        ("transfer_prices_updated", "market_rates_updated", "market_rates_updated"),
    ],
)
def test_a_slip_in_the_declaration_is_named(brp, right, wrong, named):
    brp.set(writebacks=brp.file(DECLARATION.replace(right, wrong)))
    assert named in run(brp).failed("SETTING_INVALID").err


def test_emptying_the_table_does_not_let_a_held_change_through(brp, lending):
    swaps(brp, 20, 3.7, 3.2)
    run(brp).failed("WRITE_BACK_HELD")
    lending("DELETE FROM lending.transfer_prices")
    assert ("from 3.06" in run(brp).failed("WRITE_BACK_HELD").err, grid(lending)) == (True, [])


DATED = """
[history]
view = "market.recent_swaps"
database = "lending"
table = "lending.history"
columns = { rate_date = "date", tenor = "text", rate = "numeric" }
key = ["rate_date", "tenor"]
dated_by = "rate_date"
max_change = { rate = 0.5 }
event = "history_updated"
schedule = "0 18 * * *"
"""


def test_a_retracted_date_leaves_a_dated_table_and_one_that_rolls_off_stays(brp, postgres_server):
    def dates():
        brp.flow("writeback", name="history").succeeded()
        return [day.day for (day,) in lending("SELECT rate_date FROM lending.history ORDER BY 1")]

    lending = Database(postgres_server)
    brp.set(writebacks=brp.file(DATED, "writebacks.toml"), lending_dsn=lending.dsn)
    lending(brp("ddl", "lending").succeeded().out)
    brp.swaps("NZ,1Y,2026-11-17,3").succeeded()
    last_two = "SELECT rate_date, tenor, rate FROM market.v_swap_curve ORDER BY rate_date DESC LIMIT 2"
    in_warehouse(brp, f"CREATE VIEW market.recent_swaps AS {last_two}")
    for day in (18, 19, 20):
        load = brp.swaps(f"NZ,1Y,2026-11-{day},3.{day}").succeeded()
        assert dates() == list(range(17, day + 1))
    brp("retract", load.run_id, "--reason", "wrong file").succeeded()
    brp.set(now="2026-11-23T19:00Z")
    brp.flow("quality_monitor").succeeded()
    assert [row["break_type"] for row in brp.show("breaks") if row["place"] == "lending.history"] == ["extra"]
    assert dates() == [17, 18, 19]


def test_after_a_restore_a_row_that_has_changed_since_is_not_taken_back_unasked(brp, lending):
    brp("backup", "saved").succeeded()
    swaps(brp, 19, 3.1, 3.2)
    run(brp).succeeded()
    brp("restore", "saved").succeeded()
    assert ("since the backup" in run(brp).failed("WRITE_BACK_HELD").err, grid(lending)) == (True, ["3.16", "3.32"])


def test_one_country_that_is_a_month_old_fails_the_manual_s_check_of_freshness(brp, lending):
    brp.swaps("AU,1Y,2026-10-20,4").succeeded()
    assert "the newest rate_date of each jurisdiction and tenor" in run(brp).failed("QUALITY_GATE_FAILED").err
    brp.set(writebacks=brp.file(DECLARATION + "series = []\n"))
    run(brp).succeeded()


VALUES = {
    "text": ("'it''s'", "'b'"),
    "uuid": ("'0B9C1C6E6F0A4D5B8E3A2F1D4C5B6A79'", "'1b9c1c6e-6f0a-4d5b-8e3a-2f1d4c5b6a79'"),
    "integer": ("1", "70000"),
    "numeric": ("1.5", "0.00000001"),
    "boolean": ("true", "false"),
    "date": ("DATE '2026-11-20'", "DATE '2026-11-23'"),
    "timestamptz": ("TIMESTAMPTZ '2026-11-20 01:02:03.000004+13'", "TIMESTAMPTZ '2026-11-23 00:00:00Z'"),
}


@pytest.mark.parametrize("is_postgres", [True, False], ids=["postgres", "embedded"])
@pytest.mark.parametrize("key", [["uuid"], list(VALUES)], ids=["uuid", "every type"])
def test_every_type_is_inserted_updated_and_removed(brp, postgres_server, key, is_postgres):
    assert set(VALUES) == set(ColumnType)
    columns = {f"key_{kind}": kind for kind in key} | {f"value_{kind}": kind for kind in VALUES}
    declaration = f"""[all_types]
        view = "main.all_types"
        database = "lending"
        table = "lending.all_types"
        columns = {{ {", ".join(f'{name} = "{kind}"' for name, kind in columns.items())} }}
        key = {[f"key_{kind}" for kind in key]}
        max_change = {{ value_integer = "off", value_numeric = "off" }}
        event = "all_types_updated"
        schedule = "0 0 * * *"
    """
    brp.set(writebacks=brp.file(declaration))
    if is_postgres:
        brp.set(lending_dsn=(database := Database(postgres_server)).dsn)
        database(brp("ddl", "lending").succeeded().out)
    swaps(brp, 19, 3, 3.2)

    def deliver(*rows):
        """Each row says which of the two values its key has, and which the rest has."""
        selects = (
            "SELECT " + ", ".join(f"{VALUES[kind][row[name[0] == 'v']]} AS {name}" for name, kind in columns.items())
            for row in rows
        )
        in_warehouse(brp, f"CREATE OR REPLACE VIEW main.all_types AS {' UNION ALL '.join(selects)}")
        if brp.flow("writeback", name="all_types").status:
            brp("approve", brp.show("approvals")[0]["id"], "--reason", "gone").succeeded()
            brp.flow("writeback", name="all_types").succeeded()
        assert "No change" in brp.flow("writeback", name="all_types").succeeded().out
        return brp.sql("SELECT value_text, value_integer FROM lending.all_types ORDER BY key_uuid", "--db", "lending")

    assert deliver((0, 0), (1, 0)) == [("it's", 1), ("it's", 1)]
    assert deliver((0, 0), (1, 1)) == [("it's", 1), ("b", 70000)]
    assert deliver((1, 1)) == [("b", 70000)]
