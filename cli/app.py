"""Puts the commands together."""

from collections.abc import Callable

import typer

from blocks.exits import exiting
from cli import categories, deciding, explain, loading, operations, quality, query, show, ticks

app = typer.Typer(
    name="brp",
    help="Market rates: load them, look at them, undo a mistake.\n\nThe main job is `python -m flows.fx_writeback`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(command)


_add("Look", explain.explain, query.sql, quality.report, quality.gate)
_add("Load", loading.ingest, loading.retract)
_add("Decide", deciding.release, deciding.dismiss, deciding.override, deciding.approve)
_add("Operate", operations.up, operations.deploy, operations.doctor, quality.config, query.ddl)
_add("Extras", categories.categorise)
app.add_typer(show.app, name="show", rich_help_panel="Look")
app.add_typer(ticks.app, name="ticks", rich_help_panel="Extras")
app.add_typer(categories.app, name="categories", rich_help_panel="Extras")


def main() -> None:
    with exiting():
        app()
