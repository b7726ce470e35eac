"""Writes the homes of format 2, and saves each beside what the release answers.

Run it in the root of a checkout that has the code of commit 8b05724, once for each archive:

    python -m tests.formats.write_format_2 format_2
    python -m tests.formats.write_format_2 format_2_model
    python -m tests.formats.write_format_2 format_2_ticks

In the first home, the account 1001 makes every change and the account 1002 gives every approval.
"""

import json
import os
import shlex
import sys
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb

from tests.fixtures.web import _serve
from tests.formats.test_format_1_ticks import RECORDS, SAVED_AT, relocate
from tests.formats.write_home import (
    FX,
    QUESTIONS,
    SWAPS,
    after,
    brp,
    fill_with_model,
    flow,
    new_home,
    python,
    record_answers,
    save,
    table,
)
from tests.ticks.samples import as_json, bond, fx, index

PROVIDERS = """\
[acme]
dataset = "fx_spot"
url = "https://acme.example/rates"
query = { start = "{from}", end = "{to}" }
records = "rates"
columns = { pair = "pair", mid_rate = "mid", valid_at = "at" }

[live]
dataset = "fx_spot"
url = "https://live.example/latest"
cadence = "intraday"
records = "rates"
columns = { pair = "pair", bid_rate = "bid", ask_rate = "ask", valid_at = "at" }
"""
WRITE_BACK = """\
[{name}]
view = "treasury.v_{view}"
database = "lending"
table = "lending.{name}"
columns = {{ name = "text", rate_date = "date", rate = "numeric" }}
key = ["name"]
max_change = {{ rate = 0.2 }}
event = "{name}_updated"
schedule = "30 18 * * 1-5"
"""
WRITE_BACKS = {"transfer_prices": "transfer_prices", "deposit_rates": "cash_rates", "loan_rates": "cash_rates"}
TREASURY = """
CREATE SCHEMA treasury;
CREATE VIEW treasury.v_transfer_prices AS
SELECT jurisdiction || ' ' || tenor AS name, rate_date, rate + 0.005 * tenor_months AS rate FROM market.v_swap_curve
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY jurisdiction);
CREATE VIEW treasury.v_cash_rates AS
SELECT rate_name AS name, rate_date, rate FROM market.v_benchmark_rates
QUALIFY rate_date = MAX(rate_date) OVER (PARTITION BY rate_name);
"""
STRAYS = """
INSERT INTO credit.swap_rates_mirror
SELECT * REPLACE (DATE '2026-11-18' AS curve_date) FROM credit.swap_rates_mirror WHERE curve_date = '2026-11-19'
"""
BLOCK = """
import json, flows
from blocks.saved import ConsumerDatabase as block
print(json.dumps({"slug": block.get_block_type_slug(), "checksum": block._calculate_schema_checksum()}))
"""
BENCHMARKS = "rate_name,rate_date,rate"
MORE_VIEWS = "approvals provider_orders government_yields fx_daily fx_monthly fx_closes swap_grid swap_grid_current"
MOMENTS = ["2026-11-19T19:00Z", "2026-11-20T19:00Z", "2026-11-23T12:30Z", "2026-11-23T17:42Z", "2026-11-23T17:55Z"]


def at(moment):
    os.environ["BRP_NOW"] = f"2026-11-{moment}Z"


def propose(*command):
    """Ask for a change, and give the id of what then waits."""
    return after("brp approve", brp(*command, "--reason", "proposed"))


def agree(*command):
    brp("approve", propose(*command), "--reason", "checked", uid=1002)


def spot(provider, day, **mids):
    return table("fx_spot", provider, FX, *(f"{pair},{mid},2026-{day}" for pair, mid in mids.items()))


def download(vendor, source, rates, *options):
    vendor.answers[:] = [(200, json.dumps({"rates": rates}), {"ETag": f'"{len(vendor.requests)}"'})]
    os.environ[f"BRP_{source.upper()}_URL"] = vendor.url
    brp("ingest", source, *options)
    del os.environ[f"BRP_{source.upper()}_URL"]


def by_hand(database, statements):
    with duckdb.connect(f"home/{database}.duckdb") as connection:
        connection.execute(statements)


def close_october():
    at("02T12:00")
    days = [day for number in range(1, 32) if (day := date(2026, 10, number)).weekday() < 5]
    table("fx_spot", "a", FX, *(f"NZDUSD,0.55,{day}" for day in days))
    brp("close", "2026-10", "--reason", "month end")


