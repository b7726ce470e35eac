"""A home that commit bacb0e6 wrote."""

import json
import tarfile
from pathlib import Path

import pytest

from brp.warehouse import schema
from brp.warehouse.dialect import split
from tests.fixtures.aws import Bus


def unpack(brp, name):
    with tarfile.open(Path(__file__).with_name(name)) as tar:
        for member in tar:
            brp.file(tar.extractfile(member).read(), member.name)


def assert_same_answers(brp):
    """Ask each question of an unpacked home again. A later release may add columns, and may reorder rows."""
    for question, then in json.loads((brp.folder / "answers.json").read_text()):
        now = json.loads(brp(*question, "--format", "json").succeeded().out)
        assert then or "breaks" in question[1] or "gaps" in question[1], question
        columns = list(then[0]) if then else []
        assert sorted(json.dumps([row[name] for name in columns]) for row in now) == sorted(
            json.dumps(list(row.values())) for row in then
        ), question


@pytest.fixture
def home(brp):
    unpack(brp, "format_1.tar.xz")


def test_it_gives_every_answer_that_it_gave(brp, home):
    assert_same_answers(brp)


def test_its_order_and_its_delivered_rows_stand(brp, home):
    brp.set(provider_order="a,b")
    before = brp.delivered()
    brp.writeback().succeeded()
    changed = {pair for pair, _ in brp.delivered().items() ^ before.items()}
    assert changed == {"NZD/AUD", "AUD/NZD", "AUD/JPY", "JPY/AUD"}, "only what follows from the override of NZD/JPY"
    assert "No change" in brp.flow("swap_writeback").succeeded().out
    assert [row["providers"] for row in json.loads(brp("order", "--format", "json").out)] == ["a,b"]


def test_its_holds_can_be_settled_and_reopened(brp, home):
    curve = next(hold for hold in brp.show("holds") if hold["dataset"] == "swap_curve")
    brp("release", curve["id"], "--reason", "real").succeeded()
    assert [row["rate"] for row in brp.show("swaps")] == ["3.15000000", "32.00000000"]
    assert "Closed hold" in brp.table("NZD,USD,0.552,2026-11-23", provider="a").succeeded().out

    assert brp.rate("EUR/CHF") == "0.80000000"
    witness = [run for run in brp.show("runs") if (run["provider_id"], run["data_type"]) == ("b", "fx_spot")][-1]
    assert "Reopened hold" in brp("retract", witness["run_id"], "--reason", "wrong").succeeded().out
    assert brp.rate("EUR/CHF") == "0.93000000"


def test_one_that_a_stray_file_had_marked_as_format_5_is_still_migrated(brp, home):
    import duckdb

    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        connection.execute(f"INSERT INTO {schema.LEDGER} VALUES (2, 5, '')")
    assert brp.rate("NZD/USD") == "0.55100000"


@pytest.mark.slow
def test_snowflake_keeps_its_order_through_the_upgrade(brp, stand_in_account):
    account = stand_in_account
    brp.set(**{f"snowflake_{name}": value for name, value in account.settings.items()})
    account(
        f"CREATE DATABASE IF NOT EXISTS {account.database}",
    )
    account(
        schema.CREATE_LEDGER[0],
        schema.CREATE_LEDGER[1],
        *(statement for migration in schema.migrations()[:4] for statement in split(migration)),
        f"INSERT INTO {schema.LEDGER} VALUES (1, 4, 'the views of format 1')",
        "INSERT INTO market_raw.provider_orders SELECT 1, 'a', 1, CURRENT_TIMESTAMP, CURRENT_TIMESTAMP",
    )
    brp.table("NZD,USD,0.55,2026-11-23", provider="a").failed("WAREHOUSE_NOT_DEPLOYED")
    account.deploy()
    for provider, rate in (("a", "0.55,2026-11-20"), ("b", "0.56,2026-11-23")):
        brp.table(f"NZD,USD,{rate}", provider=provider).succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"


def test_the_sample_moves_to_its_own_warehouse_and_is_never_served_with_real_rates(brp):
    unpack(brp, "format_1_sample.tar.xz")
    assert brp.rate("NZD/USD") == "0.55038061"
    brp.table("NZD,AUD,0.83,2026-11-23").succeeded()
    brp.writeback().succeeded()
    assert brp.delivered() == {"NZD/AUD": "0.83000000", "AUD/NZD": "1.20481928"}
    assert brp.rate("NZD/USD") is None


def test_a_categorisation_event_that_was_waiting_is_sent_once(brp, aws):
    unpack(brp, "format_1_sample.tar.xz")
    bus = Bus(aws, "format-1")
    brp.set(event_bus=bus.name)
    for _ in range(2):
        brp.flow("categorise").succeeded()
    assert [event["detail"]["posting_id"] for event in bus.take()] == ["p1"]


def test_its_model_its_results_and_its_corrections_go_on_working(brp):
    unpack(brp, "format_1_model.tar.xz")
    rows = "p3,c1,SEPHORA 99,1\np4,c1,XQZ,2\np5,c2,BDFG WAKA,3\np6,c2,GFDB MONI,4\n"
    brp("categories", "post", brp.file(f"posting_id,customer_id,description,amount\n{rows}")).succeeded()
    assert "4 postings and 0 corrections; rejected 0" in brp.flow("categorise").succeeded().out
    current = (
        "SELECT category_l1, category_l2, category_source FROM risk_customer.v_categorised_current ORDER BY posting_id"
    )
    assert brp.sql(current) == [
        ("SHOPPING", "GENERAL", "correction"),
        ("FINANCE", "TRANSFERS", "correction"),
        ("SHOPPING", "GENERAL", "correction"),  # Sephora was no known chain when it was corrected.
        ("TRANSFERS", "TRANSFER", "correction"),
        ("TRANSPORT", "TAXI", "classifier"),
        ("CASH", "WITHDRAWAL", "classifier"),
    ]
    spent = brp.sql("SELECT DISTINCT category_l1 FROM risk_customer.v_category_summary_daily ORDER BY 1")
    assert spent == [("CASH",), ("SHOPPING",), ("TRANSPORT",)]
