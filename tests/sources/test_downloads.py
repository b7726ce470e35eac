import time

import pytest

from tests.fixtures.files import MONDAY, as_csv, ecb_csv, rba_fx


@pytest.fixture(autouse=True)
def addresses(brp, web):
    brp.set(ecb_url=f"{web.url}/hunter2/ecb?key=hunter2".replace("//", "//me:hunter2@"), rba_url=f"{web.url}/rba")


def test_a_download_says_who_is_asking(brp, web):
    web.answers = [(302, "", {"Location": "/moved"}), as_csv(rba_fx())]
    brp("ingest", "rba").succeeded()
    assert brp.rate("AUD/NZD") == "1.07190000"
    assert web.requests[0].headers["User-Agent"].startswith("bank-risk-platform/")


@pytest.mark.parametrize(
    "fault",
    [(503, ""), (429, ""), None, (200, MONDAY[:30], {"Content-Length": 99})],
    ids=["503", "429", "hang-up", "cut"],
)
def test_a_passing_fault_is_tried_three_times(brp, web, fault):
    web.answers = [fault, fault, MONDAY]
    brp("ingest", "ecb").succeeded()
    web.answers = [fault]
    brp("ingest", "ecb").failed("SOURCE_UNAVAILABLE")
    assert len(web.requests) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ((403, "no"), "SOURCE_REFUSED"),
        ((429, "", {"Retry-After": 3600}), "SOURCE_UNAVAILABLE"),
        ("<html>Sign in</html>", "FILE_UNRECOGNISED"),
        ("", "FILE_UNRECOGNISED"),
        (ecb_csv(), "NO_GOOD_ROWS"),
        ((200, "", {"Content-Length": 2**28 + 1}), "FILE_TOO_LARGE"),
    ],
)
def test_any_other_fault_is_tried_once_logged_and_shows_no_secret(brp, web, answer, code):
    web.answers = [answer]
    brp.set(debug=1)
    result = brp("ingest", "ecb")
    (run,) = brp.show("runs")
    assert (result.status, len(web.requests), run["status"], run["error_code"]) == (1, 1, "failed", code)
    assert "hunter2" not in f"{result}{run}"


def test_a_silent_server_times_out(brp, web):
    web.answers = [lambda _: time.sleep(2)]
    brp.set(http_timeout_seconds=0.1)
    assert "timed out" in brp("ingest", "ecb").failed("SOURCE_UNAVAILABLE").err


def test_a_day_missed_in_an_outage_is_a_gap_until_it_is_filled(brp, web):
    monday, tuesday, wednesday = (f"2026-11-{day},1.1,2,1.6" for day in (16, 17, 18))
    web.answers = [ecb_csv(monday), (403, ""), ecb_csv(wednesday), ecb_csv(wednesday, tuesday, monday)]
    assert [brp("ingest", "ecb").status for _ in range(3)] == [0, 1, 0]
    assert [(gap["missing_from"], gap["resumed_on"]) for gap in brp.show("gaps")] == [("2026-11-17", "2026-11-18")]
    assert brp.rate("EUR/NZD", "--on", "2026-11-17") is None
    brp("ingest", "ecb").succeeded()
    assert brp.show("gaps") == []
