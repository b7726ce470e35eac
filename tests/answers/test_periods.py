"""Average and end rates, and closing a period."""

from datetime import date, timedelta
from decimal import Decimal

import fastexcel
import pytest

from brp import connect
from brp.answers.periods import read_period
from brp.core.errors import PlatformError

OCTOBER = [day for n in range(31) if (day := date(2026, 10, 1) + timedelta(days=n)).weekday() < 5]


def load(brp, provider, *quotes, days=OCTOBER):
    brp.table(*(f"{quote},{day}" for day in days for quote in quotes), provider=provider).succeeded()


def figures(brp, pair="NZD/USD", *options):
    row = brp.row("show", "fx", pair, "--period", "2026-10", *options)
    return float(row["average_rate"]), float(row["end_rate"]), row["days"], row["provider_id"]


@pytest.mark.parametrize(
    ("text", "year_end", "first", "last"),
    [
        ("2024-2", 6, "2024-02-01", "2024-02-29"),
        ("2026q4", 6, "2026-10-01", "2026-12-31"),
        ("2026", 6, "2026-01-01", "2026-12-31"),
        ("fy2026", 6, "2025-07-01", "2026-06-30"),
        ("FY2026", 3, "2025-04-01", "2026-03-31"),
        ("FY2026", 12, "2026-01-01", "2026-12-31"),
        ("FY2026-Q1", 9, "2025-10-01", "2025-12-31"),
    ],
)
def test_a_period_s_dates(text, year_end, first, last):
    period = read_period(text, year_end)
    assert (str(period.first_day), str(period.last_day)) == (first, last)


@pytest.mark.parametrize("text", ["2026-13", "2026-Q5", "FY2026-03", "March", ""])
def test_what_is_not_a_period_is_refused(text):
    with pytest.raises(PlatformError, match="USAGE"):
        read_period(text, 6)


def test_a_period_comes_from_one_provider_and_published_beats_derived(brp, each_warehouse):
    load(brp, "across", "EUR,NZD,2", "EUR,USD,1.1")
    load(brp, "fragment", "NZD,USD,0.552", days=OCTOBER[-2:])
    assert figures(brp) == (0.55, 0.55, 22, "across")
    load(brp, "published", "NZD,USD,0.56", days=OCTOBER[:-1])
    assert figures(brp)[3] == "across"
    load(brp, "published", "NZD,USD,0.571", days=OCTOBER[-1:])
    assert figures(brp) == (0.5605, 0.571, 22, "published")
    assert figures(brp, "USD/EUR") == (0.90909091, 0.90909091, 22, "across")
    assert figures(brp, "NZD/USD", "--provider", "fragment") == (0.552, 0.552, 2, "fragment")
    assert brp.rate("NZD/USD", "--on", "2026-10-15") == "0.56000000"
    months = "SELECT period, average_rate, days, is_complete FROM market.v_fx_monthly WHERE base_currency = 'NZD'"
    assert brp.sql(f"{months} AND quote_currency = 'USD'") == [("2026-10", "0.56050000", 22, True)]
    days = brp.show("fx", "NZD/USD", "--from", "2026-10-16", "--to", "2026-10-19")
    assert [row["rate_date"] for row in days] == ["2026-10-16", "2026-10-19"]


@pytest.mark.parametrize(
    ("days", "calendar", "says"),
    [
        (OCTOBER[:-1], "weekdays", "stop at 2026-10-29"),
        (OCTOBER[1:], "weekdays", "gaps in NZD/USD"),
        ([day for day in OCTOBER if day.day != 26], "weekdays", "gaps in NZD/USD"),
        ([day for day in OCTOBER if day.day != 26], "nz", None),  # That is Labour Day.
    ],
)
def test_a_period_that_is_incomplete_says_so(brp, days, calendar, says):
    brp.table(*(f"NZD,USD,0.55,{day}" for day in days), options=["--calendar", calendar]).succeeded()
    result = brp("show", "fx", "NZD/USD", "--period", "2026-10").succeeded()
    assert says in result.err if says else result.err == ""
    assert connect().fx_period("NZD/USD", "2026-10").is_complete == (not says)


def test_a_period_is_not_worked_out_from_only_the_days_on_which_a_small_rate_can_be_shown(brp):
    load(brp, "desk", "AUD,KRW,990", days=OCTOBER[:5] + OCTOBER[-5:])
    load(brp, "desk", "AUD,KRW,1010", days=OCTOBER[5:-5])
    assert "falls below 0.001" in brp("show", "fx", "KRW/AUD", "--period", "2026-10").failed("RATE_NOT_FOUND").err
    assert brp.sql("SELECT base_currency, days FROM market.v_fx_monthly") == [("AUD", 22)]


