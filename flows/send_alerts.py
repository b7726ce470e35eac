"""Deliver pending alerts to SNS, and to each of BRP_ALERT_URLS."""

from typing import Literal
from uuid import UUID

from prefect import flow

from brp.bootstrap import Platform
from brp.core.errors import PlatformError
from brp.outbox.alerts import Alert, describe_alerts
from brp.outbox.messages import as_message
from brp.outbox.recipients import Recipient
from flows.carry_forward_monitor import carry_forward_monitor
from flows.runtime import command, this_run
from flows.runtime.alerts import raise_bkbm_alert, send_to_all, send_waiting
from flows.runtime.summary import Summary, summarised
from flows.runtime.this_run import on_guarded_server
from tasks import alerting, prefect_events, signals
from tasks.alerting import raise_alerts, send_directly


@on_guarded_server
@flow(name="send_alerts", flow_run_name=this_run.run_name, timeout_seconds=15 * 60, persist_result=False)
def send_alerts(
    failed_run_id: UUID | None = None,
    silent_flow: str | None = None,
    bkbm: Literal["missed", "unchecked"] | None = None,
    trace_id: str | None = None,
) -> None:
    """Deliver pending alerts to SNS, and to each of BRP_ALERT_URLS. Automations pass in what they have seen.

    Args:
        failed_run_id: A flow run that failed, crashed or timed out.
        silent_flow: A flow that has not completed for 15 minutes.
        bkbm: Whether BKBM has been missed for a second business day, or has not been checked for over a day.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        platform = connect()
        env = platform.settings.env
        if failed_run_id:
            _raise(platform, summary, alerting.failed_run(failed_run_id, env))
        if silent_flow:
            _raise(platform, summary, alerting.silence(silent_flow, env))
        if bkbm == "unchecked":
            # This run makes the check in the monitor's place. The event has the automation wait for the next one.
            prefect_events.emit(signals.BKBM_CHECKED, [signals.BKBM])
            _raise(platform, summary, alerting.unchecked_bkbm(carry_forward_monitor.name, env))
        if bkbm:
            raise_bkbm_alert(platform, summary, is_expected=True)
        summary.failures += send_waiting(platform, summary)


def connect() -> Platform:
    return this_run.connect("alert_topic_arn")


def _raise(platform: Platform, summary: Summary, alert: Alert | None) -> None:
    """Put an alert in the outbox or, if the warehouse is down, send it straight to whoever has not had it."""
    if not alert:
        return
    message = as_message(alert, platform.now())

    def send(recipient: Recipient) -> None:
        send_directly(recipient, message)
        alerting.note_sent_directly(recipient, message)
        summary.add(f"The warehouse is down, so this went straight to {recipient.destination}: {alert.message}")

    unaware = [each for each in platform.recipients if not alerting.was_sent_directly(each, message)]
    try:
        if unaware or not platform.recipients:
            destinations = [each.destination for each in unaware]
            raised = raise_alerts(platform.warehouse, [alert], destinations, platform.now(), wake_sender=False)
            summary.add(*describe_alerts(raised))
    except PlatformError as error:
        error.others = [*error.others, *send_to_all(unaware, send)]
        raise


if __name__ == "__main__":
    command.main(send_alerts, connect)
