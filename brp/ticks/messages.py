"""Finds the messages' Avro schemas, and decodes messages into a table of their fields as text.

An unreadable message spoils only its own row.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from io import BytesIO
from pathlib import Path
from types import NoneType
from typing import Any
from urllib.parse import urlsplit

import fastavro
import httpx
import orjson
import polars as pl
import polars.selectors as cs
from fastavro.schema import SchemaParseException, UnknownType

from brp.core.errors import Code, PlatformError, TransientError
from brp.core.settings import Settings
from brp.core.text import decode
from brp.core.validation import require_loopback, would_expose_a_secret
from brp.files import containers
from brp.ticks.feeds import FEEDS, Feed
from brp.ticks.rules import INSTANT

_CONFLUENT_HEADER = 5
"""Confluent's header is this many bytes long: a zero, and then the four-byte id of a schema."""
_PLAIN = {str: pl.String, float: pl.Float64, int: pl.Int128}
_AVRO_VALUES = {
    "null": b"",
    "double": b".{8}",
    "int": rb"[\x80-\xff]{0,3}[\x00-\x7f]",
    "long": rb"[\x80-\xff]{0,8}[\x00-\x7f]",
    "timestamp-millis": rb"[\x80-\xff]{5}[\x00-\x7f]|[\x80-\xff]{6}\x01",
    "timestamp-micros": rb"[\x80-\xff]{7}[\x00-\x7f]",
    "string": b"|".join(rb"\x%02x.{%d}" % (2 * length, length) for length in range(64)),
}
"""These match the usual values of some of Avro's types. A batch with any other value is decoded one by one."""
_SYNC_MARKER = bytes(16)
_UNREADABLE: dict[str, Any] = {}
_WHOLE = "-?(?:0|[1-9][0-9]{0,17})"
_SIMPLE_VALUE = rf'(?:"[ A-Za-z0-9_./^&+-]*"|{_WHOLE}(?:\.[0-9]{{1,20}})?)'
"""This matches a JSON value that is a plain number, or a string with none of JSON's own punctuation in it."""
_JSON_TO_CSV = bytes.maketrans(b':{}"', b",   ")

_NOT_A_SCHEMA = (AttributeError, KeyError, TypeError, ValueError, SchemaParseException, UnknownType)
_NO_SUCH_SCHEMA = 40403
"""A registry answers with this code for an id that it never gave out. Any other 404 means a wrong address."""


@dataclass
class Schemas:
    from_files: dict[Feed, list[Any]] = field(default_factory=dict)
    registry: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    _registered: dict[int, list[Any]] = field(default_factory=dict)

    def candidates(self, feed: Feed, schema_id: int | None) -> list[Any]:
        """List the schemas to try on a message. `schema_id` is from its Confluent header, if it has one."""
        if schema_id is None or not self.registry:
            return [*self.from_files.get(feed, ()), own_schema(feed)]
        if schema_id not in self._registered:
            self._registered[schema_id] = self._fetch(schema_id)
        return self._registered[schema_id]

    def forget_unknown_ids(self) -> None:
        """Have the registry asked again for each id that it did not know, since a replica may have been behind."""
        self._registered = {number: found for number, found in self._registered.items() if found}

    def _fetch(self, schema_id: int) -> list[Any]:
        """Ask the registry. If it does not answer, the batch fails and waits in Kafka, rather than being rejected."""
        try:
            reply = httpx.get(f"{self.registry}/schemas/ids/{schema_id}", headers=self.headers, timeout=20)
            if reply.status_code == httpx.codes.NOT_FOUND and str(_NO_SUCH_SCHEMA) in reply.text:
                return []
            entry = reply.raise_for_status().json()
            is_avro = entry.get("schemaType", "AVRO") == "AVRO"
            return [fastavro.parse_schema(orjson.loads(entry["schema"]))] if is_avro else []
        except (httpx.HTTPError, *_NOT_A_SCHEMA) as error:
            cause = f"the schema registry gave no usable schema {schema_id} ({str(error).partition(chr(10))[0]})"
            raise TransientError(Code.KAFKA_UNAVAILABLE, cause, "Check the BRP_KAFKA_REGISTRY_ settings.") from error


def read_messages(feed: Feed, messages: Sequence[bytes | None], schemas: Schemas) -> pl.DataFrame:
    """Decode messages into a text column for each field, plus the raw `message` and any `fault`.

    A double is written in the shortest form that reads back as the same value.
    """
    names, raw = [*feed.fields, *feed.optional], pl.Series("message", messages, dtype=pl.Binary)
    schemas.forget_unknown_ids()
    if (text := _alike_json(names, messages, raw)) is None and (text := _alike_avro(feed, messages, schemas)) is None:
        text = _one_by_one(feed, names, messages, schemas)
    absent = {name: pl.lit(None, pl.String) for name in (*names, "fault") if name not in text.columns}
    return text.with_columns(raw, **absent).with_columns(pl.col(names).str.strip_chars().replace("", None))


