"""The operator's morning, in Chromium, through to a real Postgres."""

import os
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import pytest
from playwright.sync_api import expect

from tests.console.homes import HOSTILE, with_curve_hold, with_everything, with_fx_hold

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
NZD_USD = "SELECT mid_rate, provider_id FROM payments.fx_rates WHERE base_currency = 'NZD' AND quote_currency = 'USD'"


def as_someone_else():
    return patch("brp.core.process.os.getuid", lambda: os.geteuid() + 54321)


def press(browser, name):
    with browser.expect_navigation():
        browser.locator("main").locator("a, button").get_by_text(name, exact=True).first.click()


def confirm(browser, button):
    for box in browser.get_by_label("I have checked it").all():
        box.check()
    browser.get_by_label("Reason").fill("checked with the desk")
    press(browser, button)


def decide(browser, button, then=None):
    press(browser, button)
    confirm(browser, then or button)


def deliver(browser):
    with browser.expect_navigation():
        browser.get_by_role("button", name="Deliver now").click()
    expect(browser.locator("#delivery")).to_contain_text("agrees with the warehouse")
    expect(browser.locator("#delivery")).to_contain_text("from Postgres")


@pytest.fixture
def hold(brp, postgres):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp.writeback().succeeded()
    brp.table("NZD,USD,0.6,2026-11-23").succeeded()
    return brp.show("holds")[0]["id"]


def test_a_hold_is_released_by_keyboard_alone_and_reaches_postgres_and_the_bus(
    brp, bus, postgres, hold, start_console, browser
):
    def tab_to(name):
        for _ in range(30):
            browser.keyboard.press("Tab")
            if browser.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).textContent") == name:
                return
        pytest.fail(f"{name} cannot be reached")

    def press_enter_on(name):
        tab_to(name)
        with browser.expect_navigation():
            browser.keyboard.press("Enter")

    bus.take()
    browser.goto(start_console().url("/"))
    press_enter_on("NZD/USD from desk is held")
    press_enter_on("Release")
    if browser.get_by_label("I have checked it").count():
        browser.get_by_label("I have checked it").press("Space")
    tab_to("Reason, for the record")
    browser.keyboard.type("the move is real")
    browser.keyboard.press("Enter")  # This chooses no decision.
    press_enter_on("Release")
    expect(browser.locator("#delivery")).to_contain_text("not up to date yet")
    assert postgres(NZD_USD) == [(Decimal("0.55"), "desk")]
    press_enter_on("Deliver now")
    expect(browser.locator("#delivery tbody tr").first).to_contain_text("0.6")
    assert postgres(NZD_USD) == [(Decimal("0.6"), "desk")]
    assert [event["detail-type"] for event in bus.take()] == ["market_rates_updated"]
    assert brp.show("holds", "--all")[0]["decision_reason"] == "the move is real"


def test_the_page_notices_a_write_back_that_someone_else_runs(brp, postgres, hold, start_console, browser):
    browser.goto(start_console().url(f"/hold/{hold}"))
    decide(browser, "Release")
    brp.writeback().succeeded()
    expect(browser.locator("#delivery")).to_contain_text("agrees with the warehouse")


def test_a_dismissed_rate_never_reaches_postgres(brp, postgres, hold, start_console, browser):
    browser.goto(start_console().url(f"/hold/{hold}"))
    decide(browser, "Dismiss")
    expect(browser.locator("h1")).to_contain_text("dismissed")
    brp.writeback().succeeded()
    assert (postgres(NZD_USD), brp.show("holds")) == ([(Decimal("0.55"), "desk")], [])


def test_an_override_needs_someone_else_and_then_reaches_postgres(brp, postgres, hold, start_console, browser):
    console = start_console()
    browser.goto(console.url(f"/hold/{hold}"))
    browser.get_by_text("Override NZD/USD instead").click()
    browser.get_by_label("Rate", exact=True).fill("0,56")
    press(browser, "Review the override")
    expect(browser.get_by_role("alert")).to_contain_text("0,56 is not a rate")
    browser.get_by_label("Rate", exact=True).fill("0.56")
    decide(browser, "Review the override", "Propose it")
    expect(browser.get_by_role("status").first).to_contain_text("until 2026-11-24 11:00 NZDT")
    browser.get_by_role("link", name="Decisions").click()
    press(browser, "Review it")
    expect(browser.locator(".banner")).to_contain_text("someone else must approve it")
    with as_someone_else():
        browser.goto(start_console().url("/decisions"))
        decide(browser, "Review it", "Approve")
    deliver(browser)
    assert postgres(NZD_USD) == [(Decimal("0.56"), "override")]
    browser.goto(console.url("/decisions"))
    decide(browser, "Withdraw")
    deliver(browser)
    assert postgres(NZD_USD) == [(Decimal("0.55"), "desk")]


