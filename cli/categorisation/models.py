"""The models, and going back to one."""

import json
from typing import Annotated

import typer

from blocks.identity import who
from blocks.warehouse.decisions import Signature
from blocks.warehouse.statements import query
from cli.categorisation.access import customers
from cli.changes import Reason
from cli.output import Format, FormatOption, print_rows


def models(style: FormatOption = Format.TABLE) -> None:
    """Every model with its card, the newest first. The first that was not rejected is the champion."""
    with customers() as platform, platform.warehouse.reading() as session:
        columns, rows = session.table(query("customers.versions"))
    rows = [row | {"card": json.loads(row["card"])} for row in rows]
    print_rows(rows, columns, style, [name for name in columns if name != "card"])


def restore(version: Annotated[str, typer.Argument(help="An earlier champion, or starter.")], reason: Reason) -> None:
    """Roll back to an earlier model."""
    with customers() as platform, platform.warehouse.writing() as session:
        from blocks.categorisation import models

        models.restore(session, version, Signature(who(platform.settings, session), reason, platform.now()))
    print(f"{version} is the champion again.")
