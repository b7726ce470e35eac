"""Times the path from a finished load to the row in PostgreSQL and the event on moto's bus, under `brp up`."""

import math
import os
import sys
import time
from contextlib import redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from prefect.settings import temporary_settings

import tests.fixtures.plain_tasks  # noqa: F401
from brp.adapters.targets.ddl import reference_ddl
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.sources.request import LoadRequest
from flows.ingest import ingest
from tests.fixtures import aws, postgres, up
from tests.fixtures.web import wait_for

_LOADS = 50


def measure() -> dict[str, float]:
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
            seconds = []
            for number in range(_LOADS):
                rate, file = f"0.55{number:02}", Path(home, "rate.csv")
                file.write_text(f"pair,rate,timestamp\nNZDUSD,{rate},{datetime.now(UTC).isoformat()}\n")
                ingest.fn([LoadRequest(source="table", files=[file], dataset="fx_spot", provider="desk")])
                start = time.perf_counter()
                wait_for(bus.take)
                assert database(f"SELECT 1 FROM payments.fx_rates WHERE mid_rate = {rate}")
                seconds.append(time.perf_counter() - start)
                print(f"{seconds[-1]:.1f}", end=" ", file=sys.stderr, flush=True)
        os.environ.clear()
        os.environ |= before
    return {"writeback_median_s": median(seconds), "writeback_p99_s": sorted(seconds)[math.ceil(0.99 * _LOADS) - 1]}
