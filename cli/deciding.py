"""`brp release`, `dismiss`, `retract`, `override`, `suspend`, `resume`, `close` and `approve`."""

import re
from datetime import datetime, timedelta
from typing import Annotated

import typer

from brp.answers.closing import Close
from brp.answers.periods import read_period
from brp.bootstrap import bootstrap
from brp.changes.decisions import Release
from brp.changes.overrides import Override, Resumption, Suspension, read_override, read_suspension_name
from brp.changes.retractions import Retraction
from brp.core.errors import UsageError
from brp.core.secrets import safe_to_print
from brp.core.validation import required_pair
from brp.deciding import approval, dismissal
from cli.changes import DryRun, Reason, deliver_suspension, submit
from cli.options import parse_time

Id = Annotated[str, typer.Argument(metavar="ID", callback=lambda text: text.strip().lower(), show_default=False)]
BoardName = Annotated[str, typer.Argument(metavar="NAME", help="A currency such as GBP, or a pair such as GBP/USD.")]
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def release(id_: Id, reason: Reason, dry_run: DryRun = False) -> None:
    """Accept a held rate, even a dismissed one. `brp show holds` gives the ids, and a load's id means all its holds."""
    submit(Release([id_]), reason, is_dry_run=dry_run)


def dismiss(id_: Id, reason: Reason) -> None:
    """Discard a held rate or all of a load's, withdraw an override, or turn down a change that waits for approval."""
    submit(dismissal(id_), reason)


def retract(
    run_id: Annotated[str, typer.Argument(help="A load's id, from `brp show runs`.")],
    reason: Reason,
    dry_run: DryRun = False,
) -> None:
    """Undo a load, and every other load of the same file.

    Its rows are kept but no longer count, and the versions that they replaced stand again.
    """
    submit(Retraction(run_id.strip().lower()), reason, is_dry_run=dry_run)


def approve(id_: Id, reason: Reason, dry_run: DryRun = False) -> None:
    """Put someone else's change in force. `brp show changes` gives the ids."""
    platform = bootstrap().under_policy()
    submit(approval(id_, platform.identity(), platform.mirrors), reason, platform, is_dry_run=dry_run)


def close(period: Annotated[str, typer.Argument(help="2026-03, 2026-Q1, 2026 or FY2026.")], reason: Reason) -> None:
    """Fix a period's average and end rates as they stand. A later correction then shows as a restatement."""
    submit(Close(read_period(period, bootstrap().settings.financial_year_end)), reason)


def suspend(name: BoardName, reason: Reason) -> None:
    """Take a currency or a pair off the board, and out of the payments table, at once. One person can do this."""
    platform = bootstrap().under_policy()
    submit(Suspension(read_suspension_name(name)), reason, platform, is_delivered_by_caller=True)
    for line in deliver_suspension(platform):
        print(safe_to_print(line))


def resume(name: BoardName, reason: Reason, dry_run: DryRun = False) -> None:
    """Put a suspended currency or pair back on the board."""
    submit(Resumption(read_suspension_name(name)), reason, is_dry_run=dry_run)


def override(
    pair: Annotated[
        str, typer.Argument(metavar="BASE/QUOTE", help="Such as NZD/USD. Its less widely traded currency moves.")
    ],
    rate: Annotated[str, typer.Argument(help="Quote units for one base unit.")],
    expires: Annotated[
        str,
        typer.Option(
            "--expires", "--until", metavar="TIME", help="An ISO time with its zone, or 90m, 4h, 2d from now."
        ),
    ],
    reason: Reason,
    bid: Annotated[str | None, typer.Option(help="With --ask. With neither, it keeps the market's spread.")] = None,
    ask: Annotated[str | None, typer.Option(help="With --bid.")] = None,
) -> None:
    """Propose a manual FX rate. It takes effect when someone else runs `brp approve`."""
    submit(as_override(pair, rate, expires, bootstrap().now(), (bid, ask)), reason)


def as_override(
    pair: str, rate: str, expires: str, now: datetime, sides: tuple[str | None, str | None] = (None, None)
) -> Override:
    """Read an override as it was typed."""
    return Override(read_override(required_pair(pair), rate, sides, read_expiry(expires, now), now))


def read_expiry(text: str, now: datetime) -> datetime:
    """Read an expiry that is either a time or a length from now, such as 4h."""
    if length := re.fullmatch(r"([0-9]+) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)", text.strip().lower()):
        return now + timedelta(**{_UNITS[length[2][0]]: min(int(length[1]), 10**5)})
    try:
        return parse_time(text)
    except UsageError as error:
        raise UsageError(error.cause, f"{error.remedy} Or give a length from now, such as 90m, 4h or 2d.") from None
