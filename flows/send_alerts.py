"""Deliver pending alerts to SNS."""

from uuid import UUID

from blocks import run_history
from blocks.platform import Platform
from blocks.warehouse.alerts import as_message
from domain.alerts import Alert
from domain.errors import PlatformError
from flows.support import engine
from flows.support.summary import Summary, summarised
from tasks.alerting import raise_alerts, send_directly, send_pending
from tasks.setup import connect


@engine.platform_flow(timeout_minutes=15, needs=["alert_topic_arn"])
def send_alerts(failed_run_id: UUID | None = None, silent_flow: str | None = None, trace_id: str | None = None) -> None:
    """Deliver pending alerts to SNS. Automations pass in what they have seen.

    Args:
        failed_run_id: A flow run that failed, crashed or timed out.
        silent_flow: A flow that has not completed for 15 minutes.
        trace_id: The trace to continue. An automation passes that of the run which started it.
    """
    with summarised(trace_id) as summary:
        platform = connect(needs=["alert_topic_arn"])
        env = platform.settings.env
        if failed_run_id:
            _raise(platform, summary, run_history.failed_run(failed_run_id, env))
        if silent_flow and (alert := run_history.silence(silent_flow, env)):
            _raise(platform, summary, alert)
        idle = "No alert is waiting." if platform.outlet("alert_topic_arn") else "No topic is set: `brp show alerts`"
        summary.add(*send_pending(platform).lines() or [idle])


def _raise(platform: Platform, summary: Summary, alert: Alert) -> None:
    """Through the outbox; or, if the warehouse is down, straight to the topic."""
    message = as_message(alert, None, platform.now())
    if run_history.was_sent_directly(message.idempotency_key):
        return
    try:
        summary.add(*raise_alerts(platform, [alert], wake_sender=False))
    except PlatformError:
        if platform.outlet("alert_topic_arn"):
            send_directly(platform, message)
            run_history.note_sent_directly(message.idempotency_key)
            summary.add(f"The warehouse is down, so this went straight to the topic: {alert.message}")
        raise


if __name__ == "__main__":
    engine.main(send_alerts)
