"""The outer band, and rates of the wrong size."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp.checks.limits import Tolerances, subject
from brp.core.vocabulary import Coverage
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Limit, Point
from tests.fixtures.screens import day, doubts, held, series

FX, INTEREST = Limit(Decimal(5), is_relative=True), Limit(Decimal(100), is_relative=False)
A_YEAR_LATER, DECADES_LATER = {"later": timedelta(days=365)}, {"later": timedelta(days=30 * 365)}


def on(number, value):
    return Point(day(number), Decimal(value))


def francs(values, accepted="1", first=1, **facts):
    return held(series("EUR/CHF", values, first), series("EUR/CHF", accepted), **facts)


@pytest.mark.parametrize(
    ("limit", "old", "new", "days", "is_far"),
    [
        (FX, "1", "1.05", 1, False),
        (FX, "1", "1.05000001", 1, True),
        (FX, "1", "0.95", 1, False),
        (FX, "1", "0.9499", 0, True),
        (FX, "1", "1.1025", 4, False),
        (FX, "1", "1.1026", 4, True),
        (FX, "1", "10", 1300, True),
        (INTEREST, "3", "4", 1, False),
        (INTEREST, "3", "1.99", 1, True),
        (INTEREST, "3", "5", 4, False),
        (INTEREST, "0.3", "0", 1, False),
        (INTEREST, "0.1", "-0.1", 1, False),
        (INTEREST, "0.84", "0.0085", 1, True),
        (INTEREST, "4.35", "0.0435", 60, True),
    ],
)
def test_the_limit_widens_with_the_root_of_the_business_days(limit, old, new, days, is_far):
    assert limit.is_far(on(days, new), on(0, old)) is is_far


def test_a_weekend_is_one_day():
    assert FX.is_far(on(5, "1.06"), on(4, "1"))


def test_the_reason_gives_the_move_what_was_expected_and_whose_rate_it_was_compared_with():
    (doubt,) = doubts(series("EUR/CHF", "1.08", 1), others=series("EUR/CHF", "1")).values()
    assert doubt.because == "is +8.00% from 1, other's rate of 2026-01-05, where at most 5.00% was expected"


def test_a_spike_is_held_and_does_not_poison_the_baseline():
    assert francs("1.01 10.1 1.02") == "10.1"


def test_a_feed_that_stays_wrong_stays_held_however_wide_the_limit_has_become():
    assert francs("0.86 " * 40) == ("0.86 " * 40).strip()
    doubted = {"held": series("EUR/CHF", "0.86", 1), "cause": "jump"}
    assert held_after_forty_days("0.86", doubted) == "0.86"
    assert held_after_forty_days("1.1", doubted) == held_after_forty_days("0.86", {}) == ""


def held_after_forty_days(value, facts):
    new = series("EUR/CHF", value, 40)
    return " ".join(new[row][2] for row in doubts(new, series("EUR/CHF", "1"), **facts))


def test_a_real_shock_inside_a_sound_file_is_borne_out_by_what_follows():
    assert francs("1 " + "0.86 " * 40) == ""
    assert francs("1 0.86 0.86") == "0.86 0.86"
    assert francs("0.92 " + "1.087 " * 40, accepted="0.92") == ("1.087 " * 40).strip()


def test_older_history_is_judged_by_the_rate_after_it_unless_that_is_over_a_year_away():
    assert (francs("0.97 0.98", first=-2), francs("0.7 0.7", first=-2), francs("1.5 1.51", first=-300)) == (
        "",
        "0.7 0.7",
        "",
    )


def test_an_old_spike_is_a_market_s_only_in_a_publisher_s_file_and_only_if_it_is_modest():
    assert francs("1 1.12 1.01", **A_YEAR_LATER) == ""
    assert francs("1 1.12 1.01", is_typed=True, **A_YEAR_LATER) == "1.12"
    assert francs("1 1.2 1.01", **A_YEAR_LATER) == "1.2"


def test_a_typo_in_calm_history_is_held_and_the_same_spike_in_a_crisis_loads():
    assert held(series("NZD/SGD", "1.171 1.173 1.175 1.4423 1.1882 1.187"), **DECADES_LATER) == "1.4423"
    assert held(series("NZD/IDR", "3600 3800 4300 4600 5700 4700 4400 4850 4500"), **DECADES_LATER) == ""


def test_a_real_fall_through_parity_is_not_taken_for_an_inversion():
    assert held(series("NZD/SGD", "1.04 1.035 0.965 0.96 0.955"), **DECADES_LATER) == ""


@pytest.mark.parametrize("when", [{}, DECADES_LATER])
def test_a_series_that_opens_at_another_size_has_those_first_days_held(when):
    assert held(series("XXA/NZD", "1.50 1.50 1.50 " + "0.0146 " * 8), **when) == "1.50 1.50 1.50"


@pytest.mark.parametrize(
    ("pair", "value", "cause"),
    [
        ("NZD/TOP", "13.7", "another unit, and so 10 times too large"),
        ("JPY/INR", "58.94", "another unit, and so 100 times too large"),
        ("USD/KRW", "1.39", "another unit, and so 1000 times too small"),
        ("NZD/TOP", "1", "a placeholder"),
        ("USD/VES", "1", "a placeholder"),
        ("NZD/USD", "1", "a placeholder"),
        ("NZD/USD", "1.72", "inverted"),
        ("USD/INR", "0.0113", "inverted"),
    ],
)
def test_a_first_rate_of_the_wrong_size_is_held_with_its_likely_cause(pair, value, cause):
    (doubt,) = doubts(series(pair, value)).values()
    assert (doubt.cause, cause in doubt.because) == ("range", True), doubt.because


@pytest.mark.parametrize("rate", ["NZD/TOP 1.37", "JPY/INR 0.5894", "USD/BMD 1", "USD/VES 9000", "XAU/USD 5200"])
def test_a_first_rate_of_a_believable_size_loads(rate):
    assert held(series(*rate.split())) == ""


def test_today_s_sizes_say_nothing_of_old_history():
    old = partial(day, first=datetime(1980, 1, 7, tzinfo=UTC))
    for pair, value in (("USD/TRY", "0.00007"), ("USD/CNY", "1.5"), ("USD/ZAR", "0.78"), ("NZD/USD", "1.48")):
        assert held(series(pair, value, at=old), **DECADES_LATER) == ""
    assert held(series("USD/JPY", "0.0042", at=old), **DECADES_LATER) == "0.0042"


def test_a_provider_that_differs_today_casts_no_doubt_on_the_history_before():
    history = series("AUD/USD", "0.66 " * 29 + "0.661")
    assert held(history, others=series("AUD/USD", "0.72", 29)) == "0.661"
    assert len(doubts(history, others=series("AUD/USD", "0.066", 29))) == 30


def test_the_most_particular_setting_counts():
    sizes = {"fx_spot": 2, "TRY/EUR": 9, "NZ": 50, "fx_spot from Xe": 3, "EUR/TRY from ecb": 7}
    settings = {subject(name, Coverage()): Decimal(size) for name, size in sizes.items()}
    limit = Tolerances(settings | {"NZ 2Y": None}).limit
    pairs = [("EUR TRY", "xe"), ("EUR TRY", "ecb"), ("EUR NZD", "xe"), ("EUR NZD", "ecb")]
    assert [limit(FX_SPOT, pair.split(), provider).size for pair, provider in pairs] == [9, 7, 3, 2]
    curves = [limit(DATASETS["swap_curve"], name.split(), "xe") for name in ("NZ 1Y", "AU 1Y", "NZ 2Y")]
    assert [each and each.size for each in curves] == [50, 100, None]


@pytest.mark.parametrize(
    ("before", "sides", "is_held"),
    [
        ("0.5799 0.5801", "0.56 0.6", True),
        ("0.57998 0.58002", "0.578 0.582", True),
        ("0.5799 0.5801", "0.578 0.582", False),
        ("0.555 0.605", "0.55 0.61", False),
    ],
)
def test_a_spread_that_bursts_around_the_same_mid_is_held(before, sides, is_held):
    stored, new = ([("NZD/USD", day(number), "0.58", *each.split())] for number, each in enumerate((before, sides)))
    assert bool(doubts(new, stored)) is is_held
    assert list(doubts(stored + new)) == [1] * is_held


@given(
    st.lists(st.integers(-100, 100), min_size=1, max_size=30),
    st.sets(st.integers(0, 29)),
    st.sampled_from(["10", "0.1"]),
)
def test_in_any_calm_series_exactly_the_slipped_rates_are_held(moves, slipped, factor):
    value, values = Decimal(1), []
    for number, move in enumerate(moves):
        value *= 1 + Decimal(move) / 10_000 / len(moves)
        values.append(value * Decimal(factor if number in slipped else 1))
    found = doubts(series("EUR/CHF", values, 1), series("EUR/CHF", "1"))
    assert list(found) == sorted(number for number in slipped if number < len(moves))
