"""The models, and choosing one."""

import json
from typing import Annotated

import typer

from brp.adapters.warehouse.statements import query
from brp.domain.terms import Signature
from cli.categorisation.access import customers
from cli.changes import Reason
from cli.output import Format, FormatOption, print_rows


def models(style: FormatOption = Format.TABLE) -> None:
    """Every model with its card, the newest first. The first that was not rejected is the champion."""
    with customers() as (_, warehouse), warehouse.reading() as session:
        columns, rows = session.table(query("customers.versions"))
    rows = [row | {"card": json.loads(row["card"])} for row in rows]
    print_rows(rows, columns, style, [name for name in columns if name != "card"])


def restore(version: Annotated[str, typer.Argument(help="An earlier champion, or starter.")], reason: Reason) -> None:
    """Roll back to an earlier model."""
    with customers() as (platform, warehouse), warehouse.writing() as session:
        from brp.categorisation import model_store

        model_store.restore(session, version, Signature(warehouse.identity(), reason, platform.now()))
    print(f"{version} is the champion again.")


def promote(version: Annotated[str, typer.Argument(help="A model that was rejected.")], reason: Reason) -> None:
    """Overrule a contest, and make its challenger the champion."""
    with customers() as (platform, warehouse), warehouse.writing() as session:
        from brp.categorisation import model_store

        model_store.promote(session, version, Signature(warehouse.identity(), reason, platform.now()))
    print(f"{version} is the champion.")
