"""Raise the BKBM alert once two business days in a row lack a published one."""

from domain import alerts
from domain.rows import counted
from flows.support import engine, measures
from flows.support.summary import summarised
from tasks.alerting import raise_alerts
from tasks.bkbm import read_alarm
from tasks.ordering import check_order
from tasks.setup import connect, is_downloadable


@engine.platform_flow(timeout_minutes=10, needs=["alert_topic_arn"])
def carry_forward_monitor() -> None:
    """Alert each business day while BKBM is missing for a second day or more, and once when it is back."""
    with summarised() as summary:
        platform = connect(needs=["alert_topic_arn"])
        with summary.going_on():
            check_order(platform)
        alarm = read_alarm(platform, is_downloadable(platform, "nzfma"))
        missed = counted(alarm["consecutive_carry_forward_days"], "business day")
        summary.add(f"Last published BKBM: {alarm['last_published_on'] or 'none'}. Missed since: {missed}.")
        summary.add(*raise_alerts(platform, [alerts.bkbm(alarm)]))
        measures.bkbm_alarm(alarm)


if __name__ == "__main__":
    engine.main(carry_forward_monitor)
