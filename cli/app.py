"""Puts the commands together. Only the module of the command that is run is imported, which keeps its start short."""

from importlib import import_module, metadata
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from brp.core.imports import Extra, is_installed, lasting_imports
from brp.core.process import exiting
from cli.output import with_plain_stdout

_PANELS = {
    "Look": "convert console explain original sql export report gate show",
    "Load": "ingest map retract",
    "Decide": "release dismiss override suspend resume approve close order policy strays",
    "Operate": "up deploy worker doctor backup restore config ddl schemas",
    "Extras": "categorise ticks categories",
}
_MODULES = {
    "answers": "convert explain original sql export ddl schemas",
    "backups": "backup restore",
    "categorisation": "categorise categories",
    "deciding": "retract release dismiss override suspend resume approve close",
    "loading": "ingest",
    "mapping": "map",
    "operations": "console report gate up deploy worker doctor",
    "policy": "order policy config",
    "show": "show",
    "strays": "strays",
    "ticks": "ticks",
}
"""Each of these modules has a function, or a group of commands, under each name."""
_FUNCTIONS = {"map": "propose_mapping"}
"""These commands' functions have other names, which do not hide Python's own."""
EXTRA_OF: dict[str, Extra] = {"categorise": "categorisation", "ticks": "ticks", "categories": "categorisation"}
"""The help lists these commands only if their extra is installed. Without it they still run, and say how to get it."""
_PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names.split()}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in _PANEL_OF if name not in EXTRA_OF or is_installed(EXTRA_OF[name])]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PANEL_OF:
            # Typer suggests from these.
            self.commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
            return None
        with lasting_imports():
            command = getattr(import_module(f"cli.{_MODULE_OF[cmd_name]}"), _FUNCTIONS.get(cmd_name, cmd_name))
        holder, panel = typer.Typer(add_completion=False), _PANEL_OF[cmd_name]
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=cmd_name, rich_help_panel=panel)
        else:
            settings = {"ignore_unknown_options": cmd_name == "convert"}  # A negative amount is not an option.
            holder.command(cmd_name, rich_help_panel=panel, context_settings=settings)(with_plain_stdout(command))
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(
    name="brp",
    cls=_Commands,
    help="Market rates: load them, look at them, undo a mistake.\n\nThe main job is `python -m flows.fx_writeback`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(metadata.version("bank-risk-platform"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    with exiting():
        app()
