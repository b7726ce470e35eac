"""Backfills, and the days that a scheduled run has missed."""

import json
import signal
import subprocess
import sys
from datetime import date, timedelta
from itertools import count

import pytest

from brp.sources import http
from brp.sources.request import LoadRequest
from tests.fixtures.vendor import KEY, MIDS, reply, rows, stored

pytestmark = pytest.mark.slow
BY_RANGE = 'url = "URL/range?from={from}&to={to}"\nwindow_days = 7\n'
BY_DAY = 'url = "URL/day?from={date}&to={date}"\n'


def weekdays(first, last):
    first, last = map(date.fromisoformat, (first, last))
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return [str(day) for day in days if day.weekday() < 5]


def history(request):
    return reply("NZD/USD", days=weekdays(request.query["from"], request.query["to"]))


def asked(web):
    dates = [f"{r.query['from'][5:]} {r.query['to'][5:]}" if r.query else "latest" for r in web.requests]
    web.requests.clear()
    return dates


def days(brp):
    return [day for _, day in stored(brp)]


def backfill(brp, first="2026-11-02", last="2026-11-18", *options):
    return brp("ingest", "acme", "--from", first, "--to", last, *options)


def test_a_backfill_goes_in_windows_and_resumes_after_a_failure(brp, each_warehouse, web, acme):
    acme(BY_RANGE)
    web.answers = [history, (503, "")]
    assert "Stopped with 1 load to go" in backfill(brp).failed("SOURCE_UNAVAILABLE").out
    assert asked(web) == ["11-02 11-08", *["11-09 11-15"] * 3]
    web.answers = [history]
    assert "5 days of 2026-11-02 to 2026-11-18 loaded already" in backfill(brp).succeeded().out
    assert (asked(web), days(brp)) == (["11-07 11-13", "11-14 11-18"], weekdays("2026-11-02", "2026-11-18"))
    backfill(brp).succeeded()
    assert asked(web) == []


def test_a_backfill_asks_again_for_what_was_retracted_or_cut_short_or_is_wanted_again(brp, web, acme):
    acme(BY_RANGE)
    web.answers = [reply("NZD/USD", days=["2026-11-05", "2026-11-06"]), history]
    run_id = backfill(brp, last="2026-11-06").succeeded().run_id
    brp("retract", run_id, "--reason", "wrong").succeeded()
    backfill(brp, last="2026-11-06").succeeded()
    backfill(brp, "2026-11-02", "2026-11-06", "--refetch").succeeded()
    assert asked(web) == ["11-02 11-06"] * 3


def test_a_date_that_did_not_come_whole_is_named_and_asked_for_again(brp, web, acme):
    acme(BY_RANGE)
    whole = rows(MIDS, weekdays("2026-11-02", "2026-11-06"))
    faulty = [row | {"mid": "tba"} if at == 4 else row for at, row in enumerate(whole[:-1])]
    web.answers = [
        json.dumps({"rates": faulty}),
        lambda request: reply(*MIDS, days=weekdays(request.query["from"], request.query["to"])),
    ]
    assert "asked for again: 2026-11-03, 2026-11-06" in backfill(brp, last="2026-11-06").succeeded().out
    backfill(brp, last="2026-11-06").succeeded()
    assert (asked(web)[1:], len(stored(brp))) == (["11-03 11-03", "11-06 11-06"], 15)


def test_a_holiday_is_not_a_failure_but_no_rates_at_all_is(brp, web, acme):
    acme(BY_DAY)
    web.answers = [history, (404, "No data"), reply(), history]
    assert backfill(brp, "2026-11-05", "2026-11-10").succeeded().out.count("No rates from") == 2
    assert days(brp) == ["2026-11-05", "2026-11-10"]
    for answer in [(404, ""), reply("NZD/USD")]:
        web.answers = [answer]
        backfill(brp, "2026-10-01", "2026-10-02").failed("NO_GOOD_ROWS")


def test_dates_are_written_as_the_vendor_wants_and_at_its_rate(brp, web, acme, monkeypatch):
    acme('url = "URL/{from:%d/%b/%Y}?end={to+1:%s}"\nwindow_days = 1')
    brp.set(providers=brp.file((brp.folder / "providers.toml").read_text().replace("60000", "2")))
    pauses = []
    monkeypatch.setattr(http.time, "sleep", pauses.append)
    web.answers = [reply("NZD/USD", days=["2026-11-02", "2026-11-03"])]
    backfill(brp, last="2026-11-03").succeeded()
    assert [r.path for r in web.requests] == ["/02/Nov/2026?end=1793664000", "/03/Nov/2026?end=1793750400"]
    assert 0 < max(pauses) <= 30


@pytest.mark.parametrize(
    ("keys", "options", "complaint"),
    [
        ('url = "URL/latest"', ["--from", "2026-11-02"], "cannot be asked for past dates"),
        (BY_DAY, ["--to", "2026-11-02"], "--to needs --from"),
        (BY_DAY, ["--from", "2026-11-03", "--to", "2026-11-02"], "is after 2026-11-02"),
        (BY_DAY, ["--from", "2027-11-03"], "is after today"),
        (BY_DAY, ["--from", "3/11/2026"], "--from: 3/11/2026 is not a date written as YYYY-MM-DD"),
    ],
)
def test_a_backfill_that_cannot_work_is_refused(brp, acme, keys, options, complaint):
    acme(keys)
    assert complaint in brp("ingest", "acme", *options).failed("USAGE", 2).err


