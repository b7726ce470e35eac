"""A date has one rate and a period has one set of days, however the rates came and whichever way they are asked for."""

import json
import random
from datetime import date, timedelta
from decimal import Decimal
from itertools import permutations
from unittest.mock import patch

import polars as pl
import pytest

from brp import connect
from brp.answers import frame_rates

MAY = [date(2026, 5, 1) + timedelta(days=n) for n in range(31)]
INTRADAY = 'cadence = "intraday"'


def test_a_command_a_frame_and_the_view_take_the_same_legs(brp, each_warehouse):
    brp.set(provider_order="first,second")
    quotes = ("NZD,USD,0.55,2026-11-20T16:00Z", "AUD,USD,0.66,2026-11-20T16:00Z", "AUD,USD,0.661,2026-11-20T16:10Z")
    brp.fetch(*quotes, provider="first", keys=INTRADAY).succeeded()
    brp.table("NZD,AUD,0.84,2026-11-20", provider="second").succeeded()
    day = date(2026, 11, 20)
    frame = pl.DataFrame({"amount": 1_000_000, "from_currency": "NZD", "to_currency": "AUD", "on": day})
    in_view = connect().table("fx_daily", day, day).filter(base_currency="NZD", quote_currency="AUD")
    assert {
        Decimal(brp.row("convert", "1000000", "NZD", "AUD", "--on", day)["converted"]),
        connect().convert_frame(frame)["converted"].item(),
        connect().fx_history("NZD/AUD")["mid_rate"].item() * 1_000_000,
        in_view["mid_rate"].item() * 1_000_000,
    } == {840_000}


def test_a_vendor_that_stopped_early_gives_way_and_its_legs_are_not_crossed(brp, each_warehouse):
    brp.set(provider_order="first,second")
    early, late = "2026-11-20T03:00Z", "2026-11-20T20:00Z"
    quotes = (f"NZD,USD,0.57,{early}", f"AUD,USD,0.65,{early}", f"NZD,USD,0.58,{late}")
    brp.fetch(*quotes, provider="first", keys=INTRADAY).succeeded()
    brp.fetch(f"NZD,USD,0.5801,{late}", f"AUD,USD,0.66,{late}", provider="second", keys=INTRADAY).succeeded()
    assert [brp.rate(pair, "--on", "2026-11-20") for pair in ("NZD/USD", "AUD/USD")] == ["0.58000000", "0.66000000"]
    assert brp.row("show", "fx", "NZD/AUD", "--period", "2026-11")["provider_id"] == "second"


def test_a_period_does_not_end_on_the_quote_of_a_vendor_that_stopped_early_on_its_last_day(brp, each_warehouse):
    brp.set(provider_order="first,second")
    for provider, last in (("first", "0.571,2026-10-30T00:05Z"), ("second", "0.58,2026-10-30T20:00Z")):
        brp.fetch("NZD,USD,0.57,2026-10-29T20:00Z", f"NZD,USD,{last}", provider=provider, keys=INTRADAY).succeeded()
    figures = brp.row("show", "fx", "NZD/USD", "--period", "2026-10")
    assert figures["end_rate"] == brp.rate("NZD/USD", "--on", "2026-10-30") == "0.58000000"
    days = brp.show("fx", "NZD/USD", "--period", "2026-10", "--days")
    assert [day["provider_id"] for day in days] == ["second", "second"]


@pytest.mark.parametrize("order", [None, "euro"])
def test_a_frame_s_rows_that_are_only_looked_up_get_what_the_query_would_choose(brp, order):
    chance, euros = random.Random(1), {"USD": 1.1, "NZD": 2, "AUD": 1.6, "VND": 28000}
    brp.set(provider_order=order)

    def load(provider, days, share):
        quotes = ((code, mid * chance.uniform(0.999, 1.001), day) for day in days for code, mid in euros.items())
        rows = (f"EUR,{code},{mid:.4f},{day}" for code, mid, day in quotes if chance.random() < share)
        brp.table(*rows, provider=provider).succeeded()

    load("euro", [day for day in MAY[:20] if day.weekday() < 5 or day.day == 10], 0.9)
    load("euro", MAY[5:6], 0.5)
    load("other", MAY[18:22], 1)
    asked = [(*pair, day) for pair in permutations([*euros, "EUR"], 2) for day in MAY]
    frame = pl.DataFrame(asked, ["from_currency", "to_currency", "on"], orient="row").with_columns(amount=10**9)
    found = connect().convert_frame(frame, allow_missing=True)
    with patch.object(frame_rates, "_days_with_no_choice", lambda quotes: quotes.clear()):
        assert found.equals(connect().convert_frame(frame, allow_missing=True))
    assert 200 < found["converted"].count() < len(asked)


