"""`brp strays`, which lists and removes the rows that a restore has left behind in the consumers' tables."""

from typing import Annotated

import typer

from brp.bootstrap import Platform, bootstrap
from brp.changes.decisions import Permit
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.text import TargetRow, as_text, counted, listed
from brp.delivery.declared import DeclaredMirror
from brp.delivery.mirror import AnyMirror, subject_of
from brp.delivery.write_back import find_strays
from cli.changes import Reason, submit
from cli.output import Format, FormatOption, note, print_rows

strays = typer.Typer(invoke_without_command=True)


@strays.callback()
def show(context: typer.Context, style: FormatOption = Format.TABLE) -> None:
    """List the rows of the consumers' tables that this warehouse does not serve and did not write, or remove them."""
    if context.invoked_subcommand:
        return
    platform = bootstrap()
    rows = [
        {"table": mirror.table, "row": _described(mirror, row)}
        for mirror in _mirrors(platform).values()
        for row in find_strays(platform.route(mirror))
    ]
    print_rows(rows, ["table", "row"], style)
    note('`brp strays remove TABLE --reason "..."` has them removed.' if rows else "There are none.")


@strays.command()
def remove(
    table: Annotated[str, typer.Argument(help="A table that `brp strays` lists, such as credit.swap_rates_mirror.")],
    reason: Reason,
    matching: Annotated[
        str, typer.Option(metavar="TEXT", help="Only the rows that show this, such as 2026-11-20.")
    ] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Sign for it. Without this, the rows are only shown.")] = False,
) -> None:
    """Sign for the removal of a table's strays. The next write-back removes them, and announces it."""
    platform = bootstrap()
    if not (mirror := _mirrors(platform).get(table.strip().lower())):
        raise UsageError(f"no write-back delivers to {table}", f"Choose from {', '.join(_mirrors(platform))}.")
    found = find_strays(platform.route(mirror))
    if not (rows := [row for row in found if matching.strip().lower() in _described(mirror, row).lower()]):
        print(f"{mirror.table} has no {'such ' * bool(found)}stray row.")
        return
    print_rows([dict(row) for row in rows], list(mirror.columns), Format.TABLE)
    what = f"{counted(len(rows), 'stray row')} of {mirror.table}"
    if not yes:
        raise PlatformError(Code.REMOVAL_UNCONFIRMED, f"nothing was signed for the {what} above")
    summary = f"{what}: {listed((_described(mirror, row) for row in rows), 3)}"
    submit(Permit("removal", subject_of(mirror, rows), summary, wakes=(mirror.dataset,)), reason)


def _mirrors(platform: Platform) -> dict[str, AnyMirror]:
    """Give the built-in write-backs that have a database, by table. A declared one asks before each removal anyway."""
    return {
        mirror.table: mirror
        for mirror in platform.mirrors.values()
        if not (isinstance(mirror, DeclaredMirror) or platform.settings.missing(f"{mirror.database}_dsn"))
    }


def _described(mirror: AnyMirror, row: TargetRow) -> str:
    return " ".join(
        as_text(row[name]) for name in mirror.columns if name not in mirror.stamps and row[name] is not None
    )
