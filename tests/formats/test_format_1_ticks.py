"""Tick tables that commit bacb0e6 wrote. Their offsets are tested with the broker, in tests/ticks/test_kafka.py."""

import sqlite3
from contextlib import closing
from pathlib import Path

import fastavro

from tests.formats.test_format_1 import unpack
from tests.ticks.samples import as_json, counts, fx, replay, ticks

ARCHIVE, SAVED_AT, TOPIC = Path(__file__).with_name("format_1_ticks.tar.xz"), "/saved", "format-1"
RECORDS = [fx(30), fx(20, 0.5449), fx(10, bid=0.5447, ask=0.5449)]
MESSAGES = list(map(as_json, RECORDS))


def relocate(lake, old, new):
    """Change the absolute paths in a catalog and its tables' metadata."""

    def moved(value):
        if isinstance(value, dict):
            return {name: moved(each) for name, each in value.items()}
        return value.replace(old, new) if isinstance(value, str) else value

    for file in lake.rglob("*.json"):
        file.write_text(moved(file.read_text()))
    for file in lake.rglob("*.avro"):
        with file.open("rb") as source:
            records = list(map(moved, reader := fastavro.reader(source)))
        with file.open("wb") as target:
            fastavro.writer(target, reader.writer_schema, records, metadata=reader.metadata)
    with closing(sqlite3.connect(lake / "catalog.db", isolation_level=None)) as catalog:
        for column in ("metadata_location", "previous_metadata_location"):
            catalog.execute(f"UPDATE iceberg_tables SET {column} = replace({column}, ?, ?)", (old, new))
        catalog.execute("VACUUM")


def unpack_ticks(brp, name=ARCHIVE.name):
    unpack(brp, name)
    relocate(brp.folder / "home/iceberg", SAVED_AT, str(brp.folder / "home"))


def test_they_are_read_as_they_are_and_take_new_ticks_with_none_doubled(brp):
    unpack_ticks(brp)
    assert (counts(brp), ticks(brp, "bars")[0]["ticks"], ticks(brp, "volatility")[0]["ticks"]) == ((3, 0, 0), 3, 3)
    assert "1 of them flagged" in replay(brp, fx(5, 5448.0)).succeeded().out
    assert "Stored 1 FX tick; dropped 3 resends" in replay(brp, *RECORDS, fx(1)).succeeded().out
    brp.flow("tick_maintenance").succeeded()
    assert (counts(brp), ticks(brp, "bars")[0]["ticks"], ticks(brp, "volatility")[0]["ticks"]) == ((5, 0, 0), 4, 4)
