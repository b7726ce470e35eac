"""Compares each source's ticks with the other sources' and with the providers' rates, and serves none in dispute.

The deviations are statistics rather than rates, so floats are precise enough.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl
from pyiceberg.table import Table

from brp.core.errors import Code, PlatformError
from brp.core.settings import Settings
from brp.datasets.cadence import INTRADAY_LIFE
from brp.sources.registry import HEADINGS, TICKS
from brp.sources.source import Document, Source, as_csv
from brp.ticks import feeds
from brp.ticks.feeds import FX, Feed
from brp.ticks.lake import NAMESPACE, open_tables
from brp.ticks.queries import ORDER, each_file
from brp.ticks.rules import INSTANT
from brp.warehouse.schema import query
from brp.warehouse.session import Warehouse

TOLERANCE = 0.001
"""Two prices of one time agree if they are this near, or are within the wider of their spreads."""
_SAME_TIME, _JUDGED_OVER = timedelta(minutes=2), timedelta(minutes=5)
_PAIR, _UNNAMED = FX.series, "unnamed"


@dataclass(frozen=True)
class Comparison:
    series: str
    source: str
    against: str
    """This is another source, or a provider whose rate is a candidate for the board."""
    against_a_provider: bool
    deviation_pct: Decimal
    """This is the median, over the last five minutes in which both had prices."""
    agrees: bool
    compared_at: datetime


def comparisons(
    feed: Feed, table: Table | None, warehouse: Warehouse, now: datetime, origin: str | None = None
) -> list[Comparison]:
    """Compare the sources of a feed's fresh ticks, or of those that came from one `origin`."""
    sides = [name for name in feed.optional if table and name in table.schema().column_names]
    price, spread = pl.col(feed.price).cast(pl.Float64), pl.col("ask") - pl.col("bid") if sides else pl.lit(None)

    def thinned(rows: pl.DataFrame) -> pl.DataFrame:
        rows = (rows.filter(origin=origin) if origin else rows).with_columns(pl.col("source").fill_null(_UNNAMED))
        rows = rows.select(
            "source", "timestamp", series=feed.series, price=price, spread=spread.cast(pl.Float64) / price
        )
        return rows.filter(pl.struct("series", "source", pl.col("timestamp").dt.truncate("5s")).is_last_distinct())

    columns = (feed.series, feed.price, *sides, "timestamp", "source", "origin")
    if (prices := each_file(table, _fresh_from(feed, now), now, columns, thinned)) is None:
        return []
    others = prices.with_columns(against_a_provider=False)
    if feed is FX:
        others = pl.concat([others, _providers_prices(warehouse)], how="diagonal_relaxed")
    return compare(prices, others)


def _fresh_from(feed: Feed, now: datetime) -> datetime:
    return feeds.last_open_minutes(feed, now, INTRADAY_LIFE // timedelta(minutes=1))[-1]


def _providers_prices(warehouse: Warehouse) -> pl.DataFrame:
    """Give the board's candidates, apart from those that were loaded from the ticks themselves."""
    with warehouse.reading() as session:
        rates = session.frame(query("ticks.candidates"), own_provider=TICKS.provider_id)
    price = pl.col("mid_rate").cast(pl.Float64)
    return rates.select(
        series=pl.concat_str("base_currency", "quote_currency"),
        source="provider_id",
        timestamp=pl.col("valid_at").cast(INSTANT),
        price=price,
        spread=(pl.col("ask_rate") - pl.col("bid_rate")).cast(pl.Float64) / price,
        against_a_provider=True,
    )


def compare(prices: pl.DataFrame, others: pl.DataFrame) -> list[Comparison]:
    """Set each of the others' prices beside the price of each source that is nearest to it in time."""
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
    found = (
        paired.filter(pl.col("timestamp") >= pl.max("timestamp").over(key) - _JUDGED_OVER)
        .group_by(key)
        .agg(
            deviation_pct=(100 * deviation.median()).cast(pl.Decimal(18, 4)),
            agrees=deviation.median().abs() <= pl.max_horizontal("spread", "spread_own", TOLERANCE).median(),
            compared_at=pl.max("timestamp"),
        )
    )
    return [Comparison(**row) for row in found.sort(key).to_dicts()]


def disputed(found: Iterable[Comparison]) -> set[tuple[str, str]]:
    """Name each series and source that more of its comparisons contradict than bear out."""
    votes = Counter[tuple[str, str]]()
    for each in found:
        votes[each.series, each.source] += 1 if each.agrees else -1
    return {name for name, balance in votes.items() if balance < 0}


def newest_ticks(settings: Settings, source: Source, warehouse: Warehouse) -> Document:
    """Return each pair's newest fresh tick as a CSV document, to be loaded like any other source.

    Ticks from Kafka come first. If there are only replayed ones, the document has come by hand.
    """
    now, table = settings.clock(), open_tables(settings, create=False).get(FX.table)
    columns, is_live = (
        (_PAIR, "rate", "bid", "ask", *ORDER, "origin", "source"),
        pl.col("origin") == settings.kafka_fx_topic,
    )

    def newest_of(rows: pl.DataFrame, *key: str) -> pl.DataFrame:
        return rows.sort(ORDER).unique(key, keep="last")

    ticks = each_file(
        table, _fresh_from(FX, now), now, columns, lambda rows: newest_of(rows, _PAIR, "source", "origin")
    )
    if ticks is None:
        remedy = "Check that tick_ingest is running: `brp ticks stats`."
        raise PlatformError(Code.NO_FRESH_RATES, "no FX tick is fresh", remedy)
    is_from_kafka = ticks.select(is_live.any()).item()
    if is_from_kafka:  # Whoever can replay a file must not be able to choose between the live sources.
        ticks = ticks.filter(is_live)
    found = comparisons(FX, table, warehouse, now, settings.kafka_fx_topic if is_from_kafka else None)
    # A provider alone cannot put a source out, since the board and the holds judge between providers.
    contested = {(each.series, each.source) for each in found if not (each.agrees or each.against_a_provider)}
    out = pl.DataFrame(list(disputed(found) & contested), dict.fromkeys([_PAIR, "source"], pl.String), orient="row")
    ticks = ticks.with_columns(pl.col("source").fill_null(_UNNAMED)).join(out, on=out.columns, how="anti")
    if ticks.is_empty():
        cause = "the sources of the fresh FX ticks disagree, and nothing shows which is right"
        raise PlatformError(Code.NO_FRESH_RATES, cause, "`brp ticks sources` compares them.")
    rows = newest_of(ticks, _PAIR).select(columns[:5]).rows()
    origin = f"{settings.iceberg_namespace or NAMESPACE}.{FX.table}"
    return Document(
        source, origin, as_csv(HEADINGS, rows), is_download=True, copied_at=now, has_come_by_hand=not is_from_kafka
    )
