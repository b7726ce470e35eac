"""Puts the commands together."""

from collections.abc import Callable

import typer

from blocks.exits import exiting
from cli import deciding, explain, loading, operations, quality, query, show, ticks

app = typer.Typer(
    name="brp",
    help="Market rates: load them, look at them, undo a mistake.\n\nThe main job is `python -m flows.fx_writeback`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Look": [explain.explain, query.sql, quality.report, quality.gate],
    "Load and correct": [
        loading.ingest,
        loading.retract,
        deciding.release,
        deciding.dismiss,
        deciding.override,
        deciding.approve,
    ],
    "Operate": [operations.up, operations.deploy, operations.doctor, quality.config, query.ddl],
}
app.add_typer(show.app, name="show", rich_help_panel="Look")
app.add_typer(ticks.app, name="ticks", rich_help_panel="Extras")
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    with exiting():
        app()
