"""The view, a single question and a frame of conversions all give one rate, on either warehouse."""

import random
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import permutations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp import PlatformError, connect
from brp.answers.fx import in_currency, rates_on
from brp.bootstrap import bootstrap
from brp.warehouse.schema import query

pytestmark = pytest.mark.slow
IN_USD = {"NZD": 0.55, "AUD": 0.66, "EUR": 1.1, "USD": 1, "JPY": 0.0063, "VND": 0.000039, "KWD": 3.2}
DAYS = [date(2026, 10, 26) + timedelta(days=n) for n in range(14)]
PAIRS = {
    "euro": [("EUR", code) for code in IN_USD if code != "EUR"],
    "aussie": [("AUD", code) for code in ("NZD", "USD", "VND")],
    "market": [("NZD", "USD"), ("AUD", "USD"), ("USD", "JPY"), ("USD", "VND"), ("EUR", "USD"), ("NZD", "EUR")],
}


def load_at_random(brp, chance):
    for provider, pairs in PAIRS.items():
        rows = [
            f"{base},{quote},{IN_USD[base] / IN_USD[quote] * chance.uniform(0.999, 1.001):.8f},{day}"
            for day in DAYS
            for base, quote in pairs
            if day >= DAYS[4 * (provider == "market")]
            and (day.weekday() < 5 or provider == "market")
            and chance.random() < 0.85
        ]
        brp.table(*rows, provider=provider, options=["--calendar", "nz"] * (provider == "aussie")).succeeded()


@pytest.mark.parametrize("order", [None, "aussie,market"])
def test_every_way_of_asking_agrees(brp, each_warehouse, order):
    brp.set(provider_order=order)
    load_at_random(brp, chance := random.Random(str(order)))
    asked = [(base, quote, day) for day in DAYS for base, quote in permutations(IN_USD, 2)]
    asked_alone = chance.sample(asked, 40)
    with bootstrap().inquiring() as inquiry:
        rates = {(*pair, day): rate for *pair, day in asked_alone for rate in rates_on(inquiry, day, tuple(pair), None)}
    of_home = {key: rate for key, rate in rates.items() if {"NZD", "AUD"} & set(key) and rate.mid_rate >= 0.001}
    view = connect().table("fx_daily", DAYS[0], DAYS[-1])
    found = {
        row[:3]: row[3:]
        for row in view["base_currency", "quote_currency", "calendar_date", "mid_rate", "provider_id"].rows()
    }
    assert len(found) > 150
    assert {key: found[key] for key in asked_alone if key in found} == {
        key: (rate.mid_rate, rate.provider_id) for key, rate in of_home.items()
    }

    amounts = [
        Decimal(chance.randint(-(10**size), 10**size)).scaleb(-2)
        for size in chance.choices([3, 9, 19], k=len(asked_alone))
    ]
    frame = pl.DataFrame(asked_alone, ["from_currency", "to_currency", "on"], orient="row").with_columns(
        amount=pl.Series(amounts)
    )
    converted = connect().convert_frame(frame, allow_missing=True)["converted", "provider_id"].rows()
    expected = [
        (in_currency(Fraction(amount) * rates[key].exact_mid, key[1]), rates[key].provider_id)
        if key in rates
        else (None, None)
        for key, amount in zip(asked_alone, amounts, strict=True)
    ]
    assert converted == expected


def test_sql_divides_exactly(brp):
    with bootstrap().warehouse.reading() as session:

        @given(st.integers(-(10**18) + 2, 10**18 - 2), st.integers(1, 10**19), st.sampled_from([-1, 0, 1]))
        def divides(quotient, half, off):
            dividend, divisor = quotient * 2 * half + half + off, 2 * half
            rows = f"SELECT '{dividend}'::DECIMAL(38) AS dividend, '{divisor}'::DECIMAL(38) AS divisor"
            (row,) = session.rows(query("layers.divided", rows=rows))
            assert row["quotient"] * 10**8 == round(Fraction(dividend, divisor))

        divides()


def test_a_frame_never_takes_a_rate_from_after_its_row_s_date(brp):
    brp.table(
        "AUD,EUR,0.6,2026-11-18", "AUD,NZD,1.2,2026-11-19", "AUD,NZD,1.2,2026-11-18", "AUD,USD,0.66,2026-11-18"
    ).succeeded()
    days = [date(2026, 11, 2), date(2026, 11, 19), date(2026, 11, 18)]
    frame = pl.DataFrame({"amount": 100, "from_currency": "NZD", "to_currency": "USD", "on": days})
    assert connect().convert_frame(frame, allow_missing=True)["converted"].to_list() == [None, None, 55]


def test_a_frame_keeps_its_rows_and_says_which_has_no_rate(brp):
    brp.table("NZD,USD,0.5,2026-11-20", "NZD,JPY,90,2026-11-20").succeeded()
    frame = pl.DataFrame(
        {
            "id": [3, 1, 2, 4],
            "amount": ["0.25", "1,000.01", "5", "1"],
            "from_currency": ["nzd", "USD", "NZD", "NZD"],
            "to_currency": ["USD", "JPY", "NZD", "USD"],
            "on": [date(2026, 11, 21)] * 3 + [date(2026, 11, 19)],
        }
    )
    found = connect().convert_frame(frame, allow_missing=True)["id", "rate", "converted"].rows()
    assert connect().convert_frame(frame[2])["provider_id"].item() is None
    assert found == [(3, 0.5, Decimal("0.12")), (1, 180, 180_002), (2, 1, 5), (4, None, None)]
    assert connect().convert_frame(frame.clear()).is_empty()
    with pytest.raises(PlatformError, match="1 of 4 rows cannot be converted; in row 3, there is no NZD/USD rate"):
        connect().convert_frame(frame)
    with pytest.raises(PlatformError, match="float is not exact"):
        connect().convert_frame(frame.with_columns(amount=0.1))
