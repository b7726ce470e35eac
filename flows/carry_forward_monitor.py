"""Raise the BKBM alert once two business days in a row lack a published one."""

from prefect import flow

from brp.bootstrap import Platform
from brp.core.text import counted
from brp.outbox import alerts
from brp.outbox.alerts import describe_alerts
from brp.sources.planning import is_downloadable
from flows.runtime import command, outcomes, this_run
from flows.runtime.loads import under_policy
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server
from tasks.alerting import raise_alerts
from tasks.loading import read_carry_forward_count, record_unfetched_days


@on_guarded_server
@flow(name="carry_forward_monitor", flow_run_name=this_run.run_name, timeout_seconds=10 * 60, persist_result=False)
def carry_forward_monitor() -> None:
    """Alert each business day while BKBM is missing for a second day or more, and once when it is back."""
    with summarised() as summary:
        platform = under_policy(connect(), summary)
        warehouse, now = platform.warehouse, platform.now()
        record_unfetched_days(warehouse, is_downloadable(platform.settings, "nzfma"), now)
        alarm = read_carry_forward_count(warehouse)
        missed = counted(alarm["consecutive_carry_forward_days"], "business day")
        summary.add(f"Last published BKBM: {alarm['last_published_on'] or 'none'}. Missed since: {missed}.")
        summary.add(*describe_alerts(raise_alerts(warehouse, [alerts.bkbm(alarm)], platform.alert_topic, now)))
        outcomes.bkbm_alarm(alarm)


def connect() -> Platform:
    return this_run.connect("alert_topic_arn")


if __name__ == "__main__":
    command.main(carry_forward_monitor, connect)
