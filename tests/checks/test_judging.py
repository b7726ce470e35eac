from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp.checks.judging import Evidence, judge, stretches_by_series
from brp.checks.limits import limit_for
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Limit, Point

FX, INTEREST = Limit(Decimal(5), is_relative=True), Limit(Decimal(100), is_relative=False)
MONDAY = datetime(2026, 1, 5, tzinfo=UTC)


def on(business_day, value):
    weeks, days = divmod(business_day, 5)
    return Point(MONDAY + timedelta(weeks=weeks, days=days), Decimal(value))


def suspects(points, accepted, years_later=0, **evidence):
    rows = [("EUR", "CHF", point.at, round(point.value, 8), row) for row, point in enumerate(points)]
    frame = pl.DataFrame(rows, ["base_currency", "quote_currency", "valid_at", "mid_rate", "row"], orient="row")
    ((_, _, stretches),) = stretches_by_series(FX_SPOT, frame, lambda series: FX)
    now = points[-1].at + timedelta(days=365 * years_later)
    doubts = judge(stretches, Evidence(now, own=lambda at: [on(0, accepted)], **evidence), FX)
    return [points[row] for row in sorted(row for doubt in doubts for row in doubt.rows)]


def held(values, accepted="1", first=1, **evidence):
    points = [on(first + offset, value) for offset, value in enumerate(values.split())]
    return " ".join(str(point.value) for point in suspects(points, accepted, **evidence))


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


def test_a_spike_is_held_and_does_not_poison_the_baseline():
    assert held("1.01 10.1 1.02") == "10.1"


def test_a_feed_that_stays_wrong_stays_held_however_wide_the_limit_has_become():
    assert held("0.86 " * 40) == ("0.86 " * 40).strip()
    assert held("0.86", first=40, doubted=[on(1, "0.86")]) == "0.86"
    assert held("1.1", first=40, doubted=[on(1, "0.86")]) == held("0.86", first=40) == ""


def test_a_real_shock_inside_a_sound_file_is_borne_out_by_what_follows():
    assert held("1 " + "0.86 " * 40) == ""
    assert held("1 0.86 0.86") == "0.86 0.86"
    assert held("0.92 " + "1.087 " * 40, accepted="0.92") == ("1.087 " * 40).strip()


def test_older_history_is_judged_by_the_rate_after_it_unless_that_is_over_a_year_away():
    assert (held("0.97 0.98", first=-2), held("0.7 0.7", first=-2), held("10 10.1", first=-300)) == ("", "0.7 0.7", "")


def test_an_old_spike_is_a_market_s_only_in_a_publisher_s_file_and_only_if_it_is_modest():
    assert held("1 1.12 1.01", years_later=1) == ""
    assert held("1 1.12 1.01", years_later=1, is_typed=True) == "1.12"
    assert held("1 1.2 1.01", years_later=1) == "1.2"


def test_the_most_particular_setting_counts():
    settings = {"FX_SPOT": Decimal(2), "TRY/EUR": Decimal(9), "NZ": Decimal(50), "NZ 2Y": None}
    asked = [("fx_spot", "EUR TRY"), ("fx_spot", "EUR NZD"), ("swap_curve", "NZ 1Y"), ("swap_curve", "AU 1Y")]
    assert [limit_for(DATASETS[dataset], series.split(), settings).size for dataset, series in asked] == [9, 2, 50, 100]
    assert limit_for(DATASETS["swap_curve"], ["NZ", "2Y"], settings) is None


@given(
    st.lists(st.integers(-400, 400), min_size=1, max_size=30),
    st.sets(st.integers(0, 29)),
    st.sampled_from(["10", "0.1"]),
)
def test_in_any_calm_series_exactly_the_slipped_rates_are_held(moves, slipped, factor):
    value, points = Decimal(1), []
    for day, move in enumerate(moves):
        value *= 1 + Decimal(move) / 10_000 / len(moves)
        points.append(on(day + 1, value * Decimal(factor if day in slipped else 1)))
    assert suspects(points, "1") == [point for day, point in enumerate(points) if day in slipped]
