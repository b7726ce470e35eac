"""What waits for a decision, and the one form handler that makes every decision, by the commands' own code."""

import re
from collections.abc import Callable

from starlette.responses import Response

from brp.adapters.warehouse import holds, overrides
from brp.adapters.warehouse.statements import query
from brp.domain.errors import PlatformError, UsageError
from brp.domain.validation import required_pair
from brp.services import arrival
from brp.services.answers.inquiry import inquiring
from cli import deciding, overriding
from cli.changes import Desk, signing, stated
from cli.console.visit import Notice, Visit

_MOST_SETTLED = 15
_BY_ID: dict[str, Callable[[Desk, str], None]] = {
    "release": deciding.release_hold,
    "dismiss": deciding.dismiss_any,
    "approve": deciding.approve_any,
}


def show(visit: Visit) -> Response:
    with inquiring(visit.shown) as inquiry:
        session = inquiry.session
        every_hold = session.rows(query("show.holds"), everything=True)
        requests = session.rows(query("show.approvals"), everything=False)
        every_override = session.rows(query("show.overrides"))
        proposed = [row for row in every_override if row["status"] == "proposed"]
        proposed = [row | {"against": overrides.against_served(session, row)} for row in proposed]
    return visit.page(
        "decisions.html",
        holds=[hold for hold in every_hold if hold["status"] == "open"],
        settled=[hold for hold in every_hold if hold["status"] != "open"][:_MOST_SETTLED],
        requests=requests,
        proposed=proposed,
        in_force=[row for row in every_override if row["status"] == "approved"],
    )


def decide(visit: Visit) -> Response:
    lines, action = list[str](), visit.text("action")
    try:
        if not visit.text("reason"):
            raise UsageError("a decision needs a reason", "Say why, for the record.")
        with signing(stated(visit.text("reason")), visit.console.platform, lines.append) as desk:
            _carry_out(desk, visit, action)
    except PlatformError as error:
        return visit.go_to(way_back(visit), Notice(lines, error, typed=visit.fields))
    back = way_back(visit)
    if desk.changed and back == "/decisions" and (mirror := arrival.mirror_of(min(desk.changed))):
        back = f"/delivery/{mirror.dataset}"
    return visit.go_to(back, Notice(lines))


def way_back(visit: Visit) -> str:
    """Give the console's own page that a form asks to return to."""
    back = visit.text("back")
    return back if re.fullmatch(r"/(hold|delivery)/\w+", back, re.ASCII) else "/decisions"


def _carry_out(desk: Desk, visit: Visit, action: str) -> None:
    if action == "override":
        pair = required_pair(visit.text("pair"))
        overriding.propose_override(desk, pair, visit.text("rate"), visit.text("expires"))
    elif action in _BY_ID:
        _require_unchanged(desk, visit)
        _BY_ID[action](desk, visit.text("id"))
    else:
        raise UsageError(f"there is no decision called {action}", "Use the buttons on the page.")


def _require_unchanged(desk: Desk, visit: Visit) -> None:
    """Refuse to decide a hold that has gained rates since its page was shown, as nobody has looked at those."""
    hold = holds.find(desk.session, visit.text("id"))
    if hold and str(hold["rows_held"]) != visit.text("rows_seen"):
        raise UsageError(
            "more rates have joined this hold since its page was shown", "Look at it again, and then decide."
        )
