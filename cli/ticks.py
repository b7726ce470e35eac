"""`brp ticks`."""

from __future__ import annotations

import re
from collections import Counter
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from brp.bootstrap import bootstrap
from brp.core.errors import Code, PlatformError
from brp.core.imports import require_extra
from brp.core.secrets import safe_to_print
from brp.core.settings import Settings
from brp.core.text import Row, printable
from brp.ticks.feeds import FEEDS, FX
from cli.answers import print_answer
from cli.options import AsOf, parse_time
from cli.output import Format, FormatOption, group, note, print_rows

if TYPE_CHECKING:
    from pyiceberg.table import Table

_SERIES_SHOWN = 10
Days = Annotated[int, typer.Option(min=1, max=36_500, help="How far back to look.")]


def _time_or_date(text: str) -> datetime:
    """Read a time with its zone, or a date, which stands for its start in UTC."""
    return parse_time(f"{text}T00:00Z" if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else text)


def replay(
    files: Annotated[list[Path], typer.Argument(readable=False, help="JSON Lines, or FX quotes as CSV or Parquet.")],
    pair: Annotated[str | None, typer.Option(help="The pair of a file that names none, such as NZD/USD.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times that name none: UTC, Pacific/Auckland, +02:00.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read a date such as 01/02/2026.")
    ] = None,
    decimal_mark: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The mark before the decimals.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the files are read, and store no tick.")] = False,
) -> None:
    """Load ticks from files, by the same path as from Kafka."""
    require_extra("ticks")
    import expectations
    from brp.ticks.files import Stated
    from brp.ticks.lake import open_tables
    from brp.ticks.storing import TickStore

    platform = bootstrap()
    platform.require()
    platform = platform.under_policy()
    tables = open_tables(platform.settings, create=True)
    store = TickStore(tables, platform.settings, platform.incoming_context, expectations.check_ticks)
    stated = Stated(pair, timezone, day_first, decimal_mark, is_for_several=len(files) > 1)
    for number, file in enumerate(files, 1):
        try:
            _report(file, *store.replay(file, stated, dry_run), dry_run)
        except PlatformError as error:
            if untried := ", ".join(printable(str(each)) for each in files[number:]):
                error.remedy += f" Not tried: {untried}"
            raise error.at(str(file)) from None


def _report(file: Path, counts: Counter[str], extents: list[Row], unread: list[str], is_dry: bool) -> None:
    """Say what became of a file's ticks, and show their times and prices, so that a wrong zone or pair can be seen."""
    from brp.ticks.storing import describe_batch

    print(safe_to_print(f"{printable(str(file))}: {describe_batch(counts, is_dry)}"))
    for line in unread:
        print(safe_to_print(line))
    reasons = "A replay keeps them, and " * is_dry + "`brp ticks rejects` gives the reasons."
    if not extents:
        raise PlatformError(Code.NO_GOOD_ROWS, f"{file} has no good tick", reasons)
    print_rows(extents[:_SERIES_SHOWN], list(extents[0]), Format.TABLE)
    if extents[_SERIES_SHOWN:]:
        print(f"There are {len(extents):,} series in all.")
    if counts["rejected"]:
        print(reasons)


def stats(style: FormatOption = Format.TABLE) -> None:
    """One row: how many are stored and rejected, and each feed's freshness, lag and completeness."""
    settings, tables = _open()
    from brp.ticks import lake, queries

    healths = queries.healths(settings)
    row: Row = {feed.table: queries.count(tables.get(feed.table)) for feed in FEEDS}
    row["rejected"] = queries.count(tables.get(lake.REJECTS))
    for feed in FEEDS:
        for name in ("newest_at", "freshness_seconds", "lag_seconds", "completeness_pct", "status"):
            row[f"{feed.name}_{name}"] = getattr(healths.get(feed), name, None)
    print_rows([row], list(row), style, [name for name in row if row[name] is not None])


def rejects(
    limit: Annotated[int, typer.Option(min=1, help="At most this many, newest first.")] = 50,
    style: FormatOption = Format.TABLE,
) -> None:
    """Messages that were rejected, each with its offset or line and its reason."""
    _, tables = _open()
    from brp.ticks import lake, queries

    rows = queries.rejects(tables.get(lake.REJECTS), limit)
    _print(rows, ["feed", "error_code", "reason", "message", "origin", "partition", "offset", "ingested_at"], style)


def sql(
    query: Annotated[str, typer.Argument(help="One SELECT, such as 'SELECT count(*) FROM market_data.fx_rates'.")],
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """Run a read-only query on the tick tables. A condition on `timestamp` limits which files are read."""
    _, tables = _open()
    from brp.ticks import queries

    answer = queries.select(tables, query, as_of)
    print_answer(answer.column_names, list(zip(*(column.to_pylist() for column in answer.columns), strict=True)), style)


def bars(
    series: Annotated[str | None, typer.Argument(help="A pair, an ISIN or an index. By default, every pair.")] = None,
    every: Annotated[str, typer.Option(help="The length of a bar, such as 30s, 5m, 1h or 1d.")] = "1m",
    start: Annotated[
        datetime | None,
        typer.Option("--from", parser=_time_or_date, metavar="TIME", help="A time with its zone, or a UTC date."),
    ] = None,
    end: Annotated[
        datetime | None, typer.Option("--to", parser=_time_or_date, metavar="TIME", help="Only ticks before this time.")
    ] = None,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """The open, high, low and close of each interval that has a tick. Suspect ticks are left out."""
    _, tables = _open()
    from brp.ticks import queries

    frame = queries.bars(tables, series, every, (start, end), as_of)
    _print(frame.to_dicts(), frame.columns, style)


def volatility(days: Days = 30, style: FormatOption = Format.TABLE) -> None:
    """The standard deviation and the range of each pair's rate, the most volatile first."""
    settings, tables = _open()
    from brp.ticks import queries

    now = settings.clock()
    rows = queries.volatility(tables.get(FX.table), now - timedelta(days), now)
    _print(rows, ["currency_pair", "ticks", "volatility", "min_rate", "max_rate", "avg_rate", "range_pct"], style)


def moves(
    days: Days = 1,
    over: Annotated[float, typer.Option(min=0, help="Per cent.")] = 2,
    style: FormatOption = Format.TABLE,
) -> None:
    """The hours in which a pair moved far, from its first tick to its last."""
    settings, tables = _open()
    from brp.ticks import queries

    now = settings.clock()
    rows = queries.moves(tables.get(FX.table), now - timedelta(days), now, Decimal(str(over)))
    _print(rows, ["currency_pair", "hour", "open_rate", "close_rate", "move_pct"], style)


def _open() -> tuple[Settings, dict[str, Table]]:
    require_extra("ticks")
    from brp.ticks.lake import open_tables

    settings = bootstrap().settings
    return settings, open_tables(settings, create=False)


def _print(rows: list[Row], columns: list[str], style: Format) -> None:
    print_rows(rows, columns, style)
    if not rows:
        note("There are none.")


ticks = group(
    "Tick feeds: replay a file, see their health, and query them.",
    *(replay, stats, rejects, sql, bars, volatility, moves),
)
