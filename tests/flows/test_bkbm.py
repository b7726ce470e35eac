import json
import os
from datetime import date, datetime
from unittest.mock import patch

import pytest

from brp.sources.bkbm_days import last_check_due
from tests.fixtures.aws import Topic
from tests.fixtures.nzfma import TENORS, fixing
from tests.fixtures.web import free_port

MON, TUE, WED, THU, FRI = (f"2021-11-{day}" for day in range(15, 20))


def three_months(brp):
    query = "SELECT rate_date, rate, quality_flag FROM market.v_benchmark_rates WHERE tenor = '3M'"
    return {day: f"{float(rate):g} {flag[0]}" for day, rate, flag in brp.sql(query)}


def alerts(brp):
    return [alert["kind"] for alert in reversed(brp.show("alerts"))]


@pytest.fixture
def monday(nzfma):
    nzfma.ingest(MON, fixing(MON, "0.8")).succeeded()
    nzfma.asked.clear()


def test_all_six_tenors_are_stored_and_a_rerun_adds_nothing(brp, nzfma):
    nzfma.ingest(MON, fixing(MON)).succeeded()
    assert "0 stored" in nzfma.ingest(MON).succeeded().out
    assert brp.sql("SELECT tenor, rate FROM market.bkbm_latest_rate ORDER BY 1") == [(t, "0.84333000") for t in TENORS]
    assert "hunter2" not in str(brp.show("runs"))


@pytest.mark.parametrize(
    ("answer", "code", "attempts", "status"),
    [
        ((500, ""), "NZFMA_5XX", 3, 0),
        ((429, ""), "NZFMA_RATE_LIMIT", 3, 0),
        ([None] * 3, "NZFMA_UNAVAILABLE", 3, 0),
        (fixing(MON, "0.8"), "NZFMA_UNAVAILABLE", 1, 0),
        ((401, ""), "NZFMA_4XX", 1, 1),
    ],
    ids=["5xx", "429", "hang-up", "yesterday's", "4xx"],
)
def test_an_unavailable_fixing_is_carried_forward_and_flagged(brp, nzfma, monday, answer, code, attempts, status):
    result = nzfma.ingest(TUE, answer)
    assert (result.status, nzfma.asked, brp.show("runs")[0]["error_code"]) == (status, [TUE] * attempts, code)
    assert three_months(brp) == {MON: "0.8 P", TUE: "0.8 C"}
    assert len(brp.show("benchmarks", "bkbm", "--on", TUE)) == 6
    assert brp.sql("SELECT DISTINCT rate_date FROM market.bkbm_latest_rate") == [(MON,)]


def test_a_refused_connection_is_carried_forward_too(brp, nzfma, monday):
    brp.set(nzfma_url=f"http://127.0.0.1:{free_port()}")
    assert "NZFMA_UNAVAILABLE" in nzfma.ingest(TUE).succeeded().out
    assert three_months(brp)[TUE] == "0.8 C"


def test_retry_after_is_waited_for(brp, nzfma, monkeypatch):
    waits = []
    monkeypatch.setattr("brp.sources.http.time.sleep", waits.append)
    monkeypatch.setattr("brp.sources.http.time.monotonic", lambda: 1000.0)
    nzfma.ingest(MON, [(429, "", {"Retry-After": 30}), fixing(MON)]).succeeded()
    assert 30 in waits


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        "<html>Maintenance</html>",
        "",
        "[]",
        fixing(TUE)[:-9],
        fixing(TUE, tenors=[]),
        fixing(TUE, tenors=["3M", "soon"]),
        fixing(TUE, "84.333"),
        fixing(TUE, None),
        fixing(TUE, float("nan")),
        fixing(TUE, True),
        fixing(WED),
        fixing(TUE, at="noon"),
        fixing(TUE).replace("rate_date", "day"),
    ],
    ids=range(13),
)
def test_an_invalid_reply_fails_the_run_and_carries_nothing(brp, nzfma, monday, reply):
    nzfma.ingest(TUE, reply).failed("NZFMA_PAYLOAD_INVALID")
    assert (three_months(brp), nzfma.asked) == ({MON: "0.8 P"}, [TUE])


