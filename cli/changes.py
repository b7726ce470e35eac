"""What the commands that change a rate have in common."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated
from uuid import uuid4

import typer

from brp.bootstrap import Platform, bootstrap
from brp.changes import approvals
from brp.changes.approvals import ChangeContext, Proposal, awaiting_approval
from brp.core import process
from brp.core.errors import UsageError
from brp.core.secrets import safe_to_print
from brp.core.telemetry import current_trace_id
from brp.delivery.declared import MIRRORS
from brp.warehouse.session import Session
from tasks import signals

_NEXT_WRITE_BACK = "The next write-back carries this to the consumers' tables."


def stated(reason: str) -> str:
    """Refuse an empty reason, and escape any characters that cannot be stored as UTF-8."""
    if not reason.strip():
        raise UsageError("--reason is empty")
    return reason.strip().encode(errors="backslashreplace").decode()


Reason = Annotated[str, typer.Option(help="Why, for the record.", callback=stated)]


@dataclass
class Desk:
    """A desk is one open transaction, in the name of whoever is running the command."""

    platform: Platform
    session: Session
    terms: ChangeContext
    say: Callable[[str], None]
    lines: list[str] = field(default_factory=list)
    """These lines are printed once the transaction has committed."""
    changed: set[str] = field(default_factory=set)
    """The write-backs of these datasets are woken once the transaction has committed."""

    def say_now(self, *lines: str) -> None:
        """Print lines that are true whether or not the transaction commits."""
        for line in lines:
            self.say(safe_to_print(line))

    def authorise(self, request: Proposal, must_wait: bool = False) -> ChangeContext | None:
        """Return the terms on which a change may be made now, or record that it awaits approval and return None."""
        if both := approvals.countersign(self.session, request, self.terms.signed):
            return replace(self.terms, signed=both)
        if not (must_wait or self.terms.policy.needs_second_person):
            return self.terms
        id_ = approvals.ask(self.session, request, self.terms.signed)
        self.lines += [
            f"Proposed {request.kind} {id_}: {request.summary}",
            awaiting_approval(id_),
        ]
        return None


def _print(line: str) -> None:
    print(line, flush=True)


@contextmanager
def signing(reason: str, platform: Platform | None = None, say: Callable[[str], None] = _print) -> Iterator[Desk]:
    """Open a transaction. When it has committed, say what was done and wake the write-backs."""
    platform = platform or bootstrap()
    terms = platform.change_context(reason)
    with platform.warehouse.writing() as session:
        desk = Desk(platform, session, terms, say)
        yield desk
    written_back = desk.changed if platform.settings.writebacks else {mirror.dataset for mirror in MIRRORS.values()}
    desk.say_now(*desk.lines, *([_NEXT_WRITE_BACK] if desk.changed & written_back else []))
    wake_prefect(desk.changed)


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
