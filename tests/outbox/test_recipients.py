"""Alerts reach each of BRP_ALERT_URLS and the topic, whatever happens to the others."""

import json
import threading
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
import requests

from brp.bootstrap import bootstrap
from brp.core.setting_types import split_addresses
from brp.outbox.alerts import Alert, Condition
from brp.outbox.messages import as_message, raise_alerts
from brp.outbox.recipients import AppriseAddress
from tests.fixtures.hooks import TOKEN


def raised(*news):
    platform = bootstrap()
    return raise_alerts(platform.warehouse, news, platform.alert_destinations, platform.now())


def kinds(recipient):
    return [kind for kind, _ in recipient.take()]


def test_one_that_is_down_gets_its_alerts_later_and_the_others_get_theirs_once(brp, each_warehouse, hooks, topic):
    down, up = hooks(2)
    down.status = 503
    news = Alert("fx_stale", "1", "Stale."), Condition("quality", "bad", "quality_breach", "Halt.")
    assert (len(raised(*news)), raised(*news)) == (2, [])
    failed = brp.flow("send_alerts").failed("ALERT_PUBLISH_FAILED")
    assert kinds(up) == kinds(topic) == ["fx_stale", "quality_breach"]
    waiting = bootstrap().alert_destinations[1]
    assert [(row["delivered_at"], row["waiting_for"]) for row in brp.show("alerts")] == [(None, waiting)] * 2
    assert (waiting in failed.err, "503" in failed.err) == (True, True)
    assert TOKEN not in failed.out + failed.err + repr(brp.show("alerts"))

    down.status = 200
    brp.flow("send_alerts").succeeded()
    assert (kinds(down), kinds(up), kinds(topic)) == (["fx_stale", "quality_breach"], [], [])
    assert [(bool(row["delivered_at"]), row["waiting_for"]) for row in brp.show("alerts")] == [(True, None)] * 2


def test_one_that_hangs_delays_no_other(brp, hooks):
    slow, quick = hooks(2)
    has_arrived, order = threading.Event(), []
    slow.status = lambda: order.append(has_arrived.wait(3)) or 200
    quick.status = lambda: has_arrived.set() or 200
    raised(Alert("fx_stale", "1", "Stale."))
    brp.flow("send_alerts").succeeded()
    assert order == [True]


@pytest.mark.parametrize("between", [",", ";", ", ", " , ", "\n"])
def test_addresses_are_parted_as_people_type_them(between):
    addresses = ["json://127.0.0.1/a", "mailto://127.0.0.1?to=a@bank.example,b@bank.example", "json://127.0.0.1/b"]
    assert split_addresses(between.join(addresses) + between) == addresses


def test_a_corrected_address_gets_the_alerts_that_waited_and_no_other_gets_them_twice(brp, each_warehouse, hooks):
    wrong, other, corrected = hooks(3)
    brp.set(alert_urls=f"{wrong.url} {other.url}")
    news = Alert("fx_stale", "1", "Stale."), Condition("quality", "bad", "quality_breach", "Halt.")
    raised(*news)
    brp.set(alert_urls=f"{corrected.url} {other.url}")
    for _ in range(2):
        assert "Still waiting" not in brp.flow("send_alerts").succeeded().out
    assert (kinds(wrong), kinds(other), kinds(corrected)) == ([], *[["fx_stale", "quality_breach"]] * 2)
    assert ([row["waiting_for"] for row in brp.show("alerts")], raised(*news)) == ([None, None], [])


def test_a_corrected_topic_gets_the_alerts_that_waited_in_its_own_environment(brp, topic):
    brp.set(alert_topic_arn=f"{topic.arn}x")
    raised(Alert("fx_stale", "1", "Stale."))
    platform = bootstrap()
    raise_alerts(platform.warehouse, [Alert("fx_frozen", "2", "Frozen.")], [f"prod:{topic.arn}"], platform.now())
    brp.flow("send_alerts").failed("ALERT_PUBLISH_FAILED")
    brp.set(alert_topic_arn=topic.arn)
    assert "Still waiting for prod:" in brp.flow("send_alerts").succeeded().out
    assert kinds(topic) == ["fx_stale"]


