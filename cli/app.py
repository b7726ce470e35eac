"""Puts the commands together."""

from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from brp.adapters.exits import exiting
from brp.domain.datasets.catalogue import DATASETS
from cli import (
    backups,
    closing,
    converting,
    deciding,
    explain,
    exporting,
    loading,
    operations,
    ordering,
    overriding,
    quality,
    query,
    strays,
    ticks,
)
from cli.categorisation import categories, files, maps, models
from cli.console import commands as pages
from cli.plain_stdout import with_plain_stdout
from cli.show import dated, fx, logs

Command = Callable[..., None]

app = typer.Typer(
    name="brp",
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


def _add(panel: str, *commands: Command) -> None:
    for command in commands:
        app.command(rich_help_panel=panel)(with_plain_stdout(command))


def _add_group(panel: str, name: str, summary: str, *commands: Command) -> None:
    group = typer.Typer(help=summary, no_args_is_help=True)
    for command in commands:
        group.command(command.__name__.rstrip("_"))(with_plain_stdout(command))
    app.add_typer(group, name=name, rich_help_panel=panel)


# A negative amount would otherwise be taken for an option.
app.command(rich_help_panel="Look", context_settings={"ignore_unknown_options": True})(
    with_plain_stdout(converting.convert)
)
_add("Look", pages.console, explain.explain, explain.original, query.sql, exporting.export, pages.report, quality.gate)
_add("Load", loading.ingest, deciding.retract)
_add("Decide", deciding.release, deciding.dismiss, overriding.override, deciding.approve, closing.close)
app.add_typer(ordering.order, name="order", rich_help_panel="Decide")
app.add_typer(strays.strays, name="strays", rich_help_panel="Decide")
_add("Operate", operations.up, operations.deploy, operations.worker, operations.doctor, backups.backup, backups.restore)
_add("Operate", quality.config, query.ddl, exporting.schemas)
_add("Extras", files.categorise)
_add_group(
    "Look",
    "show",
    "Show rates, and what the platform has done.",
    fx.fx,
    *(dated.command_for(dataset) for dataset in DATASETS.values() if dataset.period != "instant"),
    *(closing.closes, closing.restatements),
    *(logs.runs, logs.rejects, logs.events, logs.alerts, logs.gaps),
    *(logs.holds, logs.approvals, logs.overrides, logs.quality, logs.breaks),
)
_add_group(
    "Extras",
    "ticks",
    "Tick feeds: replay a file, see their health, and query them.",
    *(ticks.replay, ticks.stats, ticks.rejects, ticks.sql, ticks.bars, ticks.volatility, ticks.moves),
)
_add_group(
    "Extras",
    "categories",
    "Transaction categories: postings, labels, corrections, models and maps.",
    *(categories.list_, files.post, files.label, categories.correct, models.models, models.restore),
    *(models.promote, maps.maps),
)


def main() -> None:
    with exiting():
        app()
