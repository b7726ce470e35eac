"""Sends a command's change down the path, and tells a Prefect server what has changed, so that it acts at once."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated
from uuid import uuid4

import typer

import expectations
from brp.bootstrap import Platform, bootstrap
from brp.changes.path import Change, Chooser, Outcome
from brp.changes.retractions import TickRetraction
from brp.core import process
from brp.core.errors import UsageError
from brp.core.imports import require_extra
from brp.core.secrets import safe_to_print
from brp.core.telemetry import current_trace_id
from brp.delivery.declared import MIRRORS
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.mirror import AnyMirror
from brp.delivery.write_back import deliver, describe_write_back
from brp.outbox.messages import describe_emission
from tasks import signals

_NEXT_WRITE_BACK = "The next write-back carries this to the consumers' tables."


def stated(reason: str) -> str:
    """Refuse an empty reason, and escape any characters that cannot be stored as UTF-8."""
    if not reason.strip():
        raise UsageError("--reason is empty")
    return reason.strip().encode(errors="backslashreplace").decode()


Reason = Annotated[str, typer.Option(help="Why, for the record.", callback=stated)]

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what this would do, and change nothing.")]


def submit(
    change: Change | Chooser,
    reason: str,
    platform: Platform | None = None,
    *,
    is_dry_run: bool = False,
    reviewed: str | None = None,
    is_delivered_by_caller: bool = False,
    say: Callable[[str], None] = print,
) -> Outcome:
    """Send a change down the path, say what came of it, and wake the write-backs that now have work to do."""
    platform = platform or bootstrap().under_policy()

    def tell(*lines: str) -> None:
        for line in lines:
            say(safe_to_print(line))

    tell(*platform.policy_notice())
    outcome = platform.make(change, reason, reviewed, is_dry_run=is_dry_run, say=tell)
    if is_dry_run:
        waits = ["A second person would have to approve it."] if outcome.proposal_id else []
        tell(*(outcome.effect.lines() if outcome.effect else ()), *waits, "This was a dry run, so nothing was changed.")
        return outcome
    is_delivered = platform.settings.writebacks or outcome.changed & {mirror.dataset for mirror in MIRRORS.values()}
    tell(
        *outcome.lines(),
        *([_NEXT_WRITE_BACK] if outcome.changed and is_delivered and not is_delivered_by_caller else []),
    )
    if isinstance(outcome.change, TickRetraction):
        require_extra("ticks")
        from brp.ticks.retracting import finish_retractions

        tell(*finish_retractions(platform.settings, platform.warehouse))
    wake_prefect(outcome.changed)
    return outcome


def deliver_now(platform: Platform, mirror: AnyMirror) -> list[str]:
    """Run a write-back in this process, and say what it did."""
    platform.require(mirror=mirror)
    written, emission = deliver(platform.route(mirror), expectations.check_view)
    return [*describe_write_back(written, has_bus=bool(emission.destination)), *describe_emission(emission)]


def deliver_suspension(platform: Platform) -> list[str]:
    """Take what has been suspended out of the payments table at once, if this process can reach that."""
    if why := platform.why_no_target(FX_RATES):
        return [f"The next write-back takes it out of {FX_RATES.table}. That cannot be done from here, since {why}."]
    return deliver_now(platform, FX_RATES)


def wake_prefect(datasets: Collection[str], has_alerts: bool = False) -> None:
    if not (datasets or has_alerts):
        return
    from flows.runtime import environment  # Importing `flows` makes a folder.

    environment.prepare_for_prefect()
    events = [(signals.DATA_CHANGED, name) for name in datasets] + [(signals.ALERT_RAISED, signals.ALERTS)] * has_alerts
    if (login := environment.login_in_use()).is_generated:
        _post(str(login.url), str(login.password), events)
    elif environment.may_have_server():
        from tasks.prefect_events import emit  # Slow to import.

        logging.getLogger("EventsWorker").setLevel(logging.ERROR)  # It warns if it is still sending at exit.
        for event, subject in events:
            emit(event, [subject])


def _post(url: str, password: str, events: list[tuple[str, str]]) -> None:
    """Send events to the server of `brp up`, without the seconds that importing Prefect takes.

    A failure is ignored, as Prefect's own client ignores it: the schedules do the same work later.
    """
    import httpx

    shared = {"occurred": datetime.now(UTC).isoformat(), "payload": {"trace_id": current_trace_id()}}
    body = [
        shared | {"id": str(uuid4()), "event": event, "resource": signals.resource(process.env_name(), subject)}
        for event, subject in events
    ]
    user, _, secret = password.partition(":")
    with suppress(httpx.HTTPError):
        httpx.post(f"{url}/events", json=body, auth=(user, secret), trust_env=False, timeout=10)
