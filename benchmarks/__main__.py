"""Runs the benchmarks, side by side in one run."""

import argparse
import json
import os
import sys
from importlib import import_module
from tempfile import TemporaryDirectory

PARTS = ["backfill", "growth", "large_files", "cold_start", "latency", "conversions", "holds", "ticks"]
PARTS += ["console", "first_install", "categorisation", "merchants", "names"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default all: {', '.join(PARTS)}.")
    parser.add_argument("--json", action="store_true", help="Print one object.")
    arguments, figures = parser.parse_args(), dict[str, float]()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with TemporaryDirectory() as home:
        os.chdir(home)  # Away from any .env.
        os.environ["BRP_HOME"] = home
        for part in arguments.parts or PARTS:
            print(f"Measuring {part}...", file=sys.stderr)
            figures |= {name: round(value, 3) for name, value in import_module(f"benchmarks.{part}").measure().items()}
    lines = (f"{name:64}{value:,}" for name, value in figures.items())
    print(json.dumps(figures) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
