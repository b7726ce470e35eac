"""Ten times the history: how much longer a load takes, in how much memory, and what it does to each later cycle."""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

import tests.fixtures.plain_tasks  # noqa: F401
from benchmarks import ageing, mirroring, sized
from benchmarks.backfill import load, ours
from benchmarks.inputs import ecb_history, new_platform, peak_gb, tenfold, wide
from brp.sources.request import LoadRequest
from flows.fx_writeback import fx_writeback

_CYCLES = sized(9, 1)


def measure() -> dict[str, float]:
    with TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
        large, deep = tenfold(Path(name)), _deeper(Path(name))
        figures = fresh_process.submit(_loads, large).result() | _cycles(deep)
    return figures | mirroring.measure() | ageing.measure()


def _loads(large: Path) -> dict[str, float]:
    _, *small = (ours(ecb_history()) for _ in range(6))
    big = [ours(large) for _ in range(3)]
    return {
        "growth_rows_ratio": big[0][1] / small[0][1],
        "growth_10x": median(seconds for seconds, _ in big) / median(seconds for seconds, _ in small),
        "growth_peak_gb": peak_gb(),
    }


def _deeper(folder: Path) -> Path:
    """Write a file that makes the history ten times as deep, by repeating each day's rates at nine earlier times."""
    rates = wide(ecb_history()).unpivot(index="Date", variable_name="quote", value_name="rate").drop_nulls()
    rates = rates.join(pl.DataFrame({"hour": range(9)}), how="cross")
    rates = rates.select("quote", "rate", base=pl.lit("EUR"), timestamp=pl.format("{}T0{}:30Z", "Date", "hour"))
    rates.write_csv(path := folder / "deeper.csv")
    return path


def _cycles(deep: Path) -> dict[str, float]:
    usual, tenfold_ = _cycle(None), _cycle(deep)
    return {"cycle_s": usual, "cycle_10x": tenfold_ / usual}


def _cycle(more: Path | None) -> float:
    """Measure the median seconds of the whole flow, giving it a day's file with one changed rate each time."""
    from flows.ingest import ingest

    with new_platform() as platform, redirect_stdout(StringIO()):
        load(platform, ecb_history())
        if more:
            ingest.fn([LoadRequest(source="table", files=[more], dataset="fx_spot", provider="ecb")])
        today, file, times = wide(ecb_history()).head(1), platform.settings.folder / "today.csv", []
        for number in range(1 + _CYCLES):
            today.with_columns(NZD=pl.col("NZD") + f"0{number}").write_csv(file, null_value="N/A")
            start = time.perf_counter()
            fx_writeback.fn([LoadRequest(source="ecb", files=[file])])
            times.append(time.perf_counter() - start)
    return median(times[1:])
