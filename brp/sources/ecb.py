"""The European Central Bank's euro reference rates, which are units of each currency for one euro, and a sample.

Source: European Central Bank, euro foreign exchange reference rates, which may be reused with this credit.
"""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time

import polars as pl

from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError
from brp.core.text import listed
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.normalise import Extract
from brp.files import containers, sdmx
from brp.files.tables import PLACE, Table, find_tables, label
from brp.files.trees import read_xml
from brp.sources.endpoint import Endpoint
from brp.sources.reserve_banks import not_daily
from brp.sources.source import Document, Source

_CADENCE = Cadence(
    "Europe/Berlin",
    Calendar.TARGET,
    fixed_at=time(14, 15),
    published_by=time(16, 30),
    refixed=(date(2027, 1, 1), time(14, 10)),  # Earlier dates keep the time under which warehouses have stored them.
)
_REFERENCE_RATES = {"CURRENCY_DENOM": "EUR", "EXR_TYPE": "SP00", "EXR_SUFFIX": "A", "FREQ": "D"}
"""In the ECB's SDMX, these codes tell the daily reference rates from its indices and its averages."""
_CUBE = "{http://www.ecb.int/vocabulary/2002-08-01/eurofxref}Cube"

SAMPLE_TIME = datetime(2026, 11, 20, 17, tzinfo=UTC)

_RATES = b"""\
Date,NZD,AUD,USD,GBP,JPY,CNY,SGD,CAD
2026-11-18,1.9951,1.6294,1.0968,0.8329,174.85,7.3126,1.4144,1.569
2026-11-19,1.989,1.6378,1.0992,0.83581,175.84,7.328,1.4176,1.5719
2026-11-20,1.9968,1.6487,1.099,0.83735,174.35,7.3388,1.416,1.5723
"""


def _read(data: bytes) -> list[Extract]:
    data = containers.unzip(data)
    if containers.other_kind(data) == containers.XML:
        return [Extract(FX_SPOT, _CADENCE, _xml_rows(data))]
    tables = find_tables(data, _is_header, "Date and the ECB's currency codes")
    if sdmx.is_sdmx_header(tables[0].header):
        return [_sdmx_extract(sdmx.plain_table(tables[0]))]
    rows = pl.concat(map(_table_rows, tables))
    others = [(table.header[index], table.count([index])) for table in tables for index in _other_columns(table)]
    names = [name for name, count in others if name and count]
    notes: tuple[str, ...] = (f"Skipped these columns: {listed(names)}",) if names else ()
    notes += tuple(
        note for table in tables for note in table.unread([i for i, cell in enumerate(table.header) if cell])
    )
    return [Extract(FX_SPOT, _CADENCE, rows, sum(count for _, count in others), None, tables[0].separator, notes)]


def _sdmx_extract(table: Table) -> Extract:
    """Read the Data Portal's SDMX-CSV, which has a row for each currency and date."""
    if table.find("CURRENCY") is None:
        raise PlatformError(Code.FILE_UNRECOGNISED, "the SDMX table has no CURRENCY column, as the ECB's has")
    fits = {name: sdmx.code_of(table, name, code) == code for name, code in _REFERENCE_RATES.items()}
    if table.body.height and table.body.filter(fits["FREQ"]).is_empty():
        raise not_daily("FREQ D")
    wanted = replace(table, body=table.body.filter(*fits.values()))
    rows = sdmx.observations(wanted, base_currency=pl.lit("EUR"), quote_currency=sdmx.code_of(table, "CURRENCY", ""))
    skipped = table.body.height - wanted.body.height
    notes = ("Skipped the series that are not daily spot rates against the euro.",) if skipped else ()
    rows = rows.rename({"time": "valid_at", "value": "mid_rate"})
    return Extract(FX_SPOT, _CADENCE, rows, skipped, separator=table.separator, notes=notes)


def _is_code(cell: str) -> bool:
    return bool(re.fullmatch("[A-Za-z]{3}", cell))


def _is_header(row: list[str]) -> bool:
    """Recognise the ECB's header, which is SDMX's, or has Date and USD but no EUR.

    A table of another currency's rates has the same shape, but has a column for the euro or none for USD.
    """
    labels = set(map(label, row))
    return ({"date", "usd"} <= labels and "eur" not in labels) or sdmx.is_sdmx_header(row)


def _other_columns(table: Table) -> list[int]:
    return [index for index, cell in enumerate(table.header) if label(cell) != "date" and not _is_code(cell)]


def _table_rows(table: Table) -> pl.DataFrame:
    dates = table.find("date")
    assert dates is not None
    series = {
        i: {"base_currency": "EUR", "quote_currency": cell} for i, cell in enumerate(table.header) if _is_code(cell)
    }
    return table.melt({"valid_at": dates}, series, "mid_rate")


def _xml_rows(data: bytes) -> pl.DataFrame:
    root = read_xml(data)
    if root.find(_CUBE) is None:
        raise PlatformError(Code.FILE_UNRECOGNISED, "the XML does not hold the ECB's reference rates")
    rows = [
        (
            f"Cube {day.get('time')}, entry {number}",
            " ".join(f'{name}="{value}"' for name, value in (day.attrib | rate.attrib).items()),
            None,
            "EUR",
            *((text or "").strip() or None for text in (rate.get("currency"), rate.get("rate"), day.get("time"))),
        )
        for day in root.iterfind(f"{_CUBE}/{_CUBE}")
        for number, rate in enumerate(day, 1)
    ]
    columns = [*PLACE, "base_currency", "quote_currency", "mid_rate", "valid_at"]
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")


# This is the 90-day file rather than the daily one, so that the next download fills a day missed in an outage.
ECB = Source(
    "ecb",
    "ecb",
    _read,
    Endpoint(url="https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist-90d.xml"),
    is_cumulative=True,
    cadence=_CADENCE,
)

SAMPLE = Document(replace(ECB, name="sample", endpoint=Endpoint()), "the bundled sample", _RATES)
