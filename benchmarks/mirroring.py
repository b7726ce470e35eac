"""Times the write-back of one new swap rate to PostgreSQL, on seven years of curves and on ten times that."""

import os
import time
from contextlib import redirect_stdout
from datetime import date, timedelta
from io import StringIO
from statistics import median

import tests.fixtures.plain_tasks  # noqa: F401
from benchmarks import sized
from benchmarks.inputs import new_platform
from brp.delivery.declared import MIRRORS
from brp.delivery.targets import reference_ddl
from brp.sources.request import LoadRequest
from flows.ingest import ingest
from flows.swap_writeback import swap_writeback
from tests.fixtures import postgres

_DAYS, _TENORS, _ROUNDS = sized(1_900, 10), ("1Y", "2Y", "3Y", "4Y", "5Y", "7Y", "10Y"), sized(7, 1)


def measure() -> dict[str, float]:
    with postgres.running() as server, redirect_stdout(StringIO()):
        usual, tenfold = (_seconds(postgres.Database(server), days) for days in (_DAYS, 10 * _DAYS))
    del os.environ["BRP_CREDIT_DSN"]
    return {"mirror_s": usual, "mirror_10x": tenfold / usual}


def _seconds(database: postgres.Database, days: int) -> float:
    database(reference_ddl(MIRRORS.values(), "credit"))
    os.environ["BRP_CREDIT_DSN"] = database.dsn
    with new_platform() as platform:
        last_day, file = platform.now().date() - timedelta(days=1), platform.folder / "swaps.csv"

        def load(rows: list[tuple[str, str, date]]) -> None:
            lines = (f"{country},{tenor},{day},3.{day.day:02}" for country, tenor, day in rows)
            file.write_text("\n".join(["jurisdiction,tenor,rate_date,rate", *lines, ""]))
            ingest.fn([LoadRequest(source="table", files=[file], dataset="swap_curve", provider="desk")])

        load([("NZ", tenor, last_day - timedelta(days=age)) for age in range(days) for tenor in _TENORS])
        swap_writeback.fn()
        times = []
        for number in range(_ROUNDS):
            load([("AU", "1Y", last_day - timedelta(days=_ROUNDS - number))])
            start = time.perf_counter()
            swap_writeback.fn()
            times.append(time.perf_counter() - start)
    assert database("SELECT COUNT(*) FROM credit.swap_rates_mirror") == [(days * len(_TENORS) + _ROUNDS,)]
    return median(times)
