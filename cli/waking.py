"""Tells a Prefect server, if there is one, what a command has changed, so that it is acted on at once."""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

from brp.adapters import process
from brp.adapters.telemetry import current_trace_id
from tasks import signals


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
