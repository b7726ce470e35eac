"""Replays a file of ticks. The whole file is first set beside the prices that are known, and may be refused."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import polars as pl
from pyiceberg.table import Table

from brp.answers.inquiry import inquiring
from brp.answers.periods import daily_query
from brp.core.text import Row
from brp.files import containers
from brp.ticks import appending, sizes
from brp.ticks.feeds import FX, LONG_WEEKEND, Feed
from brp.ticks.files import Stated, read_ticks
from brp.ticks.lake import SUSPECT
from brp.ticks.queries import each_file
from brp.ticks.storing import TickStore, outcomes
from brp.warehouse.session import Warehouse


@dataclass(frozen=True)
class Replayed:
    counts: Counter[str]
    extents: list[Row]
    """These give each series' times and prices, so that a wrong zone or pair can be seen."""
    unread: list[str]


def replay(
    store: TickStore, warehouse: Warehouse, path: Path, stated: Stated, *, is_dry: bool, allows_jumps: bool
) -> Replayed:
    """Store a file's ticks, unless `is_dry`. With `allows_jumps`, they are not compared with what is known."""
    data, counts = containers.read_file(path), Counter[str]()
    parts, unread = read_ticks(data, path.name, stated)
    place = {"origin": pl.lit(origin_of(path, store.settings.kafka_fx_topic)), "partition": pl.lit(0, pl.Int64)}
    batches = [(feed, *store.checked(feed, text.with_columns(**place))) for feed, text in parts]
    far_hours, spans = {}, list[Row]()
    for feed in dict.fromkeys(feed for feed, _, _ in batches):
        ticks = pl.concat(sizes.prices(feed, good) for its_feed, good, _ in batches if its_feed is feed)
        spans += extents([ticks])
        if ticks.height and not allows_jumps:
            far_hours[feed] = sizes.judge(feed, hours := sizes.by_hour(ticks), _known(store, warehouse, feed, hours))
    for feed, good, bad in batches:
        ticks = store.flagged(feed, good).with_columns(source_version=pl.lit(sha256(data).hexdigest()))
        if feed in far_hours:
            ticks = ticks.with_columns(pl.col(SUSPECT) | sizes.is_in_hours(feed, ticks, far_hours[feed]))
        if is_dry:
            new = appending.without_stored(store.tables[feed.table], feed, ticks.unique(feed.identity))
            counts += outcomes(feed, ticks, bad, new)
        else:
            counts += store.store(feed, ticks, bad, {})
    return Replayed(counts, spans, unread)


def origin_of(path: Path, fx_topic: str) -> str:
    """Give the origin that a file's ticks are stored with. It is the file's name, which must not pass for the topic."""
    origin = containers.origin(Path(path.name))
    return f"./{origin}" if origin == fx_topic else origin


def extents(parts: Iterable[pl.DataFrame]) -> list[Row]:
    """Give each series' count, times and range, from ticks in the form of `sizes.prices`."""
    found = (
        pl.concat(parts)
        .group_by("series")
        .agg(ticks=pl.len(), first=pl.min("time"), last=pl.max("time"), low=pl.min("price"), high=pl.max("price"))
    )
    return found.sort("series").to_dicts()


def _known(store: TickStore, warehouse: Warehouse, feed: Feed, hours: pl.DataFrame) -> pl.DataFrame:
    """Gather the prices that are known of some series near their hours: stored ticks, and each date's served rate."""
    first, last = hours.select(first=pl.min("time"), last=pl.max("time")).row(0)
    known = [hours.clear().select("series", "time", "price", known_as=pl.lit(""))]
    table: Table = store.tables[feed.table]
    columns, around = (feed.series, "timestamp", feed.price), (first - LONG_WEEKEND, last + LONG_WEEKEND)
    if (stored := each_file(table, *around, columns, lambda rows: sizes.by_hour(sizes.prices(feed, rows)))) is not None:
        known.append(stored := stored.select("series", "time", "price", known_as=pl.lit("the stored ticks")))
        if feed is FX:
            known.append(
                stored.with_columns(pl.Series("series", map(feed.inverse, stored["series"])), price=1 / pl.col("price"))
            )
    if feed is FX:
        with inquiring(warehouse, store.settings) as inquiry:
            days = (first - sizes.FURTHEST).date(), (last + sizes.FURTHEST).date()
            for name in hours["series"].unique():
                sql, values = daily_query(inquiry, (name[:3], name[3:]), *days, None)
                rates = inquiry.session.frame(sql, **values)
                known_as = pl.format("{}'s rate", "provider_id")
                known.append(rates.select(series=pl.lit(name), time="valid_at", price="mid_rate", known_as=known_as))
    return pl.concat(each.cast(known[0].schema) for each in known)
