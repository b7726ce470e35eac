"""BKBM from NZFMA. Its subscriber reply is not public, so this is an assumption; an [nzfma] mapping replaces it."""

from datetime import time

from brp.domain.calendars import Calendar
from brp.domain.sources.mapping import ProviderMapping

NZFMA = "nzfma"
ASSUMED_REPLY = ProviderMapping(
    dataset="benchmark_rates",
    records="rates",
    columns={"rate_date": "rate_date", "tenor": "tenor", "rate": "rate"},
    constants={"rate_name": "BKBM"},
    published_at="published_at",
    rate_unit="percent",
    timezone="Pacific/Auckland",
    calendar=Calendar.NZ,
    fixed_at=time(10, 41),
    published_by=time(17, 30),
)
