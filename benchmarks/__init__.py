"""Measurements of speed and of accuracy. docs/benchmarks.md gives each one's method."""

import os
from importlib import import_module

for _name in os.environ.keys() - {"BRP_REAL_FILES"}:
    if _name.startswith(("AWS_", "BRP_", "PREFECT_")):
        del os.environ[_name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "ap-southeast-2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
}

PARTS = ["backfill", "growth", "large_files", "cold_start", "latency", "conversions", "holds", "ticks", "console"]
PARTS += ["first_install", "categorisation", "merchants", "names"]


def sized(usual: int, tiny: int) -> int:
    """Choose a size or a count of rounds. Child processes learn of a tiny run from the environment."""
    return tiny if os.environ.get("BENCH_TINY") else usual


def measure_part(part: str, home: str) -> dict[str, float]:
    os.chdir(home)  # Away from any .env.
    os.environ["BRP_HOME"] = home
    return {name: round(value, 3) for name, value in import_module(f"benchmarks.{part}").measure().items()}
