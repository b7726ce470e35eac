"""One micro-batch: normalise, validate, store. Import this only once the extra `ticks` is known to be there.

These are not Prefect tasks, of which a consumer would make twenty thousand a day.
"""

import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import polars as pl
from pyiceberg.table import Table

from blocks import files
from blocks.platform import Platform
from blocks.settings import Settings
from blocks.ticks import upkeep
from blocks.ticks.appending import LAG, append_rejects, append_ticks, offset_property
from blocks.ticks.kafka import Messages
from blocks.ticks.lake import REJECTS
from domain.reading.spelling import Epoch
from domain.ticks.feeds import BONDS, FX, Feed
from domain.ticks.files import is_json_lines, json_lines, truefx
from domain.ticks.messages import read_messages
from domain.ticks.rules import normalise_ticks
from expectations.gate import check
from expectations.ticks import SUITES
from tasks.loading import rule_context
from tasks.step import retried

Tables = Mapping[str, Table]


def topics(settings: Settings) -> dict[str, Feed]:
    return {settings.kafka_fx_topic: FX, settings.kafka_bond_topic: BONDS}


def store_messages(
    platform: Platform, tables: Tables, topic: str, messages: Messages
) -> tuple[Counter[str], dict[int, int]]:
    """What became of them, and each partition's next offset, which is committed with them."""
    feed = topics(platform.settings)[topic]
    place = pl.DataFrame({"partition": messages.partitions, "offset": messages.offsets})
    next_offsets = dict(place.group_by("partition").agg(pl.last("offset") + 1).rows())
    properties = {offset_property(topic, partition): str(offset) for partition, offset in next_offsets.items()}
    properties[LAG] = str(max(0, round(time.time() - messages.last_sent_ms / 1000)) if messages.last_sent_ms > 0 else 0)
    text = read_messages(feed, messages.values).with_columns(*place, origin=pl.lit(topic))
    return _store(platform, tables, feed, text, _unit(platform.settings, feed), properties), next_offsets


def replay(platform: Platform, tables: Tables, path: Path) -> Counter[str]:
    data, counts = files.read_file(path), Counter[str]()
    is_json = is_json_lines(data)
    for feed, text in json_lines(data) if is_json else truefx(data):
        text = text.with_columns(origin=pl.lit(files.origin(Path(path.name))), partition=pl.lit(0, pl.Int64))
        counts += _store(platform, tables, feed, text, _unit(platform.settings, feed) if is_json else "ms", {})
    return counts


def tidy_up(tables: Tables) -> None:
    """What cannot wait for the daily maintenance, since each commit leaves a file and a snapshot."""
    for table in tables.values():
        retried(upkeep.compact, table, 20)
        retried(upkeep.expire_snapshots, table)


def _store(
    platform: Platform, tables: Tables, feed: Feed, text: pl.DataFrame, unit: Epoch, properties: Mapping[str, str]
) -> Counter[str]:
    """The rejects go first: the offsets that pass them are committed with the ticks."""
    context = rule_context(platform)
    good, bad = normalise_ticks(feed, text, unit, context)
    if good.height:
        check(feed.table, SUITES[feed], good, context)
    if bad.height:
        retried(append_rejects, tables[REJECTS], bad)
    new = retried(append_ticks, tables[feed.table], good, feed.identity, properties)
    return Counter({feed.table: new, "repeated": good.height - new, "rejected": bad.height})


def _unit(settings: Settings, feed: Feed) -> Epoch:
    return settings.kafka_fx_timestamps if feed is FX else settings.kafka_bond_timestamps
