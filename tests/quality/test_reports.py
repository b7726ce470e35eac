"""Why a series is stale, how a provider has kept to its times, and what a day's summary says."""

from datetime import UTC, date, datetime, time, timedelta

from brp.bootstrap import bootstrap
from brp.core.calendars import Calendar
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import FX_SPOT
from brp.quality.day import summarise_day
from brp.quality.freshness import freshness_of
from brp.quality.providers import Timeliness


def kept(delays_in_hours, days):
    """Score a feed on the euro's calendar, due by 16:00 UTC, whose rates of April 2026 are of 14:00."""
    at = {day: datetime(2026, 4, day, 14, tzinfo=UTC) for day in delays_in_hours}
    publications = [
        {"rate_date": at[day].date(), "valid_at": at[day], "loaded_at": at[day] + timedelta(hours=hours)}
        for day, hours in delays_in_hours.items()
    ]
    cadence, timeliness = Cadence(calendar=Calendar.TARGET, published_by=time(16)), Timeliness()
    timeliness.add_daily(publications, cadence, [date(2026, 4, day) for day in days], datetime(2026, 5, 1, tzinfo=UTC))
    return timeliness.late, timeliness.days_missed


def test_a_missed_day_hides_no_late_one_and_easter_is_not_missed():
    assert kept({1: 1, 7: 30, 8: 1}, range(1, 9)) == (1, 1)


def test_a_miss_on_the_last_day_of_the_range_counts():
    assert kept({28: 1, 29: 1}, range(28, 31)) == (0, 1)


def why_stale():
    with bootstrap().inquiring() as inquiry:
        return {each.title: each.why_stale for each in freshness_of(inquiry, FX_SPOT)}


def test_a_stale_rate_blames_only_a_hold_on_one_of_its_legs_or_a_load_of_its_own_dataset(brp):
    brp.table("NZD,USD,0.55,2026-11-16", "GBP,USD,1.3,2026-11-16").succeeded()
    run_id = brp.table("GBP,USD,13,2026-11-23").succeeded().run_id
    brp.swaps("NZ,1Y,2026-11-23,x").failed("NO_GOOD_ROWS")
    why = why_stale()
    assert ("is held" in why["NZD/GBP"], "had nothing newer" in why["NZD/USD"]) == (True, True)
    brp("retract", run_id, "--reason", "wrong").succeeded()
    assert "was undone" in why_stale()["NZD/USD"]


def summary(day):
    with bootstrap().inquiring() as inquiry:
        return summarise_day(inquiry, date(2026, 11, day))


def test_a_hold_stands_in_the_summary_until_its_load_is_undone(brp, each_warehouse):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    run_id = brp.table("NZD,USD,5.5,2026-11-23").succeeded().run_id
    brp.set(now="2026-11-27T00:00Z")
    brp("retract", run_id, "--reason", "a slip").succeeded()
    assert [(hold["status"], hold["decision_reason"]) for hold in summary(26).holds] == [("retracted", "a slip")]


def test_a_halt_lasts_until_the_monitor_next_passes(brp):
    brp.set(required_pairs="NZD/USD")
    brp.table("NZD,USD,0.55,2026-11-16").succeeded()
    brp.flow("quality_monitor").succeeded()
    brp.set(now="2026-11-23T18:30Z")
    brp.table(*(f"NZD,USD,0.55{day},2026-11-{day}" for day in (17, 18, 19, 20, 23))).succeeded()
    brp.flow("quality_monitor").succeeded()
    assert {halt["last_at"] - halt["first_at"] for halt in summary(24).halts} == {timedelta(minutes=30)}