def test_the_doctor_reads_the_monitored_tables(brp):
    brp.set(monitored_tables=brp.file("[costs]\nfresh_within_hours = { day ="))
    assert "BRP_MONITORED_TABLES: Invalid" in brp("doctor").failed("SETTING_INVALID").err


def test_a_redirect_is_no_delivery(brp, hook):
    statuses = iter([302, 200] * 3)
    hook.status = lambda: next(statuses)
    raised(Alert("fx_stale", "1", "Stale."))
    brp.flow("send_alerts").succeeded()
    assert kinds(hook) == ["fx_stale"]


def test_a_hold_s_alert_links_to_its_page(brp, hook, topic):
    brp.set(console_url="https://rates.bank.example/")
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp.table("NZD,USD,5.5,2026-11-23").succeeded()
    brp.flow("send_alerts").succeeded()
    link = f"\nhttps://rates.bank.example/hold/{brp.show('holds')[0]['id']}\n"
    assert [link in text for recipient in (hook, topic) for _, text in recipient.take()] == [True, True]


@pytest.mark.parametrize(
    ("address", "code"),
    [
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "ENV_UNSAFE"),
        (
            "mailto://ops:TIiajkdnlazkc@localhost?smtp=mail.bank.example&to=a@bank.example&from=b@bank.example",
            "ENV_UNSAFE",
        ),
        ("pagerduty://TIiajkdnlazkc@localhost", "ENV_UNSAFE"),
        ("https://127.0.0.1/TIiajkdnlazkc", "SETTING_INVALID"),
        ("TIiajkdnlazkc", "SETTING_INVALID"),
    ],
)
def test_a_faulty_address_is_named_without_its_secret_and_stops_no_other(brp, hook, address, code):
    brp.set(alert_urls=f"{address} {hook.url}")
    raised(Alert("fx_stale", "1", "Stale."))
    results = brp.flow("send_alerts").failed(code), brp("doctor").failed(code)
    assert (kinds(hook), any("TIiajkdnlazkc" in each.out + each.err for each in results)) == (["fx_stale"], False)


@pytest.mark.parametrize(
    "address",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "pagerduty://aaaa@bbbb",
        "workflows://teams.invalid/abc/sig",
    ],
)
def test_a_long_alert_fits_each_service_and_keeps_its_link(address):
    reply = requests.Response()
    reply.status_code, reply._content = 200, b"ok"
    alert = as_message(Alert("rate_held", "1", "<!channel> " + "word " * 10_000, "/hold/1"), datetime.now(UTC))
    with patch("requests.Session.send", return_value=reply) as sent:
        AppriseAddress(address, "prod", "https://rates.bank.example").send(alert)
    (((request,), _),) = sent.call_args_list
    assert "https://rates.bank.example/hold/1" in request.body.replace("\\", "")
    if address.startswith("slack"):
        assert "<!channel>" not in request.body
    if address.startswith("pagerduty"):
        assert len(json.loads(request.body)["payload"]["summary"]) <= 1024


def test_addresses_do_in_place_of_a_topic(brp, hook):
    brp.set(env="prod", now=None, ssm="off", warehouse="duckdb", provider_order="desk")
    brp.flow("send_alerts").succeeded()
    brp.set(alert_urls=None)
    assert "BRP_ALERT_URLS" in brp.flow("send_alerts").failed("ENV_MISSING").err


def test_the_doctor_sends_a_test_alert_only_when_asked(brp, hooks, topic):
    good, bad = hooks(2)
    bad.status = 404
    brp("doctor").succeeded()
    assert (kinds(good), kinds(topic)) == ([], [])
    assert "404" in brp("doctor", "--test-alert").failed("ALERT_PUBLISH_FAILED").err
    assert (kinds(good), kinds(topic), brp.show("alerts")) == (["test"], ["test"], [])
    brp.set(alert_urls=None, alert_topic_arn=None)
    brp("doctor", "--test-alert").failed("ENV_MISSING")
