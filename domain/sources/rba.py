"""The Reserve Bank of Australia's statistical table F11.1: units of each currency for one Australian dollar."""

import re
from datetime import time

from domain.cadence import Cadence
from domain.calendars import Calendar
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.normalise import Extract
from domain.reading.spelling import Spelling
from domain.sources.series_tables import Column, Series, not_daily, read_series_tables
from domain.sources.source import Source

_FX_CADENCE = Cadence("Australia/Sydney", Calendar.SYDNEY, fixed_at=time(16), published_by=time(17))


def _read(data: bytes) -> list[Extract]:
    return read_series_tables(data, _identify, "the RBA's table F11.1")


def _identify(column: Column) -> Series | None:
    if column.note("frequency").lower() == "monthly":
        raise not_daily("F11.1")
    title = re.fullmatch(r"A\$ ?1 ?= ?([A-Z]{3})", column.note("title").upper())
    currency = title[1] if title else column.note("units", "unit").upper()
    if column.series_id.startswith("FXR") and len(currency) == 3:
        return Series(FX_SPOT, _FX_CADENCE, {"base_currency": "AUD", "quote_currency": currency})
    return None


RBA = Source(
    "rba",
    "rba",
    _read,
    "https://www.rba.gov.au/statistics/tables/csv/f11.1-data.csv",
    Spelling(day_first=True),
    is_cumulative=True,
)
