"""Finds the Avro schemas that a message may have been written with: the registry's, a file's, or the feed's own."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import fastavro
import httpx
import orjson
from fastavro.schema import SchemaParseException, UnknownType

from brp.adapters import files
from brp.adapters.loopback import require_loopback, would_expose_a_secret
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError, TransientError
from brp.domain.reading.text import decode
from brp.ticks.feeds import FEEDS, Feed

_NOT_A_SCHEMA = (AttributeError, KeyError, TypeError, ValueError, SchemaParseException, UnknownType)
_NO_SUCH_SCHEMA = 40403
"""A registry answers with this code for an id that it never gave out. Any other 404 means a wrong address."""


@cache
def own_schema(feed: Feed) -> Any:
    fields = [{"name": name, "type": kind} for name, kind in feed.fields.items()]
    return fastavro.parse_schema({"type": "record", "name": feed.record, "fields": fields})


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


def configured(settings: Settings) -> Schemas:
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
        schema: Any = fastavro.parse_schema(orjson.loads(decode(files.read_file(path))))
        names = {each["name"] for each in schema["fields"]}
    except _NOT_A_SCHEMA as error:
        raise PlatformError(Code.SETTING_INVALID, f"{where} is not the schema of an Avro record ({error})") from error
    for feed in FEEDS:
        if feed.series in names:
            return feed, schema
    raise PlatformError(Code.SETTING_INVALID, f"{where} has no field {' or '.join(feed.series for feed in FEEDS)}")
