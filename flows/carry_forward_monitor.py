"""Raise the BKBM alert once two business days in a row lack a published one."""

from prefect import flow

from brp.bootstrap import Platform
from brp.sources.planning import is_downloadable
from flows.runtime import command, outcomes, this_run
from flows.runtime.alerts import raise_bkbm_alert, send_waiting
from flows.runtime.loads import under_policy
from flows.runtime.summary import summarised
from flows.runtime.this_run import on_guarded_server


@on_guarded_server
@flow(name="carry_forward_monitor", flow_run_name=this_run.run_name, timeout_seconds=10 * 60, persist_result=False)
def carry_forward_monitor() -> None:
    """Alert each business day while BKBM is missing for a second day or more, and once when it is back.

    An automation usually raises the alert first. This run raises and sends only what no automation has.
    """
    with summarised() as summary:
        platform = under_policy(connect(), summary)
        alarm, has_raised = raise_bkbm_alert(platform, summary, is_downloadable(platform.settings, "nzfma"))
        outcomes.bkbm_checked(alarm)
        for failure in send_waiting(platform, summary) if has_raised else ():
            summary.add(f"It waits for send_alerts to try again: {failure.code.name}: {failure.cause}")


def connect() -> Platform:
    return this_run.connect("alert_topic_arn")


if __name__ == "__main__":
    command.main(carry_forward_monitor, connect)
