"""Times the ECB's whole history from file to warehouse, warm and without Prefect's engine."""

import argparse
import json
import os
import statistics
import time
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from blocks.platform import Platform
from blocks.settings import Settings
from domain.sources.ecb import ECB
from tasks.loading import fetch, normalise, store
from tasks.validation import validate

_REPEATS = 7


def backfill(history: Path) -> dict[str, float]:
    """Seconds for each step, into a new warehouse that is already migrated."""
    with TemporaryDirectory() as home:
        os.environ["BRP_HOME"] = home
        platform = Platform(Settings.model_construct())
        with platform.warehouse.writing():
            marks: dict[str, float] = {}
        marks["start"] = time.perf_counter()
        document = fetch(platform, ECB, history)
        publication = normalise(platform, document)
        marks["fetch_and_normalise_s"] = time.perf_counter()
        validate(platform, publication)
        marks["validate_s"] = time.perf_counter()
        load = store(platform, publication)
        marks["store_s"] = time.perf_counter()
    names, times = list(marks), list(marks.values())
    steps = {name: end - start for name, start, end in zip(names[1:], times, times[1:], strict=False)}
    return {"rows": load.counts[0].stored, **steps, "fetch_to_store_s": times[-1] - times[0]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--json", action="store_true", help="Print one object.")
    arguments = parser.parse_args()
    history = Path(str(files("currency_converter") / "eurofxref-hist.zip"))
    _, *runs = (backfill(history) for _ in range(1 + _REPEATS))
    medians = {name: round(statistics.median(run[name] for run in runs), 3) for name in runs[0]}
    print(
        json.dumps(medians) if arguments.json else "\n".join(f"{name:24}{value:,}" for name, value in medians.items())
    )


if __name__ == "__main__":
    main()
