"""`brp ticks`."""

from __future__ import annotations

import re
from dataclasses import fields
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import expectations
from brp.bootstrap import Platform, bootstrap
from brp.core.errors import Code, PlatformError
from brp.core.imports import require_extra
from brp.core.secrets import safe_to_print
from brp.core.text import Row, printable
from brp.ticks.feeds import FEEDS, FX
from cli.answers import print_answer
from cli.changes import DryRun, Reason, submit
from cli.options import AsOf, parse_time
from cli.output import Format, FormatOption, group, note, print_rows

if TYPE_CHECKING:
    from pyiceberg.table import Table

    from brp.ticks.replaying import Replayed

_SERIES_SHOWN = 10
Days = Annotated[int, typer.Option(min=1, max=36_500, help="How far back to look.")]


def _time_or_date(text: str) -> datetime:
    """Read a time with its zone, or a date, which stands for its start in UTC."""
    return parse_time(f"{text}T00:00Z" if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else text)


Series = Annotated[str | None, typer.Argument(help="A pair, an ISIN or an index. By default, every one.")]
Start = Annotated[
    datetime | None,
    typer.Option("--from", parser=_time_or_date, metavar="TIME", help="A time with its zone, or a UTC date."),
]
End = Annotated[
    datetime | None, typer.Option("--to", parser=_time_or_date, metavar="TIME", help="Only before this time.")
]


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
    allow_jumps: Annotated[
        bool, typer.Option("--allow-jumps", help="Store the ticks even if they are far from the known prices.")
    ] = False,
) -> None:
    """Load ticks from files, by the same path as from Kafka."""
    require_extra("ticks")
    from brp.ticks import replaying
    from brp.ticks.files import Stated
    from brp.ticks.lake import open_tables
    from brp.ticks.storing import TickStore

    platform = bootstrap()
    platform.require()
    platform = platform.under_policy()
    tables = open_tables(platform.settings, create=True, is_dry=dry_run)
    store = TickStore(tables, platform.settings, platform.incoming_context, expectations.check_ticks)
    stated = Stated(pair, timezone, day_first, decimal_mark, is_for_several=len(files) > 1)
    for number, file in enumerate(files, 1):
        try:
            done = replaying.replay(store, platform.warehouse, file, stated, is_dry=dry_run, allows_jumps=allow_jumps)
            _report(file, done, dry_run)
        except PlatformError as error:
            if untried := ", ".join(printable(str(each)) for each in files[number:]):
                error.remedy += f" Not tried: {untried}"
            raise error.at(str(file)) from None


def _report(file: Path, done: Replayed, is_dry: bool) -> None:
    """Say what became of a file's ticks, and show their times and prices, so that a wrong zone or pair can be seen."""
    from brp.ticks.storing import describe_batch

    print(safe_to_print(f"{printable(str(file))}: {describe_batch(done.counts, is_dry)}"))
    for line in done.unread:
        print(safe_to_print(line))
    reasons = "A replay keeps them, and " * is_dry + "`brp ticks rejects` gives the reasons."
    if not done.extents:
        raise PlatformError(Code.NO_GOOD_ROWS, f"{file} has no good tick", reasons)
    _print_extents(done.extents)
    if done.counts["rejected"]:
        print(reasons)


def _print_extents(extents: list[Row]) -> None:
    print_rows(extents[:_SERIES_SHOWN], list(extents[0]), Format.TABLE)
    if extents[_SERIES_SHOWN:]:
        print(f"There are {len(extents):,} series in all.")


