"""`brp ticks`."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brp.adapters.extras import require_extra
from brp.adapters.settings import Settings
from brp.bootstrap import bootstrap
from brp.domain.errors import Code, PlatformError
from brp.domain.rows import Row
from brp.terminal import wording
from brp.ticks.feeds import BONDS, FX
from cli.output import Format, FormatOption, note, print_rows

if TYPE_CHECKING:
    from pyiceberg.table import Table

Days = Annotated[int, typer.Option(min=1, max=36_500, help="How far back to look.")]


def replay(files: Annotated[list[Path], typer.Argument(readable=False, help="JSON Lines, or TrueFX's CSV.")]) -> None:
    """Load ticks from files, by the same path as from Kafka."""
    require_extra("ticks")
    import expectations
    from brp.ticks.lake import open_tables
    from brp.ticks.storing import TickStore

    platform = bootstrap()
    platform.require()
    tables = open_tables(platform.settings, create=True)
    store = TickStore(tables, platform.settings, platform.incoming_context, expectations.check_ticks)
    for file in files:
        counts = store.replay(file)
        print(wording.ticks(counts))
        if counts.total() == counts["rejected"]:
            raise PlatformError(Code.NO_GOOD_ROWS, f"{file} has no good tick", "`brp ticks rejects` gives the reasons.")
        if counts["rejected"]:
            print("`brp ticks rejects` gives the reasons.")


def stats(style: FormatOption = Format.TABLE) -> None:
    """One row: how many are stored and rejected, and each feed's freshness, lag and completeness."""
    settings, tables = _open()
    from brp.ticks import lake, questions

    healths = questions.healths(settings)
    row: Row = {feed.table: questions.count(tables.get(feed.table)) for feed in (FX, BONDS)}
    row["rejected"] = questions.count(tables.get(lake.REJECTS))
    for prefix, feed in (("fx", FX), ("bond", BONDS)):
        for name in ("newest_at", "freshness_seconds", "lag_seconds", "completeness_pct", "status"):
            row[f"{prefix}_{name}"] = getattr(healths.get(feed), name, None)
    print_rows([row], list(row), style, [name for name in row if row[name] is not None])


def rejects(
    limit: Annotated[int, typer.Option(min=1, help="At most this many, newest first.")] = 50,
    style: FormatOption = Format.TABLE,
) -> None:
    """Messages that were rejected, each with its offset or line and its reason."""
    _, tables = _open()
    from brp.ticks import lake, questions

    rows = questions.rejects(tables.get(lake.REJECTS), limit)
    _print(rows, ["feed", "error_code", "reason", "message", "origin", "partition", "offset", "ingested_at"], style)


def volatility(days: Days = 30, style: FormatOption = Format.TABLE) -> None:
    """The standard deviation and the range of each pair's rate, the most volatile first."""
    settings, tables = _open()
    from brp.ticks import questions

    now = settings.clock()
    rows = questions.volatility(tables.get(FX.table), now - timedelta(days), now)
    _print(rows, ["currency_pair", "ticks", "volatility", "min_rate", "max_rate", "avg_rate", "range_pct"], style)


def moves(
    days: Days = 1,
    over: Annotated[float, typer.Option(min=0, help="Per cent.")] = 2,
    style: FormatOption = Format.TABLE,
) -> None:
    """The hours in which a pair moved far, from its first tick to its last."""
    settings, tables = _open()
    from brp.ticks import questions

    now = settings.clock()
    rows = questions.moves(tables.get(FX.table), now - timedelta(days), now, Decimal(str(over)))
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
