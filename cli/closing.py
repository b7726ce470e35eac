"""`brp close`, and its approval."""

from datetime import date
from typing import Annotated

import typer

from brp.answers.closing import plan_close, record_close
from brp.answers.periods import Period, period_notes, read_period
from brp.changes.approvals import Proposal
from brp.core.errors import Code, PlatformError
from brp.core.text import as_text, counted
from cli.changes import Desk, Reason, signing


def close(period: Annotated[str, typer.Argument(help="2026-03, 2026-Q1, 2026 or FY2026.")], reason: Reason) -> None:
    """Fix a period's average and end rates as they stand. A later correction then shows as a restatement."""
    with signing(reason) as desk:
        _close(desk, read_period(period, desk.platform.settings.financial_year_end))


def approve_close(desk: Desk, subject: str, must_wait: bool) -> None:
    """Close a period again, as someone else has proposed, if its figures are still those that they saw."""
    name, first_day, last_day, digest = subject.split()
    _close(desk, Period(name, date.fromisoformat(first_day), date.fromisoformat(last_day)), digest, must_wait)


def _close(desk: Desk, period: Period, approved: str | None = None, must_wait: bool = False) -> None:

    closing = plan_close(desk.session, period, desk.terms.signed.at)
    if approved and approved != closing.digest:
        cause = f"the figures of {period.name} have changed since that was proposed"
        raise PlatformError(Code.ALREADY_DECIDED, cause, "Dismiss it, and propose the close again.")
    if closing.changed == []:
        desk.lines.append(f"{period.name} is closed already, and none of its figures has changed.")
        return
    terms = desk.terms
    if closing.changed:  # Figures that others may have booked are changed only as a served rate is.
        subject = f"{period.name} {period.first_day} {period.last_day} {closing.digest}"
        summary = f"{period.name} again, changing or adding {counted(len(closing.changed), 'pair')}"
        if not (agreed := desk.authorise(Proposal("close", subject, summary), must_wait)):
            return
        terms = agreed
    record_close(desk.session, closing, terms.signed)
    again = f" again, changing or adding {len(closing.changed):,} of" if closing.changed else ", with"
    desk.lines.append(
        f"Closed {period.name} ({period.first_day} to {period.last_day}){again} {counted(len(closing.rates), 'pair')}"
    )
    for each in closing.rates:
        if (each.base_currency, each.quote_currency) in desk.platform.settings.required_pairs:
            figures = (
                f"average {as_text(each.average_rate)} over {counted(each.days, 'day')}, end {as_text(each.end_rate)}"
            )
            desk.lines.append(f"  {each.base_currency}/{each.quote_currency}: {figures}, from {each.provider_id}")
    desk.lines += period_notes(closing.rates)
