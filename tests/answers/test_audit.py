"""Explaining any rate, and giving back a load's bytes."""

import hashlib
import json

import duckdb
import pytest

from brp import connect
from tests.fixtures.files import FRIDAY, MONDAY, zipped
from tests.fixtures.vendor import KEY, reply

DAY = "2026-11-20"


def explain(brp, *arguments):
    return brp("explain", *arguments).succeeded().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "header", "row", "name"),
    [
        ("swap_curve", "jurisdiction,tenor,rate_date,rate", f"NZ,2Y,{DAY},{{}}", "nz 24m"),
        ("ois_curve", "curve_name,tenor,rate_date,rate", f"AUD_OIS,3M,{DAY},{{}}", "AUD_OIS"),
        ("government_yields", "jurisdiction,tenor,rate_date,rate", f"NZ,2Y,{DAY},{{}}", "yields NZ 2Y"),
        ("benchmark_rates", "rate_name,rate_date,rate", f"RBNZ_OCR,{DAY},{{}}", "rbnz_ocr"),
        ("fx_forward", "pair,tenor,rate_date,forward_points", f"NZD/USD,1Y,{DAY},{{}}", "NZD/USD 1Y"),
        ("property_indices", "country,region,period,index", "NZ,Bay of Plenty,2026-Q2,{}", "NZ bay of plenty"),
    ],
)
def test_any_dataset_s_rate_is_traced_to_its_line_and_its_author(brp, dataset, header, row, name):
    for value in ("3.1", "3.2"):
        brp.table(row.format(value), header=header, dataset=dataset, options=["--reason", f"to {value}"]).succeeded()
    text = explain(brp, name)
    for part in (
        dataset,
        "3.20000000 for",
        "file2.csv, line 2",
        "loaded by os:",
        "to 3.2",
        "3.10000000, run",
        "replaced",
    ):
        assert part in text
    brp("explain", name, "--on", "2020-01-06").failed("RATE_NOT_FOUND")


def test_a_past_rate_is_explained_as_it_is_and_as_it_was_known(brp, each_warehouse):
    brp("ingest", "ecb", brp.file(FRIDAY, "friday.csv"), brp.file(MONDAY, "monday.csv")).succeeded()
    brp.set(now="2026-11-23T19:00:00Z")
    brp.table(f"EUR,USD,1.1,{DAY}", provider="ecb").succeeded()
    now, then = (explain(brp, "NZD/USD", "--on", DAY, *as_of) for as_of in ([], ["--as-of", "2026-11-23T18:30Z"]))
    assert ("NZD/USD 0.55088141" in now, "friday.csv" in now, "monday.csv" in now) == (True, True, False)
    assert ("NZD/USD 0.55038061" in then, "1.10000000" in then) == (True, False)


def test_an_open_hold_and_its_decision_are_shown(brp, each_warehouse):
    brp.swaps("NZ,2Y,2026-11-19,3.1", "NZ,3Y,2026-11-19,3.3").succeeded()
    brp.swaps(f"NZ,2Y,{DAY},5", f"NZ,3Y,{DAY},5.2").succeeded()
    (hold,) = brp.show("holds")
    text = explain(brp, "NZ", "30M")
    assert ("between swap 2Y and swap 3Y" in text, text.count(f"{hold['id']}, open")) == (True, 2)
    assert hold["id"] in brp("explain", "NZ 2Y", "--on", DAY).failed("RATE_NOT_FOUND").err
    brp("release", hold["id"], "--reason", "a real move").succeeded()
    assert [step.detail[:15] for step in connect().explain("NZ 2Y", DAY) if step.step == "  decision"] == [
        "released by os:"
    ]


def test_a_load_s_bytes_come_back_exactly(brp, each_warehouse):
    data = zipped(**{"rates.csv": MONDAY})
    run_id = brp("ingest", "ecb", brp.file(data)).succeeded().run_id
    digest = hashlib.sha256(data).hexdigest()
    assert f"match their SHA-256, {digest}" in brp("original", run_id, "--out", "back.zip").succeeded().err
    assert (brp.folder / "back.zip").read_bytes() == connect().original(digest).data == data
    brp("original", "0123").failed("RUN_NOT_FOUND")


def test_bytes_that_were_tampered_with_are_refused_and_masked_ones_say_so(brp, web, acme):
    acme('url = "URL/?k=${ACME_KEY}"')
    web.answers = [reply("NZD/USD", echo=KEY)]
    run_id = brp("ingest", "acme").succeeded().run_id
    result = brp("original", run_id).succeeded()
    assert (result.out, "masked secret" in result.err) == (reply("NZD/USD", echo="***"), True)
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as warehouse:
        warehouse.execute(
            "INSERT INTO market_raw.source_files SELECT source_version, 1, ' ' FROM market_raw.source_files"
        )
    brp("original", run_id).failed("FILE_DAMAGED")


def test_a_file_of_many_parts_comes_back_whole(brp, each_warehouse, monkeypatch):
    monkeypatch.setattr("brp.changes.runs._PART_BYTES", 7)
    run_id = brp("ingest", "ecb", brp.file(MONDAY)).succeeded().run_id
    assert connect().original(run_id).data == MONDAY.encode()


@pytest.mark.slow
def test_a_pair_s_last_event_is_found_however_many_came_after_it(brp, each_warehouse, monkeypatch):
    monkeypatch.setattr("brp.answers.explain._FIRST_RANGE", 1)
    for number, quote in enumerate(["USD", "USD", "CHF", "CHF"]):
        brp.table(f"NZD,{quote},0.5{number},2026-11-23T0{number}:00Z").succeeded()
        brp.writeback().succeeded()
    (event,) = [each["detail"] for each in brp.show("events") if '"0.51000000"' in json.dumps(each["detail"])]
    assert f"refresh {event['refresh_id']}" in explain(brp, "NZD/USD")
    brp.table("NZD,CAD,0.77,2026-11-23T05:00Z").succeeded()
    assert "has not been written\n" in explain(brp, "NZD/CAD")
