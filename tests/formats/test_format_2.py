"""The homes that commit 8b05724 wrote. `write_format_2.py` shows what is in them."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tests.formats.test_format_1 import assert_same_answers, unpack
from tests.formats.test_format_1_ticks import RECORDS, unpack_ticks
from tests.ticks.samples import counts, fx, replay, ticks

PROPOSER, APPROVER = 1001, 1002
AFTER_THE_OVERRIDES = "2026-11-23T22:00:00Z"


@pytest.fixture
def home(brp):
    unpack(brp, "format_2.tar.xz")
    brp.set(second_person="on", providers="providers.toml", writebacks="writebacks.toml")


@contextmanager
def acting_as(uid):
    """Act as an account with no name, as the home's authors did, whatever accounts this machine has."""
    with patch("os.getuid", return_value=uid), patch("pwd.getpwuid", side_effect=KeyError):
        yield


def one(rows, **wanted):
    (row,) = (row for row in rows if wanted.items() <= row.items())
    return row


def waiting(brp, kind, words, by=f"os:{PROPOSER}"):
    return one([row for row in brp.show("approvals") if words in row["summary"]], kind=kind, requested_by=by)["id"]


def approve(brp, id_):
    """Approve a change as a second person, after its proposer has been refused."""
    with acting_as(PROPOSER):
        brp("approve", id_, "--reason", "mine").failed("SECOND_PERSON_NEEDED")
    with acting_as(APPROVER):
        return brp("approve", id_, "--reason", "checked").succeeded()


def propose(brp, *command):
    with acting_as(PROPOSER):
        return brp(*command, "--reason", "proposed").succeeded().out.partition("brp approve ")[2].split()[0]


def swaps(brp):
    return [row["rate"] for row in brp.show("swaps")]


def october(brp):
    row = brp.row("show", "fx", "NZD/USD", "--period", "2026-10")
    return row["average_rate"], row["end_rate"], row["is_restated"]


def lending_rate(brp, table):
    return brp.row("sql", f"SELECT rate FROM lending.{table}", "--db", "lending")["rate"]


def test_it_gives_every_answer_that_it_gave(brp, home):
    assert_same_answers(brp)


def test_its_delivered_rows_stand_and_its_requests_go_on_waiting(brp, home):
    delivered = brp.delivered()
    brp.writeback().succeeded()
    changed = {pair for pair, _ in brp.delivered().items() ^ delivered.items()}
    assert all("NZD" in pair or "AUD" in pair for pair in changed), "only what follows from the two overrides"
    assert delivered.keys() <= brp.delivered().keys()
    before = brp.show("approvals"), brp.show("events")
    assert "No change" in brp.flow("swap_writeback").succeeded().out
    assert "No change" in brp.flow("writeback", name="transfer_prices").succeeded().out
    for name in ("deposit_rates", "loan_rates"):
        brp.flow("writeback", name=name).failed("WRITE_BACK_HELD")
    assert (brp.show("approvals"), brp.show("events")) == before


@pytest.mark.parametrize(
    ("kind", "words", "pair", "before", "after"),
    [
        ("release", "GBP/USD", "GBP/USD", "1.40000000", "1.50000000"),
        ("retraction", "1 load of b", "USD/DKK", "6.80000000", None),
        ("order", "NZD/USD", "NZD/USD", "0.55100000", "0.55300000"),
        ("withdrawal", "AUD/JPY", "AUD/JPY", "105.00000000", "104.95290000"),
    ],
)
def test_a_waiting_change_of_a_rate_is_approved_and_delivered(brp, home, kind, words, pair, before, after):
    if kind == "order":
        brp.set(now=AFTER_THE_OVERRIDES)
    assert brp.rate(pair) == before
    approve(brp, id_ := waiting(brp, kind, words))
    assert (brp.rate(pair), one(brp.show("approvals", "--all"), id=id_)["status"]) == (after, "approved")
    brp.writeback().succeeded()
    assert brp.delivered().get(pair) == after


