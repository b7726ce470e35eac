"""`brp override`, and its approval."""

import re
from datetime import datetime, timedelta
from typing import Annotated

import typer

from brp.adapters.warehouse import overrides
from brp.adapters.warehouse.statements import query
from brp.domain.errors import UsageError
from brp.domain.fx.crosses import Pair
from brp.domain.fx.overrides import proposal
from brp.domain.rows import as_text, quoted
from brp.domain.validation import required_pair
from brp.terminal import wording
from cli.changes import Desk, Reason, signing
from cli.options import parse_time

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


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
        wording.awaiting_approval(id_),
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
