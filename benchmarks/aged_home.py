"""Builds a home that has run for some weeks: 100 pairs every five minutes, each cycle loaded and written back.

One real cycle is run, and SQL then repeats its rows for each later one. Running them all would take a day.
"""

import os
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import tests.fixtures.plain_tasks  # noqa: F401
from benchmarks.inputs import hundred_currencies
from brp.bootstrap import bootstrap
from brp.sources.request import LoadRequest
from flows.fx_writeback import fx_writeback

CYCLE = timedelta(minutes=5)
_END = datetime(2026, 11, 26, 12, tzinfo=UTC)
_CYCLES_A_WEEK = 7 * 24 * 12
_MAPPING = """
[vendor]
dataset = "fx_spot"
cadence = "intraday"
columns = { pair = "pair", mid_rate = "mid", valid_at = "time" }
"""
_PAIRS = 100
_LATER = "+ n * INTERVAL 5 MINUTE"
_NEW_ID = "CAST(CAST(md5({0} || n) AS UUID) AS VARCHAR)"
_REPEATED = """
runs run_counts load_signatures source_files moments fx_spot fx_snapshots fx_snapshot_rates writebacks outbox
outbox_marks
"""
_STEPPED = {
    **{name: f"{name} + n" for name in ("load_seq", "snapshot_seq", "message_seq")},
    **{name: f"{name} + n * {_PAIRS}" for name in ("row_id", "first_row_id", "second_row_id")},
    **{name: f"{name} {_LATER}" for name in ("fixing_at", "valid_at", "stale_after", "known_at", "written_at")},
    **{name: _NEW_ID.format(name) for name in ("refresh_id", "idempotency_key", "run_id", "source_version")},
    "rate_date": f"CAST(valid_at {_LATER} AS DATE)",
    "next_date": f"CAST(valid_at {_LATER} AS DATE) + 1",
    "mid_rate": "mid_rate + n % 7 * 0.000001",
}


def build(home: Path, weeks: int) -> datetime:
    """Fill a new home, and give the time of its last cycle."""
    home.mkdir(parents=True)
    (home / "providers.toml").write_text(_MAPPING)
    run_cycle(home, _END - timedelta(weeks=weeks))
    for week in range(weeks):
        with bootstrap().warehouse.writing() as session:
            for table in _REPEATED.split():
                session.run(_repeat(table, session.table(f"SELECT * FROM market_raw.{table} LIMIT 0")[0], week))
    return _END


def enter(home: Path, now: datetime) -> None:
    os.environ |= {"BRP_HOME": str(home), "BRP_NOW": now.isoformat(), "BRP_PROVIDERS": str(home / "providers.toml")}


def run_cycle(home: Path, now: datetime) -> None:
    """Run the main job on a new rate for every pair."""
    enter(home, now)
    drift = 1 + Decimal(now.minute) / 100_000
    rows = [f"USD{code},{size * drift},{now.isoformat()}" for code, size in hundred_currencies().items()]
    (file := home / "rates.csv").write_text("\n".join(["pair,mid,time", *rows, ""]))
    fx_writeback.fn([LoadRequest(source="vendor", files=[file])])


def _repeat(table: str, columns: list[str], week: int) -> str:
    """Write the statement that repeats the first cycle's rows of a table, for each cycle of a week."""
    values = ", ".join(_STEPPED.get(name, name) for name in columns)
    first_cycle = f"(SELECT MIN({_first_column(columns)}) FROM market_raw.{table})"
    return f"""
        INSERT INTO market_raw.{table}
        WITH first AS MATERIALIZED (
            SELECT *, rowid AS place FROM market_raw.{table}
            WHERE {f"{_first_column(columns)} = {first_cycle}" if table != "source_files" else "rowid = 0"}
        )
        SELECT {values} FROM first, range({week * _CYCLES_A_WEEK + 1}, {(week + 1) * _CYCLES_A_WEEK + 1}) AS cycles(n)
        ORDER BY n, place
    """


def _first_column(columns: list[str]) -> str:
    """Choose a column whose least value marks the rows of the first cycle."""
    return next((name for name in ("load_seq", "written_at", "known_at") if name in columns), columns[0])
