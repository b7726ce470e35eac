"""Runs the benchmarks, each part in a process and a home of its own."""

import argparse
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

from benchmarks import PARTS, measure_part


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default all: {', '.join(PARTS)}.")
    parser.add_argument("--json", action="store_true", help="Print one object.")
    parser.add_argument("--tiny", action="store_true", help="Use tiny inputs, only to see that each part runs.")
    arguments, figures = parser.parse_args(), dict[str, float]()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if arguments.tiny:
        os.environ["BENCH_TINY"] = "1"
    for part in arguments.parts or PARTS:
        print(f"Measuring {part}...", file=sys.stderr)
        with TemporaryDirectory() as home, ProcessPoolExecutor(1, get_context("spawn")) as own_process:
            measured = own_process.submit(measure_part, part, home).result()
        figures |= measured
        if not arguments.json:
            print("\n".join(f"{name:64}{value:,}" for name, value in measured.items()), flush=True)
    if arguments.json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
