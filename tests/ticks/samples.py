import json
from datetime import UTC, datetime
from io import BytesIO

import fastavro
import polars as pl

from brp.bootstrap import read_settings
from brp.ticks.lake import open_tables
from brp.ticks.messages import own_schema

NOW_MS = int(datetime(2026, 11, 23, 18, tzinfo=UTC).timestamp() * 1000)


def fx(seconds_ago=1, rate=0.5448, pair="NZDUSD", **others):
    return {"currency_pair": pair, "rate": rate, "timestamp": NOW_MS - int(seconds_ago * 1000), "source": "a", **others}


def bond(**others):
    return {"bond_isin": "AU0000XVGZA3", "price": 99.5, "yield": 4.25, "timestamp": NOW_MS - 1000, **others}


def index(**others):
    return {"index_symbol": "NZ50", "level": 13_250.5, "timestamp": NOW_MS - 1000, "source": "a", **others}


def as_json(record):
    return json.dumps(record).encode()


def as_avro(feed, record, schema=None):
    fastavro.schemaless_writer(file := BytesIO(), schema or own_schema(feed), record)
    return file.getvalue()


def replay(brp, *records):
    return brp("ticks", "replay", brp.file(b"\n".join(map(as_json, records))))


def ticks(brp, *arguments):
    return json.loads(brp("ticks", *arguments, "--format", "json").succeeded().out)


def counts(brp):
    (row,) = ticks(brp, "stats")
    return row["fx_rates"], row["bond_prices"], row["rejected"]


def table(name="fx_rates"):
    return open_tables(read_settings(), create=True)[name]


def rows(name="fx_rates"):
    return pl.DataFrame(table(name).scan().to_arrow())
