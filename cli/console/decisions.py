"""Every decision takes two steps: a review, which tries it and shows its effect, and then its confirmation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from starlette.responses import Response

from brp.answers.closing import Close
from brp.answers.periods import read_period
from brp.changes.decisions import PolicyChange, Refusal, Release
from brp.changes.ledger import waiting_proposals
from brp.changes.ordering import OrderChange, read_providers
from brp.changes.overrides import Resumption, Suspension, read_suspension_name
from brp.changes.path import Change, Chooser, Outcome, is_same_person
from brp.changes.policy import compare, read_policy
from brp.changes.retractions import Retraction
from brp.core.errors import PlatformError, UsageError
from brp.core.text import as_text
from brp.core.vocabulary import EARLIEST, LATEST
from brp.datasets.catalogue import DATASETS
from brp.deciding import approval, dismissal, proposed
from brp.quality import monitoring
from brp.quality.attention import OF_OWN_TABLES, by_load, safe_summary, suspect_holds
from brp.quality.record import configured
from brp.quality.scoring import THRESHOLD, TOLERANCE
from brp.rates.board_store import suspended_names
from brp.rates.order import EVERY, read_scope
from brp.rates.snapshots import order_history
from brp.warehouse.schema import query
from cli.changes import deliver_suspension, stated, submit
from cli.console.people import Notice, Role
from cli.console.visit import Visit
from cli.deciding import as_override, read_expiry
from cli.policy import as_threshold, known_providers

_FIELDS = "action id pair rate bid ask expires name period providers dataset series value back".split()  # noqa: SIM905
"""A review passes these on to its confirmation."""


@dataclass(frozen=True)
class _Action:
    button: str
    read: Callable[[Visit], Change | Chooser]
    """This reads the change from a form's fields."""
    role: Role = Role.OPERATOR


def _ids(visit: Visit) -> list[str]:
    if not (ids := visit.text("id").lower().split()):
        raise UsageError("nothing is chosen", "Go back, and tick at least one.")
    return ids


def _override(visit: Visit) -> Change:
    sides = visit.text("bid") or None, visit.text("ask") or None
    return as_override(visit.text("pair"), visit.text("rate"), visit.text("expires"), visit.platform.now(), sides)


def _order(visit: Visit) -> Change:
    """Read an order. The review stands for the command's --yes and --allow-jumps."""
    platform, text = visit.platform, visit.text("providers")
    scope = read_scope(visit.text("dataset"), visit.text("series"), platform.settings.coverage)
    providers = read_providers(text, known_providers(platform)) if visit.text("action") == "order" else ()
    return OrderChange(scope, providers, allows_jumps=True, is_confirmed=True)


_ACTIONS = {
    "release": _Action("Release", lambda visit: Release(_ids(visit))),
    "dismiss": _Action("Dismiss", lambda visit: dismissal(*_ids(visit))),
    "approve": _Action(
        "Approve", lambda visit: approval(_ids(visit)[0], visit.person.identity, visit.platform.mirrors), Role.APPROVER
    ),
    "retract": _Action("Undo the load", lambda visit: Retraction(_ids(visit)[0])),
    "override": _Action("Override", _override),
    "suspend": _Action("Suspend", lambda visit: Suspension(read_suspension_name(visit.text("name")))),
    "resume": _Action("Resume", lambda visit: Resumption(read_suspension_name(visit.text("name")))),
    "order": _Action("Set the order", _order),
    "clear-order": _Action("Clear the order", _order),
    "policy": _Action("Apply the settings", lambda visit: PolicyChange()),
    "threshold": _Action("Set the threshold", lambda visit: as_threshold(visit.text("name"), visit.text("value"))),
    "close": _Action(
        "Close the period",
        lambda visit: Close(read_period(visit.text("period"), visit.platform.settings.financial_year_end)),
    ),
}


def _action(visit: Visit) -> _Action:
    if not (action := _ACTIONS.get(visit.text("action"))):
        raise UsageError(f"there is no decision called {visit.text('action')}", "Use the buttons on the page.")
    return action


