"""Times the path from a command's commit to the row in PostgreSQL and the event on moto's bus, under `brp up`."""

import os
import sys
import time
from contextlib import redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from prefect.settings import temporary_settings

import expectations
import flows  # noqa: F401  # It must prepare the settings before Prefect reads them.
from benchmarks import sized
from brp.bootstrap import bootstrap
from brp.changes.loading import load_now
from brp.delivery.declared import MIRRORS
from brp.delivery.targets import reference_ddl
from brp.sources.planning import plan_loads
from brp.sources.request import LoadRequest
from cli.changes import wake_prefect
from flows.fx_writeback import fx_writeback
from tests.fixtures import aws, postgres, up

_LOADS, _WARM_RUNS = sized(50, 1), sized(9, 1)
_LOOK_SECONDS, _PAUSE_SECONDS = 0.05, 1.0


def measure() -> dict[str, float]:
    rates = (f"0.{pips}" for pips in count(5500))  # A larger step would be held.
    with TemporaryDirectory() as home, postgres.running() as server, aws.running() as endpoint:
        database = postgres.Database(server)
        database(reference_ddl(MIRRORS.values(), "payments"))
        before, bus = dict(os.environ), aws.Bus(endpoint)
        os.environ.pop("BRP_NOW", None)
        os.environ |= {"BRP_HOME": home, "BRP_PAYMENTS_DSN": database.dsn, "BRP_EVENT_BUS": bus.name}
        os.environ |= {"AWS_ENDPOINT_URL": endpoint, "BRP_REQUIRED_PAIRS": "NZD/USD"}
        with (
            redirect_stdout(StringIO()),
            up.running(Path(home)) as running,
            temporary_settings({"api.url": running.url, "api.auth_string": running.password}),
        ):
            # The first of each comes while its process is still starting.
            _, *waits = (_wait(database, bus, next(rates)) for _ in range(1 + _LOADS))
            _, *warm = (_warm_run(next(rates)) for _ in range(1 + _WARM_RUNS))
        os.environ.clear()
        os.environ |= before
    return {
        "writeback_median_s": median(waits),
        "writeback_p99_s": max(waits),
        "writeback_warm_s": median(warm),
        "writeback_p99_vs_warm": max(waits) / median(warm),
    }


def _load(rate: str) -> list[str]:
    """Load one rate as `brp ingest` does, and give the datasets that changed."""
    platform = bootstrap()
    file = platform.folder / "rate.csv"
    file.write_text(f"pair,rate,timestamp\nNZDUSD,{rate},{datetime.now(UTC).isoformat()}\n")
    request = LoadRequest(source="table", files=[file], dataset="fx_spot", provider="desk")
    (job,) = plan_loads(platform.settings, [request])
    return load_now(platform.loader, job, expectations.check_rates).changed


def _wait(database: postgres.Database, bus: aws.Bus, rate: str) -> float:
    time.sleep(_PAUSE_SECONDS)
    changed, start = _load(rate), time.perf_counter()
    wake_prefect(changed)
    while not bus.take():
        time.sleep(_LOOK_SECONDS)
    seconds = time.perf_counter() - start
    assert database(f"SELECT 1 FROM payments.fx_rates WHERE mid_rate = {rate}")
    print(f"{seconds:.1f}", end=" ", file=sys.stderr, flush=True)
    return seconds


def _warm_run(rate: str) -> float:
    """Time the same write-back as a flow run in this process, on the same server."""
    time.sleep(_PAUSE_SECONDS)
    _load(rate)
    start = time.perf_counter()
    fx_writeback(sources=[])
    return time.perf_counter() - start
