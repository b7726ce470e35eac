"""Compares each source's ticks with the other sources' and with the providers' rates, and serves none in dispute.

The deviations are statistics rather than rates, so floats are precise enough.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl
from pyiceberg.table import Table

from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.core.text import listed
from brp.datasets.cadence import INTRADAY_LIFE
from brp.files.cells import RATE
from brp.sources.registry import HEADINGS, TICKS
from brp.sources.source import Document, Source, as_csv
from brp.ticks import feeds
from brp.ticks.feeds import FX, Feed
from brp.ticks.lake import namespace_of, open_tables
from brp.ticks.queries import ORDER, each_file
from brp.ticks.rules import INSTANT
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse

TOLERANCE = 0.001
"""Two prices of one time agree if they are this near, or are within the wider of their spreads."""
_SAME_TIME, _JUDGED_OVER = timedelta(minutes=2), timedelta(minutes=5)
_PAIR, _SIDES, _UNNAMED = FX.series, FX.optional, "unnamed"


@dataclass(frozen=True)
class Comparison:
    series: str
    source: str
    against: str
    """This is another source, or a provider whose rate is a candidate for the board."""
    against_a_provider: bool
    deviation_pct: Decimal
    """This is the median, over the five minutes up to the series' newest tick."""
    agrees: bool
    compared_at: datetime


def comparisons(feed: Feed, table: Table | None, warehouse: Warehouse, settings: Settings) -> list[Comparison]:
    """Compare the sources of a feed's fresh ticks."""
    ticks = _fresh_ticks(feed, table, settings)
    return [] if ticks is None else _compared(feed, ticks, warehouse)


def _fresh_ticks(feed: Feed, table: Table | None, settings: Settings) -> pl.DataFrame | None:
    """Read each source's last fresh tick in every five seconds.

    If any is from Kafka, the replayed ones are left out, so that nobody can choose between live sources with a file.
    """

    def thinned(rows: pl.DataFrame) -> pl.DataFrame:
        absent = {name: pl.lit(None, RATE) for name in _SIDES if name not in rows.columns}
        rows = rows.with_columns(pl.col("source").fill_null(_UNNAMED), is_live=pl.col("origin").eq(topic), **absent)
        moment = pl.col("timestamp").dt.truncate("5s")
        return rows.sort(ORDER).filter(pl.struct(feed.series, "source", "is_live", moment).is_last_distinct())

    now, topic = settings.clock(), getattr(settings, f"kafka_{feed.name}_topic") or ""
    sides = [name for name in feed.optional if table and name in table.schema().column_names]
    columns = (feed.series, feed.price, *sides, *ORDER, "source", "origin")
    ticks = each_file(table, _fresh_from(feed, now), now, columns, thinned)
    return None if ticks is None else ticks.filter(pl.col("is_live") == pl.col("is_live").any()).sort(ORDER)


def _compared(feed: Feed, ticks: pl.DataFrame, warehouse: Warehouse) -> list[Comparison]:
    """Compare ticks, with each pair turned the way up that most of them have."""
    names = feed.one_way(
        ticks.group_by(feed.series).len().sort(-pl.col("len").cast(pl.Int64), feed.series)[feed.series]
    )
    turned = {feed.inverse(name): name for name in names if feed.inverse(name) != name}

    def as_prices(rows: pl.DataFrame, is_provider: bool) -> pl.DataFrame:
        price = pl.col(feed.price).cast(pl.Float64)
        return rows.select(
            "source",
            pl.col("timestamp").cast(INSTANT),
            series=pl.col(feed.series).replace(turned),
            price=pl.when(pl.col(feed.series).is_in(list(turned))).then(1 / price).otherwise(price),
            spread=(pl.col("ask") - pl.col("bid")).cast(pl.Float64) / price,
            against_a_provider=is_provider,
        )

    prices = others = as_prices(ticks, False)
    if feed is FX:
        with warehouse.reading() as session:
            rates = session.frame(query("ticks.candidates"), own_provider=TICKS.provider_id)
        others = pl.concat([prices, as_prices(rates.rename({"valid_at": "timestamp"}), True)], how="vertical_relaxed")
    return _paired(prices.drop("against_a_provider"), others)


