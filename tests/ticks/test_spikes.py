"""Ticks that are far from their neighbours."""

import random
from datetime import timedelta

import polars as pl
import pytest

from brp.ticks import spikes
from brp.ticks.feeds import FX
from tests.fixtures.files import NOW
from tests.ticks.samples import fx, replay, ticks

GOOD = 0.5448


def suspects(*batches, seconds_apart=1):
    """Judge batches of one pair's rates in turn, and give the positions of the suspect ones."""
    properties, flags = {}, []
    for rates in batches:
        times = [NOW + timedelta(seconds=seconds_apart * (len(flags) + n)) for n in range(len(rates))]
        rows = pl.DataFrame({"currency_pair": "NZDUSD", "timestamp": times, "rate": list(map(float, rates))})
        rows = spikes.flagged(FX, properties, rows)
        properties |= spikes.remembered(FX, properties, rows)
        flags += rows["is_suspect"].to_list()
    return [at for at, flag in enumerate(flags) if flag]


@pytest.mark.parametrize("wrong", [5448, 5.448, 0.05448, 1 / GOOD, 0.6448, 0.5557])
def test_a_spike_is_flagged_and_no_other_tick_however_the_batches_fall(wrong):
    rates = [GOOD, GOOD, GOOD, wrong, GOOD, GOOD]
    assert suspects(*([rate] for rate in rates)) == [3]
    for cut in range(1, len(rates)):
        assert suspects(rates[:cut], rates[cut:]) == [3]
    assert suspects([GOOD, wrong, GOOD]) == [1]


def test_a_run_of_the_wrong_scale_is_flagged_whole():
    assert suspects([GOOD] * 3, [5448] * 20, [5448], [5448], [GOOD], [GOOD]) == list(range(3, 25))


def test_a_true_jump_is_believed_and_a_wrong_first_tick_does_not_spoil_the_rest():
    assert suspects([1.2] * 3 + [1.0] * 3) == []
    assert suspects(*[[1.2]] * 3, *[[1.0]] * 4) == [3]
    assert max(suspects(*[[1.0]] * 3, *[[2.0]] * 12, seconds_apart=600)) < 11
    assert suspects([5.448], *[[GOOD]] * 5) == [0]
    assert suspects([5448], *[[GOOD]] * 5) == [0]


def test_a_tick_may_lie_further_from_neighbours_that_are_further_away():
    rates = [GOOD, GOOD, GOOD * 1.02, GOOD, GOOD]
    assert (suspects(rates), suspects(rates, seconds_apart=1800)) == ([2], [])


def test_a_random_walk_has_no_suspect():
    chance, rates = random.Random(3), [GOOD]
    for _ in range(5000):
        rates.append(rates[-1] * (1 + chance.gauss(0, 0.001)))
    assert suspects(rates[:1], rates[1:900], rates[900:], seconds_apart=20) == []


def test_a_suspect_tick_is_stored_but_left_out_of_bars_volatility_moves_and_the_snapshot(brp):
    said = replay(brp, fx(40), fx(30, 5448.0), fx(20, 0.5449), fx(10), fx(5, 0.66, "AUDUSD")).succeeded().out
    assert "Stored 5 FX ticks, 1 of them flagged" in said
    replay(brp, fx(1, 5448.0)).succeeded()
    assert ticks(brp, "sql", "SELECT count(*) AS n FROM fx_rates WHERE is_suspect") == [{"n": 2}]
    assert [(bar["high"], bar["ticks"]) for bar in ticks(brp, "bars", "nzd/usd")] == [("0.54490000", 3)]
    assert (ticks(brp, "volatility")[0]["max_rate"], ticks(brp, "moves")) == ("0.54490000", [])
    brp.set(fx_sources="ticks")
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.54480000"


def test_ticks_that_fill_in_the_past_are_judged_beside_the_ticks_of_their_own_time(brp):
    day = 86_400
    replay(brp, fx(day + 700), fx(day + 600), fx(20), fx(10)).succeeded()
    assert "3 of them flagged" in replay(brp, *(fx(day + age, 1.8355) for age in (1, 2, 3))).succeeded().out
    assert "flagged" not in replay(brp, fx(day, 0.545)).succeeded().out
    assert "3 of them flagged" in replay(brp, *(fx(9 * day + age, 155.11) for age in (1, 2, 3))).succeeded().out
