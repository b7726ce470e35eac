"""Outside `local`, one person alone cannot change a served rate."""

import os
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from brp.sources.request import LoadRequest
from tests.fixtures.files import ecb_csv

EARLIER, LATER = ((datetime.now(UTC) - timedelta(days=days)).date() for days in (3, 2))
ME = os.getuid()


@pytest.fixture(autouse=True)
def in_uat(brp):
    brp.set(env="uat", now=None, ssm="off", warehouse="duckdb", provider_order="ecb,desk,other", alert_topic_arn="none")


def as_account(uid):
    return patch("brp.core.process.os.getuid", lambda: uid)


def approve(brp, id_, uid=54321):
    with as_account(uid):
        return brp("approve", id_, "--reason", "checked")


def waiting(brp):
    (request,) = brp.show("approvals")
    return request["id"]


def load_ecb(brp, nzd="2"):
    return brp("ingest", "ecb", brp.file(ecb_csv(f"{EARLIER},1.1,{nzd},1.65"))).succeeded()


@pytest.fixture
def hold(brp):
    brp.approved(brp.table(f"NZD,USD,0.55,{EARLIER}"))
    brp.table(f"NZD,USD,0.7,{LATER}").succeeded()
    return brp.show("holds")[0]["id"]


def test_a_release_waits_for_someone_else(brp, hold):
    for _ in range(2):
        assert "brp approve" in brp("release", hold, "--reason", "real").succeeded().out
    approve(brp, waiting(brp), ME).failed("SECOND_PERSON_NEEDED")
    assert brp.rate("NZD/USD") == "0.55000000"
    request = waiting(brp)
    approve(brp, request).succeeded()
    assert (brp.rate("NZD/USD"), brp.show("approvals")) == ("0.70000000", [])
    assert brp.show("holds", "--all")[0]["decided_by"].endswith(" and os:54321")
    approve(brp, request).failed("ALREADY_DECIDED")


def test_the_same_command_from_someone_else_is_their_approval(brp, hold):
    for uid in (ME, 54321):
        with as_account(uid):
            brp("release", hold, "--reason", "real").succeeded()
    assert brp.rate("NZD/USD") == "0.70000000"


@pytest.mark.parametrize("dismissed", ["request", "hold"])
def test_a_request_ends_when_it_or_its_hold_is_dismissed(brp, hold, dismissed):
    brp("release", hold, "--reason", "real").succeeded()
    request = waiting(brp)
    brp("dismiss", hold if dismissed == "hold" else request, "--reason", "no").succeeded()
    approve(brp, request).failed("ALREADY_DECIDED")
    assert brp.rate("NZD/USD") == "0.55000000"


def test_a_second_table_is_no_way_round(brp, hold):
    brp.table(f"NZD,USD,0.701,{LATER}", provider="other").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"


def test_a_retraction_waits(brp):
    run_id = brp.approved(load_ecb(brp)).run_id
    brp("retract", run_id, "--reason", "wrong file").succeeded()
    assert brp.rate("EUR/NZD") == "2.00000000"
    assert "Retracted run" in approve(brp, run_id).succeeded().out
    assert brp.rate("EUR/NZD") is None


def test_a_change_of_order_waits_and_is_judged_again_when_it_is_approved(brp):
    brp.approved(load_ecb(brp))
    brp.approved(brp.table(f"NZD,USD,0.56,{LATER + timedelta(days=1)}"))
    brp("order", "set", "desk,ecb", "--reason", "a new contract", "--yes").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"
    assert "0.55 from ecb to 0.56 from desk" in approve(brp, waiting(brp)).succeeded().out
    assert brp.rate("NZD/USD") == "0.56000000"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["table", "edited file", "inbox"])
def test_a_correction_under_a_publisher_s_name_waits(brp, monkeypatch, way):
    brp.approved(load_ecb(brp))
    for _ in range(2):
        if way == "table":
            brp.table(f"EUR,NZD,2.01,{EARLIER}", provider="ECB").succeeded()
        elif way == "edited file":
            load_ecb(brp, "2.01")
        else:
            monkeypatch.setattr("brp.sources.inbox.SETTLE_SECONDS", 0)
            brp.file(f"pair,mid,date\nEURNZD,2.01,{EARLIER}\n", "home/uat/inbox/table/fx_spot/ecb/fix.csv")
            with as_account(999):  # The worker's.
                brp.flow("ingest").succeeded()
    assert brp.rate("EUR/NZD") == "2.00000000"
    approve(brp, waiting(brp), ME).failed("SECOND_PERSON_NEEDED")
    approve(brp, brp.show("holds")[0]["id"]).succeeded()
    assert brp.rate("EUR/NZD") == "2.01000000"


