from dataclasses import replace
from datetime import timedelta
from decimal import ROUND_HALF_EVEN, Decimal, localcontext

from hypothesis import given
from hypothesis import strategies as st

from brp.rates.crosses import Market, Quote
from tests.fixtures.files import NOW


def quote(pair, mid, bid=None, ask=None, minutes_ago=0):
    at = NOW - timedelta(minutes=minutes_ago)
    sides = [side and Decimal(side) for side in (mid, bid, ask)]
    return Quote(1, 1, *pair.split("/"), *sides, at, at, at + timedelta(days=2))


def served(*quotes, being_served=()):
    return {f"{rate.base_currency}/{rate.quote_currency}": rate for rate in Market(quotes).rates(being_served)}


def test_the_published_direction_is_kept_and_the_other_is_flagged():
    rates = served(quote("AUD/NZD", "1.0719"))
    assert {pair: (str(rate.mid_rate), rate.is_derived) for pair, rate in rates.items()} == {
        "AUD/NZD": ("1.07190000", False),
        "NZD/AUD": ("0.93292285", True),
    }


def test_bid_and_ask_swap_on_inversion():
    rate = served(quote("NZD/USD", "0.6001", "0.6000", "0.6002"))["USD/NZD"]
    assert (rate.bid_rate, rate.ask_rate) == (Decimal("1.66611130"), Decimal("1.66666667"))


def test_a_small_derived_rate_is_not_started_but_does_not_flicker():
    assert list(served(quote("AUD/VND", "19036"))) == ["AUD/VND"]
    assert "KRW/AUD" not in served(quote("AUD/KRW", "1001"))
    assert "KRW/AUD" in served(quote("AUD/KRW", "1001"), being_served={("KRW", "AUD")})


def test_only_pairs_with_a_home_currency_are_derived():
    rates = served(quote("EUR/USD", "1.0939"), quote("EUR/NZD", "2.0079"), quote("EUR/GBP", "0.83"))
    assert {pair for pair, rate in rates.items() if rate.is_derived} == {
        "NZD/EUR",
        "NZD/USD",
        "USD/NZD",
        "NZD/GBP",
        "GBP/NZD",
    }


def test_a_cross_takes_the_newest_legs_that_were_fresh_together():
    def living(pair, mid, minutes_ago, life=timedelta(minutes=30)):
        found = quote(pair, mid, minutes_ago=minutes_ago)
        return replace(found, stale_after=found.valid_at + life)

    newest, older = living("EUR/USD", "1.2", 0), living("EUR/USD", "1.1", 60)
    assert served(newest, older, living("EUR/NZD", "2", 6))["NZD/USD"].mid_rate == Decimal("0.6")
    assert "NZD/USD" not in served(newest, living("EUR/NZD", "2", 31))
    rate = served(newest, older, living("EUR/NZD", "2", 60))["NZD/USD"]
    assert (rate.mid_rate, rate.valid_at) == (Decimal("0.55"), NOW - timedelta(hours=1))
    assert "NZD/USD" not in served(newest, living("EUR/NZD", "2", 24 * 60, life=timedelta(days=3)))


prices = st.decimals("0.5", "400", places=8)
spreads = st.decimals("0", "0.01", places=8)


@given(prices, prices, spreads)
def test_a_cross_is_the_exact_quotient_rounded_once_inside_its_sides(usd, nzd, spread):
    legs = (quote(f"EUR/{code}", mid, mid - spread, mid + spread) for code, mid in (("USD", usd), ("NZD", nzd)))
    rate = served(*legs)["NZD/USD"]
    with localcontext(prec=60):
        assert rate.mid_rate == (usd / nzd).quantize(Decimal("1e-8"), ROUND_HALF_EVEN)
    assert rate.bid_rate <= rate.mid_rate <= rate.ask_rate
