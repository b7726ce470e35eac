"""`brp release`, `retract`, `dismiss` and `approve`. Each imports what it needs when it runs."""

from typing import Annotated

import typer

from blocks.warehouse import approvals, overrides
from cli.changes import Desk, Reason, signing
from cli.ordering import apply_order
from cli.overriding import approve_override
from domain.approvals import Request, is_same_person
from domain.errors import Code, PlatformError
from domain.rows import counted, quoted

Id = Annotated[str, typer.Argument(metavar="ID", callback=lambda text: text.strip().lower(), show_default=False)]


def release(hold_id: Id, reason: Reason) -> None:
    """Accept a held rate. `brp show holds` gives the ids."""
    with signing(reason) as desk:
        _release(desk, hold_id)


def retract(
    run_id: Annotated[str, typer.Argument(help="A load's id, from `brp show runs`.")],
    reason: Reason,
) -> None:
    """Undo a load. Its rows are kept but no longer count, and the versions that they replaced stand again."""
    with signing(reason) as desk:
        _retract(desk, run_id.strip().lower())


def dismiss(id_: Id, reason: Reason) -> None:
    """Discard a held rate, withdraw an override, or turn down a change that waits for approval."""
    from blocks.warehouse import holds

    with signing(reason) as desk:
        session, signed = desk.session, desk.terms.signed
        if holds.find(session, id_):
            desk.lines.append(f"Dismissed hold {id_}: {holds.dismiss(session, id_, signed)['reason']}")
        elif request := approvals.find(session, id_):
            approvals.dismiss(session, request, signed)
            desk.lines.append(f"Dismissed {request['kind']} {request['id']}: {request['summary']}")
        else:
            desk.lines.append(f"Withdrew override {id_}: {quoted(overrides.dismiss(session, id_, signed))}")
            desk.changed.add("fx_spot")


def approve(id_: Id, reason: Reason) -> None:
    """Put someone else's override or change in force. `brp show overrides` and `brp show approvals` give the ids."""
    with signing(reason) as desk:
        if not (request := approvals.find(desk.session, id_)):
            approve_override(desk, id_)
            return
        approvals.require_waiting(request)
        if is_same_person(request["requested_by"], desk.terms.signed.by):
            raise PlatformError(Code.SECOND_PERSON_NEEDED, f"{request['requested_by']} proposed this {request['kind']}")
        carry_out = {"release": _release, "retraction": _retract, "order": apply_order}[request["kind"]]
        carry_out(desk, request["subject"], True)


def _release(desk: Desk, hold_id: str, must_wait: bool = False) -> None:
    from blocks.warehouse import holds

    hold = holds.require_releasable(desk.session, hold_id)
    summary = f"{counted(hold['rows_held'], 'rate')} from {hold['provider_id']}: {hold['reason']}"
    if terms := desk.authorise(Request("release", hold_id, summary), must_wait):
        holds.release(desk.session, hold_id, terms.signed)
        desk.lines.append(f"Released {summary}")
        desk.changed.add(hold["dataset"])


def _retract(desk: Desk, run_id: str, must_wait: bool = False) -> None:
    from blocks.warehouse import retractions

    if not (runs := retractions.live_copies(desk.session, run_id)):
        desk.lines.append("Nothing to retract: that load failed, or is retracted already.")
        return
    summary = f"run {run_id}, of {runs[0]['provider_id']} from {runs[0]['origin']}"
    if terms := desk.authorise(Request("retraction", run_id, summary), must_wait):
        retraction = retractions.retract(desk.session, runs, terms)
        desk.lines += retraction.lines()
        desk.changed |= {*retraction.withdrawn, *(hold["dataset"] for hold in retraction.reopened)}
