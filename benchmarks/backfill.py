"""Times loading the ECB's history into DuckDB by our load with every check on, by dlt, and by a bare insert."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from benchmarks import sized
from benchmarks.inputs import ecb_history, new_platform, wide
from brp.bootstrap import Platform
from brp.changes import loading
from brp.sources.ecb import ECB
from brp.sources.planning import Job
from brp.sources.source import Document
from expectations import check_rates

_REPEATS = sized(7, 1)
_DLT_SCRIPT = """
import sys, zipfile, dlt, polars as pl
archive = zipfile.ZipFile(sys.argv[1])
rates = pl.read_csv(archive.read(archive.namelist()[0]), infer_schema=False, null_values="N/A")
rates = rates.unpivot(index="Date", variable_name="quote", value_name="rate").drop_nulls()
rates = rates.select("quote", day=pl.col("Date").str.to_date(), rate=pl.col("rate").cast(pl.Decimal(18, 8)))
pipeline = dlt.pipeline("bench", destination="duckdb", dataset_name="market", pipelines_dir=".")
pipeline.run(rates.to_arrow(), table_name="fx", write_disposition="merge", primary_key=("quote", "day"))
"""


def load(platform: Platform, file: Path) -> int:
    return loading.load_now(platform.loader, Job(ECB, file), check_rates).counts[0].stored


def ours(file: Path) -> tuple[float, int]:
    """Load a file into a new warehouse, and return the seconds taken and the number of rows stored."""
    with new_platform() as platform:
        start = time.perf_counter()
        rows = load(platform, file)
        return time.perf_counter() - start, rows


def measure() -> dict[str, float]:
    history = ecb_history()
    gate = _gate_alone(history)
    ways: dict[str, Callable[[], tuple[float, int]]] = {
        "backfill_s": lambda: ours(history),
        "backfill_dlt_arrow_s": lambda: _dlt(history, from_arrow=True),
        "backfill_dlt_with_suite_s": lambda: _dlt(history, from_arrow=True, gate=gate),
        "backfill_bare_insert_s": lambda: _bare_insert(history),
    }
    _, *rounds = ({name: way() for name, way in ways.items()} for _ in range(1 + _REPEATS))
    rounds[0]["backfill_dlt_rows_s"] = _dlt(history, from_arrow=False)
    (rows,) = {count for each in rounds for _, count in each.values()}
    seconds = {name: median(each[name][0] for each in rounds if name in each) for name in rounds[0]}
    return {
        "backfill_rows": rows,
        **seconds,
        "backfill_vs_dlt": seconds["backfill_dlt_arrow_s"] / seconds["backfill_s"],
        "backfill_vs_dlt_with_suite": seconds["backfill_dlt_with_suite_s"] / seconds["backfill_s"],
        **_stages(history),
        **_as_processes(history),
    }


def _as_processes(history: Path) -> dict[str, float]:
    """Time `brp ingest` into a new home and a dlt script into a new file, each as a whole process."""

    def seconds(*command: object) -> float:
        with TemporaryDirectory() as home:
            start, environment = time.perf_counter(), os.environ | {"BRP_HOME": home}
            subprocess.run(list(map(str, command)), check=True, capture_output=True, cwd=home, env=environment)
            return time.perf_counter() - start

    commands = [
        (Path(sys.executable).with_name("brp"), "ingest", "ecb", history),
        (sys.executable, "-c", _DLT_SCRIPT, history),
    ]
    rounds = [[seconds(*command) for command in commands] for _ in range(_REPEATS)]
    own, peer = map(median, zip(*rounds, strict=True))
    return {"backfill_process_s": own, "backfill_process_dlt_s": peer, "backfill_process_vs_dlt": peer / own}


def _gate_alone(history: Path) -> Callable[[], object]:
    """Give a function that runs our suite on the history. Its rows are normalised beforehand, at no cost to dlt."""
    with new_platform() as platform:
        context, document = platform.incoming_context(), Document(ECB, history.name, history.read_bytes())
    (batch,) = loading.normalise(platform.loader, document).batches
    return partial(check_rates, batch.dataset.name, batch.rows, context)


def _stages(history: Path) -> dict[str, float]:
    """Measure the median seconds that our load spends normalising, validating and storing."""
    rounds = []
    for _ in range(_REPEATS):
        with new_platform() as platform:
            marks: list[float] = []
            loading.load_now(platform.loader, Job(ECB, history), check_rates, partial(_mark, marks))
            marks = [marks[0], *marks[2:], time.perf_counter()]  # Fetching counts as part of normalising.
        rounds.append([end - start for start, end in pairwise(marks)])
    names = ("backfill_normalise_s", "backfill_validate_s", "backfill_store_s")
    return dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))


def _mark(marks: list[float], step: str) -> None:
    marks.append(time.perf_counter())


def _long(history: Path) -> pl.DataFrame:
    """Read the history as one row for each day and currency."""
    rates = wide(history).unpivot(index="Date", variable_name="quote", value_name="rate").drop_nulls()
    return rates.select("quote", day=pl.col("Date").str.to_date(), rate=pl.col("rate").cast(pl.Decimal(18, 8)))


def _dlt(history: Path, from_arrow: bool, gate: Callable[[], object] = lambda: None) -> tuple[float, int]:
    """Time dlt's merge of the history. As with our load, the tables are created before the clock starts."""
    import dlt

    with TemporaryDirectory() as folder:
        destination = dlt.destinations.duckdb(f"{folder}/rates.duckdb")
        pipeline = dlt.pipeline("bench", destination=destination, dataset_name="market", pipelines_dir=folder)

        def merge(rates: pl.DataFrame) -> None:
            data = rates.to_arrow() if from_arrow else rates.to_dicts()
            pipeline.run(data, table_name="fx", write_disposition="merge", primary_key=("quote", "day"))

        merge(_long(history).head(1).with_columns(rate=pl.lit(Decimal(1), pl.Decimal(18, 8))))
        start = time.perf_counter()
        gate()
        merge(_long(history))
        seconds = time.perf_counter() - start
        with duckdb.connect(f"{folder}/rates.duckdb") as connection:
            return seconds, connection.execute("SELECT COUNT(*) FROM market.fx").fetchall()[0][0]


def _bare_insert(history: Path) -> tuple[float, int]:
    with TemporaryDirectory() as folder:
        start, rates = time.perf_counter(), _long(history)
        with duckdb.connect(f"{folder}/rates.duckdb") as connection:
            connection.from_arrow(rates.to_arrow()).create("fx")
        return time.perf_counter() - start, rates.height
