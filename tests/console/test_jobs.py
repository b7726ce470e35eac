"""Each job that an operator has can be finished with the console's buttons, and each question has its page."""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import openpyxl
import psycopg
import pytest

from tests.console.homes import with_everything, with_fx_hold

pytestmark = pytest.mark.slow


def test_a_load_s_holds_are_settled_together_and_a_load_is_undone(brp, each_warehouse, start_console):
    brp.table("NZD,USD,0.55,2026-11-20", "AUD,USD,0.65,2026-11-20").succeeded()
    brp.table("NZD,USD,5.5,2026-11-23", "AUD,USD,6.5,2026-11-23").succeeded()
    console = start_console()
    ids = " ".join(box["value"] for box in console.get("/decisions").select("input[type=checkbox]"))
    review = console.review("release", id=ids)
    assert "has not been confirmed" in console.confirm(review, reason="x", reviewed="").words
    console.confirm(review, reason="real")
    assert (brp.rate("NZD/USD"), brp.rate("AUD/USD"), brp.show("holds")) == ("5.50000000", "6.50000000", [])
    console.decide("retract", id=brp.show("runs")[0]["run_id"])
    assert brp.rate("NZD/USD") == "0.55000000"


def test_a_double_click_acts_once(brp, start_console):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    console = start_console()
    review = console.review("override", pair="NZD/USD", rate="0.551", expires="4h")
    with ThreadPoolExecutor(2) as pool:
        pages = list(pool.map(lambda _: console.confirm(review, reason="x"), range(2)))
    assert "already" in console.review("override", pair="NZD/USD", rate="0.5510", expires="4h").words
    assert (len(brp.show("overrides")), [page.select(".notice.bad") for page in pages]) == (1, [[], []])


def test_the_order_is_set_a_currency_is_suspended_and_a_month_is_closed(brp, start_console):
    brp.table("NZD,USD,0.55,2026-10-30", "NZD,USD,0.55,2026-11-23").succeeded()
    brp.table("NZD,USD,0.551,2026-10-30", "NZD,USD,0.551,2026-11-23", provider="other").succeeded()
    console = start_console()
    console.decide("order", providers="other, desk")
    assert brp.rate("NZD/USD") == "0.55100000"
    console.decide("suspend", name="USD")
    assert (brp.show("fx"), "USD is suspended" in console.get("/").words) == ([], True)
    console.decide("resume", name="USD")
    assert brp.rate("NZD/USD") == "0.55100000"
    page = console.get("/month-end?period=2026-10")
    book = openpyxl.load_workbook(BytesIO(console.client.get(page.select_one("a[href*=xlsx]")["href"]).content))
    assert 0.551 in [cell for sheet in book for row in sheet.values for cell in row]
    console.decide("close", period="2026-10")
    assert "close" in [row["kind"] for row in brp.show("changes")]


def test_a_locked_payments_table_freezes_no_page(brp, postgres, start_console):
    with_fx_hold(brp)
    console = start_console()
    with psycopg.connect(postgres.dsn) as other:
        other.execute("LOCK TABLE payments.fx_rates")
        assert "payments.fx_rates cannot be checked" in console.get("/").words


def test_everyday_words_find_a_rate(brp, nzfma, start_console):
    with_everything(brp, nzfma)
    brp.table("USD,JPY,150,2026-11-23").succeeded()
    console = start_console()
    found = {"NZ 2 year swap": "NZ 2Y", "yen": "NZD/JPY", "house prices": "NZ", "bank bill 3 month": "BKBM 3M"}
    found |= {"kiwi 2 year swap": "NZ 2Y", "NZDUSD 3M": "NZD/USD 3M", "interest rates": "NZ 1Y"}
    for words, name in found.items():
        assert name in [link.get_text() for link in console.get(f"/rates?q={words}").select(".rates a")], words
    assert [console.get(f"/rates?q={words}").select(".rates a") for words in ("NZD/THB", "!!")] == [[], []]