def retract(
    file: Annotated[Path, typer.Argument(readable=False, help="The file that was replayed, or only its name.")],
    reason: Reason,
    version: Annotated[str | None, typer.Option(help="Which file of that name, by the start of its SHA-256.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Withdraw the ticks that a replayed file brought. A question with an earlier --as-of still has them."""
    require_extra("ticks")
    from brp.ticks.retracting import retraction_of

    platform = bootstrap().under_policy()
    change, extents = retraction_of(platform.settings, file, version)
    _print_extents(extents)
    submit(change, reason, platform, is_dry_run=dry_run)


def stats(style: FormatOption = Format.TABLE) -> None:
    """One row: how many are stored and rejected, and each feed's freshness, lag and completeness."""
    platform, tables = _open()
    from brp.ticks import health, lake, queries

    healths = health.healths(platform.settings, platform.warehouse)
    row: Row = {feed.table: queries.count(tables.get(feed.table)) for feed in FEEDS}
    row["rejected"] = queries.count(tables.get(lake.REJECTS))
    for feed in FEEDS:
        for name in ("newest_at", "freshness_seconds", "lag_seconds", "completeness_pct", "status"):
            row[f"{feed.name}_{name}"] = getattr(healths.get(feed), name, None)
        for name in ("stale_series", "incomplete_series", "disputes", "differences"):
            row[f"{feed.name}_{name}"] = ", ".join(getattr(healths.get(feed), name, ())) or None
    print_rows([row], list(row), style, [name for name in row if row[name] is not None])


def gaps(series: Series = None, start: Start = None, end: End = None, style: FormatOption = Format.TABLE) -> None:
    """Each series' stretches of open market that have no tick. By default, those of the last day."""
    platform, tables = _open()
    from brp.ticks import health

    _print(
        health.gaps(tables, platform.settings, series, (start, end)), ["series", "start", "end", "open_minutes"], style
    )


def sources(style: FormatOption = Format.TABLE) -> None:
    """How far each source's fresh ticks are from the other sources' and from the providers' rates."""
    platform, tables = _open()
    from brp.ticks.agreement import Comparison, comparisons, disputed

    with_sources = (feed for feed in FEEDS if feed.has_sources)
    found = [
        each
        for feed in with_sources
        for each in comparisons(feed, tables.get(feed.table), platform.warehouse, platform.settings)
    ]
    doubted = disputed(found)
    rows = [vars(each) | {"is_disputed": (each.series, each.source) in doubted} for each in found]
    _print(rows, [*(each.name for each in fields(Comparison)), "is_disputed"], style)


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
    start: Start = None,
    end: End = None,
    source: Annotated[str | None, typer.Option(help="Only this source's ticks. By default, every source's.")] = None,
    as_of: AsOf = None,
    style: FormatOption = Format.TABLE,
) -> None:
    """The open, high, low and close of each interval that has a tick. Suspect ticks are left out."""
    _, tables = _open()
    from brp.ticks import queries

    frame = queries.bars(tables, series, every, (start, end), as_of, source)
    _print(frame.to_dicts(), frame.columns, style)


def volatility(days: Days = 30, style: FormatOption = Format.TABLE) -> None:
    """The standard deviation and the range of each pair's rate, the most volatile first."""
    platform, tables = _open()
    from brp.ticks import queries

    now = platform.now()
    rows = queries.volatility(tables.get(FX.table), now - timedelta(days), now)
    _print(rows, ["currency_pair", "ticks", "volatility", "min_rate", "max_rate", "avg_rate", "range_pct"], style)


def moves(
    days: Days = 1,
    over: Annotated[float, typer.Option(min=0, help="Per cent.")] = 2,
    style: FormatOption = Format.TABLE,
) -> None:
    """The hours in which a pair moved far, from its first tick to its last."""
    platform, tables = _open()
    from brp.ticks import queries

    now = platform.now()
    rows = queries.moves(tables.get(FX.table), now - timedelta(days), now, Decimal(str(over)))
    _print(rows, ["currency_pair", "hour", "open_rate", "close_rate", "move_pct"], style)


def _open() -> tuple[Platform, dict[str, Table]]:
    require_extra("ticks")
    from brp.ticks.lake import open_tables

    platform = bootstrap()
    return platform, open_tables(platform.settings, create=False)


def _print(rows: list[Row], columns: list[str], style: Format) -> None:
    print_rows(rows, columns, style)
    if not rows:
        note("There are none.")


ticks = group(
    "Tick feeds: replay a file, see their health, and query them.",
    *(replay, retract, stats, gaps, sources, rejects, sql, bars, volatility, moves),
)
