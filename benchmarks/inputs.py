"""The benchmarks' input files, and the temporary platform that each one works in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from importlib.resources import files
from io import BytesIO
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import polars as pl

from benchmarks import sized
from brp.bootstrap import Platform, bootstrap
from brp.core.vocabulary import real_currencies, withdrawal_dates
from brp.datasets.usual_sizes import UNITS_FOR_A_DOLLAR


def ecb_history() -> Path:
    """Give the ECB's history or, in a tiny run, a copy of its newest days."""
    whole = Path(str(files("currency_converter") / "eurofxref-hist.zip"))
    if not (days := sized(0, 60)):
        return whole
    with ZipFile(whole) as source, ZipFile(short := Path("short-history.zip").absolute(), "w") as copy:
        copy.writestr(name := source.namelist()[0], b"".join(source.read(name).splitlines(keepends=True)[: 1 + days]))
    return short


def wide(history: Path) -> pl.DataFrame:
    """Read the history as text, with a row for each day and a column for each currency."""
    with ZipFile(history) as archive:
        table = pl.read_csv(BytesIO(archive.read(archive.namelist()[0])), infer_schema=False, null_values="N/A")
    return table.select(name for name in table.columns if name)


def _scaled(old: str, new: str) -> pl.Expr:
    """Give one currency's rates at the size of another's, since a rate of the wrong size may be held as inverted."""
    factor = UNITS_FOR_A_DOLLAR.get(new, 1) / UNITS_FOR_A_DOLLAR[old]
    return (pl.col(old).cast(pl.Float64) * float(factor)).round(8).round_sig_figs(5).cast(pl.String)


def tenfold(folder: Path) -> Path:
    """Write a file with ten times the rates: five times as many each day, over twice the days.

    Each added currency is in use and copies a whole series, scaled to its own usual size. The added days mirror the
    real ones, so nothing jumps.
    """
    table = wide(ecb_history())
    whole = [name for name in table.columns[1:] if not table[name].null_count()]
    spare = sorted(real_currencies() - withdrawal_dates().keys() - {"EUR", "CNH", *table.columns})
    count = round(4 * sum(table.drop("Date").count().row(0)) / table.height)
    table = table.with_columns(**{new: _scaled(old, new) for new, old in zip(spare[:count], cycle(whole))})
    earlier = table.reverse().with_columns(table["Date"].str.to_date().dt.offset_by("-28y").cast(pl.String))
    pl.concat([table, earlier]).write_csv(path := folder / "tenfold.csv", null_value="N/A")
    return path


def hundred_currencies() -> dict[str, Decimal]:
    """Give 100 currencies, NZD and AUD among them, with their rough units for a US dollar."""
    usable = [code for code in UNITS_FOR_A_DOLLAR if code not in {"USD", *withdrawal_dates()} and code[0] != "X"]
    return {code: UNITS_FOR_A_DOLLAR[code] for code in sorted(usable, key=lambda code: code != "NZD")[:100]}


def peak_gb() -> float:
    """Return this process's peak memory. It reads VmHWM, because `ru_maxrss` includes the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**20


@contextmanager
def new_platform() -> Iterator[Platform]:
    """Yield a platform whose warehouse is migrated and empty, with the clock at the end of the history."""
    with TemporaryDirectory() as home:
        os.environ |= {"BRP_HOME": home, "BRP_NOW": f"{wide(ecb_history())['Date'][0]}T18:00:00Z"}
        platform = bootstrap()
        with platform.warehouse.writing():
            pass
        yield platform
