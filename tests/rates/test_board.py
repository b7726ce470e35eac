"""The board's rules, on plain values."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count, permutations

import pytest

from brp.rates.board import ManualRate, Offers, boards_from, make_board
from brp.rates.crosses import Market, Quote
from brp.rates.order import Order, Scope
from tests.fixtures.boards import best_round_trip

NOW = datetime(2026, 11, 23, 18, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
_ids = count(1)


def quote(text):
    """Read `NZD/USD 0.57`, then any age in minutes, then any bid and ask."""
    pair, mid, age, bid, ask = (*text.split(), None, None, None)[:5]
    at = NOW - int(age or 0) * MINUTE
    sides = (side and Decimal(side) for side in (mid, bid, ask))
    return Quote(next(_ids), 1, *pair.split("/"), *sides, at, at, at + 30 * MINUTE)


def offers(**providers):
    snapshots = {name: Market(map(quote, quotes)).rates() for name, quotes in providers.items()}
    return Offers(snapshots, Order({Scope(): tuple(providers)}))


def manual(pair, mid, bid=None, ask=None):
    sides = (side and Decimal(side) for side in (mid, bid, ask))
    return ManualRate("id", *pair.split("/"), *sides, NOW, NOW + 60 * MINUTE)


def served(found, now=NOW):
    return {"/".join(pair): (float(rate.mid_rate), rate.provider_id) for pair, rate in make_board(found, now).items()}


def test_a_rate_that_is_near_the_implied_one_is_served_and_a_far_one_is_replaced():
    first = ["NZD/USD 0.5", "AUD/USD 0.625", "GBP/USD 1.25"]
    assert served(offers(a=first, b=["GBP/AUD 2.008"]))["GBP/AUD"] == (2, "a")
    assert served(offers(a=[*first, "EUR/USD 1"], b=["EUR/GBP 0.803"]))["EUR/GBP"] == (0.803, "b")
    far = make_board(offers(a=[*first, "EUR/USD 1"], b=["EUR/GBP 0.805"]), NOW)["EUR", "GBP"]
    assert (far.mid_rate, far.provider_id, far.is_derived) == (Decimal("0.8"), "a", True)


def test_any_chain_of_legs_gives_a_home_pair():
    board = make_board(offers(a=["NZD/USD 0.5", "AUD/USD 0.625"], b=["NZD/FJD 1.2"]), NOW)
    assert (board["AUD", "FJD"].mid_rate, len(board["AUD", "FJD"].legs)) == (Decimal("1.5"), 3)


def test_an_override_moves_the_less_widely_traded_currency_and_no_other():
    market = offers(a=["NZD/USD 0.5 0 0.499 0.501", "AUD/USD 0.625", "NZD/FJD 1.2"])
    for override in (manual("NZD/USD", "0.4"), manual("USD/NZD", "2.5")):
        board = served(replace(market, overrides=[override]))
        assert (board["NZD/AUD"], board["AUD/USD"], board["AUD/FJD"]) == ((0.64, "override"), (0.625, "a"), (1.5, "a"))
    kept = make_board(replace(market, overrides=[manual("NZD/USD", "0.4")]), NOW)["NZD", "USD"]
    assert (float(kept.bid), float(kept.ask)) == (0.3992, 0.4008)
    own = make_board(replace(market, overrides=[manual("NZD/USD", "0.4", "0.32", "0.5")]), NOW)["USD", "NZD"]
    assert (own.bid, own.ask) == (2, 3.125)


def test_an_override_leaves_alone_a_stale_rate_that_it_cannot_make_fresh():
    given = offers(a=["EUR/NZD 2.0", "EUR/USD 1.1", "EUR/EEK 15.6 9000", "EUR/NZD 1.7 9000"])
    manual = ManualRate("1", "NZD", "USD", Decimal("0.555"), None, None, NOW, NOW + 60 * MINUTE)
    before, after = (make_board(replace(given, overrides=each), NOW) for each in ([], [manual]))
    assert (after["NZD", "EEK"] == before["NZD", "EEK"], after["EUR", "NZD"].provider_id) == (True, "override")


def test_neither_two_overrides_nor_a_disagreement_about_nzd_moves_a_major_pair():
    market = offers(a=["NZD/USD 0.57", "NZD/AUD 0.83", "NZD/JPY 85.5"])
    both = replace(market, overrides=[manual("NZD/USD", "0.55"), manual("NZD/AUD", "0.83")])
    assert make_board(both, NOW, ("USD", "JPY"))["USD", "JPY"].mid == 150
    board = served(offers(a=["NZD/USD 0.57"], b=["EUR/NZD 2", "EUR/USD 1.1", "EUR/AUD 1.6"]))
    assert (board["EUR/USD"], board["AUD/USD"], board["NZD/USD"]) == ((1.1, "b"), (0.6875, "b"), (0.57, "a"))


def test_a_provider_that_a_pair_s_own_order_leaves_out_never_takes_it_over():
    found = offers(a=["NZD/USD 0.6", "AUD/USD 0.66"], b=["NZD/USD 0.57 12"])
    found = replace(found, order=found.order.with_list(Scope("fx_spot", "NZD/USD"), ("b",)))
    assert {
        (board["NZD", "USD"].provider_id, board["USD", "NZD"].provider_id) for _, board in boards_from(found, NOW)
    } == {("b", "b")}
    assert served(found, NOW + 19 * MINUTE)["NZD/AUD"] == (0.90909091, "a")


def test_time_alone_hands_a_pair_to_the_next_provider_and_ends_an_override():
    found = replace(offers(a=["NZD/USD 0.5 4"], b=["NZD/USD 0.51"]), overrides=[manual("AUD/USD", "0.7")])
    timeline = [
        (start, board["NZD", "USD"].provider_id, ("AUD", "USD") in board) for start, board in boards_from(found, NOW)
    ]
    assert timeline[0][1:] == ("a", True)
    assert timeline[1] == (NOW + 6 * MINUTE, "b", True)
    assert timeline[-1] == (NOW + 60 * MINUTE, "b", False)


def test_a_held_quote_puts_its_provider_behind_and_a_second_makes_its_rate_stale():
    found, pair = offers(a=["GBP/USD 1.32 9"]), ("GBP", "USD")
    once, twice = ({("a", pair): [NOW - 5 * MINUTE, NOW][:times]} for times in (1, 2))
    assert make_board(replace(found, held_at=once), NOW)[pair].stale_after > NOW
    assert make_board(replace(found, held_at=twice), NOW)[pair].stale_after < NOW
    both = offers(a=["GBP/USD 1.32 5"], b=["GBP/USD 1.33"])
    assert make_board(replace(both, held_at={("a", pair): [NOW]}), NOW)[pair].in_place_of == "a"


@pytest.mark.parametrize(("name", "left"), [("AUD", {"NZD/USD", "USD/NZD"}), ("NZD/USD", None)])
def test_a_suspension_takes_off_a_currency_or_both_directions_of_a_pair(name, left):
    found = offers(a=["NZD/USD 0.5", "AUD/USD 0.625"])
    assert served(replace(found, suspended={name})).keys() == (left or served(found).keys() - {"NZD/USD", "USD/NZD"})


@pytest.mark.parametrize("seed", range(60))
def test_no_round_trip_gains_and_no_fresh_quote_goes_unserved(seed):
    chance = random.Random(seed)
    dollars = {"USD": 1, "NZD": 0.55, "AUD": 0.66, "EUR": 1.1, "GBP": 1.3, "FJD": 0.44}

    def mid(base, other, spread):
        return f"{dollars[base] / dollars[other] * chance.uniform(1 - spread, 1 + spread):.6f}"

    def quotes():
        pairs, spread = chance.sample(list(permutations(dollars, 2)), 7), chance.choice([0.002, 0.005, 0.04])
        return [f"{a}/{b} {mid(a, b, spread)} {chance.choice([0, 0, 3, 8, 15, 28, 45])}" for a, b in pairs]

    found = offers(a=quotes(), b=quotes(), c=quotes())
    overridden = chance.sample(list(permutations(dollars, 2)), chance.choice([0, 0, 1, 2, 3]))
    found = replace(found, overrides=[manual(f"{a}/{b}", mid(a, b, 0.04)) for a, b in overridden])
    timeline = boards_from(found, NOW)
    for now in (NOW + minutes * MINUTE for minutes in range(0, 33, 2)):
        board = next(board for start, board in reversed(timeline) if start <= now)
        fresh = {pair: rate.mid_rate for pair, rate in board.items() if rate.stale_after >= now}
        assert best_round_trip(fresh) <= 1.005
        offered = {rate.pair for rates in found.snapshots.values() for rate in rates if rate.stale_after > now}
        assert offered <= fresh.keys(), f"at {now}"
