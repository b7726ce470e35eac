"""From messages to a table of their fields as text. One that cannot be read spoils only its own row."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import Any

import fastavro
import orjson
import polars as pl

from domain.ticks.feeds import Feed

_CONFLUENT_HEADER = 5
"""A zero, then the id of a schema."""
_UNREADABLE: dict[str, Any] = {}


def read_messages(feed: Feed, messages: Sequence[bytes | None]) -> pl.DataFrame:
    """With `message` and `fault` beside the fields. A double is written in its shortest exact form."""
    records = [_record(feed, message or b"") for message in messages]
    columns = {
        name: [None if (v := record.get(name)) is None else str(v) for record in records] for name in feed.fields
    }
    fault = f"the message is not a {feed.record} in JSON or Avro"
    columns["fault"] = [fault if record is _UNREADABLE else None for record in records]
    text = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return text.with_columns(
        pl.col(list(feed.fields)).str.strip_chars().replace("", None), message=pl.Series(messages, dtype=pl.Binary)
    )


def _record(feed: Feed, message: bytes) -> dict[str, Any]:
    """No Avro string has a length that starts like JSON's brace."""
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
