"""Loads a long file of 740,000 rates, and one of 254 MB, which is just under the limit."""

import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import expectations
from benchmarks import sized
from benchmarks.inputs import hundred_currencies, new_platform, peak_gb
from brp.changes.loading import load_now
from brp.sources.planning import plan_loads
from brp.sources.request import LoadRequest

_TIMES = {"long": sized(7_400, 5), "largest": sized(66_400, 10)}


def measure() -> dict[str, float]:
    found: dict[str, float] = {}
    for name, count in _TIMES.items():
        with TemporaryDirectory() as folder:
            _write(file := Path(folder, "rates.csv"), count)
            output = subprocess.run([sys.executable, "-m", __name__, file], capture_output=True, check=True).stdout
        keys = (f"{name}_file_s", f"{name}_file_lock_s", f"{name}_file_gb")
        found |= dict(zip(keys, map(float, output.split()), strict=True))
    return found


def _write(file: Path, count: int) -> None:
    """Write 100 pairs at each of so many times, five minutes apart."""
    with new_platform() as platform:
        time_at = pl.lit(platform.now()) - pl.col("step") * timedelta(minutes=5)
    times = pl.DataFrame({"step": range(count)}).with_columns(timestamp=time_at.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    sizes = pl.DataFrame(
        [(code, float(size)) for code, size in hundred_currencies().items()], ["code", "size"], orient="row"
    )
    rate = (pl.col("size") * (1 + (pl.col("step") / 50).sin() / 100)).cast(pl.Decimal(18, 6))
    times.join(sizes, how="cross").select(pair="USD" + pl.col("code"), rate=rate, timestamp="timestamp").write_csv(file)


def _load(file: Path) -> None:
    """Print the seconds of the whole load and of its transaction, and the process's peak memory."""
    began: dict[str, float] = {}
    with new_platform() as platform:
        request = LoadRequest(source="table", files=[file], dataset="fx_spot", provider="desk")
        (job,) = plan_loads(platform.settings, [request])
        load = load_now(
            platform.loader, job, expectations.check_rates, lambda step: began.update({step: time.perf_counter()})
        )
        end = time.perf_counter()
    assert load.counts[0].held + load.counts[0].rejected == 0
    print(end - began["fetch"], end - began["store"], peak_gb())


if __name__ == "__main__":
    _load(Path(sys.argv[1]))
