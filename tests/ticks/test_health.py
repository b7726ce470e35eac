"""Each series' freshness and holes, and the agreement of its sources."""

from datetime import UTC, datetime, timedelta

import pytest

from brp.ticks import feeds
from tests.ticks.samples import bond, fx, replay, ticks


def each_minute(minutes, rate=0.5448, pair="NZDUSD", **others):
    return [fx(60 * minute + 1, rate, pair, **others) for minute in minutes]


def figures(brp, *names):
    (row,) = ticks(brp, "stats")
    return [row[f"fx_{name}"] for name in names]


def test_a_pair_that_stops_is_stale_and_has_a_gap_while_another_goes_on(brp):
    replay(brp, *each_minute(range(120)), *each_minute(range(80, 120), 0.66, "AUDUSD")).succeeded()
    assert figures(brp, "freshness_seconds", "completeness_pct", "status", "stale_series") == [
        4801,
        0,
        "critical",
        "AUDUSD",
    ]
    assert [list(row.values()) for row in ticks(brp, "gaps")] == [
        ["AUDUSD", "2026-11-23T16:40:00+00:00", "2026-11-23T17:59:00+00:00", 79]
    ]
    assert ticks(brp, "gaps", "USD/NZD") == []
    brp.set(tick_series="usd/nzd")
    assert figures(brp, "status") == ["ok"]
    brp.set(tick_series="NZD/USD,EUR/USD")
    assert figures(brp, "stale_series") == ["EURUSD"]


def test_a_weekend_is_no_hole():
    friday = datetime(2026, 11, 20, 21, 57, tzinfo=UTC)
    minutes = feeds.open_minutes_between(feeds.FX, friday, friday + timedelta(days=2, minutes=6))
    assert [hole[2] for hole in feeds.holes({minutes[0], minutes[-1]}, minutes)] == [4]
    assert list(feeds.holes(set(minutes), minutes)) == []


def test_old_ticks_halt_no_feed_and_make_no_series_expected(brp):
    old = 400 * 86_400
    replay(brp, fx(old, 0.66, "AUDUSD"), bond(timestamp=fx(old)["timestamp"])).succeeded()
    brp.flow("quality_monitor").succeeded()
    assert [row for row in brp.show("quality") if row["halt_required"]] == []
    replay(brp, *each_minute(range(10))).succeeded()
    assert figures(brp, "status") == ["ok"]


def two_sources(other_rate):
    return [*each_minute(range(6), 0.55), *(fx(60 * minute, other_rate, source="b") for minute in range(6))]


@pytest.mark.parametrize(("other_rate", "disputes"), [(0.5504, None), (0.5533, "a on NZDUSD, b on NZDUSD")])
def test_sources_must_be_within_a_tenth_of_a_per_cent(brp, other_rate, disputes):
    replay(brp, *two_sources(other_rate)).succeeded()
    assert figures(brp, "disputes", "status") == [disputes, "critical" if disputes else "ok"]
    assert [row["deviation_pct"] for row in ticks(brp, "sources") if row["source"] == "b"] == [
        "0.6000" if disputes else "0.0727"
    ]


def test_of_two_sources_that_disagree_neither_is_served_until_a_provider_bears_one_out(brp):
    replay(brp, *two_sources(0.5533)).succeeded()
    assert "disagree" in brp("ingest", "ticks").failed("NO_FRESH_RATES").err
    brp.table("NZD,USD,0.5501,2026-11-23T17:58:00Z").succeeded()
    brp("ingest", "ticks").succeeded()
    assert (brp.rate("NZD/USD", "--provider", "ticks"), figures(brp, "disputes")) == ("0.55000000", ["b on NZDUSD"])
    brp.flow("quality_monitor").succeeded()
    assert "disputed: b on NZDUSD" in brp("gate", "fx_ticks").failed("HALT_REQUIRED").err


def test_a_pair_and_its_inverse_are_one_series(brp):
    turned = [fx(60 * minute, 1.8073, "USDNZD", source="b") for minute in (1, 2, 9)]
    replay(brp, *each_minute(range(9), 0.55), *turned).succeeded()
    assert figures(brp, "disputes", "stale_series", "completeness_pct") == ["a on NZDUSD, b on NZDUSD", None, 100]
    assert "disagree" in brp("ingest", "ticks").failed("NO_FRESH_RATES").err
    ((_, _, *prices, count, _, sources),) = map(dict.values, ticks(brp, "bars", "NZD/USD", "--every", "1h"))
    assert (prices, count, sources) == (["0.55331157", "0.55331157", "0.55000000", "0.55000000"], 12, 2)


def test_a_dispute_is_named_by_the_load_and_ends_when_its_source_goes_quiet(brp):
    replay(brp, *each_minute(range(15), 0.55), fx(600, 0.5533, source="z")).succeeded()
    assert figures(brp, "status") == ["ok"]
    replay(brp, fx(5, 0.66, "AUDUSD"), fx(6, 0.664, "AUDUSD", source="z")).succeeded()
    assert "Left out the disputed sources of AUDUSD" in brp("ingest", "ticks").succeeded().out


def test_a_provider_alone_only_warns(brp):
    replay(brp, *each_minute(range(6), 0.55)).succeeded()
    brp.table("USD,NZD,1.81,2026-11-23T17:58:00Z").succeeded()
    assert figures(brp, "differences", "disputes", "status") == ["a on NZDUSD", None, "warning"]


def test_a_series_that_is_silent_for_the_whole_period_is_one_gap(brp):
    replay(brp, *each_minute((0, 60), 200, "GBPJPY")).succeeded()
    (gap,) = ticks(brp, "gaps", "GBP/JPY", "--from", "2026-11-23T17:10Z", "--to", "2026-11-23T17:50Z")
    assert gap["open_minutes"] == 40


@pytest.mark.parametrize("name", ["NZD/UDS", "NZDUS", "US5949181046"])
def test_a_misspelt_series_is_refused(brp, name):
    replay(brp, fx()).succeeded()
    brp.set(tick_series=name)
    assert f"BRP_TICK_SERIES: {name}" in brp("ticks", "stats").failed("SETTING_INVALID").err


def test_a_wide_spread_is_no_dispute(brp):
    replay(brp, fx(9, 0.55, bid=0.548, ask=0.552), fx(5, 0.5533, source="b")).succeeded()
    assert figures(brp, "disputes") == [None]
