"""Finds the change that an id means to someone who approves or dismisses it."""

from collections.abc import Callable, Mapping

from brp.answers.closing import Close
from brp.changes import holds, ledger
from brp.changes.decisions import Dismissal, Permit, PolicyChange, Refusal, Release, Threshold
from brp.changes.ledger import RecordedChange
from brp.changes.ordering import OrderChange
from brp.changes.overrides import Override, Resumption, Withdrawal, find_override
from brp.changes.path import Change, Chooser, is_same_person
from brp.changes.retractions import Retraction, TickRetraction
from brp.core.errors import Code, PlatformError, UsageError
from brp.delivery.mirror import AnyMirror
from brp.warehouse.schema import query
from brp.warehouse.session import Session


def approval(id_: str, approver: str, mirrors: Mapping[str, AnyMirror]) -> Chooser:
    """Choose the change that waits under an id: its own, or that of the hold, the load or the override it is about."""

    def choose(session: Session) -> Change:
        proposal = _proposal(session, id_)
        if not proposal and (hold := holds.find(session, id_)):
            remedy = f'To accept its rates, run: brp release {id_} --reason "..."'
            raise UsageError(f"{id_} is a hold, which is {hold.status}, and nobody has proposed to release it", remedy)
        proposal = _still_waiting(session, id_, proposal)
        if is_same_person(proposal.proposed_by, approver):
            raise PlatformError(Code.SECOND_PERSON_NEEDED, f"{proposal.proposed_by} proposed this {proposal.kind}")
        return _from_proposal(session, proposal, mirrors)

    return choose


def dismissal(id_: str, *other_holds: str) -> Chooser:
    """Choose what dismissing an id means: to discard held rates, to refuse a proposal, or to end an override."""

    def choose(session: Session) -> Change:
        proposal = ledger.find_change(session, id_)
        is_waiting = proposal and proposal.status == "waiting"
        if holds.find(session, id_) or holds.open_holds_of(session, id_):
            return Dismissal([id_, *other_holds])
        if not is_waiting and session.rows(query("holds.override"), id=id_):
            return Withdrawal(id_)
        return Refusal([_still_waiting(session, id_, _proposal(session, id_))])

    return choose


def proposed(proposal: RecordedChange, mirrors: Mapping[str, AnyMirror]) -> Chooser:
    return lambda session: _from_proposal(session, proposal, mirrors)


def _from_proposal(session: Session, proposal: RecordedChange, mirrors: Mapping[str, AnyMirror]) -> Change:
    """Make a change again from its proposal."""
    kind, subject = proposal.kind, proposal.subject
    if kind in ("removal", "write-back", "foreign-restore"):
        mirror = mirrors.get(subject.partition(":")[0])
        return Permit(kind, subject, proposal.summary, wakes=(mirror.dataset,) if mirror else ())
    from_subject: dict[str, Callable[[str], Change]] = {
        "load": lambda ids: Release(ids.split()),
        "release": lambda ids: Release(ids.split()),
        "retraction": Retraction,
        "tick retraction": lambda replay: TickRetraction(replay, proposal.summary),
        "override": lambda override_id: Override(find_override(session, override_id)),
        "withdrawal": Withdrawal,
        "resumption": Resumption,
        "order": OrderChange.from_subject,
        "policy": PolicyChange,
        "threshold": Threshold,
        "close": Close.from_subject,
    }
    return from_subject[kind](subject)


def _still_waiting(session: Session, id_: str, found: RecordedChange | None) -> RecordedChange:
    """Give a proposal, or raise if it waits no longer. An override that an earlier format decided has no proposal."""
    if not found:
        raise PlatformError(Code.ALREADY_DECIDED, f"change {id_} is {find_override(session, id_)['status']}")
    ledger.require_status("change", found.id, found.status, "waiting")
    return found


def _proposal(session: Session, id_: str) -> RecordedChange | None:
    """Find a waiting proposal by its own id or by what it is about, or else any change that has the id."""
    ids = {id_, *(hold.id for hold in holds.open_holds_of(session, id_))}
    waiting = ledger.waiting_proposals(session)
    found = [each for each in waiting if each.id == id_] or [each for each in waiting if id_ == each.subject]
    found = found or [each for each in waiting if ids & each.subject_ids]
    return found[0] if found else ledger.find_change(session, id_)
