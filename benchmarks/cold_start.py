"""The main job as a whole process with no server running, against an empty Prefect flow."""

import os
import subprocess
import sys
import time
from statistics import median

from flows.runtime.environment import prepare_for_prefect

_EMPTY = "from prefect import flow\n@flow\ndef empty(): pass\nempty()"


def measure() -> dict[str, float]:
    prepare_for_prefect()
    os.environ.pop("BRP_NOW", None)
    # The empty flow uses Prefect's own temporary server.
    os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
    os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "180"
    _, *rounds = ((_time("-m", "flows.fx_writeback"), _time("-c", _EMPTY)) for _ in range(4))
    ours, empty = (median(each) for each in zip(*rounds, strict=True))
    return {"cold_s": ours, "cold_empty_flow_s": empty, "cold_overhead": ours / empty}


def _time(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
