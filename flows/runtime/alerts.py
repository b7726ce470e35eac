"""The steps that more than one flow takes to raise the BKBM alert, and to get alerts to their recipients."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from brp.bootstrap import Platform
from brp.core.errors import PlatformError, named
from brp.core.text import Row, counted
from brp.outbox import alerts
from brp.outbox.alerts import describe_alerts
from brp.outbox.messages import Emission, describe_emission
from brp.outbox.recipients import Recipient
from flows.runtime.summary import Summary
from tasks.alerting import find_waiting, raise_alerts, send_pending
from tasks.loading import read_carry_forward_count, record_unfetched_days


def raise_bkbm_alert(platform: Platform, summary: Summary, is_expected: bool) -> tuple[Row, bool]:
    """Count the days without a published BKBM, and raise what is new. Give the count, and whether anything was."""
    warehouse, now = platform.warehouse, platform.now()
    record_unfetched_days(warehouse, is_expected, now)
    alarm = read_carry_forward_count(warehouse)
    missed = counted(alarm["consecutive_carry_forward_days"], "business day")
    summary.add(f"Last published BKBM: {alarm['last_published_on'] or 'none'}. Missed since: {missed}.")
    raised = raise_alerts(warehouse, [alerts.bkbm(alarm)], platform.alert_destinations, now, wake_sender=False)
    summary.add(*describe_alerts(raised))
    return alarm, bool(raised)


def send_waiting(platform: Platform, summary: Summary) -> list[PlatformError]:
    """Send every recipient the alerts that wait for it, and give the failures."""

    def send(recipient: Recipient) -> None:
        sent = send_pending(platform.warehouse, recipient, platform.now).sent
        summary.add(*describe_emission(Emission("alert", recipient.destination, sent, stranded=[])))

    waiting = find_waiting(platform.warehouse, platform.alert_destinations, platform.settings.env, platform.now())
    if not waiting:
        summary.add("No alert is waiting." if platform.recipients else "Alerts have nowhere to go: `brp show alerts`")
    stranded = [each for each in waiting if each not in platform.alert_destinations]
    summary.add(*describe_emission(Emission("alert", None, 0, stranded)))
    return send_to_all([each for each in platform.recipients if each.destination in waiting], send)


def send_to_all(recipients: Sequence[Recipient], send: Callable[[Recipient], None]) -> list[PlatformError]:
    """Send to every recipient at once, so that one that is down delays no other, and give the failures."""
    with ThreadPoolExecutor(len(recipients) or 1) as pool:
        sendings = [pool.submit(copy_context().run, send, recipient) for recipient in recipients]
    return [named(error) for each in sendings if isinstance(error := each.exception(), Exception)]
