"""Puts the commands together."""

import typer

from blocks.exits import exiting
from cli import loading, operations, query, show

app = typer.Typer(
    name="brp",
    help="Market rates: load them, look at them, undo a mistake.\n\nThe main job is `python -m flows.fx_writeback`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    operations.up,
    operations.deploy,
    operations.doctor,
    loading.ingest,
    loading.retract,
    query.sql,
    query.ddl,
):
    app.command()(command)
app.add_typer(show.app, name="show")


def main() -> None:
    with exiting():
        app()
