import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.fixtures.files import FRIDAY, ecb_csv
from tests.fixtures.nzfma import fixing

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def report(brp, nzfma):
    nzfma.ingest("2026-11-19", fixing("2026-11-19")).succeeded()
    nzfma.ingest("2026-11-23").succeeded()
    brp.set(now="2026-11-23T18:00:00Z")
    brp("ingest", "ecb", brp.file(FRIDAY), brp.file(ecb_csv("2026-11-23,1.0939,20.079,1.6532"))).succeeded()
    brp.swaps(
        "NZ,1Y,2026-11-23,3.1", "NZ,2Y,2026-11-23,3.2", f"AU,1Y,2026-11-23,{HOSTILE}", provider=HOSTILE
    ).succeeded()
    brp.flow("quality_monitor").succeeded()
    brp("report", "--out", "report.html").succeeded()
    return brp.folder / "report.html"


def test_an_empty_warehouse_has_a_report_too(brp):
    brp("report").succeeded()
    assert "It has never run" in (brp.folder / "report.html").read_text()
    brp("report", "--out", "absent/report.html").failed("FILE_UNREADABLE")


@pytest.mark.slow
def test_in_a_browser_it_leads_with_trouble_loads_nothing_and_shows_text_as_text(brp, each_warehouse, report):
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))))
        browser = playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requested if not url.startswith("data:")] == [report.as_uri()]
        assert page.locator("h2").first.inner_text() == "Needs attention"
        assert {"EUR/NZD from ecb is held", "BKBM is not current"} <= set(page.locator(".item b").all_inner_texts())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert "1 published, 2 carried forward" in page.inner_text("main")
        assert page.inner_text("main").count(HOSTILE) >= 3
        assert (brp.folder / page.get_by_text("Data Docs").get_attribute("href")).exists()
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
