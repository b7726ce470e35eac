"""The inner band, its witnesses, and feeds that repeat themselves."""

from datetime import timedelta
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brp.checks.repeats import without_false_freshness
from brp.checks.surprise import surprises
from tests.fixtures.screens import day, doubts, held, minutes, quotes, screen, series

PAIRS = {"EUR/USD": 1.1, "EUR/HKD": 8.6, "EUR/NZD": 1.9, "EUR/AUD": 1.7, "EUR/GBP": 0.85, "EUR/JPY": 170}
TENORS = {"NZ 1Y": 3.05, "NZ 2Y": 3.16, "NZ 3Y": 3.29, "NZ 4Y": 3.43, "NZ 5Y": 3.56}
LIVE = {"is_intraday": True}


def market(levels, seed=0, days=60, shared=0.004, own=0.0015, at=day):
    """Give the days before day `days`, in which the series move mostly together and end at their levels."""
    chance, levels, rates = Random(seed), dict(levels), []
    for number in reversed(range(days)):
        rates += [(name, at(number), level) for name, level in levels.items()]
        common = chance.gauss(0, shared)
        levels = {name: level * (1 + common + chance.gauss(0, own)) for name, level in levels.items()}
    return rates


def next_day(levels, common=1.0, number=60, at=day, **errors):
    return [(name, at(number), level * common * errors.get(name[-3:], 1)) for name, level in levels.items()]


def suspects(new, *stored, **facts):
    return [new[row][0] for row in doubts(new, *stored, **facts)]


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from(list(PAIRS)), st.sampled_from([0.975, 1.025]), st.floats(0.992, 1.008))
def test_an_error_of_a_few_per_cent_holds_that_rate_and_no_other(seed, pair, error, common):
    assert suspects(next_day(PAIRS, common, **{pair[-3:]: error}), market(PAIRS, seed)) == [pair]


def test_a_move_that_the_other_currencies_share_is_no_surprise():
    assert suspects(next_day(PAIRS, 1.03), market(PAIRS)) == []


def test_a_rate_that_stays_behind_while_its_peers_move_is_a_surprise():
    assert suspects(next_day(PAIRS, 1.025, NZD=1 / 1.025), market(PAIRS)) == ["EUR/NZD"]


def test_with_little_history_a_daily_series_has_only_the_outer_band():
    assert suspects(next_day(PAIRS, number=10, NZD=1.04), market(PAIRS, days=10)) == []


def test_old_history_is_not_judged_by_surprise_and_a_limit_of_off_switches_it_off():
    wrong = next_day(PAIRS, NZD=1.03)
    assert suspects(wrong, market(PAIRS), later=timedelta(days=30)) == []
    assert suspects(wrong, market(PAIRS), limits={"EUR/NZD": None}) == []


def test_a_file_s_own_earlier_days_show_how_much_it_usually_moves():
    assert suspects(market(PAIRS) + next_day(PAIRS, NZD=1.03)) == ["EUR/NZD"]


@pytest.mark.parametrize("days", [0, 1, 60])
def test_a_transposed_tenor_is_named(days):
    sheet = [(name, day(days), 3.92 if name == "NZ 3Y" else rate) for name, rate in TENORS.items()]
    assert suspects(sheet, market(TENORS, days=days, shared=0.012, own=0.002)) == ["NZ 3Y"]


@pytest.mark.parametrize("tenor", TENORS)
def test_eighteen_basis_points_in_any_tenor_are_held_but_not_in_all_of_them(tenor):
    past = market(TENORS, shared=0.012, own=0.002)
    assert suspects([(name, day(60), rate + 0.18 * (name == tenor)) for name, rate in TENORS.items()], past) == [tenor]
    assert suspects([(name, day(60), rate + 0.18) for name, rate in TENORS.items()], past) == []


def test_a_new_provider_is_judged_by_the_series_history_under_another():
    (doubt,) = doubts(next_day(PAIRS, NZD=1.03), others=market(PAIRS)).values()
    assert "from 1.9, other's rate of" in doubt.because


def test_a_new_intraday_feed_may_move_one_per_cent_in_five_minutes():
    stored = quotes("NZD/USD", "0.58")
    assert [held(quotes("NZD/USD", rate, 1), stored, **LIVE) for rate in ("0.5855", "0.5865")] == ["", "0.5865"]
    assert held(quotes("NZD/USD", "0.59", 4), stored, **LIVE) == ""
    (doubt,) = doubts(quotes("NZD/USD", "0.5974", 1), stored, **LIVE).values()
    assert (
        doubt.because == "is +3.00% from 0.58, xe's rate of 2026-01-05 12:00 UTC, where -1.00% to +1.01% was expected"
    )


def test_an_intraday_feed_s_own_pairs_do_not_vouch_for_a_large_move_of_them_all():
    def at(step):
        return minutes(5 * step)

    past = market(PAIRS, shared=0.0003, own=0.0001, at=at)
    assert suspects(next_day(PAIRS, 1.008, at=at), past, **LIVE) == []
    assert suspects(next_day(PAIRS, 1.03, at=at), past, **LIVE) == list(PAIRS)


@pytest.mark.parametrize("stored", [[], quotes("NZD/USD", "0.57", -36)])
def test_a_feed_that_starts_or_comes_back_is_compared_with_the_others_at_that_time(stored):
    others = quotes("NZD/USD", "0.5801")
    assert [held(quotes("NZD/USD", rate), stored, others=others, **LIVE) for rate in ("0.5974", "0.58")] == [
        "0.5974",
        "",
    ]