def on(brp, day):
    brp.set(now=f"2026-{day}T18:00:00Z")
    return brp.flow("ingest", sources=[LoadRequest(source="acme")])


@pytest.mark.parametrize(
    ("keys", "catch_up"),
    [
        (BY_DAY, ["11-12 11-12", "11-09 11-09", "11-10 11-10", "11-11 11-11"]),
        (BY_RANGE.replace("7", "30"), ["11-05 11-12"]),
        ('url = "URL/latest"\n' + BY_RANGE.replace("url", "history_url"), ["latest", "11-09 11-11"]),
    ],
)
def test_a_scheduled_run_fills_the_days_that_it_missed(brp, web, acme, keys, catch_up):
    acme(keys)
    today = ["2026-11-09"]
    web.answers = [lambda request: history(request) if request.query else reply("NZD/USD", days=today)]
    on(brp, "11-09").succeeded()
    asked(web)
    today[0] = "2026-11-12"
    on(brp, "11-12").succeeded()
    assert (asked(web), days(brp)[-4:], brp.show("gaps")) == (catch_up, weekdays("2026-11-09", "2026-11-12"), [])
    on(brp, "11-12").succeeded()
    assert asked(web) == catch_up[:1]


def test_latest_rates_that_were_only_partly_published_are_asked_for_again_by_date(brp, web, acme):
    acme('url = "URL/latest"\n' + BY_DAY.replace("url", "history_url"))
    for day, pairs in (("11-09", MIDS), ("11-10", ["NZD/USD"]), ("11-11", MIDS)):
        web.answers = [reply(*pairs, days=[f"2026-{day}"]), reply(*MIDS, days=["2026-11-10"])]
        web.requests.clear()
        on(brp, day).succeeded()
    assert (asked(web), days(brp).count("2026-11-10")) == (["latest", "11-10 11-10"], 3)


def test_a_long_outage_is_filled_after_the_current_rates(brp, web, acme):
    acme(BY_RANGE)
    web.answers = [history]
    on(brp, "10-01").succeeded()
    asked(web)
    on(brp, "10-29").succeeded()
    assert (asked(web)[0], days(brp)) == ("10-23 10-29", weekdays("2026-09-24", "2026-10-29"))


def test_a_day_with_no_rates_is_asked_for_again_but_an_old_one_only_daily(brp, web, acme):
    acme(BY_DAY)
    web.answers = [lambda request: (404, "") if request.query["from"] == "2026-11-10" else history(request)]
    for day in ("11-10", "11-11", "11-11", "11-17", "11-17"):
        web.requests.clear()
        on(brp, day).succeeded()
        assert ("11-10 11-10" in asked(web)) or day == "11-17"
    on(brp, "11-17").succeeded()
    assert asked(web) == ["11-17 11-17"]


def test_a_source_that_has_stopped_giving_rates_fails(brp, web, acme):
    acme(BY_DAY)
    web.answers = [history]
    on(brp, "11-10").succeeded()
    web.answers = [(404, "")]
    on(brp, "11-11").succeeded()
    on(brp, "11-17").failed("NO_GOOD_ROWS")


def test_oauth2_pages_a_429_and_a_kill_end_with_every_rate_once_and_no_secret_shown(brp, web, acme):
    auth = 'auth = { type = "oauth2", token_url = "URL/token", client_id = "me", client_secret = "${ACME_KEY}" }'
    acme(f'{BY_RANGE}next_page = "next"\n{auth}')
    token, calls, processes = "the-token-0123456789", count(1), []

    def vendor(request):
        if request.path == "/token":
            return json.dumps({"access_token": token, "expires_in": 600})
        if request.headers["Authorization"] != f"Bearer {token}":
            return 401, ""
        if (call := next(calls)) == 2:
            return 429, json.dumps({"message": f"Slow down, {token}"}), {"Retry-After": 1}
        if call == 6:  # This is the second page of the second window.
            processes[0].send_signal(signal.SIGKILL)
        every, start = rows(MIDS, weekdays(request.query["from"], request.query["to"])), int(request.query.get("at", 0))
        more = f"{request.path.partition('&at')[0]}&at={start + 6}&t={token}" if start + 6 < len(every) else None
        return json.dumps({"next": more, "rates": every[start : start + 6]})

    web.answers, shown = [vendor], ""
    brp.set(debug=1)
    for _ in range(2):
        command = [f"{sys.exec_prefix}/bin/brp", "ingest", "acme", "--from", "2026-11-02", "--to", "2026-11-20"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        shown += processes[-1].communicate(timeout=300)[0]
    assert [process.returncode for process in processes] == [-signal.SIGKILL, 0]
    assert stored(brp) == [(pair, day) for day in weekdays("2026-11-02", "2026-11-20") for pair in sorted(MIDS)]
    assert sum(request.query.get("from") == "2026-11-02" for request in web.requests) == 4
    kept = "".join(path.read_text("latin-1") for path in (brp.folder / "home").rglob("*") if path.is_file())
    assert [secret for secret in (KEY, token) if secret in shown + kept] == []
