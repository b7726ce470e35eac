"""Five weeks against a year of 100 pairs every five minutes: the time and memory of what people run each day."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from datetime import datetime
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import aged_home, sized
from benchmarks.inputs import peak_gb

_WEEKS = (sized(5, 1), sized(52, 2))
_REPEATS = sized(3, 1)
_COMMANDS = {"explain": ["explain", "NZD/USD"], "events": ["show", "events"], "report": ["report"]}
_JOBS = ("cycle", "monitor", *_COMMANDS)


def measure() -> dict[str, float]:
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        young, old = (_measure_home(Path(folder, str(weeks)), weeks) for weeks in _WEEKS)
    growth = {job: max(then / now for now, then in zip(young[job], old[job], strict=True)) for job in _JOBS}
    return {
        **{f"aged_{job}_{unit}": value for job in _JOBS for unit, value in zip(("s", "gb"), old[job], strict=True)},
        **{f"aged_{job}_10x": growth[job] for job in _JOBS},
        "aged_10x": max(growth.values()),
        "aged_peak_gb": max(gigabytes for _, gigabytes in old.values()),
    }


def _measure_home(home: Path, weeks: int) -> dict[str, tuple[float, float]]:
    """Give each job's seconds and peak memory. Each has a process of its own."""
    last_cycle, found = aged_home.build(home, weeks), {}
    for job in _JOBS:
        command = [sys.executable, "-m", __name__, job, str(home), last_cycle.isoformat()]
        seconds, gigabytes = subprocess.run(command, capture_output=True, check=True).stdout.split()
        found[job] = float(seconds), float(gigabytes)
    return found


def _job(name: str, home: Path, now: datetime) -> Callable[[], object]:
    from cli.app import app
    from flows.quality_monitor import quality_monitor

    if name == "cycle":
        return lambda: aged_home.run_cycle(home, now)
    aged_home.enter(home, now)
    return quality_monitor.fn if name == "monitor" else lambda: app(_COMMANDS[name], standalone_mode=False)


def _run(name: str, home: Path, last_cycle: datetime) -> None:
    """Print a job's median seconds, not counting the first run with its imports, and the process's peak memory."""
    times = []
    for number in range(1 + _REPEATS):
        job, start = _job(name, home, last_cycle + (1 + number) * aged_home.CYCLE), time.perf_counter()
        with redirect_stdout(StringIO()):
            job()
        times.append(time.perf_counter() - start)
    print(median(times[1:]), peak_gb())


if __name__ == "__main__":
    _run(sys.argv[1], Path(sys.argv[2]), datetime.fromisoformat(sys.argv[3]))
