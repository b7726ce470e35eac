"""A team shares one console, and signs in at an identity provider on loopback."""

import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.conftest import Running, fields_of
from tests.console.test_in_a_browser import NZD_USD, decide, deliver, press
from tests.fixtures.identity_provider import CLIENT_ID, CLIENT_SECRET, identity_provider

pytestmark = pytest.mark.slow
GROUPS = {"ana": "risk", "ben": "risk", "ola": "desk", "oti": "desk", "viv": "audit", "guest": "canteen"}


@pytest.fixture
def hold(brp, postgres):
    """The second-person rule is on, sign-in is part of the policy, and NZD/USD is held."""
    with identity_provider(GROUPS) as issuer:
        brp.set(env="uat", now=None, ssm="off", warehouse="duckdb", provider_order="desk")
        brp.set(alert_topic_arn="none", event_bus="none", oidc_issuer=issuer)
        brp.set(oidc_client_id=CLIENT_ID, oidc_client_secret=CLIENT_SECRET)
        brp.set(oidc_viewers="audit", oidc_operators="desk", oidc_approvers="risk")
        for rate, minutes in (("0.55", 10), ("0.7", 5)):
            at = datetime.now(UTC) - timedelta(minutes=minutes)
            brp.fetch(f"NZD,USD,{rate},{at.isoformat()}", provider="desk").succeeded()
        yield brp.show("holds")[0]["id"]


def signed_in(console, name, status=200):
    visitor = Running(None, httpx.URL(console.origin).port)
    asked = visitor.client.get("/").url
    assert asked.params["code_challenge_method"] == "S256"
    assert visitor.client.post(asked, data={"sub": name}).status_code == status
    return visitor


def test_two_people_take_a_release_through_to_postgres(brp, postgres, hold, start_console, browser):
    console = start_console()

    def sign_in(name):
        browser.context.clear_cookies()
        browser.goto(console.url(f"/hold/{hold}"))
        browser.get_by_label("Name").fill(name)
        browser.keyboard.press("Enter")
        expect(browser.locator(".who")).to_contain_text(f"oidc:{name}")

    sign_in("ana")
    decide(browser, "Release", "Propose it")
    press(browser, "Review the release")
    expect(browser.locator(".banner")).to_contain_text("someone else must approve it")
    assert brp.rate("NZD/USD") == "0.55000000"
    sign_in("ben")
    decide(browser, "Review the release", "Approve")
    deliver(browser)
    assert postgres(NZD_USD) == [(Decimal("0.7"), "desk")]
    assert brp.show("holds", "--all")[0]["decided_by"] == "oidc:ana and oidc:ben"


def test_a_viewer_a_stranger_another_site_and_an_ended_session_change_nothing(brp, hold, start_console):
    console = start_console()
    assert signed_in(console, "guest", 403).client.get("/").url.path == "/authorize"
    ana, viv = signed_in(console, "ana"), signed_in(console, "viv")
    form = fields_of(ana.review("dismiss", id=hold).form) | {"reason": "x"}
    assert viv.review("dismiss", id=hold).form is None
    statuses = [
        viv.client.post("/decide", data=form),
        ana.client.post("/decide", data=form, headers={"Origin": "http://127.0.0.1:9"}),
        ana.client.post("/decide", data=form | {"token": ""}),
        console.client.post("/decide", data=form),
    ]
    with patch("cli.console.access.time") as clock:
        clock.time.return_value = time.time() + 31 * 60
        statuses.append(ana.client.post("/decide", data=form))
    assert ([each.status_code for each in statuses], len(brp.show("holds"))) == ([403, 403, 403, 401, 401], 1)
    ana.post("/sign-out", token=form["token"])
    assert ana.client.post("/decide", data=form).status_code == 401


def test_two_operators_are_not_an_approver(brp, hold, start_console):
    console = start_console()
    ola, oti = signed_in(console, "ola"), signed_in(console, "oti")
    review = oti.review("release", id=hold)
    ola.decide("release", id=hold)
    oti.confirm(review, reason="me too")
    assert brp.rate("NZD/USD") == "0.55000000"
    signed_in(console, "ana").decide("approve", id=brp.show("approvals")[0]["id"])
    assert brp.rate("NZD/USD") == "0.70000000"


def test_what_was_shown_as_a_proposal_does_not_take_effect(brp, hold, start_console):
    console = start_console()
    ana, ben = signed_in(console, "ana"), signed_in(console, "ben")
    review = ben.review("release", id=hold)
    ana.decide("release", id=hold)
    assert "CHANGED_SINCE_REVIEW" in ben.confirm(review, reason="real").words
    assert brp.rate("NZD/USD") == "0.55000000"


def test_a_console_starts_only_with_the_sign_in_that_the_policy_states(brp, hold):
    brp.set(oidc_approvers="risk,desk")
    brp("console").failed("POLICY_DIFFERS")