def load_thursday(vendor):
    at("19T18:00")
    spot("a", "11-19", NZDUSD=0.55, AUDUSD=0.66, EURCHF=0.93, GBPUSD=1.3, USDCAD=1.35, USDSGD=1.3, X=1)
    spot("b", "11-19", NZDUSD=0.552, AUDUSD=0.662)
    spot("trial", "11-19", NZDFJD=1.25)
    Path("ecb.csv").write_text("Date,USD,SEK,\n2026-11-19,1.1,11.1,\n")
    brp("ingest", "ecb", "ecb.csv")
    rates = [{"pair": "EUR/CHF", "mid": 0.931, "at": f"2026-11-{day}"} for day in (18, 19)]
    download(vendor, "acme", rates, "--from", "2026-11-18", "--to", "2026-11-19")
    table("swap_curve", "a", SWAPS, "NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2")
    table("swap_curve", "b", SWAPS, "NZ,1Y,2026-11-19,3.11", "NZ,2Y,2026-11-19,3.21")
    table("benchmark_rates", "b", BENCHMARKS, "RBNZ_OCR,2026-11-19,2.25")
    table("fx_forward", "a", "pair,tenor,points,date", "NZDUSD,3M,6.5,2026-11-19")
    table("ois_curve", "b", "curve_name,tenor,rate_date,rate", "AUD_OIS,1Y,2026-11-19,3.9")
    table("government_yields", "a", SWAPS, "NZ,10Y,2026-11-19,4.4")
    table("property_indices", "a", "jurisdiction,period,index", "NZ,2026-Q1,100", "NZ,2026-Q2,101")


def decide_friday(vendor):
    at("20T18:00")
    agree("order", "set", "a,b,acme,live,ecb", "--yes")
    agree("order", "set", "b,a", "--dataset", "swap_curve", "--yes")
    agree("order", "set", "b,a", "--series", "AUD/USD", "--yes")
    brp("dismiss", propose("order", "set", "b", "--yes"), "--reason", "too few", uid=1002)
    brp("config", "fr_226_quality_threshold", "0.9", "--reason", "agreed with risk")

    spot("a", "11-20", NZDUSD=0.551, AUDUSD=0.661, EURCHF=0.8, GBPUSD=1.4, USDCAD=13.5, USDSGD=13)
    spot("b", "11-20", NZDUSD=0.553, AUDUSD=0.663)
    agree("release", hold_of("GBP/USD"))
    brp("dismiss", hold_of("USD/CAD"), "--reason", "a slip")
    rates = [{"pair": "EUR/CHF", "mid": 0.801, "at": "2026-11-20"}]
    download(vendor, "acme", rates, "--from", "2026-11-20", "--to", "2026-11-20")
    agree("retract", after("(run", spot("b", "11-20", USDHKD=7.8)))
    agree("override", "NZD/THB", "18", "--expires", "1h")

    by_hand("warehouse", TREASURY)
    for name in WRITE_BACKS:
        flow("writeback", name)


def hold_of(series):
    holds = json.loads(brp("show", "holds", "--format", "json"))
    return next(hold["id"] for hold in holds if hold["series"] == series)


def load_monday(vendor):
    at("23T12:00")
    spot("a", "11-23", NZDUSD=5.52, AUDUSD=0.664, EURCHF=0.802, GBPUSD=1.5, USDCAD=1.351, USDSGD=1.301)
    spot("a", "10-30", NZDUSD=0.561)
    table("swap_curve", "b", SWAPS, "NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,32")
    table("benchmark_rates", "b", BENCHMARKS, "RBNZ_OCR,2026-11-23,2.5")
    ended = propose("override", "NZD/CNY", "3.9", "--expires", "12h")
    brp("approve", ended, "--reason", "checked", uid=1002)
    for minute, bid, ask in ((40, 158.1, 158.3), (45, 158.2, 158.4)):
        at(f"23T17:{minute}")
        download(vendor, "live", [{"pair": "USD/JPY", "bid": bid, "ask": ask, "at": os.environ["BRP_NOW"]}])
    agree("dismiss", ended)


