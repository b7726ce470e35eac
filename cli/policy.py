"""`brp policy`, `brp order` and `brp config`: show or change what decides which rates are served."""

from decimal import Decimal, InvalidOperation
from typing import Annotated

import typer

from brp.bootstrap import Platform, bootstrap
from brp.changes.decisions import PolicyChange, Threshold
from brp.changes.ordering import OrderChange, read_providers
from brp.changes.policy import read_policy
from brp.core.errors import UsageError
from brp.core.text import Row, as_text, minute
from brp.quality.record import configured
from brp.quality.scoring import THRESHOLD, TOLERANCE
from brp.rates.order import read_scope
from brp.rates.snapshots import loaded_providers, order_history, read_order
from brp.sources.registry import mappings_of, publishers
from brp.warehouse.schema import query
from cli.changes import Reason, stated, submit
from cli.options import reading
from cli.output import Format, FormatOption, note, print_rows

order, policy = typer.Typer(), typer.Typer()

DatasetOption = Annotated[str | None, typer.Option(help="Only for this dataset, such as swap_curve.")]
SeriesOption = Annotated[str | None, typer.Option(help="Only for this pair, curve, benchmark or country.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead although it withdraws or moves served rates.")]
AllowJumps = Annotated[bool, typer.Option("--allow-jumps", help="Go ahead although a rate moves past its limit.")]
_COLUMNS = ["dataset", "series", "providers", "set_by", "set_at", "reason"]


@order.callback(invoke_without_command=True)
def show_order(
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
    platform = bootstrap().under_policy()
    scope = read_scope(dataset, series, platform.settings.coverage)
    submit(OrderChange(scope, read_providers(providers, known_providers(platform)), allow_jumps, yes), reason, platform)


def known_providers(platform: Platform) -> set[str]:
    with platform.warehouse.reading() as session:
        named = {name for names in read_order(session).lists.values() for name in names} - {"*"}
        return {*loaded_providers(session), *publishers(platform.settings), *named, *platform.settings.provider_order}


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
    submit(OrderChange(scope, (), allow_jumps, yes), reason)


@policy.callback(invoke_without_command=True)
def show_policy(context: typer.Context, style: FormatOption = Format.TABLE) -> None:
    """Show the policy in force and how the settings differ from it, or propose those differences."""
    if context.invoked_subcommand:
        return
    platform = bootstrap()
    with platform.warehouse.reading() as session:
        stored, orders = read_policy(session), read_order(session).lists
        commanded = {f"order of {scope}": ", ".join(providers) for scope, providers in sorted(orders.items())}
        commanded |= {key: as_text(configured(session, key).normalize()) for key in (THRESHOLD, TOLERANCE)}
        authors = session.rows(query("policy.authors"), version=stored.version)
    wanted = platform.wanted_policy.in_place_of(stored)
    differing, rows = wanted.differences(stored), list[Row]()
    for name in dict.fromkeys([*stored.entries, *wanted.entries]):
        in_force, asked = (each.entries[name].text if name in each.entries else None for each in (stored, wanted))
        rows.append(
            {
                "name": name,
                "in_force": in_force,
                "differs": name in differing,
                "in_settings": asked if name in differing else None,
            }
        )
    rows += [
        {"name": name, "in_force": value, "differs": False, "in_settings": None} for name, value in commanded.items()
    ]
    print_rows(rows, ["name", "in_force", "differs", "in_settings"], style)
    for each in authors:
        note(f"Version {stored.version} was set by {each['set_by']} at {minute(each['written_at'])}: {each['reason']}")
    if platform.wanted_policy.unread:
        note("A file of mappings or of write-backs cannot be read, so it is not compared. `brp doctor` says why.")
    if differing:
        is_adopted = wanted.is_adopted_over(stored)
        note(
            "The next run adopts the settings."
            if is_adopted
            else '`brp policy apply --reason "..."` proposes the differences.'
        )


@policy.command()
def apply(reason: Reason) -> None:
    """Propose the policy that the settings and their files ask for. With the second-person rule off, it is adopted."""
    platform = bootstrap()
    mappings_of(platform.settings).require_sound()  # A faulty file is refused here, with its cause.
    submit(PolicyChange(), reason, platform)


def config(
    key: Annotated[str | None, typer.Argument(help=f"{THRESHOLD} or {TOLERANCE}.")] = None,
    value: Annotated[str | None, typer.Argument(help="From 0 to 1.")] = None,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    style: FormatOption = Format.TABLE,
) -> None:
    """Show every version of the monitor's threshold and tolerance, or add one."""
    if key:
        if key not in (THRESHOLD, TOLERANCE) or not value or not reason.strip():
            raise UsageError(f"give {THRESHOLD} or {TOLERANCE}, a value and --reason")
        submit(as_threshold(key, value), stated(reason), say=note)
    with reading(own_first=True) as (_, session):
        columns, rows = session.table(query("show.config"))
    print_rows(rows, columns, style)


def as_threshold(key: str, text: str) -> Threshold:
    """Read a value for the monitor's threshold or tolerance as it was typed."""
    try:
        if key in (THRESHOLD, TOLERANCE) and 0 <= (value := round(Decimal(text), 8)) <= 1:
            return Threshold(f"{key} {as_text(value.normalize())}")
    except InvalidOperation:
        pass
    raise UsageError(f"{text} is not a number from 0 to 1")
