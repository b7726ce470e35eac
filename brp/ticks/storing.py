"""Stores one batch of ticks, from Kafka or from a file: normalise, validate, flag, store."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import polars as pl
from pyiceberg.expressions import EqualTo, GreaterThanOrEqual
from pyiceberg.table import Table

from brp.adapters import files
from brp.adapters.settings import Settings
from brp.domain.datasets.dataset import Context
from brp.domain.reading.spelling import Epoch
from brp.domain.rows import counted
from brp.ticks import offsets, schemas, spikes
from brp.ticks.appending import LAG, NEWEST, append_rejects, append_ticks, stored
from brp.ticks.feeds import FEEDS, Feed
from brp.ticks.files import read_ticks
from brp.ticks.kafka import Messages
from brp.ticks.lake import REJECTS, SUSPECT, named_failures
from brp.ticks.layouts import Stated
from brp.ticks.messages import read_messages
from brp.ticks.rules import PLACE, normalise_ticks


def topics(settings: Settings) -> dict[str, Feed]:
    return {topic: feed for feed in FEEDS if (topic := getattr(settings, f"kafka_{feed.name}_topic"))}


def described(counts: Counter[str]) -> str:
    """Say in a line what became of some ticks."""
    new = " and ".join(counted(counts[feed.table], feed.noun) for feed in FEEDS if counts[feed.table])
    suspect = f", {counts['suspect']:,} of them flagged as suspect" if counts["suspect"] else ""
    dropped = counted(counts["repeated"], "resend")
    return f"Stored {new or 'no ticks'}{suspect}; dropped {dropped}; rejected {counts['rejected']:,}"


@dataclass(frozen=True)
class TickStore:
    tables: Mapping[str, Table]
    settings: Settings
    context: Callable[[], Context]
    gate: Callable[[str, pl.DataFrame, Context], None]

    @cached_property
    def schemas(self) -> schemas.Schemas:
        return schemas.configured(self.settings)

    def store_messages(self, topic: str, messages: Messages) -> Counter[str]:
        """Store messages together with each partition's next offset, and count the outcomes."""
        feed = topics(self.settings)[topic]
        properties = offsets.as_properties(topic, messages.identity, messages.next_offsets)
        if messages.values:
            lag_seconds = time.time() - messages.last_sent_ms / 1000 if messages.last_sent_ms > 0 else 0
            properties[LAG] = str(max(0, round(lag_seconds)))
        return self._store(feed, self._text(feed, topic, messages), properties)

    def has(self, topic: str, messages: Messages) -> bool:
        """Say whether the one message in `messages` is a tick that was stored from the same offset."""
        feed = topics(self.settings)[topic]
        good, _ = normalise_ticks(feed, self._text(feed, topic, messages), self._unit(feed), self.context())
        if good.is_empty():
            return False
        same = [feed.series, "timestamp", feed.price, *PLACE]
        with named_failures():
            parts = stored(self.tables[feed.table], EqualTo("timestamp", good["timestamp"][0].isoformat()), same)
            return any(there.join(good, on=same, how="semi").height for there in parts)

    def replay(self, path: Path, stated: Stated) -> Counter[str]:
        """Store a file's ticks, and count the outcomes."""
        counts = Counter[str]()
        for feed, text in read_ticks(files.read_file(path), path.name, stated):
            text = text.with_columns(origin=pl.lit(files.origin(Path(path.name))), partition=pl.lit(0, pl.Int64))
            counts += self._store(feed, text, {})
        return counts

    def _text(self, feed: Feed, topic: str, messages: Messages) -> pl.DataFrame:
        return read_messages(feed, messages.values, self.schemas).with_columns(
            origin=pl.lit(topic),
            partition=pl.Series(messages.partitions, dtype=pl.Int64),
            offset=pl.Series(messages.offsets, dtype=pl.Int64),
        )

    def _store(self, feed: Feed, text: pl.DataFrame, properties: Mapping[str, str]) -> Counter[str]:
        """Normalise, validate, flag and store one batch.

        The rejects are stored first, because the ticks' commit moves the offsets past them.
        """
        context, table = self.context(), self.tables[feed.table]
        good, bad = normalise_ticks(feed, text, self._unit(feed), context)
        if good.height:
            self.gate(feed.table, good, context)
        if bad.height:
            append_rejects(self.tables[REJECTS], bad)
        new = append_ticks(table, spikes.flagged(feed, _with_recent_ticks(feed, table), good), feed, properties)
        outcomes = {"suspect": int(new[SUSPECT].sum()), "repeated": good.height - new.height, "rejected": bad.height}
        return Counter({feed.table: new.height, **outcomes})

    def _unit(self, feed: Feed) -> Epoch:
        unit: Epoch = getattr(self.settings, f"kafka_{feed.name}_timestamps")
        return unit


def _with_recent_ticks(feed: Feed, table: Table) -> dict[str, str]:
    """Give a table's properties. One of format 1 has no recent ticks among them, so its last hour is read."""
    with named_failures():
        properties = dict(table.refresh().properties)
        if spikes.RECENT not in properties and NEWEST in properties:
            since = datetime.fromisoformat(properties[NEWEST]) - timedelta(hours=1)
            for rows in stored(table, GreaterThanOrEqual("timestamp", since.isoformat()), feed.identity):
                properties |= spikes.remembered(feed, properties, spikes.flagged(feed, properties, rows))
    return properties
