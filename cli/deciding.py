"""`brp release`, `retract`, `dismiss`, `override` and `approve`."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated

import typer

from brp.changes import approvals, holds, overrides, retractions
from brp.changes.approvals import Proposal, awaiting_approval, is_same_person, require_allowed
from brp.changes.outcomes import describe_retraction
from brp.changes.overrides import proposal
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import Row, as_text, counted, quoted
from brp.core.validation import required_pair
from brp.core.vocabulary import Pair
from brp.warehouse.schema import query
from cli.changes import Desk, Reason, signing
from cli.closing import approve_close
from cli.options import parse_time
from cli.ordering import apply_order
from cli.strays import approve_removal

Id = Annotated[str, typer.Argument(metavar="ID", callback=lambda text: text.strip().lower(), show_default=False)]

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def release(hold_id: Id, reason: Reason) -> None:
    """Accept a held rate. `brp show holds` gives the ids."""
    with signing(reason) as desk:
        release_hold(desk, hold_id)


def retract(
    run_id: Annotated[str, typer.Argument(help="A load's id, from `brp show runs`.")],
    reason: Reason,
) -> None:
    """Undo a load. Its rows are kept but no longer count, and the versions that they replaced stand again."""
    with signing(reason) as desk:
        _retract(desk, run_id.strip().lower())


def dismiss(id_: Id, reason: Reason) -> None:
    """Discard a held rate, withdraw an override, or turn down a change that waits for approval."""
    with signing(reason) as desk:
        dismiss_any(desk, id_)


def approve(id_: Id, reason: Reason) -> None:
    """Put someone else's override or change in force. `brp show overrides` and `brp show approvals` give the ids."""
    with signing(reason) as desk:
        approve_any(desk, id_)


def dismiss_any(desk: Desk, id_: str) -> None:
    """Dismiss the hold, the request or the override that has an id."""

    session, signed = desk.session, desk.terms.signed
    if holds.find(session, id_):
        desk.lines.append(f"Dismissed hold {id_}: {holds.dismiss(session, id_, signed)['reason']}")
    elif (request := approvals.find(session, id_)) and not _is_withdrawal_of(request, id_):
        approvals.settle(session, request, "dismissed", signed)
        desk.lines.append(f"Dismissed {request['kind']} {request['id']}: {request['summary']}")
    else:
        _withdraw(desk, id_)


def approve_any(desk: Desk, id_: str) -> None:
    """Approve the request or the override that has an id."""

    if request := approvals.find(desk.session, id_):
        _approve_request(desk, request)
    elif hold := holds.find(desk.session, id_):
        remedy = f'To accept its rates, run: brp release {id_} --reason "..."'
        raise UsageError(f"{id_} is a hold, which is {hold['status']}, and nobody has proposed to release it", remedy)
    else:
        approve_override(desk, id_)


def _approve_request(desk: Desk, request: Row) -> None:
    require_allowed("request", request["id"], request["status"], "approved")
    if is_same_person(request["requested_by"], desk.terms.signed.by):
        raise PlatformError(Code.SECOND_PERSON_NEEDED, f"{request['requested_by']} proposed this {request['kind']}")
    if request["kind"] == "write-back":
        _allow_write_back(desk, request)
    else:
        carry_out: dict[str, Callable[[Desk, str, bool], None]]
        carry_out = {"release": release_hold, "retraction": _retract, "order": apply_order, "withdrawal": _withdraw}
        carry_out |= {"close": approve_close, "removal": approve_removal}
        carry_out[request["kind"]](desk, request["subject"], True)


def _allow_write_back(desk: Desk, request: Row) -> None:
    """Let a held change through. If the platform raised the request, this person is only the first to sign it."""
    wanted = Proposal("write-back", request["subject"], request["summary"])
    if terms := desk.authorise(wanted):
        for each in approvals.waiting_for(desk.session, wanted.subject):
            approvals.settle(desk.session, each, "approved", terms.signed)
        desk.lines.append(f"Approved: {wanted.summary}. The next run of the write-back makes this change.")


def _is_withdrawal_of(request: Row, override_id: str) -> bool:
    return bool(request["kind"] == "withdrawal" and request["subject"] == override_id)


