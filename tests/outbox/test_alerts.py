import os
from datetime import datetime
from types import SimpleNamespace
from uuid import uuid4

import pytest
from prefect.client.schemas.sorting import FlowRunSort

from brp.bootstrap import bootstrap
from brp.outbox.alerts import Alert
from brp.outbox.messages import raise_alerts
from brp.sources.request import LoadRequest
from tasks import alerting
from tests.fixtures.files import MONDAY, ecb_csv


def kinds(topic):
    return [kind for kind, _ in topic.take()]


@pytest.mark.slow
def test_rates_that_go_stale_are_one_incident_until_it_happens_again(brp, topic):
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    for now in ("2026-11-25T15:00Z", "2026-11-25T16:00Z", "2026-11-26T16:00Z"):
        brp.set(now=now)
        brp.writeback()
    brp.flow("send_alerts").succeeded()
    ((kind, text),) = topic.take()
    assert (kind, "11 stale rates from ecb" in text) == ("fx_stale", True)
    brp.writeback("ecb", brp.file(ecb_csv("2026-11-26,1.1,2,1.65"))).succeeded()
    brp.set(now="2026-12-05T00:00Z")
    brp.writeback().failed("NO_FRESH_RATES")
    brp.flow("send_alerts").succeeded()
    assert kinds(topic) == ["fx_stale"]


def test_a_missing_required_pair_alerts_once_and_again_when_it_is_there(brp):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    assert "no rate for NZD/AUD, AUD/USD" in brp.writeback().succeeded().out
    brp.writeback().succeeded()
    brp.writeback("ecb", brp.file(MONDAY)).succeeded()
    assert [alert["kind"] for alert in brp.show("alerts")] == ["fx_complete", "fx_missing"]


@pytest.fixture
def run_ingest(brp, prefect):
    """Runs the flow on this content, then the sender as the automation would."""

    def run(content):
        if brp.flow("ingest", engine=True, sources=[LoadRequest(source="ecb", files=[brp.file(content)])]).status:
            (failed,) = prefect.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
            return brp.flow("send_alerts", failed_run_id=failed.id)
        return None

    return run


@pytest.mark.slow
def test_runs_that_keep_failing_in_one_way_are_one_incident(brp, topic, run_ingest):
    for content in (MONDAY, "", "", MONDAY[:-12], MONDAY, ""):
        run_ingest(content)
    texts = [text for _, text in topic.take()]
    assert [text.split("Failed. ")[1].partition(":")[0] for text in texts] == [
        "FILE_UNRECOGNISED",
        "NO_GOOD_ROWS",
        "FILE_UNRECOGNISED",
    ]


@pytest.mark.slow
def test_a_failure_alert_goes_out_once_when_the_warehouse_is_down(brp, topic, hook, run_ingest):
    run_ingest(MONDAY)
    (brp.folder / "home/warehouse.duckdb").write_bytes(uuid4().bytes * 1000)
    for hook.status in (503, 200, 200):
        run_ingest(MONDAY).failed("WAREHOUSE_FAILED")
    for recipient in (topic, hook):
        ((kind, text),) = recipient.take()
        assert (kind, "WAREHOUSE_FAILED" in text) == ("run_failed", True)


@pytest.mark.slow
def test_silence_is_one_incident_and_is_checked_before_it_is_reported(brp, prefect, topic):
    for _ in range(2):
        brp.flow("send_alerts", silent_flow="a_flow_that_never_ran").succeeded()
    brp.writeback("ecb", brp.file(MONDAY), engine=True).succeeded()
    brp.flow("send_alerts", silent_flow="fx_writeback").succeeded()
    assert kinds(topic) == ["writeback_silent"]


def test_trouble_after_prefect_has_deleted_the_last_good_run_is_a_new_incident(brp, monkeypatch):
    monkeypatch.setattr(alerting, "_last_completed", lambda *_: None)
    incidents = []
    for day in ("2026-11-23", "2026-11-24", "2026-12-24"):
        clock = SimpleNamespace(now=lambda zone, day=day: datetime.fromisoformat(day).replace(tzinfo=zone))
        monkeypatch.setattr(alerting, "datetime", clock)
        incidents.append(alerting.silence("fx_writeback", "local").incident)
    assert incidents[0] == incidents[1] != incidents[2]


def test_alerts_that_are_all_repeats_wait_for_no_writer(brp, monkeypatch):
    platform, alert = bootstrap(), Alert("fx_stale", "one incident", "A rate is stale.")
    arguments = platform.warehouse, [alert], platform.alert_destinations, platform.now()
    assert raise_alerts(*arguments) == [alert]
    monkeypatch.delattr(type(platform.warehouse), "writing")
    assert raise_alerts(*arguments) == []


def test_local_refuses_a_real_topic(brp):
    brp.set(alert_topic_arn="arn:aws:sns:ap-southeast-2:123456789012:alerts")
    del os.environ["AWS_ENDPOINT_URL"]
    brp.flow("send_alerts").failed("ENV_UNSAFE")
