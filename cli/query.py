"""`brp sql` and `brp ddl`."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import typer

from brp.adapters.platform import Platform
from brp.adapters.targets.ddl import reference_ddl
from brp.bootstrap import bootstrap
from brp.domain.errors import UsageError
from cli.output import Format, FormatOption, print_rows
from cli.reading import platform_to_read, reading


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT, such as 'SELECT * FROM market.v_fx_spot_history'.")],
    db: Annotated[
        str | None, typer.Option(help="Ask a consumer's database, such as payments, not the warehouse.")
    ] = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query."""
    if db:
        platform = platform_to_read()
        headings, rows = platform.target(_databases(platform, db)[0]).select(query)
    else:
        with reading() as (_, session):
            headings, rows = session.select(query)
    print_answer(headings, rows, style)


def print_answer(headings: list[str], rows: Sequence[Sequence[object]], style: Format) -> None:
    columns = _distinct(headings)
    print_rows([dict(zip(columns, row, strict=True)) for row in rows], columns, style)


def ddl(
    db: Annotated[str | None, typer.Argument(help="One database, such as payments. By default, all.")] = None,
) -> None:
    """Print the reference DDL of the consumers' tables, for their owners to apply."""
    platform = bootstrap()
    print("\n".join(reference_ddl(platform.mirrors.values(), name) for name in _databases(platform, db)), end="")


def _databases(platform: Platform, named: str | None) -> list[str]:
    """List the databases that some write-back delivers to: the one that is named, or else all."""
    known = list(dict.fromkeys(mirror.database for mirror in platform.mirrors.values()))
    if named and named.lower() not in known:
        raise UsageError(f"no write-back delivers to a database called {named}", f"Choose from {', '.join(known)}.")
    return [named.lower()] if named else known


def _distinct(headings: list[str]) -> list[str]:
    """Put headings in lower case and number any repeats, so that no column is lost from JSON."""
    names: Counter[str] = Counter()
    for heading in map(str.lower, headings):
        name = heading
        while name in names:
            names[heading] += 1
            name = f"{heading}_{names[heading]}"
        names[name] = 1
    return list(names)
