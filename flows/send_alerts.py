"""Deliver pending alerts to SNS."""

from uuid import UUID

from prefect import flow

from brp.bootstrap import Platform
from brp.core.errors import PlatformError
from brp.outbox.alerts import Alert, describe_alerts
from brp.outbox.messages import as_message, describe_emission
from flows.runtime import command, this_run
from flows.runtime.summary import Summary, summarised
from flows.runtime.this_run import on_guarded_server
from tasks import alerting
from tasks.alerting import raise_alerts, send_directly, send_pending


@on_guarded_server
@flow(name="send_alerts", flow_run_name=this_run.run_name, timeout_seconds=15 * 60, persist_result=False)
def send_alerts(failed_run_id: UUID | None = None, silent_flow: str | None = None, trace_id: str | None = None) -> None:
    """Deliver pending alerts to SNS. Automations pass in what they have seen.

    Args:
        failed_run_id: A flow run that failed, crashed or timed out.
        silent_flow: A flow that has not completed for 15 minutes.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        platform = connect()
        env = platform.settings.env
        if failed_run_id:
            _raise(platform, summary, alerting.failed_run(failed_run_id, env))
        if silent_flow and (alert := alerting.silence(silent_flow, env)):
            _raise(platform, summary, alert)
        idle = "No alert is waiting." if platform.alert_topic.name else "No topic is set: `brp show alerts`"
        summary.add(*describe_emission(send_pending(platform.warehouse, platform.alert_topic, platform.now)) or [idle])


def connect() -> Platform:
    return this_run.connect("alert_topic_arn")


def _raise(platform: Platform, summary: Summary, alert: Alert) -> None:
    """Through the outbox; or, if the warehouse is down, straight to the topic."""
    message = as_message(alert, None, platform.now())
    if alerting.was_sent_directly(message.idempotency_key):
        return
    try:
        raised = raise_alerts(platform.warehouse, [alert], platform.alert_topic, platform.now(), wake_sender=False)
        summary.add(*describe_alerts(raised))
    except PlatformError:
        if platform.alert_topic.name:
            send_directly(platform.alert_topic, message)
            alerting.note_sent_directly(message.idempotency_key)
            summary.add(f"The warehouse is down, so this went straight to the topic: {alert.message}")
        raise


if __name__ == "__main__":
    command.main(send_alerts, connect)
