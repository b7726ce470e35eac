"""Commit, then announce, at least once."""

import json
import os
from unittest.mock import patch

import pytest

from brp.delivery import write_back
from brp.outbox import messages
from tests.fixtures.aws import Bus
from tests.fixtures.files import MONDAY


class Crash(BaseException):
    """Nothing catches it, as nothing catches a kill."""


@pytest.fixture(autouse=True)
def loaded(brp, postgres, bus):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()


def crash_before_marking(brp, state):
    mark = messages.mark

    def crashing(session, keys, wanted, now):
        if wanted == state:
            raise Crash
        mark(session, keys, wanted, now)

    with patch.object(messages, "mark", crashing), pytest.raises(Crash):
        brp.writeback()


def refresh_ids(events):
    return [event["detail"]["refresh_id"] for event in events]


def in_table(postgres):
    return [id_ for (id_,) in postgres("SELECT DISTINCT refresh_id::text FROM payments.fx_rates")]


def test_a_change_that_never_committed_is_never_announced(brp, postgres, bus):
    with patch.object(write_back, "_verify", side_effect=Crash), pytest.raises(Crash):
        brp.writeback()
    assert (in_table(postgres), bus.take(), brp.show("events")) == ([], [], [])
    brp.writeback().succeeded()
    assert refresh_ids(bus.take()) == in_table(postgres) != []


def test_a_commit_that_was_never_noted_is_announced_under_its_own_id(brp, postgres, bus):
    crash_before_marking(brp, "committed")
    committed = in_table(postgres)
    assert bus.take() == []
    brp.table("EUR,NZD,2.01,2026-11-23", provider="ecb").succeeded()
    brp.writeback().succeeded()
    first, second = refresh_ids(bus.take())
    assert ([first], {first, second}) == (committed, set(in_table(postgres)))


def test_so_is_a_removal(brp, postgres, bus):
    brp.writeback().succeeded()
    brp("retract", brp.show("runs")[0]["run_id"], "--reason", "wrong").succeeded()
    crash_before_marking(brp, "committed")
    brp.writeback().failed("NO_FRESH_RATES")
    assert [len(event["detail"]["pairs_removed"]) for event in bus.take()] == [0, 11]


def test_an_event_whose_delivery_was_never_noted_is_sent_again_unchanged(brp, bus):
    crash_before_marking(brp, "delivered")
    brp.writeback().succeeded()
    first, second = bus.take()
    assert first["detail"] == second["detail"]


def test_events_wait_for_a_bus_that_does_not_exist_yet(brp, postgres, aws):
    brp.set(event_bus=postgres.name)
    brp.writeback().failed("EVENT_BUS_NOT_FOUND")
    created = Bus(aws, postgres.name)
    brp.writeback().succeeded()
    assert refresh_ids(created.take()) == in_table(postgres) != []
    assert brp.show("events")[0]["delivered_at"]


def test_an_event_never_goes_to_a_bus_that_it_was_not_written_for(brp, bus):
    brp.set(event_bus="absent")
    brp.writeback().failed("EVENT_BUS_NOT_FOUND")
    brp.set(event_bus=bus.name)
    assert "Still waiting for local:absent" in brp.writeback().succeeded().out
    assert bus.take() == []


def stand_in(web, *error_codes):
    """moto cannot fail one entry inside a successful reply, nor accept an event for a missing bus as AWS does."""
    errors, accepted = list(error_codes), []

    def answer(request):
        if request.headers["X-Amz-Target"].endswith("DescribeEventBus"):
            return "{}"
        if code := errors.pop(0) if errors else None:
            return json.dumps({"FailedEntryCount": 1, "Entries": [{"ErrorCode": code, "ErrorMessage": "no"}]})
        accepted.append(json.loads(json.loads(request.body)["Entries"][0]["Detail"])["provider_id"])
        return json.dumps({"FailedEntryCount": 0, "Entries": [{"EventId": "1"}]})

    web.answers = [answer]
    os.environ["AWS_ENDPOINT_URL"] = web.url
    return accepted


def test_after_a_partial_failure_only_what_failed_is_sent_again(brp, web):
    brp.table("NZD,GBP,0.4,2026-11-23", provider="other").succeeded()
    accepted = stand_in(web, None, "ThrottlingException", "InternalFailure")
    brp.writeback().succeeded()
    assert accepted == ["ecb", "other"]


def test_a_refused_entry_is_not_retried_and_stays_in_the_outbox(brp, web):
    accepted = stand_in(web, "AccessDeniedException")
    brp.writeback().failed("EVENTBRIDGE_PUBLISH_FAILED")
    assert (accepted, brp.show("events")[0]["delivered_at"]) == ([], None)
    brp.writeback().succeeded()
    assert accepted == ["ecb"]
