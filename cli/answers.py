"""The commands that answer a question or write a file: `convert`, `explain`, `original`, `sql`, `export` and more."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from brp.answers import fx, lineage
from brp.answers.explain import explain_rate
from brp.answers.inquiry import TABLES, table_query
from brp.bootstrap import Platform, bootstrap
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.secrets import safe_to_print
from brp.core.text import counted
from brp.delivery.targets import reference_ddl
from cli.options import AllowStale, AsOf, From, On, Provider, To, asking, day, platform_to_read, reading
from cli.output import Format, FormatOption, note, print_rows

_ORE_MARKET, _ORE_FIXINGS = "ore_market", "ore_fixings"


def convert(
    amount: Annotated[str, typer.Argument(help="Such as 1234.50 or -1,234.50.")],
    from_currency: Annotated[str, typer.Argument(metavar="FROM")],
    to_currency: Annotated[str, typer.Argument(metavar="TO")],
    on: On = None,
    provider: Provider = None,
    allow_stale: AllowStale = False,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Convert an amount at the mid rate, and round it once to the new currency's minor unit."""
    exact, pair = fx.read_amount(amount), (fx.read_currency(from_currency), fx.read_currency(to_currency))
    with asking(as_of) as inquiry:
        row = asdict(fx.convert(inquiry, exact, pair, day(on), provider, allow_stale))
    print_rows([row], list(row), style, [name for name in row if name != "stale_after" or not on])


def explain(
    name: Annotated[list[str], typer.Argument(metavar="NAME", help="Such as NZD/USD, NZD/USD 3M, NZ 2Y or BKBM 3M.")],
    dataset: Annotated[str | None, typer.Option(help="The dataset, if several have that name.")] = None,
    on: On = None,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Trace a rate to its files and lines, who loaded and decided it, its holds, and its write-back and event."""
    with asking(as_of) as inquiry:
        steps = explain_rate(inquiry, " ".join(name), day(on), dataset)
    if style is Format.TABLE:
        print(*(f"{step:<11} {safe_to_print(detail)}" for step, detail in steps), sep="\n")
    else:
        print_rows([step._asdict() for step in steps], ["step", "detail"], style)


def original(
    run_id: Annotated[str, typer.Argument(help="A load's id from `brp show runs`, or a rate's source_version.")],
    out: Annotated[Path | None, typer.Option(help="Where to write it. By default, standard output.")] = None,
) -> None:
    """Give back the bytes that a load read, checked against their SHA-256."""
    if not out and sys.stdout.isatty():
        raise UsageError("a provider's bytes are not printed to a terminal", "Add --out FILE.")
    with platform_to_read(own_first=True).inquiring() as inquiry:
        found = lineage.original(inquiry, run_id)
    if out:
        from brp.answers.exports import write_bytes  # Slow to import.

        write_bytes(found.data, out)
    else:
        sys.stdout.buffer.write(found.data)
    note(f"These {len(found.data):,} bytes are what run {found.run_id} read from {found.origin}.")
    if found.is_masked:
        note(f"They are intact but for a masked secret. As they came, their SHA-256 was {found.source_version}.")
    else:
        note(f"They match their SHA-256, {found.source_version}.")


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


def export(
    what: Annotated[str, typer.Argument(help=", ".join([*TABLES, _ORE_MARKET, _ORE_FIXINGS]) + ".")],
    out: Annotated[Path, typer.Option(help="The file to write. A table's ends in .csv, .parquet or .xlsx.")],
    on: On = None,
    first: From = None,
    last: To = None,
    as_of: AsOf = None,
) -> None:
    """Write a table as CSV, Parquet or a workbook, or write ORE's market data or fixings."""
    from brp.answers import exports  # It imports Polars, which the other commands here never need.

    name = what.strip().lower().replace("-", "_")
    if on and (first or last):
        raise UsageError("--on excludes --from and --to")
    start, end = day(on or first), day(on or last)
    if name == _ORE_MARKET and not on:
        raise UsageError(f"{_ORE_MARKET} is for one date", "Add --on YYYY-MM-DD.")
    if name in (_ORE_MARKET, _ORE_FIXINGS):
        if out.suffix.lower() in (".xlsx", ".xls", ".parquet"):
            raise UsageError(f"{name} is lines of text, and {out.name} would not be", "Name a .txt file.")
        with asking(as_of) as inquiry:
            lines = list(
                exports.market_data(inquiry, on.date())
                if on and name == _ORE_MARKET
                else exports.fixings(inquiry, start, end)
            )
        _require_rows(len(lines), name)
        exports.write_bytes("".join(f"{line}\n" for line in lines).encode(), out)
        count = len(lines)
    else:
        sql, values = table_query(name, start, end)
        exports.require_table_format(out)
        with asking(as_of) as inquiry:
            frame = inquiry.session.frame(sql, **values)
        _require_rows(frame.height, name)
        exports.write_table(frame, out)
        count = frame.height
    print(safe_to_print(f"Wrote {counted(count, 'row')} to {out.absolute()}"))


def schemas(
    name: Annotated[str | None, typer.Argument(help="One event, such as market_rates_updated.")] = None,
) -> None:
    """Print an event's JSON Schema, or one object with all of them by name."""
    folder = (files("brp.delivery") / "schemas").iterdir()
    found = {file.name.removesuffix(".json"): file for file in sorted(folder, key=str) if file.name.endswith(".json")}
    if name and name not in found:
        raise UsageError(f"there is no event called {name}", f"Choose from {', '.join(found)}.")
    every = {event: json.loads(file.read_text("utf-8")) for event, file in found.items()}
    print(json.dumps(every[name] if name else every, indent=2))


def _require_rows(count: int, name: str) -> None:
    if not count:
        raise PlatformError(
            Code.RATE_NOT_FOUND, f"{name} has no rows for those dates", "Nothing was written. Check the dates."
        )
