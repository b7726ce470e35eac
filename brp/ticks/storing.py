"""Stores one batch of ticks, from Kafka or from a file: normalise, validate, flag, store."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl
from pyiceberg.expressions import EqualTo
from pyiceberg.table import Table

from brp.core.settings import Settings
from brp.core.text import counted
from brp.datasets.dataset import Context
from brp.files.cells import Epoch
from brp.ticks import messages, spikes
from brp.ticks.appending import (
    LAG,
    NEWEST,
    append_rejects,
    append_ticks,
    between,
    note_resends,
    offset_properties,
    read_stored,
)
from brp.ticks.feeds import FEEDS, Feed
from brp.ticks.kafka import Messages
from brp.ticks.lake import REJECTS, RESENT, SUSPECT, named_failures
from brp.ticks.messages import read_messages
from brp.ticks.rules import PLACE, normalise_ticks


def topics(settings: Settings) -> dict[str, Feed]:
    return {topic: feed for feed in FEEDS if (topic := getattr(settings, f"kafka_{feed.name}_topic"))}


def describe_batch(counts: Counter[str], is_dry: bool = False) -> str:
    """Say in a line what became of some ticks."""
    new = " and ".join(counted(counts[feed.table], feed.noun) for feed in FEEDS if counts[feed.table])
    suspect = f", {counts['suspect']:,} of them flagged as suspect" if counts["suspect"] else ""
    dropped = counted(counts["repeated"], "resend")
    store, drop, reject = ("Would store", "drop", "reject") if is_dry else ("Stored", "dropped", "rejected")
    return f"{store} {new or 'no ticks'}{suspect}; {drop} {dropped}; {reject} {counts['rejected']:,}"


@dataclass(frozen=True)
class TickStore:
    tables: Mapping[str, Table]
    settings: Settings
    context: Callable[[], Context]
    gate: Callable[[str, pl.DataFrame, Context], None]

    @cached_property
    def schemas(self) -> messages.Schemas:
        return messages.configured_schemas(self.settings)

    def store_messages(self, topic: str, messages: Messages) -> Counter[str]:
        """Store messages together with each partition's next offset, and count the outcomes."""
        feed = topics(self.settings)[topic]
        properties = offset_properties(topic, messages.identity, messages.next_offsets)
        if messages.values:
            lag_seconds = time.time() - messages.last_sent_ms / 1000 if messages.last_sent_ms > 0 else 0
            properties[LAG] = str(max(0, round(lag_seconds)))
        good, bad = self.checked(feed, self._text(feed, topic, messages))
        return self.store(feed, self.flagged(feed, good), bad, properties)

    def has(self, topic: str, messages: Messages) -> bool:
        """Say whether the one message in `messages` is a tick that was stored from the same offset."""
        feed = topics(self.settings)[topic]
        good, _ = normalise_ticks(feed, self._text(feed, topic, messages), self._unit(feed), self.context())
        if good.is_empty():
            return False
        same = [feed.series, "timestamp", feed.price, *PLACE]
        with named_failures():
            parts = read_stored(self.tables[feed.table], EqualTo("timestamp", good["timestamp"][0].isoformat()), same)
            return any(there.join(good, on=same, how="semi").height for there in parts)

    def _text(self, feed: Feed, topic: str, messages: Messages) -> pl.DataFrame:
        return read_messages(feed, messages.values, self.schemas).with_columns(
            origin=pl.lit(topic),
            partition=pl.Series(messages.partitions, dtype=pl.Int64),
            offset=pl.Series(messages.offsets, dtype=pl.Int64),
        )

    def checked(self, feed: Feed, text: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Normalise and validate one batch, and give its good ticks and its rejects."""
        context = self.context()
        good, bad = normalise_ticks(feed, text, self._unit(feed), context)
        if good.height:
            self.gate(feed.table, good, context)
        return good, bad

    def flagged(self, feed: Feed, good: pl.DataFrame) -> pl.DataFrame:
        return _flagged_in_table(feed, self.tables[feed.table], good)

    def store(self, feed: Feed, good: pl.DataFrame, bad: pl.DataFrame, properties: Mapping[str, str]) -> Counter[str]:
        """Store one batch. The rejects go first, because the ticks' commit moves the offsets past them."""
        if bad.height:
            append_rejects(self.tables[REJECTS], bad)
        new = append_ticks(self.tables[feed.table], good, feed, properties)
        if new.height < good.height:
            with named_failures():
                note_resends(self.tables[RESENT], self.tables[feed.table], feed, good)
        return outcomes(feed, good, bad, new)

    def _unit(self, feed: Feed) -> Epoch:
        unit: Epoch = getattr(self.settings, f"kafka_{feed.name}_timestamps")
        return unit


def outcomes(feed: Feed, good: pl.DataFrame, bad: pl.DataFrame, new: pl.DataFrame) -> Counter[str]:
    others = {"suspect": int(new[SUSPECT].sum()), "repeated": good.height - new.height, "rejected": bad.height}
    return Counter({feed.table: new.height, **others})


def _flagged_in_table(feed: Feed, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the column that says whether each tick is suspect.

    The table itself is read for ticks that fill in the past, and if it is of format 1, which kept no recent ticks.
    """
    with named_failures():
        properties = dict(table.refresh().properties)
        if spikes.RECENT not in properties and NEWEST in properties:
            newest = datetime.fromisoformat(properties[NEWEST])
            for there in _around(feed, table, newest, newest):
                properties |= spikes.remembered(feed, properties, spikes.flagged(feed, properties, there))
        if firsts := spikes.behind(feed, properties, rows):
            properties |= spikes.forgetting(properties, firsts)
            first = pl.col(feed.series).replace_strict(firsts, default=None, return_dtype=rows.schema["timestamp"])
            is_near = (pl.col("timestamp") - first).abs() <= spikes.LEVEL_LIFE
            for there in _around(feed, table, min(firsts.values()), max(firsts.values())):
                properties |= spikes.remembered(feed, properties, there.filter(is_near))
    return spikes.flagged(feed, properties, rows)


def _around(feed: Feed, table: Table, first: datetime, last: datetime) -> Iterator[pl.DataFrame]:
    near = between("timestamp", (first - spikes.LEVEL_LIFE).isoformat(), (last + spikes.LEVEL_LIFE).isoformat())
    for rows in read_stored(table, near, (feed.series, "timestamp", feed.price, SUSPECT)):
        yield rows.with_columns(pl.col(SUSPECT).fill_null(False))
