"""`brp release`, `dismiss`, `override` and `approve`."""

import re
from datetime import datetime, timedelta
from typing import Annotated

import typer

from blocks.warehouse import overrides
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from cli.changes import Reason, announce, signing
from cli.options import parse_time, required_pair
from domain.fx.overrides import proposal
from domain.rows import Row, as_text, counted, quoted

Id = Annotated[str, typer.Argument(metavar="ID", callback=lambda text: text.strip().lower(), show_default=False)]
_NEXT = "The next write-back carries this to the consumers' tables."
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def release(hold_id: Id, reason: Reason) -> None:
    """Accept a held rate. `brp show holds` gives the ids."""
    from blocks.warehouse import holds

    with signing(reason) as (platform, session, signed):
        hold = holds.release(session, hold_id, signed)
    print(
        f"Released {counted(hold['rows_held'], 'rate')} from {hold['provider_id']}: {hold['reason']}", _NEXT, sep="\n"
    )
    announce(platform, [hold["dataset"]])


def dismiss(id_: Id, reason: Reason) -> None:
    """Discard a held rate, or withdraw an override."""
    from blocks.warehouse import holds

    with signing(reason) as (platform, session, signed):
        if is_hold := holds.find(session, id_):
            line = f"Dismissed hold {id_}: {holds.dismiss(session, id_, signed)['reason']}"
        else:
            line = f"Withdrew override {id_}: {quoted(overrides.dismiss(session, id_, signed))}"
    print(line)
    announce(platform, [] if is_hold else ["fx_spot"])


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
    base, quote = required_pair(pair)
    with signing(reason) as (_, session, signed):
        wanted = proposal((base, quote), rate, _expiry(expires, signed.at), signed.at)
        id_, against = overrides.propose(session, wanted, signed), _against_served(session, wanted)
    print(f"Proposed override {id_}: {quoted(wanted)}{against}, until {as_text(wanted['expires_at'])}")
    print(f'It takes effect when someone else runs: brp approve {id_} --reason "..."')


def approve(override_id: Id, reason: Reason) -> None:
    """Put someone else's override in force. `brp show overrides` gives the ids."""
    with signing(reason) as (platform, session, signed):
        before = session.rows(query("holds.override"), id=override_id)
        against = _against_served(session, before[0]) if before else ""
        approved = overrides.approve(session, override_id, signed)
    print(f"Approved {quoted(approved)}{against}, until {as_text(approved['expires_at'])}", _NEXT, sep="\n")
    announce(platform, ["fx_spot"])


def _expiry(text: str, now: datetime) -> datetime:
    if length := re.fullmatch(r"([0-9]+) ?([mhd])", text.strip().lower()):
        return now + timedelta(**{_UNITS[length[2]]: min(int(length[1]), 10**5)})
    return parse_time(text)


def _against_served(session: Session, row: Row) -> str:
    served = session.rows(query("holds.served_rate"), base=row["base_currency"], quote=row["quote_currency"])
    return "".join(
        f" ({row['mid_rate'] / r['mid_rate'] - 1:+,.2%} from the served {as_text(r['mid_rate'])})" for r in served
    )


def retract(
    run_id: Annotated[str, typer.Argument(help="A load's id, from `brp show runs`.")],
    reason: Reason,
) -> None:
    """Undo a load. Its rows are kept but no longer count, and the versions that they replaced stand again."""
    from blocks.warehouse import retractions

    with signing(reason) as (platform, session, signed):
        retraction = retractions.retract(session, run_id, reason, signed.by, signed.at)
    print(*retraction.lines(), sep="\n")
    announce(platform, retraction.withdrawn)
