"""Any pair's rate, and amounts converted at it."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from brp import PlatformError, connect
from tests.fixtures.files import FRIDAY

ECB = "Date,USD,NZD,AUD,GBP,JPY,IDR\n2026-11-20,1.099,1.9968,1.6487,0.83735,174.35,18000\n"


@pytest.fixture
def ecb(brp):
    return brp("ingest", "ecb", brp.file(ECB)).succeeded()


def test_a_cross_that_is_not_stored_is_worked_out_now_and_on_a_date(brp, ecb):
    assert brp.rate("GBP/JPY") == brp.rate("GBP/JPY", "--on", "2026-11-22") == "208.21639697"
    rate = connect().fx("gbpjpy", on=date(2026, 11, 22))
    assert (rate.mid_rate, rate.rate_date, rate.is_derived) == (Decimal("208.21639697"), date(2026, 11, 20), True)


def test_an_amount_is_converted_from_unrounded_legs_and_rounded_once(brp, ecb):
    def converted(*arguments):
        row = brp.row("convert", *arguments)
        return row["rate"], row["converted"]

    # At the rounded rate, 0.55038061, this would be 550,380,610.00.
    assert converted("1,000,000,000", "nzd", "usd") == ("0.55038061", "550380608.97")
    assert converted("-100", "GBP", "JPY", "--on", "2026-11-20") == ("208.21639697", "-20822")
    assert converted("1000000", "IDR", "NZD") == ("0.00011093333", "110.93")
    assert converted("15", "EUR", "USD") == ("1.09900000", "16.48")  # 16.485 is a tie, and goes to the even cent.
    assert converted("0.125", "NZD", "NZD") == ("1.00000000", "0.12")


def test_a_conversion_uses_an_override_in_both_directions(brp, ecb, monkeypatch):
    brp("override", "NZD/USD", "0.56", "--expires", "2026-11-24T00:00Z", "--reason", "a halt").succeeded()
    monkeypatch.setattr("brp.core.process.this_account", lambda: "os:another")
    brp("approve", brp.show("overrides")[0]["id"], "--reason", "agreed").succeeded()
    assert connect().convert(56_000_000_000, "USD", "NZD").converted == 100_000_000_000


@pytest.mark.parametrize("amount", ["1,5", "1e5", "ten", "NaN", "1" * 19])
def test_an_amount_that_is_not_plain_is_refused(brp, amount):
    brp("convert", amount, "NZD", "USD").failed("USAGE", 2)


def test_python_refuses_what_is_not_exact_or_has_no_zone(ecb):
    rates = connect()
    for ask in (
        lambda: rates.convert(0.1, "NZD", "USD"),
        lambda: rates.convert(1, "GBp", "USD"),
        lambda: rates.fx("NZD/USD", on=datetime(2026, 11, 20, tzinfo=UTC)),
        lambda: rates.fx("NZD/USD", as_of=datetime(2026, 11, 20)),  # noqa: DTZ001
        lambda: connect("nowhere"),
        lambda: rates.fx(("NZD", "USD")),
        lambda: rates.fx("NZD/USD", on=20261120),
        lambda: rates.fx("NZD/USD", as_of=date(2026, 11, 20)),
        lambda: rates.convert_frame({}),
    ):
        with pytest.raises(PlatformError, match="USAGE"):
            ask()


def test_a_stale_rate_is_refused_unless_it_is_asked_for(brp, ecb):
    brp.set(now="2026-11-26T00:00:00Z")
    for command in (("show", "fx", "NZD/USD"), ("show", "fx", "GBP/JPY"), ("convert", 1, "NZD", "USD")):
        assert "stale since 2026-11-24 15:30" in brp(*command).failed("RATE_STALE").err
        brp(*command, "--allow-stale").succeeded()
        brp(*command, "--on", "2026-11-20").succeeded()
    assert {row["is_stale"] for row in brp.show("fx")} == {True}


def test_no_rate_fails_and_says_why(brp, ecb):
    brp.table("NZD,FJD,1.25,2026-11-20").succeeded()
    brp.table("EUR,GBP,8.4,2026-11-23", provider="ecb").succeeded()
    brp("order", "set", "ecb", "--reason", "ours", "--yes").succeeded()
    for arguments, why in {
        ("NZD/FJD",): "only desk has it, and the provider order leaves that out",
        ("NZD/FJD", "--period", "2026-11"): "only desk has it",
        ("IDR/NZD",): "falls below 0.001",
        ("NZD/CHF",): "CHF has no rates",
        ("NZD/UDS",): "UDS is not a currency",
        ("GBP/USD", "--on", "2026-11-23"): "is open (EUR/GBP 8.4",
        ("NZD/USD", "--from", "2025-01-01", "--to", "2025-02-01"): "USD from 2026-11-20 to 2026-11-20",
    }.items():
        assert why in brp("show", "fx", *arguments).failed("RATE_NOT_FOUND").err
    assert brp.rate("NZD/FJD", "--provider", "Desk") == "1.25000000"
    brp("show", "fx", "NZD/USD", "--provider", "ebc").failed("USAGE", 2)


def test_python_answers_as_it_was_known(brp, ecb):
    brp.set(now="2026-11-23T19:00:00Z")
    brp.table("EUR,USD,1.1,2026-11-20", provider="ecb").succeeded()
    then = connect(as_of=datetime(2026, 11, 23, 18, 30, tzinfo=UTC))
    assert [each.fx("USD/JPY").mid_rate for each in (then, connect())] == [Decimal("158.64422202"), Decimal("158.5")]
    assert then.fx_history("EUR/USD")["mid_rate"].to_list() == [Decimal("1.099")]


@pytest.mark.slow
def test_python_holds_no_lock_between_calls_and_imports_nothing_heavy(brp, monkeypatch):
    monkeypatch.undo()
    monkeypatch.chdir(brp.folder)
    program = f"""
import subprocess, sys, brp
rates = brp.connect()
for _ in range(2):
    subprocess.run(["{sys.exec_prefix}/bin/brp", "ingest", "ecb", "{brp.file(FRIDAY)}"], check=True, timeout=100)
    print(rates.fx("USD/EUR").mid_rate, rates.convert(1, "NZD", "USD", "2026-11-20").converted)
print(sorted({{"polars", "prefect", "great_expectations", "pandas"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stderr, done.stdout.count("0.90991811 0.55"), done.stdout.splitlines()[-1]) == ("", 2, "[]")