def _alike_json(names: list[str], messages: Sequence[Any], raw: pl.Series) -> pl.DataFrame | None:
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
            lines = b"\n".join(messages).translate(_JSON_TO_CSV)
            found = {key: 2 * at + 1 for at, key in enumerate(first) if key in names}
            fields = pl.read_csv(lines, has_header=False, infer_schema=False, columns=list(found.values()))
            fields.columns = list(found)
            return fields
    return None


def _alike_avro(feed: Feed, messages: Sequence[Any], schemas: Schemas) -> pl.DataFrame | None:
    """Decode a batch whose messages all have one header and one flat schema, as one Avro file. Give None for any other.

    Each must be seen to fill its record exactly, since Polars would read on into the next message.
    """
    if not (messages and all(messages)) or (first := messages[0]).startswith(b"{", len(header := _header(first))):
        return None
    schema, *others = schemas.candidates(feed, _schema_id(header)) or [None]
    if others or not (pattern := _avro_pattern(schema)):
        return None
    if not all(map(re.compile(re.escape(header) + pattern, re.DOTALL).fullmatch, messages)):
        return None
    fastavro.writer(file := BytesIO(), schema, [], sync_marker=_SYNC_MARKER)
    fastavro.schemaless_writer(file, "long", len(messages))
    fastavro.schemaless_writer(file, "bytes", b"".join(each[len(header) :] for each in messages))
    with suppress(pl.exceptions.PolarsError):  # Some text is not UTF-8.
        return pl.read_avro(BytesIO(file.getvalue() + _SYNC_MARKER)).select(
            cs.by_name(*feed.fields, *feed.optional, require_all=False).cast(pl.String),
            (cs.by_name("timestamp", require_all=False) & cs.datetime()).cast(INSTANT).alias("instant"),
        )
    return None


def _avro_pattern(schema: Any) -> bytes | None:
    """Give a regular expression for the records of a schema whose fields are plain values, each perhaps null."""
    if not (isinstance(schema, dict) and "fields" in schema):
        return None
    pattern = b""
    for declared in (each["type"] for each in schema["fields"]):
        kinds = declared if isinstance(declared, list) else [declared]
        names: list[Any] = [kind.get("logicalType", kind["type"]) if isinstance(kind, dict) else kind for kind in kinds]
        if len(set(names) - {"null"}) != 1 or not set(names) <= _AVRO_VALUES.keys():
            return None
        indices = [b"\\x%02x" % (2 * at) if isinstance(declared, list) else b"" for at in range(len(names))]
        pattern += b"(?:%s)" % b"|".join(
            b"%s(?:%s)" % (index, _AVRO_VALUES[name]) for index, name in zip(indices, names, strict=True)
        )
    return pattern


def _header(message: bytes) -> bytes:
    """Give a message's Confluent header, which is empty if it has none."""
    return message[:_CONFLUENT_HEADER] if message[:1] == b"\0" and len(message) > _CONFLUENT_HEADER else b""


def _schema_id(header: bytes) -> int | None:
    return int.from_bytes(header) if header else None


def _one_by_one(feed: Feed, names: list[str], messages: Sequence[bytes | None], schemas: Schemas) -> pl.DataFrame:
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
    body = message.removeprefix(header := _header(message))
    try:
        record = orjson.loads(body)
        return record if isinstance(record, dict) else _UNREADABLE
    except orjson.JSONDecodeError:
        pass
    readings = [each for schema in schemas.candidates(feed, _schema_id(header)) if (each := _avro(body, schema))]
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


@cache
def own_schema(feed: Feed) -> Any:
    fields = [{"name": name, "type": kind} for name, kind in feed.fields.items()]
    return fastavro.parse_schema({"type": "record", "name": feed.record, "fields": fields})


def configured_schemas(settings: Settings) -> Schemas:
    schemas = Schemas()
    for name in settings.kafka_schema_files:
        feed, schema = _read_schema_file(Path(name))
        schemas.from_files.setdefault(feed, []).append(schema)
    if url := settings.kafka_registry_url:
        host, schemas.registry = urlsplit(str(url)).hostname, str(url).rstrip("/")
        if settings.is_local:
            require_loopback([host], "the schema registry")
        if password := settings.kafka_registry_password:
            if would_expose_a_secret(str(url)):
                raise PlatformError(Code.SETTING_INVALID, "BRP_KAFKA_REGISTRY_URL is not https, and has a password")
            login = f"{settings.kafka_registry_username or ''}:{password.get_secret_value()}"
            schemas.headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    return schemas


def _read_schema_file(path: Path) -> tuple[Feed, Any]:
    """Read an Avro schema, and find its feed by the field that names the series."""
    where = f"{path}, in BRP_KAFKA_SCHEMA_FILES,"
    try:
        schema: Any = fastavro.parse_schema(orjson.loads(decode(containers.read_file(path))))
        names = {each["name"] for each in schema["fields"]}
    except _NOT_A_SCHEMA as error:
        raise PlatformError(Code.SETTING_INVALID, f"{where} is not the schema of an Avro record ({error})") from error
    for feed in FEEDS:
        if feed.series in names:
            return feed, schema
    raise PlatformError(Code.SETTING_INVALID, f"{where} has no field {' or '.join(feed.series for feed in FEEDS)}")
