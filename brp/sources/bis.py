"""The Bank for International Settlements' selected residential property prices, as a wide table or as SDMX-CSV."""

import re
from dataclasses import replace

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import PROPERTY_INDICES
from brp.datasets.normalise import Extract
from brp.files import sdmx
from brp.files.tables import Table, find_tables
from brp.sources.source import Source

_CADENCE = Cadence("UTC", lag_days=150)
_COUNTRIES = ("NZ", "AU")
_NOMINAL, _INDEX = "N", "628"


def _read(data: bytes) -> list[Extract]:
    tables = find_tables(data, _is_header, "quarters such as 2023-Q3, as the BIS's has")
    if sdmx.is_sdmx_header(tables[0].header):
        rows, values = _sdmx_rows(sdmx.plain_table(tables[0])), tables[0].body.height
    else:
        rows = pl.concat(_rows(table, country) for table in tables for country in _COUNTRIES)
        values = sum(table.count(list(_quarters(table))) for table in tables)
    if rows.is_empty():
        raise PlatformError(Code.FILE_UNRECOGNISED, "the table has neither Q:NZ:N:628 nor Q:AU:N:628")
    notes: tuple[str, ...] = (
        ("Skipped every series but the nominal indices of NZ and AU.",) if values > rows.height else ()
    )
    notes += tuple(note for table in tables for note in table.unread(range(len(table.header))))
    return [Extract(PROPERTY_INDICES, _CADENCE, rows, values - rows.height, None, tables[0].separator, notes)]


def _is_header(row: list[str]) -> bool:
    return any(map(_is_quarter, row)) or sdmx.is_sdmx_header(row)


def _sdmx_rows(table: Table) -> pl.DataFrame:
    country = sdmx.code_of(table, "REF_AREA", "")
    body = table.body.filter(
        country.is_in(_COUNTRIES),
        sdmx.code_of(table, "VALUE", "") == _NOMINAL,
        sdmx.code_of(table, "UNIT_MEASURE", "") == _INDEX,
        sdmx.code_of(table, "FREQ", "Q") == "Q",
    )
    rows = sdmx.observations(replace(table, body=body), jurisdiction=country)
    return rows.rename({"time": "index_period", "value": "index_value"})


def _is_quarter(cell: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{4}[- ]?[Qq][1-4]", cell))


def _quarters(table: Table) -> dict[int, str]:
    return {index: cell for index, cell in enumerate(table.header) if _is_quarter(cell)}


def _rows(table: Table, country: str) -> pl.DataFrame:
    """Give a row for each quarter of one country's nominal index.

    One layout of the file gives each code its own column, and the other writes `NZ:New Zealand`. Both may spell the
    series as `Q:NZ:N:628`.
    """
    quarters = _quarters(table)
    described = [str(index) for index in range(len(table.header)) if index not in quarters]
    codes = pl.concat_str(pl.lit(""), *described, separator=":", ignore_nulls=True).str.to_uppercase().str.split(":")
    body = table.body.filter(codes.list.contains(code) for code in (country, _NOMINAL, _INDEX))
    series = {index: {"jurisdiction": country, "index_period": quarter} for index, quarter in quarters.items()}
    return replace(table, body=body).melt({}, series, "index_value")


BIS = Source("bis", "bis", _read, is_cumulative=True)
