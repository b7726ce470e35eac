"""`brp deploy`: a list of changes, each safe to repeat, which is either printed or carried out."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast
from uuid import UUID, uuid4

import boto3
from prefect import get_client
from prefect.blocks.core import Block
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker
from prefect_aws import AwsCredentials
from prefect_snowflake import SnowflakeCredentials

from blocks.saved import ConsumerDatabase, block_name
from brp.bootstrap import Platform
from brp.core import aws
from brp.core.errors import Code, TransientError
from brp.core.secrets import safe_to_print
from brp.core.settings import Settings
from brp.core.telemetry import MODULE_ID, NAMESPACE
from brp.delivery.credit import SWAP_RATES
from brp.delivery.fx_rates import FX_RATES
from brp.sources.registry import mappings_of
from brp.warehouse.snowflake import connection
from deployments.automations import automations_for, register
from deployments.schedules import REQUIRED_SETTINGS, definitions, deployment_name, worker_command
from flows.runtime.server import named_failures, require_server
from tasks.prefect_events import has_server

_NEEDS = (
    "Check the API key's role, and the plan. It must allow a process work pool, and the deployments and automations "
    "that --dry-run lists. Prefect Cloud's free plan does not."
)

_PAUSES_SECONDS = (0.5, 1, 2, 4, 8)
_PERIOD_SECONDS = 300
_CHARTS = [
    ("Age of the oldest required FX rate", "fx_rate_age_seconds", "Maximum"),
    ("Load to commit, p99 (budget 600 s)", "writeback_latency_seconds", "p99"),
    ("FX rows upserted", "fx_rates_upserted_total", "Sum"),
    ("market_rates_updated events", "market_rates_updated_emitted_total", "Sum"),
    ("Business days without BKBM", "bkbm_carry_forward_consecutive_days", "Maximum"),
    ("BKBM days by outcome", "bkbm_ingestion_total", "Sum", "published", "carried_forward", "failed"),
    ("Runs by outcome", "flow_runs_total", "Sum", "completed", "failed"),
    ("Minutes since a tick of the stalest series", "data_freshness_minutes", "Maximum"),
    ("Ticks' lag behind Kafka", "kafka_lag_seconds", "Maximum"),
    ("Completeness of the ticks", "data_completeness_pct", "Minimum"),
]


@dataclass(frozen=True)
class DeployStep:
    """A change is one step of a deploy. `lines` describe it, `make` carries it out, and a dry run prints its `sql`."""

    lines: list[str]
    make: Callable[[], object]
    sql: tuple[str, ...] = ()


def deploy_environment(platform: Platform, work_pool: str, save_connections: bool, dry_run: bool) -> None:
    settings, needs = platform.settings, REQUIRED_SETTINGS
    missing = [*settings.missing(*needs), *([] if has_server() else ["PREFECT_API_URL"])]
    if not dry_run:
        settings.require(*needs, *settings.store_faults, also=missing)
        platform.require_usable_recipients()
        require_server()
    for part in (
        partial(_warehouse, platform),
        partial(_prefect, platform, work_pool, save_connections),
        partial(_aws, platform),
    ):
        for change in part():
            if dry_run:
                print(*(f"-- {line}" for line in change.lines), *(f"{each};" for each in change.sql), sep="\n")
            else:
                with named_failures(Code.DEPLOY_FAILED, _NEEDS):
                    change.make()
                print(*change.lines, sep="\n", flush=True)
    if dry_run:
        print("-- Nothing was changed." + (f" A real deploy needs {', '.join(missing)}." if missing else ""))
        for fault in settings.store_faults.values():
            print(f"-- SSM could not be read: {fault}")
    else:
        print(f"Deployed. Start a worker with `{worker_command(settings.env, work_pool)}`, then run `brp doctor`.")


def _warehouse(platform: Platform) -> Iterator[DeployStep]:
    upgrade = platform.chosen_warehouse.plan_upgrade()

    def apply() -> None:
        for line in upgrade.apply() or ():
            print(safe_to_print(line))

    yield DeployStep([upgrade.description], apply, upgrade.statements)
    yield DeployStep(
        ["Policy: take it from the settings, unless the second-person rule guards one"],
        partial(_adopt_policy, platform),
    )


def _adopt_policy(platform: Platform) -> None:
    mappings_of(platform.settings).require_sound()  # A faulty mapping must not become the policy.
    deploying = platform.warehouse.for_deploying()
    as_deployer = replace(platform, choose_warehouse=lambda *_: deploying, _warehouses={})
    for line in as_deployer.under_policy(adopting=True).policy_notice():
        print(line)


def _prefect(platform: Platform, work_pool: str, save_connections: bool) -> Iterator[DeployStep]:
    env, wanted = platform.settings.env, definitions(platform)
    yield DeployStep([f"Prefect: process work pool {work_pool}, unless there is one"], partial(_create_pool, work_pool))
    for kind in (ConsumerDatabase, SnowflakeCredentials, AwsCredentials):
        yield DeployStep([f"Prefect: block type {kind.get_block_type_name()}"], kind.register_type_and_schema)
    name = block_name(env, "aws")
    yield DeployStep([f"Prefect: block {name}, unless there is one"], partial(_save_once, AwsCredentials(), name))
    for name, block in _connections(platform) if save_connections else ():
        yield DeployStep([f"Prefect: block {name}, with its secret"], partial(block.save, name, overwrite=True))
    lines = [
        f"Prefect: deployment {each.flow.name}/{each.name(env)}, {each.status}"
        if each.is_registered
        else f"Prefect: no deployment of {each.title}, since {each.lacks}"
        for each in wanted
    ]
    planned = automations_for(env, wanted, {each.title: uuid4() for each in wanted})
    lines += [f"Prefect: automation {automation.name}" for automation in planned]
    lines += [f"Prefect: delete any other deployment or automation of brp in {env}"]
    yield DeployStep(
        lines, partial(register, env, wanted, lambda each: cast(UUID, each.deployment(env, work_pool).apply()))
    )


def _create_pool(name: str) -> None:
    pool = WorkPoolCreate(name=name, type="process", base_job_template=ProcessWorker.get_default_base_job_template())
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(pool)


def _save_once(block: Block, name: str) -> None:
    try:
        type(block).load(name)
    except ValueError:
        block.save(name)


def _connections(platform: Platform) -> Iterator[tuple[str, Block]]:
    settings = platform.settings
    for database, dsn in settings.dsns.items():
        yield block_name(settings.env, database), ConsumerDatabase(dsn=dsn)
    # A key in this process's own settings is the deployer's, which no worker may have.
    is_deployers = os.environ.get("BRP_SNOWFLAKE_PRIVATE_KEY") or settings.snowflake_private_key_file
    has_workers_key = settings.snowflake_private_key and not (is_deployers or settings.snowflake_personal)
    if has_workers_key and not platform.chosen_warehouse.is_embedded and not settings.missing():
        credentials = SnowflakeCredentials(
            account=settings.snowflake_account,
            user=settings.snowflake_user,
            role=settings.snowflake_role,
            authenticator="snowflake_jwt",
            private_key=connection.pem(settings),
            private_key_passphrase=settings.snowflake_private_key_passphrase,
        )
        yield block_name(settings.env, "snowflake"), credentials


def _aws(platform: Platform) -> Iterator[DeployStep]:
    env = platform.settings.env
    if platform.settings.is_local or not platform.settings.ssm:
        return
    call = partial(_call, platform.aws)
    alarm = dead_worker_alarm(env, platform.alert_topic.name)
    yield DeployStep([f"CloudWatch: alarm {alarm_name(env)}"], partial(call, "cloudwatch", "put_metric_alarm", **alarm))
    board = dashboard(env, os.environ.get("AWS_REGION") or boto3.Session().region_name)
    yield DeployStep(
        [f"CloudWatch: dashboard {board['DashboardName']}"], partial(call, "cloudwatch", "put_dashboard", **board)
    )
    for name, value in outputs(platform.settings).items():
        put = partial(call, "ssm", "put_parameter", Name=name, Value=value, Type="String", Overwrite=True)
        yield DeployStep([f"SSM: {name} = {value}"], put)


def _call(account: aws.Aws, service: str, operation: str, **arguments: Any) -> None:
    """Make a call that is safe to repeat, and try again if it is throttled. SSM takes only a few writes a second."""
    for pause in (*_PAUSES_SECONDS, None):
        try:
            with aws.named_failures(Code.DEPLOY_FAILED):
                getattr(account.client(service), operation)(**arguments)
            return
        except TransientError:
            if pause is None:
                raise
            time.sleep(pause)


def dashboard(env: str, region: str) -> dict[str, str]:
    """Build the arguments of CloudWatch's PutDashboard."""
    widgets = []
    for title, metric, statistic, *outcomes in _CHARTS:
        whole = [NAMESPACE, metric, "env", env]
        lines = [[*whole, "outcome", outcome] for outcome in outcomes] or [whole]
        properties = {"title": title, "metrics": lines, "stat": statistic, "period": _PERIOD_SECONDS, "region": region}
        widgets.append({"type": "metric", "width": 12, "height": 6, "properties": properties})
    return {"DashboardName": dashboard_name(env), "DashboardBody": json.dumps({"widgets": widgets})}


