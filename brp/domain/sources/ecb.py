"""The European Central Bank's euro reference rates: units of each currency for one euro."""

import re
from dataclasses import replace
from datetime import time

import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from brp.domain.cadence import Cadence
from brp.domain.calendars import Calendar
from brp.domain.datasets.catalogue import FX_SPOT
from brp.domain.datasets.normalise import Extract
from brp.domain.errors import Code, PlatformError
from brp.domain.reading import containers
from brp.domain.reading.tables import PLACE, Table, find_tables, label
from brp.domain.sources.source import Source

_CADENCE = Cadence("Europe/Berlin", Calendar.TARGET, fixed_at=time(14, 15), published_by=time(16, 30))
_CUBE = "{http://www.ecb.int/vocabulary/2002-08-01/eurofxref}Cube"


def _read(data: bytes) -> list[Extract]:
    data = containers.unzip(data)
    if containers.other_kind(data) == "XML or a web page":
        return [Extract(FX_SPOT, _CADENCE, _xml_rows(data))]
    tables = find_tables(data, _is_header, "Date and the ECB's currency codes")
    rows = pl.concat(map(_table_rows, tables))
    skipped = sum(table.count(_other_columns(table)) for table in tables)
    return [Extract(FX_SPOT, _CADENCE, rows, skipped, separator=tables[0].separator)]


def _is_code(cell: str) -> bool:
    return bool(re.fullmatch("[A-Za-z]{3}", cell))


def _is_header(row: list[str]) -> bool:
    """Recognise the ECB's header, which has Date and USD but no EUR.

    A table of another currency's rates has the same shape, but has a column for the euro or none for USD.
    """
    labels = set(map(label, row))
    return {"date", "usd"} <= labels and "eur" not in labels


def _other_columns(table: Table) -> list[int]:
    return [index for index, cell in enumerate(table.header) if label(cell) != "date" and not _is_code(cell)]


def _table_rows(table: Table) -> pl.DataFrame:
    date = table.find("date")
    assert date is not None
    series = {
        i: {"base_currency": "EUR", "quote_currency": cell} for i, cell in enumerate(table.header) if _is_code(cell)
    }
    # The ECB fills every cell, so in a short row the rates may stand under the wrong currencies.
    is_short = pl.when(pl.col("width") <= max(series)).then(pl.lit("the row has fewer cells than the header"))
    body = table.body.with_columns(fault=pl.coalesce("fault", is_short))
    return replace(table, body=body).melt({"valid_at": date}, series, "mid_rate")


def _xml_rows(data: bytes) -> pl.DataFrame:
    try:
        root = ElementTree.fromstring(data.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise PlatformError(Code.FILE_UNRECOGNISED, "the XML has a DTD or entities, which the ECB's has not") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the XML is cut short or malformed ({error})") from error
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
    "ecb", "ecb", _read, "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist-90d.xml", is_cumulative=True
)
