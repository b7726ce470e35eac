"""Writes a home with the release that is installed, and saves it beside what that release answers.

This wrote format 1, with that format's commit on the path. `write_format_2.py` builds on it.

    python tests/formats/write_home.py tests/formats/format_1.tar.xz
    python tests/formats/write_home.py tests/formats/format_1_sample.tar.xz
    python tests/formats/write_home.py tests/formats/format_1_model.tar.xz

The second home has only the bundled sample, and a categorised posting whose event could not be sent.
The third has a trained model, and corrections.
"""

import json
import os
import random
import subprocess
import sys
import tarfile
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

FX, SWAPS = "pair,mid,date", "jurisdiction,tenor,rate_date,rate"
VIEWS = "fx_spot_current fx_spot_history fx_forward_curve swap_curve ois_curve benchmark_rates property_indices"
VIEWS += " holds overrides ingestion_log rejected_rows writeback_log gaps"
QUESTIONS = [
    *(["sql", f"SELECT * FROM market.v_{name}"] for name in VIEWS.split()),
    *(["sql", f"SELECT * FROM governance_meta.{name}"] for name in ("v_quality_scores", "config", "v_open_breaks")),
    ["sql", "SELECT source_version, SHA256(content) AS digest FROM market_raw.source_files"],
    ["sql", "SELECT * FROM payments.fx_rates", "--db", "payments"],
    ["sql", "SELECT * FROM credit.swap_rates_mirror", "--db", "credit"],
    ["show", "events"],
    ["show", "alerts"],
    ["show", "fx", "--on", "2026-11-19"],
    ["show", "fx", "--as-of", "2026-11-23T12:30Z"],
    ["show", "swaps", "--as-of", "2026-11-23T12:30Z"],
]


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def brp(*arguments, uid=1001):
    return python(f"import os; os.getuid = lambda: {uid}\nfrom cli.app import main; main()", *arguments)


def flow(name, *arguments):
    return python(f"from flows.{name} import {name}; {name}(*{arguments!r})")


def table(dataset, provider, *lines):
    Path("rates.csv").write_text("\n".join([*lines, ""]))
    return brp("ingest", "table", "rates.csv", "--dataset", dataset, "--provider", provider)


def after(word, text):
    return text.partition(f"{word} ")[2].split()[0].strip(":)")


def fill():
    os.environ["BRP_NOW"] = "2026-11-23T12:00Z"
    table("fx_spot", "a", FX, "NZDUSD,0.55,2026-11-19", "AUDUSD,0.66,2026-11-19", "EURCHF,0.93,2026-11-19", "X,1,2")
    table("fx_spot", "trial", FX, "NZDFJD,1.25,2026-11-20")
    table("swap_curve", "a", SWAPS, "NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2")
    os.environ |= {"BRP_NOW": "2026-11-23T18:00Z", "BRP_PROVIDER_ORDER": "a,b"}
    table("fx_spot", "a", FX, "EURCHF,0.8,2026-11-20", "NZDUSD,0.551,2026-11-20")
    table("fx_spot", "b", FX, "EURCHF,0.801,2026-11-20")
    brp("dismiss", after("Hold", table("fx_spot", "a", FX, "AUDUSD,6.6,2026-11-20")), "--reason", "a slip")
    table("fx_spot", "a", FX, "NZDUSD,5.52,2026-11-23")
    brp("retract", after("(run", table("fx_spot", "b", FX, "GBPUSD,1.3,2026-11-23")), "--reason", "wrong file")
    table("swap_curve", "a", SWAPS, "NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,32")
    table("fx_forward", "a", "pair,tenor,points,date", "NZDUSD,3M,6.5,2026-11-20")
    table("ois_curve", "b", "curve_name,tenor,rate_date,rate", "AUD_OIS,1Y,2026-11-20,3.9")
    table("benchmark_rates", "b", "rate_name,rate_date,rate", "RBNZ_OCR,2026-11-20,2.25")
    table("property_indices", "a", "jurisdiction,period,index", "NZ,2026-Q1,100", "NZ,2026-Q2,101")
    override = after("override", brp("override", "NZD/JPY", "88", "--expires", "4h", "--reason", "no feed"))
    brp("approve", override, "--reason", "checked", uid=1002)
    for name in ("fx_writeback", "swap_writeback", "quality_monitor"):
        flow(name)
    del os.environ["BRP_PROVIDER_ORDER"]


def fill_with_sample():
    flow("fx_writeback")
    header = "posting_id,customer_id,description,amount,posted_at,country"
    Path("postings.csv").write_text(f"{header}\np1,c1,CALTEX,10,2026-11-23T03:00Z,NZ\n")
    brp("categories", "post", "postings.csv")
    no_bus = os.environ | {"BRP_EVENT_BUS": "format-1", "AWS_ENDPOINT_URL": "http://127.0.0.1:9/"}
    assert subprocess.run([sys.executable, "-m", "flows.categorise"], env=no_bus).returncode == 1


def fill_with_model(cash="FINANCE,CASH", transfer="FINANCE/TRANSFERS"):
    chance = random.Random(1)
    trades = {"KAI": "EATING_OUT,RESTAURANT", "WAKA": "TRANSPORT,TAXI", "MONI": cash}
    rows = [
        f"{''.join(chance.choices('BDFG', k=4))} {word},{trades[word]}" for word in chance.choices([*trades], k=400)
    ]
    Path("labels.csv").write_text("\n".join(["description,category_l1,category_l2", *rows, ""]))
    brp("categories", "label", "labels.csv")
    flow("retrain")
    Path("postings.csv").write_text("posting_id,customer_id,description,amount\np1,c1,SEPHORA 12,10\np2,c1,XQZ,20\n")
    brp("categories", "post", "postings.csv")
    flow("categorise")
    brp("categories", "correct", "p1", "SHOPPING/GENERAL")
    brp("categories", "correct", "p2", transfer)
    flow("categorise")


@contextmanager
def new_home():
    """Work in an empty folder, whose `home` is the platform's."""
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["BRP_HOME"] = "home"
        yield


def record_answers(questions):
    answers = [[question, json.loads(brp(*question, "--format", "json"))] for question in questions]
    Path("answers.json").write_text(json.dumps(answers))


def save(archive, *others):
    """Pack the databases, the answers and any other files, without their owner's name."""
    with tarfile.open(archive, "w:xz") as tar:
        for path in [*Path("home").glob("*.duckdb"), Path("answers.json"), *others]:
            tar.add(path, filter=lambda each: each.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    filling = {"sample": fill_with_sample, "model": fill_with_model}.get(
        archive.name.split(".")[0].split("_")[-1], fill
    )
    with new_home():
        filling()
        record_answers(QUESTIONS if filling is fill else [])
        save(archive)