def test_a_waiting_correction_under_a_publisher_s_name_is_approved(brp, home):
    assert brp.rate("EUR/SEK") == "11.10000000"
    approve(brp, waiting(brp, "release", "given by hand under the name ecb"))
    assert brp.rate("EUR/SEK") == "11.20000000"


def test_a_waiting_clearing_of_an_order_is_approved(brp, home):
    assert swaps(brp) == ["3.11000000", "3.21000000"]
    approve(brp, waiting(brp, "order", "swap_curve"))
    assert swaps(brp) == ["3.10000000", "3.20000000"]


def test_a_proposed_override_is_approved(brp, home):
    assert brp.rate("NZD/HKD") is None
    approve(brp, one(brp.show("overrides"), status="proposed")["id"])
    assert [brp.rate(f"NZD/{code}") for code in ("HKD", "JPY", "CNY")] == ["4.30000000", "88.00000000", None]


def test_a_waiting_second_close_is_approved(brp, home):
    assert october(brp) == ("0.55000000", "0.55000000", True)
    approve(brp, waiting(brp, "close", "2026-10"))
    assert (october(brp), brp.show("restatements")) == (("0.55050000", "0.56100000", False), [])


def test_a_waiting_removal_is_approved_and_takes_only_its_own_stray(brp, home):
    approve(brp, waiting(brp, "removal", "credit.swap_rates_mirror"))
    brp.flow("swap_writeback").succeeded()
    rows = brp.sql("SELECT curve_date, tenor_months FROM credit.swap_rates_mirror ORDER BY 1, 2", "--db", "credit")
    assert rows == [("2026-11-18", 12), ("2026-11-19", 12), ("2026-11-19", 24)]


def test_a_held_write_back_with_one_signature_needs_one_more(brp, home):
    approve(brp, waiting(brp, "write-back", "deposit_rates"))
    brp.flow("writeback", name="deposit_rates").succeeded()
    assert (lending_rate(brp, "deposit_rates"), lending_rate(brp, "loan_rates")) == ("2.50000000", "2.25000000")


def test_a_held_write_back_with_no_signature_needs_two(brp, home):
    id_ = propose(brp, "approve", waiting(brp, "write-back", "loan_rates", by="brp"))
    brp.flow("writeback", name="loan_rates").failed("WRITE_BACK_HELD")
    approve(brp, id_)
    brp.flow("writeback", name="loan_rates").succeeded()
    assert lending_rate(brp, "loan_rates") == "2.50000000"


def test_a_request_that_was_turned_down_stays_so(brp, home):
    with acting_as(APPROVER):
        id_ = one(brp.show("approvals", "--all"), status="dismissed")["id"]
        brp("approve", id_, "--reason", "after all").failed("ALREADY_DECIDED")


def test_its_open_holds_can_be_settled(brp, home):
    brp.set(now=AFTER_THE_OVERRIDES)
    holds = brp.show("holds")
    approve(brp, propose(brp, "release", one(holds, dataset="swap_curve")["id"]))
    assert swaps(brp) == ["3.15000000", "32.00000000"]
    brp("dismiss", one(holds, provider_id="acme")["id"], "--reason", "not needed").succeeded()
    with acting_as(PROPOSER):
        load = brp.table("NZD,USD,0.552,2026-11-23", provider="a").succeeded()
    assert "Closed hold" in approve(brp, load.proposal_id).out
    assert brp.rate("NZD/USD") == "0.55200000"
    assert sorted(hold["series"] for hold in brp.show("holds")) == ["EUR/SEK", "GBP/USD"]


def test_retracting_the_witness_reopens_its_hold(brp, home):
    hold = one(brp.show("holds", "--all"), series="EUR/CHF", provider_id="a", status="released")
    assert brp.rate("EUR/CHF") == "0.80200000"
    witness = one(brp.show("runs"), provider_id="acme", held=1)
    assert "Reopened hold" in approve(brp, propose(brp, "retract", witness["run_id"])).out
    assert (brp.rate("EUR/CHF"), one(brp.show("holds"), id=hold["id"])["status"]) == ("0.93000000", "open")


