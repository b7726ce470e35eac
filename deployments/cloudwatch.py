"""The dashboard, and the one alarm that Prefect cannot raise: that no worker is running."""

import json
from typing import Any

from brp.adapters.telemetry import MODULE_ID, NAMESPACE

_PERIOD_SECONDS = 300
_CHARTS = [
    ("Age of the oldest required FX rate", "fx_rate_age_seconds", "Maximum"),
    ("Load to commit, p99 (budget 600 s)", "writeback_latency_seconds", "p99"),
    ("FX rows upserted", "fx_rates_upserted_total", "Sum"),
    ("market_rates_updated events", "market_rates_updated_emitted_total", "Sum"),
    ("Business days without BKBM", "bkbm_carry_forward_consecutive_days", "Maximum"),
    ("BKBM days by outcome", "bkbm_ingestion_total", "Sum", "published", "carried_forward", "failed"),
    ("Runs by outcome", "flow_runs_total", "Sum", "completed", "failed"),
]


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


def dead_worker_alarm(env: str, topic_arn: str | None) -> dict[str, Any]:
    """Build the arguments of PutMetricAlarm, for an alarm that fires when no flow has finished for 15 minutes."""
    return {
        "AlarmName": f"{dashboard_name(env)}-no-runs",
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
