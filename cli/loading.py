"""`brp ingest`. It imports what it needs when it runs, to keep the other commands quick."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from blocks.process import prepare_for_prefect

_TABLE = "For the source table"
_SPELLING = "For a file that could be read two ways"
_STEPS_PER_FILE = 4


def ingest(
    source: Annotated[
        str, typer.Argument(help="ecb, rba, rbnz, bis, ore, table, or a provider mapped in BRP_PROVIDERS.")
    ],
    files: Annotated[
        list[Path] | None, typer.Argument(readable=False, help="With none, the source is downloaded.")
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(
            help="fx_spot, fx_forward, swap_curve, ois_curve, benchmark_rates or property_indices.",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    provider: Annotated[str | None, typer.Option(help="Whose rates they are.", rich_help_panel=_TABLE)] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times that name none: Pacific/Auckland.", rich_help_panel=_TABLE)
    ] = None,
    calendar: Annotated[
        Literal["weekdays", "nz", "sydney", "target"] | None,
        typer.Option(help="The days on which it is published; weekdays by default.", rich_help_panel=_TABLE),
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read 01/02/2026.", rich_help_panel=_SPELLING),
    ] = None,
    decimal_mark: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="How to read 1,234.", rich_help_panel=_SPELLING)
    ] = None,
    daily_rates: Annotated[
        bool,
        typer.Option(
            "--daily-rates", help="Each rate is that day's, though the dates look monthly.", rich_help_panel=_SPELLING
        ),
    ] = False,
    reason: Annotated[str | None, typer.Option(help="Why, for the record.")] = None,
) -> None:
    """Load a source into the warehouse.

    A table of your own is a CSV or workbook headed by a view's column names:

    brp ingest table rates.csv --dataset fx_spot --provider treasury
    """
    options = {"dataset": dataset, "provider": provider, "timezone": timezone, "calendar": calendar}
    spelling = {"day_first": day_first, "decimal_mark": decimal_mark, "daily_rates": daily_rates}

    prepare_for_prefect()
    from blocks.signals import has_server
    from domain.sources.registry import LoadRequest
    from flows.ingest import ingest as flow
    from flows.support import engine
    from tasks.setup import connect, plan_loads

    fields = {"source": source, "files": files or [], "reason": reason}
    request = LoadRequest.model_validate(fields | options | spelling)
    steps = _STEPS_PER_FILE * len(plan_loads(connect(), [request]))
    engine.run(flow if has_server() else flow.fn, steps, sources=[request])
