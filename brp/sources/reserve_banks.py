"""Reads the reserve banks' tables, in which labelled rows describe each series and then each date has a row.

The RBA's F11.1 and the RBNZ's B1 have units of each currency for one dollar. F1, F2 and B2 have interest rates.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time

import polars as pl

from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError
from brp.core.text import listed
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import BENCHMARK_RATES, FX_SPOT, GOVERNMENT_YIELDS, OIS_CURVE, SWAP_CURVE
from brp.datasets.dataset import Dataset
from brp.datasets.normalise import Extract
from brp.files.cells import Spelling, read_stamps
from brp.files.tables import Table, find_tables, label
from brp.sources.endpoint import Endpoint
from brp.sources.source import Source

_ID = "seriesid"

_RBA_FX_CADENCE = Cadence("Australia/Sydney", Calendar.SYDNEY, fixed_at=time(16), published_by=time(17))
_MONEY_CADENCE = Cadence("Australia/Sydney", Calendar.SYDNEY, published_by=time(17), lag_days=1)
# The bills are the ASX's end-of-day estimates, not BBSW.
_MONEY_MARKET = {
    "FIRMMCRTD": (BENCHMARK_RATES, {"rate_name": "RBA_OCR", "tenor": "ON"}),
    **{f"FIRMMBAB{30 * n}D": (BENCHMARK_RATES, {"rate_name": "AU_BANK_BILL", "tenor": f"{n}M"}) for n in (1, 3, 6)},
    **{f"FIRMMOIS{n}D": (OIS_CURVE, {"curve_name": "AUD_OIS", "tenor": f"{n}M"}) for n in (1, 3, 6)},
}
_BONDS_CADENCE = replace(_MONEY_CADENCE, lag_days=7)
"""Table F2 comes out once a week, two business days behind."""

_RBNZ_FX_CADENCE = Cadence("Pacific/Auckland", Calendar.NZ, fixed_at=time(14), published_by=time(15, 30))
_B2_CADENCE = Cadence("Pacific/Auckland", Calendar.NZ, published_by=time(15, 30), lag_days=1)
_LONGEST_SWAP_YEARS = 30
"""A higher number in a swap's series id is not a tenor. For example, DS61 is a spread."""


@dataclass(frozen=True)
class Column:
    """A column is one series, as its publisher describes it."""

    series_id: str
    notes: Mapping[str, str]
    """This holds the column's cell in each row above the header, by that row's label."""

    def note(self, *labels: str) -> str:
        return next((self.notes[name] for name in labels if name in self.notes), "")

    @property
    def is_in_percent(self) -> bool:
        """Say whether the column is in per cent. A column that states no unit is taken to be."""
        unit = self.note("units", "unit")
        return not unit or "%" in unit or "percent" in label(unit)


@dataclass(frozen=True)
class PublishedSeries:
    """A series says which dataset a column belongs to, and which field values identify it there."""

    dataset: Dataset
    cadence: Cadence
    identity: Mapping[str, str]


def read_series_tables(data: bytes, identify: Callable[[Column], PublishedSeries | None], wanted: str) -> list[Extract]:
    """Give an extract for each dataset that `identify` finds a column of.

    `wanted` names the publisher's tables in error messages.
    """
    tables = find_tables(data, _is_header, f"Series ID, as {wanted} has")
    frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
    found: dict[str, PublishedSeries] = {}
    skipped, published = Counter[str](), []
    for table in tables:
        dates = table.find(_ID)
        assert dates is not None
        for index, column in _columns(table, dates).items():
            if series := identify(column):
                dataset = series.dataset
                rows = table.melt({dataset.time_field: dates}, {index: series.identity}, dataset.values[0])
                frames[dataset.name].append(rows)
                found[dataset.name] = series
                published.append(column.note("publicationdate", "publishdate", "publisheddate"))
            else:
                skipped[column.series_id] += table.count([index])
    if not found:
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the table has none of the series of {wanted}")
    first, *others = (
        Extract(s.dataset, s.cadence, pl.concat(frames[name]), 0, _latest(published), tables[0].separator)
        for name, s in found.items()
    )
    notes = [f"Skipped these series: {listed(+skipped)}"] if skipped.total() else []
    notes += [note for table in tables for note in table.unread([i for i, cell in enumerate(table.header) if cell])]
    return [replace(first, skipped=skipped.total(), notes=tuple(notes)), *others]


def not_daily(table: str) -> PlatformError:
    return PlatformError(
        Code.FILE_NOT_DAILY,
        "the table holds monthly averages or month-end figures, which are not the rate of each day",
        f"Load the daily table instead: {table}.",
    )


def _is_header(row: list[str]) -> bool:
    """Recognise the row of series ids.

    RBNZ's sheet of definitions has a Series ID heading too, and is told apart by its Unit heading.
    """
    labels = set(map(label, row))
    return _ID in labels and "unit" not in labels


def _columns(table: Table, labels_at: int) -> dict[int, Column]:
    return {
        index: Column(cell.upper(), {label(row[labels_at]): row[index] for row in table.above})
        for index, cell in enumerate(table.header)
        if index != labels_at and cell
    }


