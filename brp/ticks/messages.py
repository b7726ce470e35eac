"""Decodes messages into a table of their fields as text. An unreadable message spoils only its own row."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from types import NoneType
from typing import Any

import fastavro
import orjson
import polars as pl

from brp.ticks.feeds import Feed

_CONFLUENT_HEADER = 5
"""Confluent's header is this many bytes long: a zero, and then the four-byte id of a schema."""
_PLAIN = {str: pl.String, float: pl.Float64, int: pl.Int128}
_UNREADABLE: dict[str, Any] = {}


def read_messages(feed: Feed, messages: Sequence[bytes | None]) -> pl.DataFrame:
    """Decode messages into a text column for each field, plus the raw `message` and any `fault`.

    A double is written in the shortest form that reads back as the same value.
    """
    records = [_record(feed, message or b"") for message in messages]
    fault = f"the message is not a {feed.record} in JSON or Avro"
    text = pl.DataFrame(
        {name: _as_text([record.get(name) for record in records]) for name in feed.fields}
        | {"fault": pl.Series([fault if record is _UNREADABLE else None for record in records], dtype=pl.String)}
    )
    return text.with_columns(
        pl.col(list(feed.fields)).str.strip_chars().replace("", None), message=pl.Series(messages, dtype=pl.Binary)
    )


def _as_text(values: list[Any]) -> pl.Series:
    """Convert values to text. Polars does it if they are all of one plain type, since it is five times as fast."""
    kinds = set(map(type, values)) - {NoneType}
    if len(kinds) == 1 and (dtype := _PLAIN.get(kinds.pop())):
        return pl.Series(values, dtype=dtype).cast(pl.String)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _record(feed: Feed, message: bytes) -> dict[str, Any]:
    """Decode a message as JSON or else as Avro.

    JSON is safe to try first, since no Avro record here starts with `{`.
    """
    body = message[_CONFLUENT_HEADER:] if message[:1] == b"\0" else message
    try:
        record = orjson.loads(body)
        return record if isinstance(record, dict) else _UNREADABLE
    except orjson.JSONDecodeError:
        pass
    try:
        record = fastavro.schemaless_reader(file := BytesIO(body), avro_schema(feed), None)
    except (EOFError, IndexError, OverflowError, ValueError):
        return _UNREADABLE
    # Avro has no names in it, so bytes left over are the only sign that it was written with another schema.
    return record if isinstance(record, dict) and file.tell() == len(body) else _UNREADABLE


@cache
def avro_schema(feed: Feed) -> Any:
    fields = [{"name": name, "type": kind} for name, kind in feed.fields.items()]
    return fastavro.parse_schema({"type": "record", "name": feed.record, "fields": fields})
