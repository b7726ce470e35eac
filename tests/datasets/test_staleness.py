from datetime import date, datetime, time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp.core.calendars import Calendar
from brp.datasets.cadence import Cadence
from brp.sources.ecb import ECB
from tests.fixtures.files import ecb_csv, read


@pytest.mark.parametrize(
    ("day", "stale_after"),
    [
        ("2026-11-16", "2026-11-18T15:30Z"),
        ("2026-11-20", "2026-11-24T15:30Z"),
        ("2026-04-02", "2026-04-08T14:30Z"),
        ("2025-12-24", "2025-12-30T15:30Z"),
    ],
    ids=["midweek", "weekend", "easter", "christmas"],
)
def test_a_daily_rate_is_stale_once_two_publications_are_missed(day, stale_after):
    (batch,) = read(ECB, ecb_csv(f"{day},1,2,3"))
    assert set(batch.rows["stale_after"]) == {datetime.fromisoformat(stale_after)}


@pytest.mark.parametrize(
    ("valid_at", "stale_after"),
    [
        ("2026-11-18T03:00Z", "2026-11-18T03:30Z"),
        ("2026-11-20T21:50Z", "2026-11-22T22:20Z"),
        ("2026-11-21T09:00Z", "2026-11-22T22:30Z"),
        ("2026-10-30T20:50Z", "2026-11-01T22:20Z"),
    ],
    ids=["open", "before the close", "closed", "clocks change"],
)
def test_an_intraday_rate_is_stale_after_thirty_minutes_of_open_market(valid_at, stale_after):
    at = datetime.fromisoformat(valid_at)
    rates = Cadence(intraday=True).with_expiry(pl.DataFrame({"valid_at": [at], "rate_date": [at.date()]}))
    assert rates["stale_after"].item() == datetime.fromisoformat(stale_after)


@given(st.dates(date(2000, 1, 1), date(2035, 1, 1)), st.sampled_from(Calendar), st.integers(0, 30))
def test_expiry_agrees_with_counting_days_one_by_one(day, calendar, lag):
    cadence = Cadence("UTC", calendar, published_by=time(12), lag_days=lag)
    row = cadence.with_expiry(pl.DataFrame({"rate_date": [day]})).row(0, named=True)
    assert (row["next_date"], row["stale_after"].date()) == (calendar.after(day), calendar.after(day, 2 + lag))


def test_new_zealand_closes_on_national_holidays_only():
    closed = ["2021-12-27", "2021-12-28", "2022-09-26", "2026-07-10"]
    days = [*closed, "2026-01-19", "2026-01-26"]
    assert [day for day in days if not Calendar.NZ.is_open(date.fromisoformat(day))] == closed