def test_an_intraday_feed_counts_its_last_rate_of_each_weekday(brp):
    brp.set(providers=brp.file('[live]\ndataset = "fx_spot"\ncadence = "intraday"\ntimezone = "UTC"'))
    quotes = {"01T01": 0.551, "01T02": 0.552, "01T23": 0.55, "02T20": 0.56, "04T22": 0.565, "04T23": 0.566}
    rows = "".join(f"NZD/USD,{rate},2026-10-{at}:00Z\n" for at, rate in quotes.items())
    brp("ingest", "live", brp.file(f"pair,rate,timestamp\n{rows}")).succeeded()
    assert figures(brp) == (0.555, 0.56, 2, "live")


def test_a_close_stands_through_a_correction_until_it_is_closed_again(brp, each_warehouse):
    load(brp, "desk", "NZD,USD,0.55", "NZD,GBP,0.44")
    assert (
        "NZD/USD: average 0.55000000 over 22 days" in brp("close", "2026-10", "--reason", "month end").succeeded().out
    )
    assert "closed already" in brp("close", "2026-10", "--reason", "twice").succeeded().out
    load(brp, "desk", "NZD,USD,0.561", days=OCTOBER[-1:])
    for pair, closed, restated in (("NZD/USD", 0.55, "0.56100000"), ("GBP/USD", 1.25, "1.27500000")):
        row = brp.row("show", "fx", pair, "--period", "2026-10")
        assert (float(row["end_rate"]), row["is_restated"], row["restated_end_rate"]) == (closed, True, restated)
    month = "SELECT end_rate, restated_end_rate FROM market.v_fx_monthly"
    month += " WHERE base_currency = 'NZD' AND quote_currency = 'USD'"
    assert brp.sql(month) == [("0.55000000", "0.56100000")]
    assert [(row["reason"], row["pairs"], row["restated"]) for row in brp.show("closes")] == [("month end", 4, 2)]
    assert len(brp.show("restatements")) == 2

    brp("close", "2026-10", "--reason", "restated").succeeded()
    assert (brp.sql(month), brp.show("restatements"), figures(brp, "GBP/USD")[1]) == ([("0.56100000", None)], [], 1.275)
    assert brp.sql("SELECT COUNT(DISTINCT close_seq) FROM market.v_fx_closes") == [(2,)]


def test_closing_again_waits_for_a_second_person_who_approves_those_very_figures(brp, monkeypatch):
    def acting_as(name, *command):
        monkeypatch.setattr("brp.core.process.this_account", lambda: f"os:{name}")
        return brp(*command, "--reason", "the books")

    def correct(rate):
        path = brp.file(f"pair,mid,date\nNZDUSD,{rate},{OCTOBER[-1]}\n")
        if id_ := acting_as("one", "ingest", "table", path, "--dataset", "fx_spot", "--provider", "desk").proposal_id:
            acting_as("two", "approve", id_).succeeded()

    load(brp, "desk", "NZD,USD,0.55")
    brp.set(second_person="on")
    acting_as("one", "close", "2026-10").succeeded()
    for rate, outcome in (("0.56", "ALREADY_DECIDED"), ("0.561", "")):
        correct(rate)
        id_ = acting_as("one", "close", "2026-10").succeeded().out.split()[2].rstrip(":")
        correct("0.561")
        assert figures(brp)[1] == 0.55
        assert acting_as("two", "approve", id_).err.partition(":")[0] == outcome
    assert (figures(brp)[1], brp.show("closes")[0]["closed_by"]) == (0.561, "os:one and os:two")


def test_a_period_that_is_not_over_or_has_no_rates_cannot_be_closed(brp):
    load(brp, "desk", "NZD,USD,0.55")
    brp("close", "2026-Q4", "--reason", "early").failed("PERIOD_NOT_OVER")
    brp("close", "2025-10", "--reason", "a slip").failed("RATE_NOT_FOUND")


@pytest.mark.slow
def test_the_averages_of_rbnz_s_daily_rates_are_its_own_monthly_ones(brp, real_files):
    brp("ingest", "rbnz", *sorted(real_files.glob("rbnz/hb1-daily_*.xlsx"))).succeeded()
    ours = {
        (row[0], row[1]): row[2]
        for row in connect()
        .table("fx_monthly")
        .filter(base_currency="NZD")["quote_currency", "period", "average_rate"]
        .rows()
    }
    book = fastexcel.read_excel(real_files / "rbnz/hb1-monthly_2019-01.xlsx")
    rows = book.load_sheet("Data", header_row=None, dtypes="string").to_polars().rows()
    units = next(row for row in rows if row[0] == "Unit")
    compared = 0
    for column, unit in ((n, unit) for n, unit in enumerate(units) if (unit or "").startswith("NZD/")):
        theirs = {row[0][:7]: Decimal(row[column]) for row in rows if (row[0] or "")[:4].isdigit() and row[column]}
        last_place = Decimal(1).scaleb(min(value.as_tuple().exponent for value in theirs.values()))
        assert len(theirs) == 240
        assert [month for month, value in theirs.items() if abs(ours[unit[4:], month] - value) > last_place] == [], unit
        compared += 1
    assert compared >= 5