def _withdraw(desk: Desk, override_id: str, must_wait: bool = False) -> None:
    """Withdraw an override. One that is in force is a served rate, so that may need a second person."""
    override = overrides.require(desk.session, override_id, "dismissed")
    request = Proposal("withdrawal", override_id, f"override {override_id}: {quoted(override)}")
    if override["status"] != "approved":
        overrides.dismiss(desk.session, override_id, desk.terms.signed)
        desk.lines.append(f"Dismissed {request.summary}. It was not in force.")
    elif terms := desk.authorise(request, must_wait):
        overrides.dismiss(desk.session, override_id, terms.signed)
        desk.lines.append(f"Withdrew {request.summary}")
        desk.changed.add("fx_spot")


def release_hold(desk: Desk, hold_id: str, must_wait: bool = False) -> None:

    hold = holds.require_releasable(desk.session, hold_id)
    summary = f"{counted(hold['rows_held'], 'rate')} from {hold['provider_id']}: {hold['reason']}"
    if terms := desk.authorise(Proposal("release", hold_id, summary), must_wait):
        holds.release(desk.session, hold_id, terms.signed)
        desk.lines.append(f"Released {summary}")
        if hold["status"] == "superseded":
            desk.lines.append("Wherever a later load has replaced one of these rates, that later rate still stands.")
        desk.changed.add(hold["dataset"])


def _retract(desk: Desk, run_id: str, must_wait: bool = False) -> None:

    if not (runs := retractions.live_copies(desk.session, run_id)):
        desk.lines.append("Nothing to retract: that load failed, or is retracted already.")
        return
    summary = f"run {run_id}: {retractions.describe(desk.session, runs)}"
    if terms := desk.authorise(Proposal("retraction", run_id, summary), must_wait):
        retraction = retractions.retract(desk.session, runs, terms)
        desk.lines += describe_retraction(retraction)
        desk.changed |= {*retraction.withdrawn, *(hold["dataset"] for hold in retraction.reopened)}


def override(
    pair: Annotated[str, typer.Argument(metavar="BASE/QUOTE", help="Such as NZD/USD. Its inverse follows it.")],
    rate: Annotated[str, typer.Argument(help="Quote units for one base unit.")],
    expires: Annotated[
        str,
        typer.Option(
            "--expires", "--until", metavar="TIME", help="An ISO time with its zone, or 90m, 4h, 2d from now."
        ),
    ],
    reason: Reason,
) -> None:
    """Propose a manual FX rate. It takes effect when someone else runs `brp approve`."""
    wanted = required_pair(pair)
    with signing(reason) as desk:
        propose_override(desk, wanted, rate, expires)


def propose_override(desk: Desk, pair: Pair, rate: str, expires: str) -> None:
    signed = desk.terms.signed
    wanted = proposal(pair, rate, _expiry(expires, signed.at), signed.at)
    id_, against = overrides.propose(desk.session, wanted, signed), overrides.against_served(desk.session, wanted)
    desk.lines += [
        f"Proposed override {id_}: {quoted(wanted)}{against}, until {as_text(wanted['expires_at'])}",
        awaiting_approval(id_),
    ]


def approve_override(desk: Desk, override_id: str) -> None:
    before = desk.session.rows(query("holds.override"), id=override_id)
    against = overrides.against_served(desk.session, before[0]) if before else ""
    approved = overrides.approve(desk.session, override_id, desk.terms.signed)
    desk.lines.append(f"Approved {quoted(approved)}{against}, until {as_text(approved['expires_at'])}")
    desk.changed.add("fx_spot")


def _expiry(text: str, now: datetime) -> datetime:
    """Read an expiry that is either a time or a length from now, such as 4h."""
    if length := re.fullmatch(r"([0-9]+) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)", text.strip().lower()):
        return now + timedelta(**{_UNITS[length[2][0]]: min(int(length[1]), 10**5)})
    try:
        return parse_time(text)
    except UsageError as error:
        raise UsageError(error.cause, f"{error.remedy} Or give a length from now, such as 90m, 4h or 2d.") from None