def test_its_vendors_go_on_from_their_last_downloads(brp, home, web):
    brp.set(acme_url=web.url, live_url=web.url)
    known = {"pair": "EUR/CHF", "mid": 0.931, "at": "2026-11-19"}
    new = {"pair": "USD/JPY", "bid": 158.3, "ask": 158.5, "at": "2026-11-23T17:59Z"}
    web.answers = [json.dumps({"rates": [rate]}) for rate in (known, new)]
    again = brp("ingest", "acme", "--from", "2026-11-19", "--to", "2026-11-19").succeeded()
    assert "0 stored, 1 unchanged" in again.out
    assert brp.rate("USD/JPY") == "158.30000000"
    brp("ingest", "live").succeeded()
    assert brp.rate("USD/JPY") == "158.40000000"


def test_the_connections_that_it_saved_in_prefect_are_still_of_the_same_type(brp, home):
    from blocks.saved import ConsumerDatabase

    now = {"slug": ConsumerDatabase.get_block_type_slug(), "checksum": ConsumerDatabase._calculate_schema_checksum()}
    assert now == json.loads((brp.folder / "block.json").read_text())


def test_its_ticks_are_read_as_they_are_and_take_new_ones_with_none_doubled(brp):
    unpack_ticks(brp, "format_2_ticks.tar.xz")
    assert_same_answers(brp)
    assert counts(brp) == (4, 1, 1)
    assert "Stored 1 FX tick; dropped 3 resends" in replay(brp, *RECORDS, fx(1)).succeeded().out
    brp.flow("tick_maintenance").succeeded()
    assert (counts(brp), ticks(brp, "bars", "NZD/USD")[0]["ticks"]) == ((5, 1, 1), 4)
    brp.set(now="2026-11-23T18:05Z")
    brp("ticks", "retract", "ticks.jsonl", "--reason", "wrong").succeeded()
    assert (counts(brp)[:2], ticks(brp, "bars", "NZD/USD", "--as-of", "2026-11-23T18:01Z")[0]["ticks"]) == ((4, 0), 4)


def test_its_model_its_results_and_its_corrections_go_on_working(brp):
    unpack(brp, "format_2_model.tar.xz")
    assert_same_answers(brp)
    rows = "p3,c1,SEPHORA 99,1\np4,c1,XQZ,2\np5,c2,BDFG WAKA,3\np6,c2,GFDB MONI,4\n"
    brp("categories", "post", brp.file(f"posting_id,customer_id,description,amount\n{rows}")).succeeded()
    assert "4 postings and 0 corrections; rejected 0" in brp.flow("categorise").succeeded().out
    current = (
        "SELECT category_l1, category_l2, category_source FROM risk_customer.v_categorised_current ORDER BY posting_id"
    )
    assert brp.sql(current) == [
        *[("SHOPPING", "GENERAL", "correction"), ("TRANSFERS", "TRANSFER", "correction")] * 2,
        ("TRANSPORT", "TAXI", "classifier"),
        ("CASH", "WITHDRAWAL", "classifier"),
    ]


def test_what_people_did_before_there_was_one_list_is_in_it(brp, home):
    changes = brp.show("changes")
    assert {row["id"] for row in brp.show("approvals", "--all")} < {row["id"] for row in changes}
    assert {"load", "dismissal", "close", "threshold"} <= {r["kind"] for r in changes if r["status"] == "applied"}
    for ended in (row for row in brp.show("overrides") if row["status"] in ("dismissed", "expired")):
        change = one(changes, id=ended["id"])
        assert (change["proposed_by"], change["approved_by"]) == (f"os:{PROPOSER}", f"os:{APPROVER}")
