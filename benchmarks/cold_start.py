"""Whole processes with no server running: the main job against an empty flow, and a load against one import."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks import sized
from flows.runtime.environment import prepare_for_prefect

_ROUNDS = sized(4, 2)
_EMPTY = "from prefect import flow\n@flow\ndef empty(): pass\nempty()"


def measure() -> dict[str, float]:
    prepare_for_prefect()
    os.environ.pop("BRP_NOW", None)
    return _main_job() | _small_load()


def _main_job() -> dict[str, float]:
    # The empty flow uses Prefect's own temporary server.
    os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
    os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "180"
    _, *rounds = ((_time("-m", "flows.fx_writeback"), _time("-c", _EMPTY)) for _ in range(_ROUNDS))
    ours, empty = (median(each) for each in zip(*rounds, strict=True))
    return {"cold_s": ours, "cold_empty_flow_s": empty, "cold_overhead": ours / empty}


def _small_load() -> dict[str, float]:
    """Time `brp ingest` of a file with one new rate each round."""
    brp, file, rounds = str(Path(sys.executable).with_name("brp")), Path("rate.csv"), []
    for number in range(_ROUNDS):
        file.write_text(f"pair,rate,timestamp\nNZDUSD,0.55{number},{datetime.now(UTC).isoformat()}\n")
        load = (brp, "ingest", "table", str(file), "--dataset", "fx_spot", "--provider", "desk")
        rounds.append((_time(*load, "--dry-run"), _time(*load), _time("-c", "import great_expectations")))
    dry, ours, bare = (median(each) for each in zip(*rounds[1:], strict=True))
    return {"ingest_s": ours, "ingest_vs_import": ours / bare, "dry_run_vs_import": dry / bare}


def _time(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
