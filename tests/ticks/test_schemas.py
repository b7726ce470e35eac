"""Avro that was written with another schema. The registry is a stand-in on loopback."""

import json
from datetime import UTC, datetime

import pytest

from brp.bootstrap import read_settings
from brp.core.errors import PlatformError, TransientError
from brp.ticks.feeds import FX
from brp.ticks.messages import configured_schemas, own_schema
from tests.ticks.samples import NOW_MS, as_avro, fx
from tests.ticks.test_rules import FRAME, normalised

FIELDS = own_schema(FX)["fields"]
VENUE = {"name": "venue", "type": ["null", "string"], "default": None}


def schema(*fields):
    return {"type": "record", "name": "FXRate", "fields": list(fields)}


def read(*messages):
    good, bad = normalised(FX, *messages, schemas=configured_schemas(read_settings()))
    return [(str(rate), int(time.timestamp() * 1000)) for rate, time in good.select("rate", "timestamp").rows()], bad


def test_a_schema_file_reads_the_new_messages_and_the_old_ones_go_on(brp):
    wider = schema(*FIELDS, VENUE)
    messages = [as_avro(FX, fx(venue="EBS"), wider), FRAME + as_avro(FX, fx(), wider), as_avro(FX, fx())]
    assert read(*messages)[1].height == 2
    brp.set(kafka_schema_files=brp.file(json.dumps(wider)))
    assert read(*messages)[0] == [("0.54480000", NOW_MS - 1000)] * 3


def test_bytes_that_two_schemas_read_differently_are_rejected(brp):
    sides = [{"name": name, "type": "double"} for name in ("bid", "ask")]
    one, other = schema(*FIELDS, *sides), schema(*FIELDS, *reversed(sides))
    brp.set(kafka_schema_files=f"{brp.file(json.dumps(one))},{brp.file(json.dumps(other))}")
    assert "one known schema" in read(as_avro(FX, fx(bid=0.5447, ask=0.5449), one))[1]["reason"][0]


@pytest.mark.parametrize("content", ["{", "[]", '"string"', json.dumps(schema(VENUE)), '{"type": "recrd"}'])
def test_a_file_that_is_no_feeds_schema_is_named(brp, content):
    brp.set(kafka_schema_files=brp.file(content))
    with pytest.raises(PlatformError, match="BRP_KAFKA_SCHEMA_FILES"):
        read()


def test_the_registry_is_asked_once_for_each_id_and_an_outage_rejects_nothing(brp, web):
    micros = {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-micros"}}
    written = schema(VENUE, micros, *(each for each in FIELDS if each["name"] != "timestamp"))
    message = FRAME + as_avro(FX, fx(timestamp=datetime.fromtimestamp(NOW_MS / 1000, UTC)), written)
    brp.set(kafka_registry_url=web.url, kafka_registry_username="brp", kafka_registry_password="registry-s3cret")
    for outage in ((503, ""), (404, "Not Found"), (401, ""), None, "<html>"):
        web.answers[:] = [outage]
        with pytest.raises(TransientError, match="schema registry"):
            read(message)

    web.answers[:], web.requests[:] = [json.dumps({"schema": json.dumps(written)}), (404, '{"error_code":40403}')], []
    good, bad = read(message, message, b"\0\0\0\0\x08" + message[5:])
    assert (good, list(bad["offset"])) == ([("0.54480000", NOW_MS)] * 2, [2])
    assert [request.path for request in web.requests] == ["/schemas/ids/7", "/schemas/ids/8"]
    assert web.requests[0].headers["Authorization"].startswith("Basic ")
