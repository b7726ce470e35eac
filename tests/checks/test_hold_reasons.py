"""A hold shows everything that releasing it would let in, and only what belongs to it can settle it."""

import pytest

from tests.fixtures.files import ecb_csv

SIDES = "base_currency,quote_currency,mid_rate,bid_rate,ask_rate,valid_at"


def curve(brp, day, **rates):
    return brp.swaps(*(f"NZ,{tenor[1:]}Y,2026-11-{day},{rate}" for tenor, rate in rates.items())).succeeded()


def test_the_reason_names_each_bad_tenor_and_each_missing_one(brp):
    curve(brp, 19, y1=3.1, y2=3.2, y3=3.3, y5=3.5)
    curve(brp, 20, y1=31, y2=3.2, y3=4.5)
    (hold,) = brp.show("holds")
    assert all(part in hold["reason"] for part in ("1Y 31", "3Y 4.5", "lacks 5Y")), hold["reason"]


def test_a_new_fault_does_not_join_the_hold_of_another(brp):
    curve(brp, 18, y1=3.1, y2=3.2)
    curve(brp, 19, y1=3.1, y2=4.4)
    curve(brp, 20, y1=31, y2=4.4)
    assert len(brp.show("holds")) == 2


def test_a_fragment_of_a_curve_among_older_dates_is_held(brp):
    curve(brp, 20, y1=3.1, y2=3.2, y3=3.3)
    assert "0 stored, 1 held" in curve(brp, 18, y2=3.2).out


def test_loading_held_rates_again_says_where_they_are(brp):
    brp.table("NZD,USD,0.55,2026-11-20").succeeded()
    brp.table("NZD,USD,0.7,2026-11-23").succeeded()
    (hold,) = brp.show("holds")
    assert f"in hold {hold['id']}, which is open" in brp.table("NZD,USD,0.70,2026-11-23").succeeded().out


@pytest.mark.parametrize(
    ("way", "name", "rate"), [("table", "tresury", "0.55"), ("table", "other", "0.55"), ("fetch", "other", "0.70")]
)
def test_only_a_fetched_rate_is_a_witness(brp, way, name, rate):
    brp.table("NZD,USD,0.55,2026-11-20", provider="treasury").succeeded()
    brp.table("NZD,USD,0.7,2026-11-23", provider="treasury").succeeded()
    getattr(brp, way)("NZD,USD,0.70,2026-11-23", provider=name).succeeded()
    assert brp.rate("NZD/USD")[:4] == rate


@pytest.mark.parametrize(
    ("before", "sides", "held"),
    [(",", "0.50,0.551", 1), ("0.549,0.551", "0.549,0.6", 1), (",", "0.51,0.59", 0), ("0.51,0.59", "0.51,0.591", 0)],
)
def test_a_side_that_jumps_by_itself_is_held(brp, before, sides, held):
    brp.table(f"NZD,USD,0.55,{before},2026-11-19", header=SIDES).succeeded()
    brp.table(f"NZD,USD,0.55,{sides},2026-11-20", header=SIDES).succeeded()
    assert len(brp.show("holds")) == held


def test_an_index_of_years_ago_is_compared_with_the_later_ones(brp):
    brp.indices("NZ,,,,2026-Q2,150").succeeded()
    assert "1 held" in brp.indices("NZ,,,,2024-Q2,1450").succeeded().out


def test_a_provider_that_is_left_out_is_not_said_to_move_a_served_rate_and_a_question_names_its_own_hold(brp):
    brp.set(provider_order="desk")
    brp.table("NZD,USD,0.5504,2026-11-20", "AUD,USD,0.6666,2026-11-20").succeeded()
    brp.table("AUD,USD,6.652,2026-11-23").succeeded()
    brp("ingest", "ecb", brp.file(ecb_csv("2026-11-23,1.16,1.9952,1.7438"))).succeeded()
    theirs = [hold for hold in brp.show("holds") if hold["provider_id"] == "ecb"]
    assert {hold["reason"].endswith("if this provider were ever served") for hold in theirs} == {True}
    refusal = brp("show", "fx", "NZD/USD", "--on", "2026-11-23", "--provider", "ecb").failed("RATE_NOT_FOUND").err
    assert any(hold["id"] in refusal for hold in theirs)