def test_outside_local_a_release_waits_for_a_second_person(brp, postgres, start_console, browser):
    brp.set(env="uat", now=None, ssm="off", warehouse="duckdb", provider_order="desk")
    brp.set(alert_topic_arn="none", event_bus="none")
    earlier, later = ((datetime.now(UTC) - timedelta(minutes=minutes)).isoformat() for minutes in (10, 5))
    brp.fetch(f"NZD,USD,0.55,{earlier}", provider="desk").succeeded()
    brp.fetch(f"NZD,USD,0.7,{later}", provider="desk").succeeded()
    path = f"/hold/{brp.show('holds')[0]['id']}"
    browser.goto(start_console().url(path))
    decide(browser, "Release", "Propose it")
    press(browser, "Review the release")
    expect(browser.locator(".banner")).to_contain_text("someone else must approve it")
    assert brp.rate("NZD/USD") == "0.55000000"
    with as_someone_else():
        browser.goto(start_console().url(path))
        decide(browser, "Review the release", "Approve")
    deliver(browser)
    assert postgres(NZD_USD) == [(Decimal("0.7"), "desk")]
    assert " and os:" in brp.show("holds", "--all")[0]["decided_by"]


def test_a_released_curve_reaches_the_credit_database(brp, postgres, start_console, browser):
    browser.goto(start_console().url(f"/hold/{with_curve_hold(brp)}"))
    decide(browser, "Release")
    deliver(browser)
    newest = "SELECT rate_pct FROM credit.swap_rates_mirror WHERE curve_date = '2026-11-23' ORDER BY tenor_months"
    assert postgres(newest) == [(Decimal("3.15"),), (Decimal("4.4"),)]


def test_a_file_is_chosen_rehearsed_confirmed_and_delivered(brp, postgres, start_console, browser):
    browser.goto(start_console().url("/load"))
    browser.get_by_label("File", exact=True).set_input_files(brp.file("pair,mid,date\nNZDUSD,0.55,2026-11-23\n"))
    browser.get_by_label("Provider").fill("treasury")
    browser.get_by_role("button", name="Dry run").click()
    expect(browser.locator("main")).to_contain_text("NZD/USD: 0.55 from treasury")
    assert brp.show("runs") == []
    confirm(browser, "Load it")
    browser.go_back()
    expect(browser.get_by_role("alert")).to_contain_text("loaded already")
    browser.go_forward()
    deliver(browser)
    assert postgres(NZD_USD) == [(Decimal("0.55"), "treasury")]


def test_a_chart_reads_its_values_and_a_past_time_is_in_the_viewer_s_zone(brp, start_console, browser):
    hold = with_fx_hold(brp)
    brp.set(now="2026-11-23T19:00Z")
    brp("release", hold, "--reason", "real").succeeded()
    browser.goto(start_console().url("/rates"))
    browser.get_by_role("searchbox").fill("eur nzd")
    browser.keyboard.press("Enter")
    browser.get_by_role("link", name="EUR/NZD", exact=True).click()
    plot = browser.locator(".plot")
    plot.hover(position={"x": 5, "y": 50})
    expect(plot.locator("output")).to_have_text("2026-11-20 served: 1.9968")
    plot.press("End")
    expect(plot.locator("output")).to_have_text("2026-11-23 served: 20.079")
    browser.get_by_label("As known at, in Pacific/Auckland").fill("2026-11-24T07:30")
    browser.get_by_role("button", name="Show", exact=True).click()
    expect(browser.locator(".banner")).to_contain_text("known at 2026-11-24 07:30 NZDT")
    expect(browser.locator(".figure")).to_have_text("1.9968")
    expect(browser.get_by_label("As known at")).to_have_value("2026-11-24T07:30")


def test_every_page_and_the_report_fit_a_phone(brp, nzfma, start_console, browser):
    paths, console = with_everything(brp, nzfma), start_console()
    brp("report").succeeded()
    browser.set_viewport_size({"width": 360, "height": 740})
    too_wide = (
        "[...document.querySelectorAll('main *')].filter(each => each.getBoundingClientRect().right > 361).length"
    )
    for url in (*map(console.url, paths), (brp.folder / "report.html").as_uri()):
        browser.goto(url)
        browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert (browser.evaluate(too_wide), browser.locator("img").count()) == (0, 0), url

    assert browser.locator("h2").first.inner_text() == "Needs attention"
    assert {"EUR/NZD from ecb is held", "BKBM is not current"} <= set(browser.locator(".item b").all_inner_texts())
    text = browser.inner_text("main")
    assert ("1 published, 2 carried forward" in text, text.count(HOSTILE) >= 3) == (True, True)
    assert (browser.locator("form").count(), browser.locator("figure").count(), console.token in browser.content()) == (
        0,
        8,
        False,
    )
    assert (brp.folder / browser.get_by_text("Data Docs").get_attribute("href")).exists()
