"""`brp order`: show or change which providers are served."""

from collections import Counter
from typing import Annotated

import typer

from brp.bootstrap import bootstrap
from brp.changes import ordering
from brp.changes.approvals import Proposal
from brp.changes.ordering import OrderChange, Shift, adopt_if_new, read_providers
from brp.core.errors import UsageError
from brp.rates.order import Scope, read_scope
from brp.rates.snapshots import loaded_providers, order_history, read_order
from brp.sources.registry import publishers
from cli.changes import Desk, Reason, signing
from cli.options import reading
from cli.output import Format, FormatOption, print_rows

order = typer.Typer()

DatasetOption = Annotated[str | None, typer.Option(help="Only for this dataset, such as swap_curve.")]
SeriesOption = Annotated[str | None, typer.Option(help="Only for this pair, curve, benchmark or country.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead although it withdraws or moves served rates.")]
AllowJumps = Annotated[bool, typer.Option("--allow-jumps", help="Go ahead although a rate moves past its limit.")]
_COLUMNS = ["dataset", "series", "providers", "set_by", "set_at", "reason"]
_KINDS = ("jumps", "withdrawn", "moves", "added")
_MOST_SHOWN = 12


@order.callback(invoke_without_command=True)
def show(
    context: typer.Context,
    history: Annotated[bool, typer.Option("--history", help="Every order that has been set, newest first.")] = False,
    style: FormatOption = Format.TABLE,
) -> None:
    """Show which providers are served, best first, or change that. `*` stands for all."""
    if not context.invoked_subcommand:
        with reading(own_first=True) as (_, session):
            orders = [row for row in order_history(session) if history or row["is_in_force"]]
        rows = [{name: row[name] for name in _COLUMNS} | {"providers": ",".join(row["providers"])} for row in orders]
        print_rows(rows if history else sorted(rows, key=lambda row: (row["dataset"], row["series"])), _COLUMNS, style)


@order.command("set")
def set_(
    providers: Annotated[str, typer.Argument(metavar="LIST", help="Such as rba,ecb; or '*' to make all equal.")],
    reason: Reason,
    dataset: DatasetOption = None,
    series: SeriesOption = None,
    yes: Yes = False,
    allow_jumps: AllowJumps = False,
) -> None:
    """Set the providers that may be served, best first. It first shows what would change."""

    scope = read_scope(dataset, series, bootstrap().settings.coverage)
    with signing(reason) as desk:
        settings = desk.platform.settings
        adopt_if_new(desk.session, desk.terms)
        listed = {name for names in read_order(desk.session).lists.values() for name in names} - {"*"}
        known = loaded_providers(desk.session) | publishers(settings.providers) | listed
        _propose(desk, OrderChange(scope, read_providers(providers, known), allow_jumps, yes))


@order.command()
def clear(
    reason: Reason,
    dataset: DatasetOption = None,
    series: SeriesOption = None,
    yes: Yes = False,
    allow_jumps: AllowJumps = False,
) -> None:
    """Remove the order of one dataset or one series, which then follows the wider one."""

    scope = read_scope(dataset, series, bootstrap().settings.coverage)
    with signing(reason) as desk:
        if scope == Scope() or scope not in read_order(desk.session).lists:
            raise UsageError("give the --dataset or the --series of an order that `brp order` lists")
        _propose(desk, OrderChange(scope, (), allow_jumps, yes))


def apply_order(desk: Desk, subject: str, must_wait: bool = False, preview: str = "") -> None:
    """Make the change that `subject` describes, or record that it waits for a second person."""

    change = OrderChange.from_json(subject)
    if terms := desk.authorise(
        Proposal("order", subject, f"{change} ({preview})" if preview else str(change)), must_wait
    ):
        shifts = ordering.apply(desk.session, change, terms.policy, terms.signed)
        desk.lines += [*([] if preview else _described(shifts)), f"From now on, {change}."]
        desk.changed |= {shift.dataset for shift in shifts}


def _propose(desk: Desk, change: OrderChange) -> None:
    """Print what a change would do, check that the user's flags allow that, and then apply it."""

    shifts = ordering.preview(desk.session, change, desk.terms.policy, desk.terms.signed.at)
    desk.say_now(*_described(shifts))
    ordering.require_consent(change, shifts)
    apply_order(desk, change.to_json(), preview=_tally(shifts))


def _described(shifts: list[Shift]) -> list[str]:
    """Describe the shifts, the gravest kind first."""
    lines = [f"Effect on the served series: {_tally(shifts)}"]
    for kind in _KINDS:
        some = [shift for shift in shifts if shift.kind == kind]
        lines += [f"  {kind:<9}  {shift.dataset} {shift.series}: {shift.detail}" for shift in some[:_MOST_SHOWN]]
        lines += [f"  {kind:<9}  and {len(some) - _MOST_SHOWN:,} more"] if some[_MOST_SHOWN:] else []
    return lines


def _tally(shifts: list[Shift]) -> str:
    counts = Counter[str](shift.kind for shift in shifts)
    words = {"jumps": "past the limit", "withdrawn": "withdrawn", "moves": "moved", "added": "added"}
    return ", ".join(f"{counts[kind]:,} {words[kind]}" for kind in _KINDS if counts[kind]) or "none"