def test_with_no_earlier_rate_there_is_nothing_to_carry(brp, nzfma):
    nzfma.ingest(MON).failed("BKBM_NO_PRIOR_RATE")
    assert three_months(brp) == {}


def test_a_late_fixing_supersedes_and_an_outage_never_does(brp, nzfma, monday):
    nzfma.ingest(TUE).succeeded()
    nzfma.ingest(TUE, fixing(TUE, "-0.1")).succeeded()
    nzfma.ingest(TUE, (503, "")).succeeded()
    assert three_months(brp) == {MON: "0.8 P", TUE: "-0.1 P"}


def test_a_refix_supersedes_even_what_was_carried_but_the_first_fixing_cannot_return(
    brp, each_warehouse, nzfma, monday
):
    nzfma.ingest(TUE).succeeded()
    for reply in (fixing(MON, 0.81, at="15:00"), fixing(MON, "0.80", at="10:47")):
        nzfma[MON] = reply
        brp.flow("bkbm_ingest", date=date.fromisoformat(MON)).succeeded()
        assert three_months(brp) == {MON: "0.81 P", TUE: "0.81 C"}


def test_a_tenor_that_a_reply_lacks_is_carried_forward(brp, nzfma, monday):
    nzfma.ingest(TUE, fixing(TUE, "0.9", tenors=["1M"])).succeeded()
    assert [row["quality_flag"][0] for row in brp.show("benchmarks")] == list("PCCCCC")


def test_a_run_catches_up_the_days_that_were_missed_or_carried(brp, nzfma, monday):
    nzfma.ingest(TUE).succeeded()
    nzfma |= {TUE: fixing(TUE, "0.82"), THU: fixing(THU, "0.84")}
    nzfma.ingest(FRI, fixing(FRI, "0.85")).succeeded()
    assert three_months(brp) == {MON: "0.8 P", TUE: "0.82 P", WED: "0.82 C", THU: "0.84 P", FRI: "0.85 P"}


def test_one_day_s_invalid_reply_does_not_fail_every_later_run(brp, nzfma, monday):
    nzfma.ingest(TUE, "{").failed("NZFMA_PAYLOAD_INVALID")
    nzfma.ingest(WED, fixing(WED)).succeeded()


@pytest.mark.parametrize("day", ["2021-11-20", "2021-12-27", "2022-09-26"])
def test_on_a_holiday_nothing_is_asked_or_stored(brp, nzfma, monday, day):
    assert "not a business day" in nzfma.ingest(day).succeeded().out
    assert (nzfma.asked, list(three_months(brp))) == ([], [MON])


def test_the_day_is_new_zealand_s(brp, nzfma):
    nzfma[TUE] = fixing(TUE)
    brp.set(now=f"{MON}T22:00:00Z")
    brp.flow("bkbm_ingest").succeeded()
    assert nzfma.asked == [TUE]
    brp.flow("bkbm_ingest", date=date.fromisoformat(WED)).failed("USAGE", 2)


def test_with_no_address_the_setting_is_named(brp):
    assert "BRP_NZFMA_URL" in brp.flow("bkbm_ingest").failed("ENV_MISSING").err


def test_a_mapping_replaces_the_assumed_reply(brp, nzfma):
    mapping = """[nzfma]
        dataset = "benchmark_rates"
        records = "data.fixings"
        rate_unit = "basis_points"
        constants = { rate_name = "BKBM" }
        columns = { rate_date = "meta.day", tenor = "term", rate = "bp" }"""
    brp.set(providers=brp.file(mapping))
    nzfma.ingest(
        MON, json.dumps({"meta": {"day": MON}, "data": {"fixings": [{"term": "90 days", "bp": 84.5}]}})
    ).succeeded()
    assert three_months(brp) == {MON: "0.845 P"}


@pytest.mark.slow
@pytest.mark.parametrize("answer", [(503, ""), "{", "never fetched"])
def test_two_days_without_a_fixing_alert_once_a_day_and_once_on_recovery(brp, nzfma, monday, answer):
    counts = []
    for day in (TUE, WED, WED, THU):
        if answer != "never fetched":
            nzfma.ingest(day, answer)
        nzfma.monitor(day)
        counts += brp.sql("SELECT consecutive_carry_forward_days, alarm FROM market.bkbm_carry_forward_alarm")
    assert counts == [(1, False), (2, True), (2, True), (3, True)]
    nzfma.ingest(FRI, fixing(FRI)).succeeded()
    for day in (FRI, "2021-11-20"):
        nzfma.monitor(day)
    assert alerts(brp) == ["bkbm_carry_forward", "bkbm_carry_forward", "bkbm_recovered"]