def after_a_surprise(rate, step=2, **facts):
    """Judge the quote after a held 0.5974, and say whether it is doubted and whether it bears that one out."""
    judged = screen(
        quotes("NZD/USD", rate, step), quotes("NZD/USD", "0.58"), held=quotes("NZD/USD", "0.5974", 1), **LIVE, **facts
    )
    found = surprises(judged, ())
    return bool(found.doubts), bool(found.witnesses)


def test_the_next_fetched_rate_bears_out_a_surprise_only_if_it_stays_at_that_level():
    assert [after_a_surprise(rate) for rate in ("0.5971", "0.5802", "0.607")] == [
        (False, True),
        (False, False),
        (True, False),
    ]
    assert after_a_surprise("0.5971", is_fetched=False) == (True, False)


@pytest.mark.parametrize("step", [2, 40])
def test_a_feed_that_another_provider_contradicts_does_not_get_in_by_repeating_itself(step):
    assert after_a_surprise("0.5971", step, others=quotes("NZD/USD", "0.5801", step - 1)) == (True, False)
    assert after_a_surprise("0.5971", step, others=quotes("NZD/USD", "0.5801", -3)) == (False, True)


def test_a_contradiction_is_not_forgotten_when_the_other_provider_falls_silent():
    facts = {"held": quotes("NZD/USD", "0.5974 " * 10, 1), "others": quotes("NZD/USD", "0.58", 3), **LIVE}
    for stored in (quotes("NZD/USD", "0.58"), []):
        assert suspects_among(quotes("NZD/USD", "0.5974", 11), stored, **facts) == [0]


def suspects_among(new, stored, **facts):
    return list(doubts(new, stored, **facts))


def test_a_file_cannot_walk_past_the_limit_on_its_own_word():
    past = market(TENORS, shared=0.012, own=0.002)
    sheets = [
        (name, day(60 + number), rate + rise * (name == "NZ 3Y"))
        for number, rise in enumerate([0.9, 1.8, 1.8])
        for name, rate in TENORS.items()
    ]
    assert suspects(sheets, past) == ["NZ 3Y"] * 3


def test_a_slide_of_two_days_within_the_limit_is_borne_out_once_it_stops():
    level = {"NZD/USD": 0.58}
    stored, slide = market(level), series("NZD/USD", "0.563 0.548", 60)
    assert [doubt.cause for doubt in doubts(slide[1:], stored, held=slide[:1]).values()] == ["surprise"]
    assert doubts(series("NZD/USD", "0.5485", 62), stored, held=slide) == {}


def test_a_level_that_was_held_for_another_cause_neither_widens_the_band_nor_is_borne_out():
    facts = {"held": quotes("NZD/USD", "0.5974 " * 20, 1), "cause": "inconsistent", **LIVE}
    assert suspects_among(quotes("NZD/USD", "0.5974", 21), quotes("NZD/USD", "0.58"), **facts) == [0]


def test_the_weekend_does_not_widen_an_intraday_band():
    friday_close = 4 * 288 + 119
    stored = quotes("NZD/USD", "0.58", friday_close)
    assert held(quotes("NZD/USD", "0.6", friday_close + 2 * 288 + 1), stored, **LIVE) == "0.6"


def test_within_a_file_the_next_rate_is_a_witness_unless_a_person_typed_it():
    days = market(PAIRS) + next_day(PAIRS, NZD=1.03) + next_day(PAIRS, number=61, NZD=1.031)
    assert suspects(days, is_fetched=False) == []
    assert suspects(days, is_fetched=False, is_typed=True) == ["EUR/NZD"] * 2


def freshness(new, stored, **facts):
    """Give the pairs whose new rates are not given their usual life, and those of them that have just frozen."""
    judged = screen(new, stored, **facts)
    rows, news = without_false_freshness(judged)
    shortened = rows.filter(rows["stale_after"] < judged.rows["stale_after"])
    return sorted({"/".join(pair) for pair in shortened.select("base_currency", "quote_currency").rows()}), news


def test_a_daily_feed_is_frozen_once_it_has_repeated_itself_for_five_weekdays():
    def on(number):
        return [("NZD/USD", day(number), "0.58"), ("USD/AED", day(number), "3.6725")]

    found = [freshness(on(last), [rate for number in range(last) for rate in on(number)]) for last in (4, 5, 6)]
    assert found == [([], []), (["NZD/USD", "USD/AED"],) * 2, (["NZD/USD", "USD/AED"], [])]


def test_a_peg_is_not_frozen_but_a_withdrawn_currency_is():
    moving = series("NZD/USD", [0.58 + number / 1000 for number in range(10)])
    still = series("USD/AED", "3.6725 " * 10) + series("USD/ZWL", "322 " * 10)
    assert freshness(moving + still, []) == (["USD/ZWL"], ["USD/ZWL"])


def test_an_intraday_feed_is_frozen_after_two_hours_of_open_market_or_sooner_if_another_moves_away():
    def after(count, first=0, **facts):
        return freshness(
            quotes("NZD/USD", "0.58", first + count), quotes("NZD/USD", "0.58 " * count, first), **LIVE, **facts
        )[0]

    saturday = 5 * 288
    assert [after(23), after(24), after(40, saturday)] == [[], ["NZD/USD"], []]
    assert after(4, others=quotes("NZD/USD", "0.58 0.5802 0.5804 0.5806")) == ["NZD/USD"]
    assert after(4, others=quotes("NZD/USD", "0.581 " * 4)) == []