def test_the_policy_names_the_time_of_an_intraday_feed_s_daily_rate(brp, each_warehouse):
    times = {"19T23:00": 0.549, "20T01:55": 0.55, "20T02:05": 0.551, "20T20:55": 0.552}
    brp.fetch(*(f"NZD,USD,{mid},2026-11-{at}Z" for at, mid in times.items()), keys=INTRADAY).succeeded()
    assert brp.rate("NZD/USD", "--on", "2026-11-20") == "0.55200000"
    brp.set(fx_close="15:00 Pacific/Auckland", now="2026-11-23T19:00:00Z")
    brp("policy", "apply", "--reason", "the bank's close").succeeded()
    assert brp.rate("NZD/USD", "--on", "2026-11-20") == brp.rate("NZD/USD", "--on", "2026-11-22") == "0.55000000"
    assert brp.rate("NZD/USD", "--on", "2026-11-20", "--as-of", "2026-11-23T18:30:00Z") == "0.55200000"
    brp.set(fx_close="3pm")
    assert "such as 15:00 Pacific/Auckland" in brp("policy").err


def test_a_period_leaves_out_weekends_and_lists_the_days_behind_it(brp, each_warehouse):
    brp.set(provider_order="patchy,vendor")
    brp.table(*(f"NZD,USD,{0.55 + day.day / 10000:.4f},{day}" for day in MAY), provider="vendor").succeeded()
    brp.table("NZD,USD,0.56,2026-05-12", provider="patchy").succeeded()
    figures = brp.row("show", "fx", "NZD/USD", "--period", "2026-05")
    assert (figures["days"], figures["end_date"], figures["end_rate"]) == (21, "2026-05-29", "0.55290000")
    days = brp.show("fx", "NZD/USD", "--period", "2026-05", "--days")
    assert (len(days), {day["provider_id"] for day in days}) == (21, {"vendor"})
    assert f"{sum(Decimal(day['mid_rate']) for day in days) / 21:.8f}" == figures["average_rate"]


def test_a_day_s_own_close_replaces_the_latest_rate_that_was_taken_during_it(brp, web, acme):
    acme('url = "URL/latest"\nhistory_url = "URL/{date}"')
    replies = {"/latest": ("2026-11-23T03:05:00Z", 0.55), "/2026-11-23": ("2026-11-23", 0.552)}

    def reply(request):
        day, mid = replies[request.path]
        return json.dumps({"rates": [{"pair": "NZD/USD", "day": day, "mid": mid}]})

    web.answers = [reply]
    brp.set(now="2026-11-23T03:05:00Z")
    brp("ingest", "acme").succeeded()
    replies["/latest"] = ("2026-11-24T03:05:00Z", 0.553)
    brp.set(now="2026-11-24T03:05:00Z")
    brp("ingest", "acme").succeeded()
    assert (brp.rate("NZD/USD", "--on", "2026-11-23"), brp.rate("NZD/USD")) == ("0.55200000", "0.55300000")


def test_a_close_waits_for_the_day_s_end_and_for_holds_and_shows_a_disagreement(brp):
    brp.set(provider_order="a,b", now="2026-09-29T22:00:00Z")  # It is 11:00 on 30 September in New Zealand.
    close = ("close", "2026-09", "--reason", "month end")
    september = [day for n in range(1, 31) if (day := date(2026, 9, n)).weekday() < 5]
    for provider, mid in (("a", 0.55), ("b", 0.56)):
        brp.table(*(f"NZD,USD,{mid},{day}" for day in september), provider=provider).succeeded()
    brp(*close).failed("PERIOD_NOT_OVER")
    brp.set(now="2026-09-30T11:00:00Z")
    brp(*close).failed("PERIOD_NOT_OVER")
    assert brp.row("show", "fx", "NZD/USD", "--period", "2026-09")["is_complete"] is False
    brp.set(now="2026-10-01T06:00:00Z")
    brp.table("NZD,USD,0.9,2026-09-15", provider="a").succeeded()
    (hold,) = brp.show("holds")
    assert hold["id"] in brp(*close).err
    brp("dismiss", hold["id"], "--reason", "a slip").succeeded()
    said = brp(*close).succeeded().out
    assert all(each in said for each in ("NZD/USD", "0.55", "0.56"))


@pytest.mark.parametrize("is_covered", [True, False])
def test_the_gate_passes_a_provider_s_missed_day_only_if_another_covered_it(brp, is_covered):
    brp.set(provider_order="a,b", now="2026-10-30T18:00:00Z")
    for provider, days in (("a", [26, 27, 29, 30]), ("b", [26, 27, *[28] * is_covered, 29, 30])):
        rows = (
            f"{pair},{mid + day / 10000:.4f},2026-10-{day}"
            for day in days
            for pair, mid in (("NZD,USD", 0.55), ("AUD,USD", 0.66))
        )
        brp.table(*rows, provider=provider).succeeded()
    brp.table("USD,JPY,150,2026-10-28", provider="b").succeeded()
    brp.writeback().succeeded()
    brp.flow("quality_monitor").succeeded()
    assert (brp("gate", "fx_spot").status == 0) == is_covered