def test_easter_and_one_failed_day_raise_nothing_but_a_second_does(brp, each_warehouse, nzfma):
    nzfma.ingest("2022-04-14", fixing("2022-04-14")).succeeded()
    for day in range(15, 20):
        nzfma.ingest(f"2022-04-{day}").succeeded()
        nzfma.monitor(f"2022-04-{day}")
    brp.set(now="2022-04-20T05:29:00Z")
    brp.flow("carry_forward_monitor").succeeded()
    assert alerts(brp) == []
    nzfma.monitor("2022-04-20")
    assert alerts(brp) == ["bkbm_carry_forward"]


def test_a_source_that_has_never_worked_alerts_too(brp, nzfma):
    for day in (MON, TUE):
        nzfma.monitor(day)
    assert alerts(brp) == ["bkbm_carry_forward"]


def test_a_platform_that_does_not_use_bkbm_never_alerts(brp):
    for day in (MON, TUE, WED):
        brp.set(now=f"{day}T06:00:00Z")
        brp.flow("carry_forward_monitor").succeeded()
    assert alerts(brp) == []


def test_an_alert_waits_for_its_topic_and_is_sent_once(brp, nzfma, monday, aws):
    name = f"later-{os.getpid()}"
    brp.set(alert_topic_arn=f"arn:aws:sns:ap-southeast-2:123456789012:{name}")
    nzfma.monitor(WED)
    brp.flow("send_alerts").failed("ALERT_PUBLISH_FAILED")
    topic = Topic(aws, name)
    for _ in range(2):
        brp.flow("send_alerts").succeeded()
    ((kind, text),) = topic.take()
    assert (kind, "2 business days" in text, bool(brp.show("alerts")[0]["delivered_at"])) == (
        "bkbm_carry_forward",
        True,
        True,
    )


def test_with_no_automation_the_monitor_sends_the_alert_itself_and_only_once(brp, nzfma, monday, hook):
    for day in (TUE, WED):
        nzfma.ingest(day).succeeded()
        nzfma.monitor(day)
    assert [kind for kind, _ in hook.take()] == ["bkbm_carry_forward"]
    brp.flow("send_alerts", bkbm="missed").succeeded()
    nzfma.monitor(WED)
    assert hook.take() == []


def test_each_day_s_event_says_what_became_of_it_and_only_a_second_due_day_is_alarming(brp, nzfma, monday):
    def events_at(now):
        brp.set(now=now)
        with patch("tasks.prefect_events.emit") as emit:
            brp.flow("bkbm_ingest").succeeded()
        about_bkbm = [call.args for call in emit.call_args_list if call.args[0].startswith("brp.bkbm")]
        return [(name[9:], labels["brp.bkbm.date"], "brp.bkbm.alarm" in labels) for name, _, labels in about_bkbm]

    assert events_at(f"{TUE}T05:30Z") == [("carried-forward", TUE, False)]
    assert events_at(f"{WED}T00:00Z")[1:] == [("carried-forward", WED, False)]
    assert events_at(f"{WED}T05:30Z") == [("carried-forward", TUE, False), ("carried-forward", WED, True)]
    nzfma[THU] = fixing(THU)
    assert events_at(f"{THU}T05:30Z")[1:] == [("carried-forward", WED, False), ("published", THU, False)]


@pytest.mark.parametrize(
    ("now", "due"),
    [
        ("2022-04-14T18:30+12:00", "2022-04-14T18:00+12:00"),
        ("2022-04-19T18:05+12:00", "2022-04-14T18:00+12:00"),
        ("2022-04-19T20:30+12:00", "2022-04-19T18:00+12:00"),
    ],
)
def test_no_check_is_due_over_easter_or_while_it_may_still_be_running(now, due):
    assert last_check_due(datetime.fromisoformat(now)) == datetime.fromisoformat(due)
