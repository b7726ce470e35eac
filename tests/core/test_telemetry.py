"""Logs, metrics and the trace, outside local."""

import json
import os
from datetime import UTC, datetime

import pytest

from brp.core.calendars import Calendar
from brp.core.telemetry import METRICS
from brp.sources.bkbm_days import last_due
from deployments.deploy import dashboard, dead_worker_alarm
from tests.fixtures.driver import COLLEAGUE
from tests.fixtures.nzfma import fixing

MANDATORY = {"trace_id", "correlation_id", "module_id", "jurisdiction", "event_type", "party_id", "level", "timestamp"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def records(result):
    found = [json.loads(line) for line in result.out.splitlines()]
    assert all(record.keys() >= MANDATORY for record in found)
    return found


def metrics(result):
    """As CloudWatch would extract them."""
    found = {}
    for record in (record for record in records(result) if "_aws" in record):
        (directive,) = record["_aws"]["CloudWatchMetrics"]
        assert all(isinstance(record[name], str) for names in directive["Dimensions"] for name in names)
        assert (directive["Dimensions"][0], type(record["_aws"]["Timestamp"])) == (["env"], int)
        found |= {metric["Name"]: record[metric["Name"]] for metric in directive["Metrics"]}
    return found


def kinds(result):
    return {record["event_type"] for record in records(result)}


def test_one_trace_runs_from_the_trigger_through_the_logs_to_the_event(brp, bank):
    assert "fx_spot_empty" in kinds(brp.writeback().failed("NO_FRESH_RATES"))
    load = brp.table(f"NZD,USD,0.55,{datetime.now(UTC).isoformat()}").succeeded()
    brp.as_person(COLLEAGUE, "approve", brp.show("approvals")[0]["id"], "--reason", "checked").succeeded()
    assert "trace_id_missing_from_upstream" in kinds(load)

    os.environ["TRACEPARENT"] = f"00-{TRACE}-00f067aa0ba902b7-01"
    run = brp.writeback().succeeded()
    assert {record["trace_id"] for record in records(run)} == {bank.bus.take()[0]["detail"]["trace_id"]} == {TRACE}
    assert kinds(run) == {"run_progress", "metric", "fx_spot_writeback_completed"}
    measured = metrics(run)
    assert (measured["fx_rates_upserted_total"], measured["market_rates_updated_emitted_total"]) == (2, 1)
    assert 0 < measured["writeback_latency_seconds"] < measured["fx_rate_age_seconds"]


@pytest.mark.slow
def test_bkbm_s_outcomes_are_logged_and_counted(brp, bank, nzfma):
    first, second, third = (Calendar.NZ.after(last_due(datetime.now(UTC)), -back) for back in (4, 3, 2))
    nzfma |= {str(first): fixing(str(first)), str(third): "{"}
    runs = [brp.flow("bkbm_ingest", date=day) for day in (first, second, third)]
    assert [[record["outcome"] for record in records(run) if "bkbm_ingestion_total" in record][-1] for run in runs] == [
        "published",
        "carried_forward",
        "failed",
    ]
    for run, kind in zip(runs, ("fetch_succeeded", "unavailable_carry_forward", "payload_invalid"), strict=True):
        assert kinds(run) >= {f"nzfma_{kind}", "bkbm_ingestion_completed"}
        assert "hunter2" not in run.out + run.err
    monitor = brp.flow("carry_forward_monitor").succeeded()
    assert metrics(monitor)["bkbm_carry_forward_consecutive_days"] == 4
    assert "bkbm_carry_forward_alert_fired" in kinds(monitor)


def test_the_dashboard_shows_every_metric_and_the_alarm_fires_on_silence():
    widgets = json.loads(dashboard("uat", "ap-southeast-2")["DashboardBody"])["widgets"]
    assert {line[1] for widget in widgets for line in widget["properties"]["metrics"]} == set(METRICS)
    alarm = dead_worker_alarm("uat", "arn")
    assert (alarm["MetricName"] in METRICS, alarm["TreatMissingData"]) == (True, "breaching")
