"""Decodes messages into a table of their fields as text. An unreadable message spoils only its own row."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from types import NoneType
from typing import Any

import fastavro
import orjson
import polars as pl

from brp.ticks.feeds import Feed
from brp.ticks.rules import INSTANT
from brp.ticks.schemas import Schemas

_CONFLUENT_HEADER = 5
"""Confluent's header is this many bytes long: a zero, and then the four-byte id of a schema."""
_PLAIN = {str: pl.String, float: pl.Float64, int: pl.Int128}
_UNREADABLE: dict[str, Any] = {}
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
_SIMPLE_VALUE = rf'(?:"[ A-Za-z0-9_./^&+-]*"|{_WHOLE}(?:\.[0-9]{{1,20}})?)'
"""This matches a JSON value that is a plain number, or a string with none of JSON's own punctuation in it."""
_COLONS_TO_COMMAS = bytes.maketrans(b":", b",")


def read_messages(feed: Feed, messages: Sequence[bytes | None], schemas: Schemas) -> pl.DataFrame:
    """Decode messages into a text column for each field, plus the raw `message` and any `fault`.

    A double is written in the shortest form that reads back as the same value.
    """
    names, raw = [*feed.fields, *feed.optional], pl.Series("message", messages, dtype=pl.Binary)
    text = _all_at_once(names, messages, raw)
    if text is None:
        text = _one_by_one(feed, names, messages, schemas)
    return text.with_columns(pl.col(names).str.strip_chars().replace("", None), raw)


def _all_at_once(names: list[str], messages: Sequence[Any], raw: pl.Series) -> pl.DataFrame | None:
    """Decode a batch whose messages are all alike, several times as fast as one by one. Give None for any other.

    Each must be a JSON object with simple values, and with the keys of the first in the same order. Without its braces
    and quotation marks, such an object is a line of CSV in which keys and values alternate.
    """
    with suppress(orjson.JSONDecodeError, pl.exceptions.PolarsError):  # It is not JSON, or not UTF-8.
        first = orjson.loads(messages[0] or b"") if messages else None
        if not (isinstance(first, dict) and first.keys() & names and all(key.isidentifier() for key in first)):
            return None
        members = ",".join(f' *"{key}" *: *{_WHOLE if key == "timestamp" else _SIMPLE_VALUE} *' for key in first)
        if raw.cast(pl.String).str.contains(rf"^\{{{members}\}}$").fill_null(False).all():
            lines = b"\n".join(messages).translate(_COLONS_TO_COMMAS, b'{}"')
            found = {key: 2 * at + 1 for at, key in enumerate(first) if key in names}
            fields = pl.read_csv(lines, has_header=False, infer_schema=False, columns=list(found.values()))
            fields.columns = list(found)
            absent = dict.fromkeys([*(name for name in names if name not in found), "fault"], pl.lit(None, pl.String))
            return fields.with_columns(**absent)
    return None


def _one_by_one(feed: Feed, names: list[str], messages: Sequence[bytes | None], schemas: Schemas) -> pl.DataFrame:
    schemas.forget_unknown_ids()
    records = [_record(feed, message or b"", schemas) for message in messages]
    fault = f"the message is not a {feed.record} in JSON, or in Avro of one known schema"
    # Avro's logical timestamps carry their own unit.
    times = [
        time if isinstance(time := record.get("timestamp"), datetime) and time.tzinfo else None for record in records
    ]
    return pl.DataFrame(
        {name: _as_text([record.get(name) for record in records]) for name in names}
        | {"fault": pl.Series([fault if record is _UNREADABLE else None for record in records], dtype=pl.String)}
        | {"instant": pl.Series(times, dtype=INSTANT)}
    )


def _as_text(values: list[Any]) -> pl.Series:
    """Convert values to text. Polars does it if they are all of one plain type, since it is five times as fast."""
    kinds = set(map(type, values)) - {NoneType}
    if len(kinds) == 1 and (dtype := _PLAIN.get(kinds.pop())):
        return pl.Series(values, dtype=dtype).cast(pl.String)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _record(feed: Feed, message: bytes, schemas: Schemas) -> dict[str, Any]:
    """Decode a message as JSON or else as Avro. JSON is safe to try first, since no Avro record is a JSON object."""
    is_framed = message[:1] == b"\0" and len(message) > _CONFLUENT_HEADER
    body = message[_CONFLUENT_HEADER:] if is_framed else message
    try:
        record = orjson.loads(body)
        return record if isinstance(record, dict) else _UNREADABLE
    except orjson.JSONDecodeError:
        pass
    schema_id = int.from_bytes(message[1:_CONFLUENT_HEADER]) if is_framed else None
    readings = [each for schema in schemas.candidates(feed, schema_id) if (each := _avro(body, schema))]
    # Two schemas that order their fields differently may both fit the bytes, and then neither can be believed.
    for other in readings[1:]:
        if any(other.get(name) != readings[0].get(name) for name in feed.identity):
            return _UNREADABLE
    return readings[0] if readings else _UNREADABLE


def _avro(body: bytes, schema: Any) -> dict[str, Any] | None:
    try:
        record = fastavro.schemaless_reader(file := BytesIO(body), schema, None)
    except (ArithmeticError, EOFError, IndexError, ValueError):
        return None
    # Avro has no names in it, so bytes left over are the only sign that it was written with another schema.
    return record if isinstance(record, dict) and file.tell() == len(body) else None
