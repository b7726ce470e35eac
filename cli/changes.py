"""What the commands that change a rate have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated

import typer

from brp.adapters.masking import shown
from brp.adapters.platform import Platform
from brp.adapters.warehouse import approvals
from brp.adapters.warehouse.session import Session
from brp.bootstrap import bootstrap
from brp.domain.approvals import Request
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.errors import UsageError
from brp.domain.terms import Terms
from brp.terminal import wording
from cli.waking import wake_prefect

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
    terms: Terms
    say: Callable[[str], None]
    lines: list[str] = field(default_factory=list)
    """These lines are printed once the transaction has committed."""
    changed: set[str] = field(default_factory=set)
    """The write-backs of these datasets are woken once the transaction has committed."""

    def say_now(self, *lines: str) -> None:
        """Print lines that are true whether or not the transaction commits."""
        for line in lines:
            self.say(shown(line))

    def authorise(self, request: Request, must_wait: bool = False) -> Terms | None:
        """Return the terms on which a change may be made now, or record that it awaits approval and return None."""
        if both := approvals.countersign(self.session, request, self.terms.signed):
            return replace(self.terms, signed=both)
        if not (must_wait or self.terms.policy.needs_second_person):
            return self.terms
        id_ = approvals.ask(self.session, request, self.terms.signed)
        self.lines += [
            f"Proposed {request.kind} {id_}: {request.summary}",
            wording.awaiting_approval(id_),
        ]
        return None


def _print(line: str) -> None:
    print(line, flush=True)


@contextmanager
def signing(reason: str, platform: Platform | None = None, say: Callable[[str], None] = _print) -> Iterator[Desk]:
    """Open a transaction. When it has committed, say what was done and wake the write-backs."""
    platform = platform or bootstrap()
    terms = platform.terms(reason)
    with platform.warehouse.writing() as session:
        desk = Desk(platform, session, terms, say)
        yield desk
    written_back = desk.changed if platform.settings.writebacks else {mirror.dataset for mirror in MIRRORS.values()}
    desk.say_now(*desk.lines, *([_NEXT_WRITE_BACK] if desk.changed & written_back else []))
    wake_prefect(desk.changed)