def test_providers_are_scored_and_a_day_is_summarised(brp, each_warehouse):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp.table("NZD,USD,0.5511,2026-11-20", "NZD,AUD,x,2026-11-20", provider="other").succeeded()
    brp.table("NZD,USD,5.5,2026-11-23").succeeded()
    brp("dismiss", brp.show("holds")[0]["id"], "--reason", "a slip of the point").succeeded()
    figures = ("loads", "rows_rejected", "holds", "holds_dismissed", "distance_bp", "served_pct")
    cards = {row["provider_id"]: [float(row[name]) for name in figures] for row in brp.show("providers")}
    assert cards == {"desk": [2, 0, 1, 1, 20, 100], "other": [1, 1, 0, 0, 20, 0]}
    for day, is_there in (("2026-11-24", True), ("2026-11-23", False)):
        brp("report", "--on", day).succeeded()
        assert ("a slip of the point" in (brp.folder / "report.html").read_text()) == is_there
    brp("report", "--on", "2026-11-25").failed("USAGE", 2)


def test_a_provider_that_has_long_been_silent_has_missed_every_day(brp, each_warehouse):
    brp.table("NZD,USD,0.55,2026-11-23").succeeded()
    brp.set(now="2027-03-01T00:00Z")
    (card,) = brp.show("providers", "--from", "2027-02-15", "--to", "2027-02-19")
    assert (card["days_missed"], float(card["on_time_pct"])) == (5, 0)


def test_a_series_that_is_no_longer_served_still_has_its_past(brp, start_console):
    brp.swaps("NZ,1Y,2026-11-20,3.1", "NZ,10Y,2026-11-20,3.3", "NZ,1Y,2026-11-23,3.1").succeeded()
    brp.table("NZD,USD,0.55,2026-10-30", "NZD,USD,0.551,2026-11-23").succeeded()
    brp("suspend", "NZD", "--reason", "a fault").succeeded()
    console = start_console()
    assert console.get("/rate?dataset=swaps&name=NZ 10Y&to=2026-11-20").select_one(".figure").text == "3.3"
    assert console.get("/rate?name=NZD/USD&period=2026-10").select_one(".figure").text == "0.55"
    empty = console.get("/rate?dataset=swaps&name=NZ 1Y&to=2026-10-30")
    assert (empty.select(".figure"), "to=2026-10-30" in empty.find("a", string="All")["href"]) == ([], True)
    console.get("/providers?to=9999-12-31")


def test_an_intraday_feed_s_outage_is_counted_in_minutes(brp):
    for minute in (0, 5, 10, 50, 55):
        brp.set(now=f"2026-11-23T17:{minute:02}:30Z")
        brp.fetch(f"NZD,USD,0.55{minute:02},2026-11-23T17:{minute:02}:00Z", keys='cadence = "intraday"').succeeded()
    (card,) = brp.show("providers")
    assert (card["outages"], card["outage_minutes"], card["loads"]) == (1, 40, 5)


def test_a_load_whose_effect_is_no_longer_that_of_its_dry_run_is_shown_again(brp, start_console):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    console, form = start_console(), {"source": "table", "dataset": "fx_spot", "provider": "desk"}
    page = console.post("/load", {"file": ("mine.csv", "pair,mid,date\nNZDUSD,0.551,2026-11-23\n")}, **form)
    brp("override", "NZD/USD", "0.56", "--expires", "4h", "--reason", "a fault").succeeded()
    brp.as_person(54321, "approve", brp.show("overrides")[0]["id"], "--reason", "seen").succeeded()
    page = console.confirm(page, **form, action="load")
    assert ("no longer what was shown" in page.words, len(brp.show("runs"))) == (True, 1)
    console.confirm(page, **form, action="load")
    assert [run["status"] for run in brp.show("runs")] == ["loaded", "loaded"]