def _latest(dates: Iterable[str]) -> datetime | None:
    try:
        days = read_stamps(pl.Series(dates, dtype=pl.String), day_first=None)["date"].drop_nulls()
    except PlatformError:  # An ambiguous date is no date: the newest rate dates the file instead.
        return None
    return datetime.combine(days.sort()[-1], time(0), UTC) if len(days) else None


def _read_rba(data: bytes) -> list[Extract]:
    return read_series_tables(data, _identify_rba, "the RBA's table F11.1, F1 or F2")


def _identify_rba(column: Column) -> PublishedSeries | None:
    if column.note("frequency").lower() == "monthly":
        raise not_daily("F11.1, F1 or F2")
    if column.series_id in _MONEY_MARKET and column.is_in_percent:
        dataset, identity = _MONEY_MARKET[column.series_id]
        return PublishedSeries(dataset, _MONEY_CADENCE, identity)
    if (bond := re.fullmatch("FCMYGBAG([0-9]+)D", column.series_id)) and column.is_in_percent:
        return PublishedSeries(GOVERNMENT_YIELDS, _BONDS_CADENCE, {"jurisdiction": "AU", "tenor": f"{bond[1]}Y"})
    title = re.fullmatch(r"A\$ ?1 ?= ?([A-Z]{3})", column.note("title").upper())
    currency = title[1] if title else column.note("units", "unit").upper()
    if column.series_id.startswith("FXR") and len(currency) == 3:
        return PublishedSeries(FX_SPOT, _RBA_FX_CADENCE, {"base_currency": "AUD", "quote_currency": currency})
    return None


RBA = Source(
    "rba",
    "rba",
    _read_rba,
    Endpoint(url="https://www.rba.gov.au/statistics/tables/csv/f11.1-data.csv"),
    Spelling(day_first=True),
    is_cumulative=True,
    cadence=_RBA_FX_CADENCE,
)
RBA_F1 = replace(
    RBA,
    name="rba-f1",
    endpoint=Endpoint(url="https://www.rba.gov.au/statistics/tables/xls/f01d.xlsx"),
    cadence=_MONEY_CADENCE,
)
RBA_F2 = replace(
    RBA,
    name="rba-f2",
    endpoint=Endpoint(url="https://www.rba.gov.au/statistics/tables/csv/f2-data.csv"),
    cadence=_BONDS_CADENCE,
)


def _read_rbnz(data: bytes) -> list[Extract]:
    return read_series_tables(data, _identify_rbnz, "RBNZ's table B1 or B2")


def _identify_rbnz(column: Column) -> PublishedSeries | None:
    if re.match(r"(EXRT?|INM)\.M", column.series_id):  # The letter after the first dot is the frequency.
        raise not_daily("B1 or B2 daily")
    pair = re.fullmatch(r"([A-Za-z]{3}) ?/ ?([A-Za-z]{3})", column.note("unit", "units"))
    if column.series_id.startswith("EXR.D") and pair:
        return PublishedSeries(FX_SPOT, _RBNZ_FX_CADENCE, {"base_currency": pair[1], "quote_currency": pair[2]})
    return _interest(column.series_id) if column.is_in_percent else None


def _interest(series_id: str) -> PublishedSeries | None:
    """Identify an interest rate of table B2 by its series id.

    RBNZ changed the endings of its ids in August 2025, so the endings are matched loosely. The bills are indicative mid
    rates, not BKBM.
    """
    if re.fullmatch(r"INM\.DP1\.N\w*", series_id):
        return PublishedSeries(BENCHMARK_RATES, _B2_CADENCE, {"rate_name": "RBNZ_OCR", "tenor": "ON"})
    if bill := re.fullmatch(r"INM\.DB0([1-3])\.N\w*", series_id):
        return PublishedSeries(BENCHMARK_RATES, _B2_CADENCE, {"rate_name": "NZ_BANK_BILL", "tenor": f"{bill[1]}M"})
    if (swap := re.fullmatch(r"INM\.DS(\d\d)\.N\w*", series_id)) and int(swap[1]) <= _LONGEST_SWAP_YEARS:
        return PublishedSeries(SWAP_CURVE, _B2_CADENCE, {"jurisdiction": "NZ", "tenor": f"{int(swap[1])}Y"})
    if bond := re.fullmatch(r"INM\.DG1(\d\d)\.N\w+", series_id):  # With no ending, it is the old 11:10 reading.
        return PublishedSeries(GOVERNMENT_YIELDS, _B2_CADENCE, {"jurisdiction": "NZ", "tenor": f"{int(bond[1])}Y"})
    return None


# There is no address, because RBNZ's terms forbid automated access without its written permission.
RBNZ = Source(
    "rbnz", "rbnz", _read_rbnz, spelling=Spelling(day_first=True), is_cumulative=True, cadence=_RBNZ_FX_CADENCE
)
RBNZ_B2 = replace(RBNZ, name="rbnz-b2", cadence=_B2_CADENCE)