def review(visit: Visit) -> Response:
    """Try a decision in a transaction that is rolled back, and show what it would do or why it cannot be made."""
    action, fields = _action(visit), {name: visit.text(name) for name in _FIELDS if visit.text(name)}
    outcome, refusal, proposal = Outcome([]), None, None
    try:
        if fields["action"] == "override":  # A length of time would otherwise start again at the confirmation.
            fields["expires"] = as_text(read_expiry(visit.text("expires"), visit.platform.now()))
            visit = replace(visit, fields={**visit.fields, **fields})
        if fields["action"] == "approve":  # Anyone may see what it would do, even its proposer.
            with visit.platform.warehouse.reading() as session:
                proposal = next((each for each in waiting_proposals(session) if each.id in _ids(visit)), None)
        chosen = proposed(proposal, visit.platform.mirrors) if proposal else action.read(visit)
        outcome = replace(visit.platform, may_approve=visit.platform.may_approve or bool(proposal)).make(
            chosen, is_dry_run=True
        )
    except PlatformError as error:
        refusal = error
    change, shifts = outcome.change, outcome.effect.shifts if outcome.effect else []
    is_own = bool(proposal and is_same_person(proposal.proposed_by, visit.person.identity))
    return visit.page(
        "review.html",
        action=action,
        fields=fields,
        refusal=refusal,
        outcome=outcome,
        proposal=proposal,
        is_own=is_own,
        is_hidden=bool(change and _is_of_own_table(change) and not visit.person.sees_own_tables),
        is_drastic=any(each.kind == "jumps" for each in shifts) or (isinstance(change, Release) and change.is_drastic),
        may_confirm=visit.person.role >= action.role and not is_own,
        this_review=f"/review?{urlencode(fields | {'back': ''})}",
        back=visit.way_back(),
    )


def _is_of_own_table(change: Change) -> bool:
    kinds = [each.kind for each in change.proposals] if isinstance(change, Refusal) else [change.kind]
    return any(kind in OF_OWN_TABLES for kind in kinds)


def decide(visit: Visit) -> Response:
    """Make a decision, if it is still what its review showed. If it is refused, the review is shown again."""
    lines, action = list[str](), _action(visit)
    visit.person.require(action.role)
    try:
        if not visit.text("reason"):
            raise UsageError("a decision needs a reason", "Say why, for the record.")
        if not visit.text("reviewed"):
            raise UsageError("this has not been confirmed", "Read its effect, and tick the box if there is one.")
        is_suspension = visit.text("action") == "suspend"
        outcome = submit(
            action.read(visit),
            stated(visit.text("reason")),
            visit.platform,
            reviewed=visit.text("reviewed"),
            is_delivered_by_caller=is_suspension,
            say=lines.append,
        )
    except PlatformError as error:
        typed = {name: visit.text(name) for name in (*_FIELDS, "reason")}
        return visit.go_to("/review", Notice(lines, error), **typed)
    failure, back = None, visit.way_back()
    if outcome.change and _is_of_own_table(outcome.change) and not visit.person.sees_own_tables:
        lines = ["That is done."]
    try:
        lines += deliver_suspension(visit.platform) if is_suspension else []
    except PlatformError as error:
        failure = error
    delivered = [mirror for mirror in map(monitoring.mirror_of, sorted(outcome.changed)) if mirror]
    if delivered and not back.startswith("/hold/"):
        back = f"/delivery/{delivered[0].name}"
    return visit.go_to(back, Notice(lines, failure))


def show_decisions(visit: Visit) -> Response:
    with visit.shown.inquiring() as inquiry:
        session = inquiry.session
        loads = by_load(suspect_holds(session))
        changes = visit.paged_query("changes", session, query("show.changes"), first_day=EARLIEST, last_day=LATEST)
        proposals, overrides = waiting_proposals(session), session.rows(query("show.overrides"))
        suspended, settled = (
            suspended_names(session),
            visit.paged_query("settled", session, query("show.settled_holds")),
        )
    return visit.page(
        "decisions.html",
        loads=list(loads.items()),
        proposals=[replace(each, summary=safe_summary(each.kind, each.summary)) for each in proposals],
        in_force=[row for row in overrides if row["status"] == "approved"],
        suspended=suspended,
        changes=replace(
            changes, rows=[row | {"summary": safe_summary(row["kind"], row["summary"])} for row in changes.rows]
        ),
        settled=settled,
    )


def show_policy(visit: Visit) -> Response:
    platform = visit.platform
    with platform.warehouse.reading() as session:
        stored, orders = read_policy(session), [row for row in order_history(session) if row["is_in_force"]]
        thresholds = {key: configured(session, key) for key in (THRESHOLD, TOLERANCE)}
        authors = session.rows(query("policy.authors"), version=stored.version)
        proposals = [row for row in waiting_proposals(session) if row.kind in ("order", "policy", "threshold")]
    return visit.page(
        "policy.html",
        orders=[
            row | {name: "" if row[name] == EVERY else row[name] for name in ("dataset", "series")} for row in orders
        ],
        known=sorted(known_providers(platform)),
        datasets=list(DATASETS),
        thresholds=thresholds,
        version=stored.version,
        authors=authors,
        entries=[{"name": name, "value": entry.text} for name, entry in stored.entries.items()],
        differences=compare(platform.wanted_policy, stored) if stored.version else [],
        proposals=proposals,
    )
