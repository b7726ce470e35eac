"""Neither a secret nor a terminal's escape code is passed on."""

import json
import logging
import os
from uuid import uuid4

import duckdb
import pytest
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.client.schemas.sorting import FlowRunSort

from brp.sources.request import LoadRequest
from tests.fixtures.web import wait_for

MAPPING = '[vendor]\ndataset = "fx_spot"\nrecords = "rates"\n'
GOOD = {"pair": "NZDUSD", "rate": "0.5448", "date": "2026-11-23"}
ESCAPES = "\x1b]0;title\x07\x9b31m\r"


@pytest.fixture
def key():
    """Give each test its own, since a process goes on masking every secret that it has met."""
    return f"k3y{uuid4().hex}"


def everything_shown(brp):
    commands = [("show", name) for name in ("rejects", "runs", "alerts", "fx")]
    commands += [("explain", "NZD/USD"), ("sql", "FROM market.v_rejected_rows"), ("sql", "FROM market_raw.runs")]
    results = [
        brp(*command, "--format", style).succeeded() for command in commands for style in ("table", "csv", "json")
    ]
    brp("report").succeeded()
    return "".join(result.out + result.err for result in results) + (brp.folder / "report.html").read_bytes().decode()


def stored(brp, sql):
    with duckdb.connect(brp.folder / "home/warehouse.duckdb") as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.slow
def test_a_key_that_a_vendor_echoes_is_neither_shown_nor_stored_for_showing(brp, web, key, caplog):
    caplog.set_level(logging.INFO, "httpx")
    os.environ["VENDOR_KEY"] = key
    address = f"{web.url}/${{VENDOR_KEY}}/latest?base=NZD"
    brp.set(providers=brp.file(f'{MAPPING}ignore = ["next"]\nurl = "{address}"'), debug=1)
    bad = GOOD | {"pair": "NZDEUR", "rate": f"denied {key}"}
    web.answers = [json.dumps({"next": f"{web.url}/{key}/2", "rates": rows}) for rows in ([GOOD, bad], [bad])]
    loaded, failed = brp("ingest", "vendor").succeeded(), brp("ingest", "vendor")
    assert "rate 'denied ***'" in failed.err
    assert key not in loaded.out + failed.out + failed.err + caplog.text + everything_shown(brp)
    assert json.loads(brp.show("rejects")[0]["raw_row"]) == bad | {"rate": "denied ***"}
    assert key not in str([stored(brp, f"FROM market_raw.{table}") for table in ("rejected_rows", "runs")])
    replies = [content.decode() for (content,) in stored(brp, "SELECT content FROM market_raw.source_files")]
    assert [(key in reply, "/***/2" in reply) for reply in replies] == [(False, True)] * 2
    kept = str(brp.sql("SELECT content, decode(content) FROM market_raw.source_files"))
    assert key not in kept
    assert key.encode().hex() not in kept
    assert brp.rate("NZD/USD") == "0.54480000"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("ore_url", "https://example.com/rates?base=NZD&token={}"),
        ("credit_dsn", "postgresql://bank:{}@127.0.0.1/credit"),
        ("kafka_password", "{}"),
    ],
)
def test_a_secret_that_was_stored_unmasked_is_masked_when_it_is_shown(brp, key, setting, value):
    brp.table("NZD,USD,0.5448,2026-11-23", f"NZD,EUR,{'x' * 170} {key},2026-11-23").succeeded()
    brp.table(f"NZD,EUR,{key},2026-11-23").failed("NO_GOOD_ROWS")
    assert key in brp.show("rejects")[0]["raw_row"]
    brp.set(**{setting: value.format(key)})
    error = brp("sql", "SELECT raw_row::INT FROM market.v_rejected_rows").failed("QUERY_FAILED").err
    assert key[:8] not in everything_shown(brp) + error


def test_an_address_in_ssm_is_masked(brp, bank, key):
    bank.set(ore_url=f"https://example.com/latest?key={key}")
    assert brp.sql(f"SELECT 'echo {key}'") == [("echo ***",)]


@pytest.mark.slow
def test_prefect_is_told_no_secret(brp, prefect, web, key):
    brp.set(providers=brp.file(MAPPING), vendor_url=f"{web.url}/?apikey={key}")
    web.answers = [json.dumps({"rates": [GOOD | {"date": f"{key} 10:00"}]})]
    brp.flow("ingest", engine=True, sources=[LoadRequest(source="vendor")]).failed("NO_GOOD_ROWS")
    (run,) = prefect.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)

    def logs():
        found = prefect.read_logs(LogFilter(flow_run_id={"any_": [run.id]}))
        return any("Finished in state Failed" in log.message and not log.task_run_id for log in found) and found

    tasks = prefect.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
    assert "***" in run.state.message
    assert key not in str([run, wait_for(logs), tasks, prefect.read_artifacts()])


def test_masking_imports_nothing_heavy(brp, key):
    brp.set(providers=brp.file(f'{MAPPING}url = "https://example.com/?key={key}"\nnot even TOML'.encode("utf-16")))
    script = (
        f"import sys; from cli.app import app; app(['sql', \"SELECT '{key}' AS a\"], standalone_mode=False)\n"
        "print({'prefect', 'great_expectations', 'polars', 'pandas'} & set(sys.modules))"
    )
    assert brp.process("-c", script).succeeded().out.endswith("***\nset()\n")


@pytest.mark.slow
def test_escape_codes_are_spelled_out_everywhere_and_json_keeps_the_data(brp):
    cell = ESCAPES.strip() + "x"
    rows = f"pair,rate,date,{cell}\nNZDUSD,0.5448,2026-11-23,\nNZDEUR,{cell},2026-11-23,\n"
    options = ("--dataset", "fx_spot", "--provider", "desk", "--reason", ESCAPES)
    results = [
        brp("ingest", "table", brp.file(rows, f"{ESCAPES}.csv"), *options).succeeded(),
        brp("ingest", "table", f"absent{ESCAPES}", *options).failed("FILE_UNREADABLE"),
        brp("ingest", ESCAPES).failed("USAGE", 2),
        brp("report", "--out", f"{ESCAPES}.html").succeeded(),
        brp("sql", f'SELECT [chr(27)] AS "{ESCAPES}"', "--format", "csv").succeeded(),
    ]
    shown = everything_shown(brp) + "".join(result.out + result.err for result in results)
    assert set(shown) & set("\x1b\x07\x9b\r") == set()
    assert r"\x1b]0;title\x07\x9b31mx" in brp("show", "rejects", "--format", "csv").out
    assert brp.show("rejects")[0]["raw_row"] == f"NZDEUR,{cell},2026-11-23,"


def test_csv_keeps_ordinary_text(brp):
    text = "Ōtāhuhu\N{NO-BREAK SPACE}\tWest\nAuckland"
    assert brp("sql", f"SELECT '{text}' AS place", "--format", "csv").out == f'place\n"{text}"\n'
