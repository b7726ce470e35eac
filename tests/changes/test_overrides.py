import os
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest


@pytest.fixture
def approve(brp, monkeypatch):
    """As another account of the operating system."""

    def run(id_):
        with monkeypatch.context() as patch:
            patch.setattr("brp.core.process.os.getuid", lambda: 54321)
            return brp("approve", id_, "--reason", "checked")

    return run


def propose(brp, pair="NZD/USD", rate="0.6", expires="4h"):
    out = brp("override", pair, rate, "--expires", expires, "--reason", "the feed is wrong").succeeded().out
    return out.split()[2].rstrip(":")


def test_an_override_needs_a_second_person_and_ends_when_it_is_withdrawn(brp, each_warehouse, approve):
    brp.set(now=None)
    brp.table(f"NZD,USD,0.55,{(datetime.now(UTC) - timedelta(hours=1)).isoformat()}").succeeded()
    id_ = propose(brp)
    os.environ |= {"USER": "someone", "LOGNAME": "someone"}
    brp("approve", id_, "--reason", "fine").failed("SECOND_PERSON_NEEDED")
    assert brp.rate("NZD/USD") == "0.55000000"
    assert "0.55 from desk to 0.6 from override, +9.09%" in approve(id_).succeeded().out
    brp.writeback().succeeded()
    assert brp.delivered() == {"NZD/USD": "0.60000000", "USD/NZD": "1.66666667"}
    assert "approved by os:54321" in brp("explain", "USD/NZD").succeeded().out
    assert "Withdrew override" in brp("dismiss", id_, "--reason", "mended").succeeded().out
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.55000000"


def test_an_expiry_may_be_a_length_in_words_and_a_bare_number_is_told_how_to_be_one(brp):
    assert "until 2026-11-23T22:00" in brp("override", "NZD/USD", "0.6", "--expires", "4 hours", "--reason", "x").out
    refused = brp("override", "NZD/USD", "0.6", "--expires", "4", "--reason", "x").failed("USAGE", 2)
    assert "such as 90m, 4h" in refused.err


def test_an_override_that_is_dismissed_before_approval_is_never_in_force(brp, approve):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    id_ = propose(brp)
    assert "It was not in force" in brp("dismiss", id_, "--reason", "not needed").succeeded().out
    approve(id_).failed("ALREADY_DECIDED")
    assert brp.rate("NZD/USD") == "0.55000000"


def test_at_its_expiry_the_provider_s_rate_returns_or_the_row_goes(brp, approve):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    late, *ids = propose(brp, "NZD/USD", "0.61"), propose(brp), propose(brp, "NZD/FJD", "1.3", "2026-11-24T11:00+13:00")
    for id_ in ids:
        approve(id_).succeeded()
    brp.writeback().succeeded()
    assert len(brp.delivered()) == 4
    brp.set(now="2026-11-23T22:00:00Z")
    approve(late).failed("ALREADY_DECIDED")
    brp.writeback().succeeded()
    assert brp.delivered() == {"NZD/USD": "0.55000000", "USD/NZD": "1.81818182"}
    assert brp.rate("NZD/USD", "--as-of", "2026-11-23T21:59Z") == "0.60000000"


def test_a_later_override_replaces_an_earlier_one_in_either_direction(brp, approve):
    approve(propose(brp)).succeeded()
    approve(propose(brp, "USD/NZD", "2")).succeeded()
    assert (brp.rate("NZD/USD"), sorted(row["status"] for row in brp.show("overrides"))) == (
        "0.50000000",
        ["approved", "superseded"],
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "NZD/USD 0 4h",
        "NZD/USD 0,6 4h",
        "NZD/USD nan 4h",
        "NZD/USD 0.123456789 4h",
        "NZD/QQQ 1 4h",
        "NZD/USD 1 32d",
        "NZD/USD 1 2026-11-24T10:00",
        "NZD/USD 1 2026-11-23T17:00Z",
    ],
)
def test_a_faulty_proposal_is_refused(brp, arguments):
    pair, rate, expires = arguments.split()
    brp("override", pair, rate, "--expires", expires, "--reason", "x").failed("USAGE", 2)
    assert brp.show("overrides") == []


def test_a_login_and_an_account_could_be_one_person(brp):
    brp("override", "NZD/USD", "0.55", "--expires", "4h", "--reason", "x").succeeded()
    (override,) = brp.show("overrides")
    for identity, rate in (("snowflake:A", None), ("snowflake:B", "0.55000000")):
        with patch("brp.warehouse.embedded.DuckDBWarehouse.identity", return_value=identity):
            brp("approve", override["id"], "--reason", "checked").succeeded()
        assert brp.rate("NZD/USD") == rate


def test_a_table_cannot_pose_as_an_override(brp):
    brp.table("NZD,USD,0.55,2026-11-23", provider="Override").failed("USAGE", 2)
