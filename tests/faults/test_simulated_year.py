"""The flows on their schedules, by an injected clock. The alerts must be exactly those that the model predicts."""

from collections import Counter
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pytest

from tests.faults.injection import run_flow
from tests.faults.simulation import expected_alerts, world
from tests.fixtures.files import as_csv
from tests.fixtures.nzfma import fixing

SCHEDULE = [
    ("bkbm_ingest", time(17, 30), "Pacific/Auckland"),
    ("carry_forward_monitor", time(18), "Pacific/Auckland"),
    ("fx_writeback", time(17, 5), "Australia/Sydney"),
]


def drift(day):
    return day.date.toordinal() % 7 / 1000


def rba_file(published):
    head = [["Title", "A$1=USD", "A$1=NZD"], ["Frequency", "Daily", "Daily"], ["Series ID", "FXRUSD", "FXRNZD"]]
    rows = [
        [day.date, f"{0.65 + drift(day):.4f}", f"{(1.1 + drift(day)) * 10**day.has_spike:.4f}"]
        for day in published[-3:]
    ]
    return as_csv(head + rows)


def live_through(brp, nzfma, web, days):
    """Returns the BKBM that each business day should end up with, if it was ever fetched."""
    fixings, published, ask_nzfma = {}, [], web.answers[0]
    brp.set(fx_sources="rba", rba_url=f"{web.url}/rba")
    for day in days:
        published += [day] * day.in_sydney
        fixings |= {str(day.date): f"{3 + drift(day):.5f}"} if day.in_nz else {}
        nzfma.clear()
        if day.nzfma != "down":
            nzfma |= {at: fixing(at, rate) if day.nzfma == "up" else "{" for at, rate in fixings.items()}
        rba = rba_file(published) if day.is_rba_up else (503, "")
        web.answers = [lambda request, rba=rba: rba if request.path == "/rba" else ask_nzfma(request)]
        for flow, at, zone in SCHEDULE:
            if flow not in day.missed and (flow == "fx_writeback" or day.date.weekday() < 5):
                brp.set(now=datetime.combine(day.date, at, ZoneInfo(zone)).isoformat())
                run_flow(flow, {})
        if day.is_refixed and day.in_nz and day.nzfma == "up" and "bkbm_ingest" not in day.missed:
            fixings[str(day.date)] = "3.1"
            nzfma[str(day.date)] = fixing(str(day.date), "3.1", at="12:00")
            assert run_flow("bkbm_ingest", {"date": day.date}) is None
    return fixings


@pytest.mark.parametrize(
    ("seed", "first", "last", "trouble"),
    [
        pytest.param(2, date(2025, 4, 3), date(2025, 4, 29), 0.2, id="easter"),
        pytest.param(2025, date(2025, 1, 3), date(2025, 12, 31), 0.05, id="year", marks=pytest.mark.slow),
    ],
)
def test_the_alerts_are_exactly_those_of_the_model(brp, nzfma, web, seed, first, last, trouble, record_property):
    days = world(seed, first, last, trouble)
    fixings = live_through(brp, nzfma, web, days)
    raised = sorted((datetime.fromisoformat(alert["raised_at"]).date(), alert["kind"]) for alert in brp.show("alerts"))
    assert raised == expected_alerts(days)
    kinds = Counter(kind for _, kind in raised)
    record_property("alerts", dict(kinds))
    assert kinds.keys() == {"bkbm_carry_forward", "bkbm_recovered", "fx_stale", "rate_held"}

    stored = {
        row["rate_date"]: float(row["rate"])
        for row in brp.show("benchmarks", "--history")
        if row["quality_flag"] == "PUBLISHED"
    }
    assert stored == {at: float(rate) for at, rate in fixings.items() if at <= max(stored)}
    assert brp.sql("SELECT COUNT(*) FROM market.v_fx_spot_history WHERE mid_rate > 2") == [(0,)]
