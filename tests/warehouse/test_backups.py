"""`brp backup`, `brp restore`, and the rows that a restore leaves behind."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from brp.bootstrap import bootstrap
from brp.core import locks
from brp.sources.request import LoadRequest
from flows.fx_writeback import fx_writeback
from tests.fixtures.files import MONDAY
from tests.ticks.samples import as_json, counts, fx, table

MIRROR = "credit.swap_rates_mirror"


def strays(brp):
    return [row["row"] for row in json.loads(brp("strays", "--format", "json").succeeded().out)]


def test_everything_comes_back_in_another_home(brp):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    brp("ticks", "replay", brp.file(b"\n".join([as_json(fx()), as_json(fx(2)), b"{}"]))).succeeded()
    table().transaction().set_properties({"brp.next-offset.rates.0": "7"}).commit_transaction()
    brp.file("waiting", "home/inbox/ecb/tuesday.csv")

    def state():
        return brp.show("fx"), brp.show("events"), brp.delivered(), counts(brp)

    before = state()
    brp("backup", "copy").succeeded()
    brp("backup", "copy").failed("BACKUP_FAILED")
    shutil.rmtree(brp.folder / "home")
    brp.set(home=brp.folder / "elsewhere")
    brp("restore", "copy").succeeded()
    assert (state(), table().properties["brp.next-offset.rates.0"]) == (before, "7")
    assert (brp.folder / "elsewhere/inbox/ecb/tuesday.csv").read_text() == "waiting"
    with locks.in_use(bootstrap().settings.tick_consumers):
        brp("restore", "copy").failed("WAREHOUSE_BUSY")


def test_a_backup_that_is_damaged_or_another_s_changes_nothing_and_a_good_one_keeps_what_it_replaces(brp):
    brp("backup", "copy").failed("BACKUP_FAILED")
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp("backup", "copy").succeeded()
    brp.table("NZD,USD,0.551,2026-11-23").succeeded()
    for name, spoil in (
        ("warehouse.duckdb", lambda data: data[:-1]),
        ("manifest.json", lambda data: data.replace(b"local", b"prod")),
    ):
        file = shutil.copytree(brp.folder / "copy", brp.folder / name) / name
        file.write_bytes(spoil(file.read_bytes()))
        brp("restore", name).failed("BACKUP_UNUSABLE")
    brp("restore", "absent").failed("BACKUP_UNUSABLE")
    assert brp.rate("NZD/USD") == "0.55100000"

    brp("restore", "copy").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"
    brp.set(home=next((brp.folder / "home").glob("replaced-*")))
    assert brp.rate("NZD/USD") == "0.55100000"


@pytest.mark.slow
def test_a_backup_among_running_flows_has_the_warehouse_and_the_table_at_one_moment(brp):
    def cycles(numbers):
        for number in numbers:
            file = brp.file(f"pair,rate,date\nNZDUSD,0.55{number:02},2026-11-23\n", f"rate{number}.csv")
            fx_writeback.fn([LoadRequest(source="table", files=[file], dataset="fx_spot", provider="desk")])

    sys.audit("tests.start_process", "cycles")  # The files must be closed between sessions, as they are in use.
    cycles([0])
    with ThreadPoolExecutor(1) as pool:
        running, copies = pool.submit(cycles, range(1, 8)), 0
        while not running.done() and copies < 12:
            brp("backup", f"copy{(copies := copies + 1)}").succeeded()
    running.result()
    for number in range(1, copies + 1):
        brp.set(home=brp.folder / f"home{number}")
        brp("restore", f"copy{number}").succeeded()
        recorded = {id_ for (id_,) in brp.sql("SELECT refresh_id FROM market_raw.writebacks")}
        assert {id_ for (id_,) in brp.sql("SELECT refresh_id FROM payments.fx_rates", "--db", "payments")} <= recorded


def test_rows_of_lost_loads_stay_until_two_people_sign_and_their_removal_is_announced(brp, postgres, bus, monkeypatch):
    brp.swaps("NZ,2Y,2026-11-18,3").succeeded()
    brp("backup", "copy").succeeded()
    brp.swaps("NZ,2Y,2026-11-19,3.1", "NZ,2Y,2026-11-20,3.2").succeeded()
    brp.flow("swap_writeback").succeeded()
    brp("restore", "copy").succeeded()
    assert "No change" in brp.flow("swap_writeback").succeeded().out
    assert strays(brp) == ["NZ 24 2026-11-19 3.10000000", "NZ 24 2026-11-20 3.20000000"]

    brp.set(second_person="on")
    remove = ("strays", "remove", MIRROR, "--matching", "2026-11-20", "--reason", "lost in the restore")
    brp(*remove).failed("REMOVAL_UNCONFIRMED")
    brp(*remove, "--yes").succeeded()
    (request,) = brp.show("approvals")
    brp("approve", request["id"], "--reason", "yes").failed("SECOND_PERSON_NEEDED")
    assert "No change" in brp.flow("swap_writeback").succeeded().out

    monkeypatch.setattr("brp.core.process.this_account", lambda: "os:another")
    brp("approve", request["id"], "--reason", "checked").succeeded()
    bus.take()
    brp.flow("swap_writeback").succeeded()
    assert ([event["detail"]["rows_removed"] for event in bus.take()], strays(brp)) == (
        [1],
        ["NZ 24 2026-11-19 3.10000000"],
    )


def test_a_newer_fx_rate_from_a_lost_load_gives_way_once_it_is_signed_for(brp, postgres):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp("backup", "copy").succeeded()
    brp.table("NZD,USD,0.551,2026-11-23").succeeded()
    brp.writeback().succeeded()
    brp("restore", "copy").succeeded()
    assert "Left 2 newer rows" in brp.writeback().succeeded().out
    brp("strays", "remove", "payments.fx_rates", "--reason", "wrong", "--yes").succeeded()
    brp.writeback().succeeded()
    assert (brp.delivered()["NZD/USD"], strays(brp)) == ("0.55000000", [])


def test_only_the_newest_dated_backups_are_kept_and_nothing_else_is_touched(brp):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    others = ["before-upgrade", "prod-20200101T000000Z"]
    for name in (*others, "local-20200101T000000Z", "local-20200102T000000Z"):
        brp.file("{}", f"backups/{name}/manifest.json")
    brp("backup", "backups", "--keep", 2).succeeded()
    first, older, newest, last = sorted(each.name for each in (brp.folder / "backups").iterdir())
    assert ([first, last], older) == (others, "local-20200102T000000Z")
    brp("restore", f"backups/{newest}").succeeded()
