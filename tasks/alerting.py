"""Raises alerts and sends them. Prefect's own record says whether trouble is new, since the warehouse may be down."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from uuid import UUID

from prefect import get_client, task
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.variables import Variable

from brp.core.errors import Code
from brp.outbox import messages
from brp.outbox.alerts import Alert, Condition, Message, bkbm_unchecked, next_step
from brp.outbox.messages import Emission
from brp.outbox.recipients import Recipient
from brp.sources import bkbm_days
from brp.warehouse.session import Warehouse
from tasks.prefect_events import run_tag, wake_alert_sender
from tasks.retries import RETRIED

SILENCE = timedelta(minutes=15)


@task(**RETRIED)
def raise_alerts(
    warehouse: Warehouse,
    news: Sequence[Alert | Condition],
    destinations: Sequence[str],
    now: datetime,
    wake_sender: bool = True,
) -> list[Alert | Condition]:
    """Record the alerts that are new, and give those."""
    raised = messages.raise_alerts(warehouse, news, destinations, now)
    if raised and wake_sender:
        wake_alert_sender()
    return raised


@task(**RETRIED)
def find_waiting(warehouse: Warehouse, destinations: Sequence[str], env: str, now: datetime) -> list[str]:
    """List the destination of each alert that has not been delivered. A corrected one takes over the old one's."""
    waiting = messages.waiting_alerts(warehouse)
    gone = [each for each in waiting if each.startswith(f"{env}:") and each not in destinations]
    if not (gone and destinations):
        return waiting
    messages.hand_over(warehouse, gone, destinations, now)
    return messages.waiting_alerts(warehouse)


@task(**RETRIED)
def send_pending(warehouse: Warehouse, recipient: Recipient, clock: messages.Clock) -> Emission:
    """Send one recipient the alerts that wait for it, oldest first."""
    return messages.send_alerts(warehouse, recipient, clock)


@task(**RETRIED)
def send_directly(recipient: Recipient, alert: Message) -> None:
    """Send one alert without the outbox."""
    recipient.send(alert)


def failed_run(run_id: UUID, env: str) -> Alert:
    """One incident lasts from a deployment's last good run, for as long as its runs fail in the same way."""
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run_id)
        flow = client.read_flow(run.flow_id).name
    state, text = run.state_name, (run.state and run.state.message) or ""
    codes = sorted(set(re.findall("[A-Z][A-Z0-9_]+", text)) & set(Code.__members__))
    good = _last_completed(flow, env, run.deployment_id, before=run.start_time or run.created)
    cause = " ".join((text.partition("Error: ")[2] if codes else text).split())
    incident = f"{flow}:{run.deployment_id}:{_since(good)}:{state}:{','.join(codes)}"
    message = f"The run {run.name} of {flow} ended as {state}. {cause}".strip()
    return Alert("run_failed", incident, message + next_step("brp doctor", f"prefect flow-run logs {run_id}"))


def silence(flow: str, env: str) -> Alert | None:
    good = _last_completed(flow, env)
    if good and good.end_time and datetime.now(UTC) - good.end_time < SILENCE:
        return None
    last = f"The last ended at {good.end_time:%Y-%m-%d %H:%M} UTC." if good else "None is on record."
    minutes = SILENCE // timedelta(minutes=1)
    message = f"No {flow} run has completed for {minutes} minutes. {last}"
    return Alert("writeback_silent", _since(good), message + next_step("brp doctor"))


def unchecked_bkbm(flow: str, env: str) -> Alert | None:
    """Give an alert if no run has checked BKBM since the last business day's check was due."""
    due, good = bkbm_days.last_check_due(datetime.now(UTC)), _last_completed(flow, env)
    return None if good and good.end_time and good.end_time >= due else bkbm_unchecked(due.date())


def _since(good: FlowRun | None) -> str:
    """Name the start of an incident: the last good run or, if Prefect has none, this week.

    Prefect deletes old runs. Without the week, a new incident would be taken for an old one with no good run.
    """
    return str(good.id) if good else f"{datetime.now(UTC):%G-W%V}"


def was_sent_directly(recipient: Recipient, alert: Message) -> bool:
    return bool(Variable.get(_variable(recipient, alert)))


def note_sent_directly(recipient: Recipient, alert: Message) -> None:
    Variable.set(_variable(recipient, alert), alert.idempotency_key[:200], overwrite=True)


def _variable(recipient: Recipient, alert: Message) -> str:
    return f"brp_alerted_{sha256(f'{alert.idempotency_key} {recipient.destination}'.encode()).hexdigest()[:32]}"


def _last_completed(
    flow: str, env: str, deployment: UUID | None = None, before: datetime | None = None
) -> FlowRun | None:
    wanted = {
        "state": {"type": {"any_": ["COMPLETED"]}},
        "tags": {"all_": [run_tag(env)]},
        **({"deployment_id": {"any_": [deployment]}} if deployment else {}),
        **({"start_time": {"before_": before}} if before else {}),
    }
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}),
            flow_run_filter=FlowRunFilter.model_validate(wanted),
            sort=FlowRunSort.START_TIME_DESC,
            limit=1,
        )
    return runs[0] if runs else None