def dashboard_name(env: str) -> str:
    return f"bank-{env}-{MODULE_ID}"


def alarm_name(env: str) -> str:
    return f"{dashboard_name(env)}-no-runs"


def dead_worker_alarm(env: str, topic_arn: str | None) -> dict[str, Any]:
    """Build the arguments of PutMetricAlarm, for an alarm that fires when no flow has finished for 15 minutes."""
    return {
        "AlarmName": alarm_name(env),
        "AlarmDescription": "No flow has finished for 15 minutes, so no other alert can go out. Check the worker.",
        "Namespace": NAMESPACE,
        "MetricName": "flow_runs_total",
        "Dimensions": [{"Name": "env", "Value": env}],
        "Statistic": "Sum",
        "Period": _PERIOD_SECONDS,
        "EvaluationPeriods": 3,
        "ComparisonOperator": "LessThanThreshold",
        "Threshold": 1,
        "TreatMissingData": "breaching",
        **{actions: [topic_arn] if topic_arn else [] for actions in ("AlarmActions", "OKActions")},
    }


def outputs(settings: Settings) -> dict[str, str]:
    env, cdn = settings.env, str(settings.merchant_cdn_url or "").rstrip("/")
    market = {
        "fx-spot-table": "MARKET.V_FX_SPOT_CURRENT",
        "fx-forward-table": "MARKET.V_FX_FORWARD_CURVE",
        "swap-curve-table": "MARKET.V_SWAP_CURVE",
        "ois-curve-table": "MARKET.V_OIS_CURVE",
        "benchmark-rates-table": "MARKET.V_BENCHMARK_RATES",
        "property-indices-view": "MARKET.V_PROPERTY_INDICES",
        "event-source-name": FX_RATES.event_source,
        "writeback-deployment": _deployment("fx_writeback", env),
        "swap-curve-writeback-deployment": _deployment("swap_writeback", env),
        "property-index-writeback-deployment": _deployment("property_writeback", env),
    }
    groups = {
        "risk-platform/market": market,
        "risk-platform/dq": {
            "quality-scores-view": "GOVERNANCE_META.V_QUALITY_SCORES",
            "open-breaks-view": "GOVERNANCE_META.V_OPEN_BREAKS",
            "daily-summary-table": "GOVERNANCE_META.DAILY_QUALITY_SUMMARY",
            "breach-alert-name": f"brp {env}: send a raised alert",
        },
        "risk-platform/categorisation": {
            "categorised-current-view": "RISK_CUSTOMER.V_CATEGORISED_CURRENT",
            "category-summary-view": "RISK_CUSTOMER.V_CATEGORY_SUMMARY_DAILY",
            "publisher-deployment": _deployment("categorise", env),
        },
        "risk-platform/merchant-assets": {"cdn-base-url": cdn, "s3-bucket": settings.merchant_bucket or ""},
        "risk/market-rates": {"swap-curve-mirror-table": SWAP_RATES.table},
    }
    return {
        f"/bank/{env}/{group}/{name}": value
        for group, named in groups.items()
        for name, value in named.items()
        if value
    }


def _deployment(flow: str, env: str) -> str:
    return f"{flow}/{deployment_name(env, flow)}"
