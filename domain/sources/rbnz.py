"""The Reserve Bank of New Zealand's daily table B1: units of each currency for one New Zealand dollar."""

import re
from datetime import time

from domain.cadence import Cadence
from domain.calendars import Calendar
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.normalise import Extract
from domain.reading.spelling import Spelling
from domain.sources.series_tables import Column, Series, not_daily, read_series_tables
from domain.sources.source import Source

_FX_CADENCE = Cadence("Pacific/Auckland", Calendar.NZ, fixed_at=time(14), published_by=time(15, 30))


def _read(data: bytes) -> list[Extract]:
    return read_series_tables(data, _identify, "RBNZ's table B1")


def _identify(column: Column) -> Series | None:
    if re.match(r"(EXRT?|INM)\.M", column.series_id):  # The letter after the first dot is the frequency.
        raise not_daily("B1 daily")
    pair = re.fullmatch(r"([A-Z]{3}) ?/ ?([A-Z]{3})", column.note("unit", "units").upper())
    if column.series_id.startswith("EXR.D") and pair:
        return Series(FX_SPOT, _FX_CADENCE, {"base_currency": pair[1], "quote_currency": pair[2]})
    return None


# No address: RBNZ's terms forbid automated access without its written permission.
RBNZ = Source("rbnz", "rbnz", _read, spelling=Spelling(day_first=True), is_cumulative=True)
