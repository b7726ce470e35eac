"""Stores one batch of ticks, from Kafka or from a file: normalise, validate, store."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pyiceberg.table import Table

from brp.adapters import files
from brp.adapters.settings import Settings
from brp.domain.datasets.dataset import Context
from brp.domain.reading.spelling import Epoch
from brp.ticks.appending import LAG, append_rejects, append_ticks, offset_property
from brp.ticks.feeds import BONDS, FX, Feed
from brp.ticks.files import is_json_lines, json_lines, truefx
from brp.ticks.kafka import Messages
from brp.ticks.lake import REJECTS
from brp.ticks.messages import read_messages
from brp.ticks.rules import normalise_ticks


def topics(settings: Settings) -> dict[str, Feed]:
    return {settings.kafka_fx_topic: FX, settings.kafka_bond_topic: BONDS}


@dataclass(frozen=True)
class TickStore:
    tables: Mapping[str, Table]
    settings: Settings
    context: Callable[[], Context]
    gate: Callable[[str, pl.DataFrame, Context], None]

    def store_messages(self, topic: str, messages: Messages) -> tuple[Counter[str], dict[int, int]]:
        """Store messages together with each partition's next offset. Return the outcome counts and those offsets."""
        feed = topics(self.settings)[topic]
        place = pl.DataFrame({"partition": messages.partitions, "offset": messages.offsets})
        next_offsets = dict(place.group_by("partition").agg(pl.last("offset") + 1).rows())
        properties = {offset_property(topic, partition): str(offset) for partition, offset in next_offsets.items()}
        lag_seconds = time.time() - messages.last_sent_ms / 1000 if messages.last_sent_ms > 0 else 0
        properties[LAG] = str(max(0, round(lag_seconds)))
        text = read_messages(feed, messages.values).with_columns(*place, origin=pl.lit(topic))
        return self._store(feed, text, self._unit(feed), properties), next_offsets

    def replay(self, path: Path) -> Counter[str]:
        """Store a file's ticks, and count those that were new, repeated and rejected."""
        data, counts = files.read_file(path), Counter[str]()
        is_json = is_json_lines(data)
        for feed, text in json_lines(data) if is_json else truefx(data):
            text = text.with_columns(origin=pl.lit(files.origin(Path(path.name))), partition=pl.lit(0, pl.Int64))
            counts += self._store(feed, text, self._unit(feed) if is_json else "ms", {})
        return counts

    def _store(self, feed: Feed, text: pl.DataFrame, unit: Epoch, properties: Mapping[str, str]) -> Counter[str]:
        """Normalise, validate and store one batch.

        The rejects are stored first, because the ticks' commit moves the offsets past them.
        """
        context = self.context()
        good, bad = normalise_ticks(feed, text, unit, context)
        if good.height:
            self.gate(feed.table, good, context)
        if bad.height:
            append_rejects(self.tables[REJECTS], bad)
        new = append_ticks(self.tables[feed.table], good, feed.identity, properties)
        return Counter({feed.table: new, "repeated": good.height - new, "rejected": bad.height})

    def _unit(self, feed: Feed) -> Epoch:
        return self.settings.kafka_fx_timestamps if feed is FX else self.settings.kafka_bond_timestamps
