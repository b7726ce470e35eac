"""The tutorial can be followed word for word."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_the_tutorial_ends_with_monday_s_rates_delivered_and_the_slip_dismissed(brp, reader, prefect):
    brp.set(now=None)
    reader.follow("tutorial", instead={"scripts/setup\nsource .venv/bin/activate": None, "brp console": None})
    assert {"BRP_HOME", "BRP_NOW"}.isdisjoint(os.environ)

    brp.set(home=Path.cwd() / "home", now="2026-11-23T18:00Z")
    delivered = brp.delivered()
    assert [delivered[pair] for pair in ("NZD/USD", "AUD/USD", "NZD/AUD")] == ["0.54480000", "0.66520000", "0.81900180"]
    assert [(hold["held_value"], hold["status"]) for hold in brp.show("holds", "--all")] == [
        ("5.44800000", "dismissed")
    ]
    assert "rate_held" in [alert["kind"] for alert in brp.show("alerts")]
