"""`brp sql` and `brp ddl`."""

from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from blocks.platform import Platform
from blocks.settings import read_settings
from blocks.targets.table import reference_ddl
from cli.output import Format, FormatOption, print_rows
from cli.reading import reading


class Consumer(StrEnum):
    PAYMENTS = "payments"
    CREDIT = "credit"


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT, such as 'SELECT * FROM market.v_fx_spot_history'.")],
    db: Annotated[Consumer | None, typer.Option(help="Ask a consumer's database, not the warehouse.")] = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query."""
    if db:
        headings, rows = Platform(read_settings()).target(db.value).select(query)
    else:
        with reading() as session:
            headings, rows = session.select(query)
    columns = _distinct(headings)
    print_rows([dict(zip(columns, row, strict=True)) for row in rows], columns, style)


def ddl(db: Annotated[Consumer | None, typer.Argument(help="One database; by default both.")] = None) -> None:
    """Print the reference DDL of the consumers' tables, for their owners to apply."""
    read_settings()  # It refuses a misspelt setting, as every command does.
    print("\n".join(reference_ddl(name.value) for name in ([db] if db else Consumer)), end="")


def _distinct(headings: list[str]) -> list[str]:
    """In lower case, with repeats numbered so that none is lost from JSON."""
    names: Counter[str] = Counter()
    for heading in map(str.lower, headings):
        name = heading
        while name in names:
            names[heading] += 1
            name = f"{heading}_{names[heading]}"
        names[name] = 1
    return list(names)