def test_a_correction_from_a_form_needs_two_people_since_its_sender_is_not_known(brp, monkeypatch):
    brp.approved(load_ecb(brp))
    monkeypatch.setattr("flows.runtime.this_run.sender", lambda: "prefect:form")
    table = brp.file(f"pair,rate,date\nEURNZD,2.01,{EARLIER}\n")
    brp.flow(
        "ingest", sources=[LoadRequest(source="table", files=[table], dataset="fx_spot", provider="ecb")]
    ).succeeded()
    request = waiting(brp)
    approve(brp, request, ME).succeeded()
    assert brp.rate("EUR/NZD") == "2.00000000"
    approve(brp, request).succeeded()
    assert (brp.rate("EUR/NZD"), brp.show("approvals")) == ("2.01000000", [])


def test_a_publisher_s_own_download_waits_for_nobody(brp, web):
    brp.set(ecb_url=web.url)
    web.answers = [ecb_csv(f"{EARLIER},1.1,{nzd},1.65") for nzd in (2, 2.01)]
    for _ in range(2):
        brp("ingest", "ecb").succeeded()
    assert brp.rate("EUR/NZD") == "2.01000000"


def test_it_takes_two_people_to_waive_the_second_person(brp, hold):
    brp.set(second_person="off")
    assert "differ from the policy in force, in second_person" in brp("release", hold, "--reason", "real").out
    assert brp.rate("NZD/USD") == "0.55000000"
    brp.approved(brp("policy", "apply", "--reason", "a small team"))
    brp("release", hold, "--reason", "real").succeeded()
    assert brp.rate("NZD/USD") == "0.70000000"


def test_every_load_records_who_ran_it_and_why(brp):
    with as_account(54321):
        brp.table(f"NZD,USD,0.55,{EARLIER}", options=["--reason", "from the desk"]).succeeded()
        brp("ingest", "ecb", "absent.csv").failed("FILE_UNREADABLE")
    approve(brp, waiting(brp), ME).succeeded()
    assert [(run["loaded_by"], run["load_reason"]) for run in brp.show("runs")] == [
        ("os:54321", None),
        ("os:54321", "from the desk"),
    ]
    assert "os:54321: from the desk" in brp("explain", "NZD/USD").out


def test_an_approval_covers_only_the_rates_that_were_proposed(brp, hold):
    brp("release", hold, "--reason", "real").succeeded()
    brp.table(f"NZD,USD,0.72,{LATER + timedelta(days=1)}").succeeded()
    approve(brp, hold).succeeded()
    assert brp.rate("NZD/USD") == "0.70000000"


def test_approving_a_hold_that_nobody_has_proposed_says_how_to_release_it(brp, hold):
    result = approve(brp, hold)
    assert (result.status, f"brp release {hold}" in result.err) == (2, True)


def test_ending_an_override_that_is_in_force_waits_for_someone_else(brp):
    brp.approved(brp.table(f"NZD,USD,0.55,{EARLIER}"))
    brp("override", "NZD/USD", "0.56", "--expires", "4h", "--reason", "down").succeeded()
    id_ = brp.show("overrides")[0]["id"]
    approve(brp, id_).succeeded()
    for _ in range(2):
        brp("dismiss", id_, "--reason", "back").succeeded()
    assert brp.rate("NZD/USD") == "0.56000000"
    approve(brp, waiting(brp)).succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"


def test_an_order_that_has_come_to_withdraw_rates_is_not_approved(brp):
    brp.approved(load_ecb(brp))
    brp("order", "set", "ecb", "--reason", "one is enough").succeeded()
    brp.approved(brp.swaps(f"NZ,2Y,{EARLIER},3.2"))
    approve(brp, waiting(brp)).failed("ORDER_UNCONFIRMED")
    assert len(brp.show("swaps")) == 1
