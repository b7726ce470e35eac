"""What a deploy, a worker and the shipped files do when a real service is less kind than its stand-in."""

import asyncio
import re
from unittest.mock import AsyncMock, MagicMock, patch

import boto3
import httpx
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from prefect.exceptions import PrefectHTTPStatusError

from brp.bootstrap import bootstrap
from brp.core import locks
from brp.core.errors import PlatformError
from brp.warehouse.snowflake import lock
from brp.warehouse.snowflake.objects import DYNAMIC_TABLES
from deployments import continuous, deploy, worker
from tests.fixtures.manual import ROOT, page


def test_a_throttled_call_is_tried_again_and_the_alarm_is_made_first(bank, monkeypatch):
    monkeypatch.setattr(deploy, "_PAUSES_SECONDS", (0, 0))
    call, operations = BaseClient._make_api_call, []

    def throttle(client, operation, arguments):
        operations.append(operation)
        if operation == "PutParameter" and operations.count(operation) % 3:
            code = ("ThrottlingException", "TooManyUpdates")[len(operations) % 2]
            raise ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": 400}}, operation)
        return call(client, operation, arguments)

    platform = bootstrap()
    with patch.object(BaseClient, "_make_api_call", throttle):
        for step in deploy._aws(platform):
            step.make()
    assert operations[0] == "PutMetricAlarm"
    assert deploy.outputs(platform.settings).items() <= bank.parameters().items()
    assert boto3.client("cloudwatch").describe_alarms(AlarmNames=["bank-uat-MOD-085-no-runs"])["MetricAlarms"]


@pytest.mark.slow
@pytest.mark.parametrize("code", ["002841", "002766", "002781"])
def test_a_dynamic_table_that_cannot_be_refreshed_is_replaced_and_keeps_its_grants(brp, snowflake, code):
    snowflake.deploy()
    before = snowflake.record
    snowflake.fail_once("ALTER DYNAMIC TABLE market.swap_curve REFRESH", code)
    (said,) = bootstrap().warehouse.plan_upgrade().apply()
    after = snowflake.record
    replaced = re.findall(r"REPLACE DYNAMIC TABLE (\S+)", " ".join(after["statements"][len(before["statements"]) :]))
    assert (replaced, "replaced market.swap_curve" in said) == (["market.swap_curve"], True)
    assert after["grants"] == before["grants"]


@pytest.mark.slow
def test_a_refresh_that_times_out_fails_the_deploy_and_replaces_nothing(brp, snowflake):
    snowflake.fail_once("ALTER DYNAMIC TABLE market.swap_curve REFRESH", "000630")
    with pytest.raises(PlatformError, match="SNOWFLAKE_QUERY_FAILED"):
        bootstrap().warehouse.plan_upgrade().apply()
    assert not [sql for sql in snowflake.record["statements"] if "REPLACE" in sql]


def forbidden(path):
    request = httpx.Request("POST", f"http://127.0.0.1/api/{path}")
    return PrefectHTTPStatusError("Forbidden", request=request, response=httpx.Response(403, request=request))


@pytest.mark.parametrize("error", [forbidden("flow_runs/filter"), KeyError("anything")])
def test_a_worker_that_cannot_tidy_says_so_once_and_goes_on_taking_runs(monkeypatch, capsys, error):
    process = MagicMock()
    taking = process.return_value.__aenter__.return_value.get_and_submit_flow_runs = AsyncMock()
    taking.side_effect = [None, None, asyncio.CancelledError]
    monkeypatch.setattr(worker, "ProcessWorker", process)
    monkeypatch.setattr(worker, "tidy_runs", MagicMock(side_effect=error))
    monkeypatch.setattr(worker, "_POLL_SECONDS", 0.001)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(worker._poll("uat", "pool", 1, on_stop=lambda: None))
    (line,) = capsys.readouterr().err.splitlines()
    assert (taking.await_count, line.startswith("Could not tidy up old runs")) == (3, True)


def test_a_continuous_flow_that_is_refused_names_the_request_and_the_role(brp, web, capsys):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    web.answers = [(403, '{"detail": "Forbidden"}')]
    with temporary_settings({PREFECT_API_URL: f"{web.url}/api"}):
        assert continuous._start("tick_ingest", brp.folder, False) is None
    assert re.search(r"start tick_ingest.*refused GET /api/.*HTTP 403.*role Developer", capsys.readouterr().err)
    assert "Developer" in page("deployment")


def test_docker_is_given_only_the_wheel_and_its_versions_and_no_layer_keeps_them():
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert patterns == ["*", "!dist/*.whl", "!constraints.txt"]
    dockerfile = (ROOT / "infra/Dockerfile").read_text()
    assert not re.search(r"^(COPY|ADD) ", dockerfile, re.MULTILINE)
    assert "-v /etc/brp:/etc/brp:ro" in dockerfile


def test_the_manual_agrees_with_the_account_script_the_lock_and_the_dynamic_tables():
    manual, script = page("deployment"), (ROOT / "infra/snowflake_account.sql").read_text()
    roles = {
        user: set(re.findall(rf"GRANT ROLE (\w+) TO USER brp_prod_{user}", script)) for user in ("worker", "deployer")
    }
    assert roles["worker"] < roles["deployer"]
    assert f"waits for up to {locks.PATIENCE_SECONDS} seconds" in manual
    assert f"lapses after {lock.LAPSES_AFTER_SECONDS} seconds" in manual
    for table in DYNAMIC_TABLES.values():
        assert re.search(rf"`{table.name}`.*\| {table.mode.title()} \| {table.lag} \|", manual), table.name
