"""A flow logs a download that has not changed once a day, and otherwise writes nothing for it."""

from brp.sources.request import LoadRequest
from tests.fixtures.vendor import reply


def poll(brp):
    return brp.flow("ingest", sources=[LoadRequest(source="acme")])


def test_a_repeat_is_logged_once_a_day_and_after_a_failure(brp, each_warehouse, web, acme):
    acme()
    web.answers = [same := reply("NZD/USD")]
    first, second = poll(brp).succeeded(), poll(brp).succeeded()
    assert ("Nothing new" in second.out, second.run_id, len(brp.show("runs"))) == (True, first.run_id, 1)

    web.answers = [(403, "")]
    poll(brp).failed("SOURCE_REFUSED")
    web.answers = [same]
    poll(brp).succeeded()
    brp.set(now="2026-11-24T18:00:00Z")
    poll(brp).succeeded(), poll(brp).succeeded()
    assert [run["status"] for run in brp.show("runs")] == ["loaded", "loaded", "failed", "loaded"]


def test_the_same_bytes_are_stored_once_a_setting_lets_more_of_them_in(brp, web, acme):
    acme()
    web.answers = [reply("NZD/USD", "AUD/USD")]
    brp.set(currencies="NZD,USD")
    poll(brp).succeeded()
    brp.set(currencies=None)
    assert "1 stored, 1 unchanged" in poll(brp).succeeded().out


def test_a_retracted_download_is_not_taken_for_a_repeat(brp, web, acme):
    acme()
    web.answers = [reply("NZD/USD")]
    brp("retract", poll(brp).run_id, "--reason", "wrong").succeeded()
    assert "stays out" in poll(brp).succeeded().out