def leave_waiting():
    at("23T17:50")
    agree("override", "NZD/JPY", "88", "--expires", "4h")
    ending = propose("override", "AUD/JPY", "105", "--expires", "4h")
    brp("approve", ending, "--reason", "checked", uid=1002)
    mistaken = after("(run", spot("b", "11-23", USDDKK=6.8))
    flow("fx_writeback")
    flow("swap_writeback")
    by_hand("credit_db", STRAYS)

    propose("release", hold_of("GBP/USD"))
    propose("retract", mistaken)
    propose("order", "set", "b,a", "--series", "NZD/USD", "--yes")
    propose("order", "clear", "--dataset", "swap_curve", "--yes")
    propose("dismiss", ending)
    propose("override", "NZD/HKD", "4.3", "--expires", "4h")
    spot("ecb", "11-19", EURSEK=11.2)
    propose("close", "2026-10")
    propose("strays", "remove", "credit.swap_rates_mirror", "--matching", "NZ 24", "--yes")

    # The cash rate has jumped. One of the two held write-backs gets the first of its two signatures.
    for name in ("deposit_rates", "loan_rates"):
        try:
            flow("writeback", name)
        except AssertionError as failure:
            if "nothing was written" not in str(failure):
                raise
    requests = json.loads(brp("show", "approvals", "--format", "json"))
    propose("approve", next(each["id"] for each in requests if "deposit_rates" in each["summary"]))
    flow("quality_monitor")


def fill():
    files = {"BRP_PROVIDERS": Path("providers.toml"), "BRP_WRITEBACKS": Path("writebacks.toml")}
    files["BRP_PROVIDERS"].write_text(PROVIDERS)
    files["BRP_WRITEBACKS"].write_text("\n".join(WRITE_BACK.format(name=n, view=v) for n, v in WRITE_BACKS.items()))
    os.environ |= {"BRP_SECOND_PERSON": "on", **{name: str(path) for name, path in files.items()}}
    close_october()
    with contextmanager(_serve)() as vendor:
        load_thursday(vendor)
        decide_friday(vendor)
        load_monday(vendor)
    leave_waiting()

    at("23T18:00")
    asked = [
        *(f"sql 'SELECT * FROM market.v_{name}'" for name in MORE_VIEWS.split()),
        *(f"sql 'SELECT * FROM treasury.v_{name}'" for name in sorted(set(WRITE_BACKS.values()))),
        *(f"sql 'SELECT * FROM lending.{name}' --db lending" for name in WRITE_BACKS),
        *(f"show {name} --as-of {moment}" for name in ("fx", "swaps", "benchmarks") for moment in MOMENTS),
        *(f"show fx NZD/USD --period 2026-10 --as-of {moment}" for moment in MOMENTS[1:3]),
        *(f"show fx EUR/CHF --on 2026-11-19 --as-of {moment}" for moment in MOMENTS[:2]),
        *(f"show {name}" for name in ("fx", "closes", "restatements", "runs", "holds --all", "approvals --all")),
        "show fx --period 2026-10",
        "show fx --on 2026-11-20",
        "show fx USD/JPY --on 2026-11-23",
        "show swaps NZ --tenor 18M --on 2026-11-19",
        "order --history",
        "config",
        "strays",
    ]
    record_answers([*QUESTIONS, *map(shlex.split, asked)])
    (block := Path("block.json")).write_text(python(BLOCK))
    return [*files.values(), block]


def fill_with_categories():
    at("23T17:50")
    fill_with_model(cash="CASH,WITHDRAWAL", transfer="TRANSFERS/TRANSFER")
    at("23T18:00")
    views = ("categorised_current", "category_summary_daily", "category_metrics_daily")
    record_answers([["categories", "models"], *(["sql", f"SELECT * FROM risk_customer.v_{name}"] for name in views)])
    return []


def fill_with_ticks():
    at("23T18:00")
    for records in (RECORDS, [fx(8, 5448.0), bond(), index(), fx(7, -1)]):
        Path("ticks.jsonl").write_bytes(b"\n".join(map(as_json, records)))
        brp("ticks", "replay", "ticks.jsonl")
    asked = [["bars"], ["volatility"], ["rejects"]]
    asked += [["sql", f"SELECT * FROM {name}"] for name in ("fx_rates", "bond_prices")]
    record_answers([["ticks", *question] for question in asked])
    lake = Path("home/iceberg")
    relocate(lake, str(lake.parent.absolute()), SAVED_AT)
    return sorted(file for file in lake.rglob("*") if file.is_file() and file.suffix != ".lock")


if __name__ == "__main__":
    filling = {"format_2": fill, "format_2_model": fill_with_categories, "format_2_ticks": fill_with_ticks}[sys.argv[1]]
    archive = Path(__file__).absolute().with_name(f"{sys.argv[1]}.tar.xz")
    os.environ["PYTHONPATH"] = str(archive.parents[2])
    with new_home():
        save(archive, *filling())