def _fresh_from(feed: Feed, now: datetime) -> datetime:
    return feeds.last_open_minutes(feed, now, INTRADAY_LIFE // timedelta(minutes=1))[-1]


def _paired(prices: pl.DataFrame, others: pl.DataFrame) -> list[Comparison]:
    """Set each of the others' prices beside the price of each source that is nearest to it in time."""
    recent = prices.group_by("series").agg(since=pl.max("timestamp") - _JUDGED_OVER)
    others = others.join(recent, on="series").filter(pl.col("timestamp") >= pl.col("since"))
    prices = prices.join(recent, on="series").filter(pl.col("timestamp") >= pl.col("since"))
    paired = others.rename({"source": "against"}).join(prices.select("series", "source").unique(), on="series")
    paired = paired.filter((pl.col("source") != pl.col("against")) | pl.col("against_a_provider")).sort("timestamp")
    paired = paired.join_asof(
        prices.sort("timestamp"),
        on="timestamp",
        by=["series", "source"],
        strategy="nearest",
        tolerance=_SAME_TIME,
        suffix="_own",
        check_sortedness=False,
    ).drop_nulls("price_own")
    key, deviation = ["series", "source", "against", "against_a_provider"], pl.col("price_own") / pl.col("price") - 1
    found = paired.group_by(key).agg(
        deviation_pct=(100 * deviation.median()).cast(pl.Decimal(18, 4)),
        agrees=deviation.median().abs() <= pl.max_horizontal("spread", "spread_own", TOLERANCE).median(),
        compared_at=pl.max("timestamp"),
    )
    return [Comparison(**row) for row in found.sort(key).to_dicts()]


def disputed(found: Sequence[Comparison]) -> set[tuple[str, str]]:
    """Name each series and source that another source contradicts, and that most of its comparisons do not bear out.

    A provider alone cannot put a source in dispute, since the board and the holds judge between providers.
    """
    votes = Counter[tuple[str, str]]()
    for each in found:
        votes[each.series, each.source] += 1 if each.agrees else -1
    contested = {(each.series, each.source) for each in found if not (each.agrees or each.against_a_provider)}
    return {name for name in contested if votes[name] < 0}


def newest_ticks(settings: Settings, source: Source, warehouse: Warehouse) -> Document:
    """Return each pair's newest fresh tick that is not disputed, as a CSV document to be loaded like any other source.

    If the ticks were replayed, the document has come by hand.
    """
    if (ticks := _fresh_ticks(FX, open_tables(settings, create=False).get(FX.table), settings)) is None:
        remedy = "Check that tick_ingest is running: `brp ticks stats`."
        raise PlatformError(Code.NO_FRESH_RATES, "no FX tick is fresh", remedy)
    doubted = disputed(_compared(FX, ticks, warehouse))
    either_way = [(name, its_source) for series, its_source in doubted for name in (series, FX.inverse(series))]
    out = pl.DataFrame(either_way, dict.fromkeys([_PAIR, "source"], pl.String), orient="row")
    newest = ticks.join(out, on=out.columns, how="anti").sort(ORDER).unique(_PAIR, keep="last")
    remedy = "`brp ticks sources` compares them."
    if newest.is_empty():
        cause = "the sources of the fresh FX ticks disagree, and nothing shows which is right"
        raise PlatformError(Code.NO_FRESH_RATES, cause, remedy)
    pairs = listed(sorted({series for series, _ in doubted}))
    return Document(
        source,
        f"{namespace_of(settings)}.{FX.table}",
        as_csv(HEADINGS, newest.select(_PAIR, FX.price, *_SIDES, "timestamp").rows()),
        is_download=True,
        copied_at=settings.clock(),
        has_come_by_hand=not newest["is_live"].any(),
        notes=(f"Left out the disputed sources of {pairs}. {remedy}",) if doubted else (),
    )
