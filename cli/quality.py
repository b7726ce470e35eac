"""`brp gate` and `brp config`."""

from decimal import Decimal, InvalidOperation
from typing import Annotated

import typer

from brp.adapters.warehouse import quality
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.errors import UsageError
from brp.domain.quality.results import THRESHOLD, TOLERANCE
from brp.domain.quality.scoring import verdict
from cli.changes import signing
from cli.output import Format, FormatOption, print_rows
from cli.reading import reading


def gate(dataset: Annotated[str, typer.Argument(help=f"{', '.join(DATASETS)}, or a registered table.")]) -> None:
    """Exit 1 if consumers of a dataset should halt."""
    with reading() as (platform, session):
        standing = quality.standing(session, dataset.lower(), platform.now())
    print(f"{verdict(standing, platform.settings.unmonitored, platform.now())}.")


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
        with signing(reason.strip()) as desk:
            quality.configure(desk.session, key, _share(value), desk.terms.signed)
    with reading(own_first=True) as (_, session):
        columns, rows = session.table(query("show.config"))
    print_rows(rows, columns, style)


def _share(text: str) -> Decimal:
    try:
        if 0 <= (value := round(Decimal(text), 8)) <= 1:
            return value
    except InvalidOperation:
        pass
    raise UsageError(f"{text} is not a number from 0 to 1")
