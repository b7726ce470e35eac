"""`brp deploy` and `brp doctor`, against a real Prefect server, fakesnow, moto and PostgreSQL."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from fnmatch import fnmatch
from unittest.mock import patch

import boto3
import httpx
import pytest
from botocore.client import BaseClient
from prefect.client.schemas.filters import LogFilter

from deployments.automations import apply_automations, registered
from tests.fixtures import iam
from tests.fixtures.snowflake import PASSPHRASE
from tests.fixtures.web import wait_for

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def server(prefect):
    """Left as it was found, since other tests share it."""
    yield prefect
    apply_automations("uat", [])
    for deployment in registered("uat"):
        prefect.delete_deployment(deployment.id)
    for pool in prefect.read_work_pools():
        prefect.delete_work_pool(pool.name)
    for block in prefect.read_block_documents():
        prefect.delete_block_document(block.id)


def doctor(brp):
    result = brp("doctor", "--format", "json")
    faults = {row["check"]: row for row in json.loads(result.out) if row["status"] == "fault"}
    assert result.status == bool(faults)
    assert all(row["remedy"] and row["error_code"] != "INTERNAL_ERROR" for row in faults.values()), faults
    return faults


def everything(server, bank):
    found = [*registered("uat"), *server.read_automations(), *server.read_work_pools(), *server.read_block_documents()]
    cloudwatch = boto3.client("cloudwatch")
    names = [each["DashboardName"] for each in cloudwatch.list_dashboards()["DashboardEntries"]]
    names += [each["AlarmName"] for each in cloudwatch.describe_alarms()["MetricAlarms"]]
    return {each.id for each in found}, bank.parameters(), names


@contextmanager
def worker(brp):
    command = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "brp-uat"]
    with (brp.folder / "worker.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield brp.folder / "worker.log"
    finally:
        process.kill()  # A worker sometimes goes on polling after SIGTERM.
        process.wait()
        print((brp.folder / "worker.log").read_text())


@pytest.mark.slow
def test_after_two_deploys_a_row_of_a_share_reaches_postgres_and_the_bus(brp, bank_on_snowflake, server, postgres):
    bank = bank_on_snowflake
    before = everything(server, bank)
    plan = brp("deploy", "--env", "uat", "--dry-run").succeeded().out
    assert "CREATE OR REPLACE DYNAMIC TABLE market.fx_spot_current" in plan
    assert (everything(server, bank), {sql.split()[0] for sql in bank.snowflake.record["statements"]}) == (
        before,
        {"SELECT"},
    )
    assert doctor(brp).keys() == {"warehouse", "deployments", "automations"}

    said = brp("deploy", "--env", "uat", "--save-connections").succeeded().out
    first = everything(server, bank)
    assert "REPLACE" not in brp("deploy", "--env", "uat", "--dry-run").succeeded().out
    brp("deploy", "--env", "uat", "--save-connections").succeeded()
    bank.snowflake("DROP VIEW market.v_swap_curve")
    assert "warehouse" in doctor(brp)
    with patch.dict(
        os.environ,
        BRP_SNOWFLAKE_USER="deployer",
        BRP_SNOWFLAKE_PRIVATE_KEY=bank.snowflake.settings["private_key"],
        BRP_SNOWFLAKE_PRIVATE_KEY_PASSPHRASE=PASSPHRASE,
    ):
        assert "brp-uat-snowflake" not in brp("deploy", "--env", "uat", "--save-connections").succeeded().out
    assert everything(server, bank) == first
    assert first[1]["/bank/uat/risk-platform/market/fx-spot-table"] == "MARKET.V_FX_SPOT_CURRENT"
    assert first[2] == ["bank-uat-MOD-085", "bank-uat-MOD-085-no-runs"]
    assert doctor(brp).keys() == {"sources", "workers"}

    bank.share_a_rate("0.5448")
    for deployment in registered("uat"):
        server.pause_deployment(deployment.id)
    assert "fx_writeback/uat-fx_writeback is paused" in doctor(brp)["deployments"]["detail"]
    with worker(brp) as log:
        labels = {"__OTEL_TRACEPARENT": f"00-{TRACE}-00f067aa0ba902b7-01"}
        run = server.create_flow_run_from_deployment(
            server.read_deployment_by_name("fx_writeback/uat-fx_writeback").id, labels=labels
        )
        assert wait_for(lambda: (state := server.read_flow_run(run.id).state).is_final() and state, 240).is_completed()
        assert doctor(brp).keys() == {"deployments"}
    assert postgres("SELECT mid_rate::text FROM payments.fx_rates WHERE base_currency = 'NZD'") == [("0.54480000",)]
    assert [event["detail"]["trace_id"] for event in bank.bus.take()] == [TRACE]
    logged = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    assert {(record["trace_id"], record["correlation_id"]) for record in logged} == {(TRACE, str(run.id))}

    stored = [registered("uat"), server.read_flow_runs(), server.read_task_runs(), server.read_artifacts()]
    text = repr([stored, server.read_logs(LogFilter()), plan, said, log.read_text(), brp.show("runs")])
    assert [secret for secret in bank.secret_texts if secret in text] == []


@contextmanager
def aws_calls():
    calls, call = set(), BaseClient._make_api_call

    def record(client, operation, arguments):
        service = client.meta.service_model.service_name.replace("monitoring", "cloudwatch")
        names = arguments.get("Names") or [arguments.get("Name") or arguments.get("Path")]
        calls.update((f"{service}:{operation}", name if service == "ssm" else None) for name in names)
        return call(client, operation, arguments)

    with patch.object(BaseClient, "_make_api_call", record):
        yield calls


def check_policy(name, calls):
    """It allows each call, and nothing that is never called."""
    statements = iam.statements(name)
    allowed = [(action, resource) for each in statements for action in each["Action"] for resource in each["Resource"]]
    assert {action for action, _ in allowed} == {action for action, _ in calls}
    assert "*" not in {resource for _, resource in allowed}
    for action, path in (call for call in calls if call[1]):
        assert any(
            fnmatch(path, resource.partition(":parameter")[2]) for each, resource in allowed if each == action
        ), path


@pytest.mark.slow
def test_the_iam_policies_allow_exactly_what_the_code_calls(brp, bank, server):
    with aws_calls() as calls:
        brp("deploy", "--env", "uat").succeeded()
        assert doctor(brp).keys() == {"workers"}
    check_policy("deployer", calls)
    with aws_calls() as calls:
        brp.approved(brp.table(f"AUD,USD,0.65,{datetime.now(UTC).isoformat()}"))
        for flow in ("fx_writeback", "send_alerts"):
            brp.flow(flow).succeeded()
    check_policy("worker", calls)


@pytest.mark.slow
def test_a_plan_s_refusal_is_named(brp, bank, server, monkeypatch):
    send = httpx.HTTPTransport.handle_request

    def as_the_free_plan(transport, request):
        if request.method == "POST" and request.url.path.endswith("/work_pools/"):
            return httpx.Response(403, json={"detail": "Your plan does not support hybrid or push work pools."})
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", as_the_free_plan)
    error = brp("deploy", "--env", "uat").failed("DEPLOY_FAILED").err
    assert all(each in error for each in ("/work_pools/", "Your plan does not support", "free plan"))


def test_deploy_names_everything_that_is_missing_but_a_dry_run_needs_nothing(brp, aws):
    brp.set(now=None)
    error = brp("deploy", "--env", "prod").failed("ENV_MISSING").err
    assert all(name in error for name in ("BRP_SNOWFLAKE_ACCOUNT", "BRP_PAYMENTS_DSN", "PREFECT_API_URL"))
    plan = brp("deploy", "--env", "prod", "--dry-run").succeeded().out
    assert all(
        each in plan for each in ("GRANT SELECT ON VIEW", "fx_writeback/prod", "/bank/prod/", "A real deploy needs")
    )
    assert not (brp.folder / "home").exists()


def test_with_nothing_configured_the_doctor_finds_no_fault_and_creates_nothing(brp):
    assert (doctor(brp), (brp.folder / "home").exists()) == ({}, False)


def test_the_doctor_finds_a_misspelt_setting_and_postings_that_cannot_be_read(brp):
    brp.set(postings_table="risk_customer.postings", rbnz_b2_url="http://127.0.0.1:9")
    assert doctor(brp) == {}
    brp.set(postings_table="risk_customer.absent", payment_dsn="postgresql://127.0.0.1/payments")
    faults = doctor(brp)
    assert faults.keys() == {"settings", "categorisation"}
    assert faults["settings"]["detail"] == "BRP_PAYMENT_DSN is not a setting, but BRP_PAYMENTS_DSN is"


def test_the_doctor_finds_each_fault_of_a_table_a_bus_and_a_topic(brp, postgres, aws):
    postgres(
        "ALTER TABLE payments.fx_rates ALTER mid_rate TYPE numeric(12, 4), DROP CONSTRAINT fx_rates_pkey, "
        "DROP is_derived, ADD owner text NOT NULL; DROP TABLE credit.swap_rates_mirror"
    )
    brp.set(event_bus="absent", alert_topic_arn="arn:aws:sns:ap-southeast-2:123456789012:absent")
    faults = doctor(brp)
    assert {check: row["error_code"] for check, row in faults.items()} == {
        "payments.fx_rates": "TARGET_TABLE_MISMATCH",
        "credit.swap_rates_mirror": "TARGET_TABLE_MISSING",
        "event bus": "EVENT_BUS_NOT_FOUND",
        "alert topic": "ALERT_PUBLISH_FAILED",
    }
    for fault in ("mid_rate as numeric(12,4)", "no column is_derived", "requires owner", "no unique key"):
        assert fault in faults["payments.fx_rates"]["detail"]
