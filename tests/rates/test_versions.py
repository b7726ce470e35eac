"""What stands after corrections, repeats and retractions."""

import hashlib
from decimal import Decimal

import pytest

from tests.fixtures.files import FRIDAY, MONDAY, as_csv, ecb_csv, rba_fx

pytestmark = pytest.mark.usefixtures("each_warehouse")


def nzd_usd(brp, rate, *others):
    return brp.table(f"NZD,USD,{rate},2026-11-23", *others).succeeded()


def retract(brp, load):
    return brp("retract", load.run_id, "--reason", "a mistake").succeeded()


@pytest.mark.slow
def test_the_real_history_is_stored_exactly_and_once(brp, real_files):
    history = real_files / "ecb/eurofxref-hist_2026-11-23.zip"
    assert "222,166 stored" in brp("ingest", "ecb", history).succeeded().out
    assert "0 stored, 222,166 unchanged" in brp("ingest", "ecb", history).succeeded().out
    rates = [Decimal(rate) for (rate,) in brp.sql("SELECT mid_rate FROM market.v_fx_spot_history")]
    assert (len(rates), sum(rates)) == (222_166, Decimal("1949938435.734254"))
    assert brp.sql("SELECT COUNT(*) FROM market_raw.fx_spot") == [(222_166,)]
    assert brp.show("gaps") == []


def test_the_source_bytes_are_kept_under_their_hash(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    digest = hashlib.sha256(MONDAY.encode()).hexdigest()
    assert brp.sql("SELECT source_version, content FROM market_raw.source_files") == [(digest, MONDAY.encode().hex())]
    assert {row["source_version"] for row in brp.show("fx")} == {digest}


def test_a_value_that_comes_back_is_a_third_version(brp):
    for rate in ("0.55", "0.56", "0.550"):
        nzd_usd(brp, rate)
    assert brp.rate("NZD/USD") == "0.55000000"
    assert brp.sql("SELECT COUNT(*) FROM market_raw.fx_spot") == [(3,)]
    assert brp.sql("SELECT COUNT(*) FROM market.v_fx_spot_history") == [(1,)]


def test_versions_rank_by_load_order_whatever_the_clock_says(brp):
    nzd_usd(brp, "0.55")
    brp.set(now="2026-11-23T09:00:00Z")
    nzd_usd(brp, "0.56")
    assert brp.rate("NZD/USD") == "0.56000000"


def test_bytes_loaded_before_do_not_undo_a_correction(brp):
    nzd_usd(brp, "0.55")
    nzd_usd(brp, "0.56")
    assert "1 rate: corrected by a later file" in nzd_usd(brp, "0.55").out
    assert brp.rate("NZD/USD") == "0.56000000"


def test_an_earlier_publication_does_not_undo_a_later_one(brp):
    for published, rate in (("23-Nov-2026", 1.072), ("20-Nov-2026", 1.0719)):
        brp("ingest", "rba", brp.file(as_csv(rba_fx(published=published, nzd=rate)))).succeeded()
    assert brp.rate("AUD/NZD") == "1.07200000"


def test_nor_does_it_undo_a_value_that_a_later_one_only_repeated(brp):
    thursday = "2026-11-19,1.0992,{},1.6378"
    files = [
        [thursday.format(1.989)],
        ["2026-11-23,1,2,3", thursday.format(1.989)],
        ["2026-11-20,1,2,3", thursday.format(1.9)],
    ]
    for days in files:
        brp("ingest", "ecb", brp.file(ecb_csv(*days))).succeeded()
    assert brp.rate("EUR/NZD", "--on", "2026-11-19") == "1.98900000"
    assert brp.rate("EUR/NZD", "--on", "2026-11-20") == "2.00000000"


def test_a_corrected_leg_is_derived_again_and_so_is_a_retracted_one(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    correction = brp.table("EUR,NZD,2,2026-11-23", provider="ECB").succeeded()
    assert brp.rate("NZD/USD") == "0.54695000"
    retract(brp, correction)
    assert brp.rate("NZD/USD") == "0.54479805"
    assert [run["status"] for run in brp.show("runs")] == ["retracted", "loaded"]


def test_a_retraction_takes_every_load_of_the_file_and_can_be_repeated(brp):
    nzd_usd(brp, "5.5")
    again = nzd_usd(brp, "5.5")
    assert "1 other load" in retract(brp, again).out
    assert brp.show("fx") == []
    assert "Nothing to retract" in retract(brp, again).out
    brp("retract", "nonsense", "--reason", "x").failed("RUN_NOT_FOUND")


def test_a_rate_that_another_file_has_too_outlives_a_retraction(brp):
    first = nzd_usd(brp, "0.55", "NZD,EUR,4.9,2026-11-23")
    second = nzd_usd(brp, "0.55")
    retract(brp, first)
    assert (brp.rate("NZD/USD"), brp.rate("NZD/EUR")) == ("0.55000000", None)
    retract(brp, second)
    assert brp.rate("NZD/USD") is None


def test_a_retracted_download_stays_out_until_it_is_named(brp, web):
    web.answers = [MONDAY]
    brp.set(ecb_url=web.url)
    retract(brp, brp("ingest", "ecb").succeeded())
    assert "stays out" in brp("ingest", "ecb").succeeded().out
    assert brp.show("fx") == []
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    assert brp.rate("EUR/NZD") == "2.00790000"


def test_an_older_day_loaded_later_does_not_become_current(brp):
    brp("ingest", "ecb", brp.file(MONDAY), brp.file(FRIDAY)).succeeded()
    assert brp.rate("EUR/NZD") == "2.00790000"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "best", "other", "served"),
    [
        (None, "2026-11-19", "2026-11-20", "other"),
        (None, "2026-11-20", "2026-11-20", "best"),
        ("best,other", "2026-11-19", "2026-11-23", "best"),
        ("best,other", "2026-11-18", "2026-11-23", "other"),
        ("other,best", "2026-11-20", "2026-11-20", "other"),
        ("best", "2026-11-02", "2026-11-23", "best"),
    ],
)
def test_the_best_provider_is_served_until_it_is_late(brp, each_warehouse, order, best, other, served):
    if each_warehouse and (order, best) == ("best,other", "2026-11-19"):
        served = "other"  # Snowflake keeps the real time, by which this provider is late.
    brp.set(provider_order=order)
    brp.table(f"NZD,USD,0.55,{best}", provider="best").succeeded()
    brp.table(f"NZD,USD,0.56,{other}", provider="other").succeeded()
    assert [row["provider_id"] for row in brp.show("fx", "NZD/USD", "--allow-stale")] == [served]


def test_among_equals_a_published_rate_beats_a_derived_one(brp):
    brp.table("USD,NZD,1.8,2026-11-23", provider="a").succeeded()
    brp.table("NZD,USD,0.555,2026-11-23", provider="b").succeeded()
    assert (brp.rate("NZD/USD"), brp.rate("USD/NZD")) == ("0.55500000", "1.80000000")


def test_looking_under_another_order_changes_nothing(brp, each_warehouse):
    for provider, rate in (("a", "0.55"), ("b", "0.56")):
        brp.table(f"NZD,USD,{rate},2026-11-23", provider=provider).succeeded()
    brp.set(provider_order="b")
    assert brp.rate("NZD/USD") == "0.55000000"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "served"),
    [
        ("2026-11-23T09:00Z", "2026-11-23", "0.56"),
        ("2026-11-23", "2026-11-23T09:00+13:00", "0.56"),
        ("2026-11-23", "2026-11-23T09:00Z", "0.56"),
        ("2026-11-23T09:00Z", "2026-11-23T08:00Z", "0.55"),
        ("2026-11-23T09:00+13:00", "2026-11-22", "0.55"),
    ],
)
def test_a_correction_counts_with_or_without_the_time_of_day(brp, first, second, served):
    for rate, time in (("0.55", first), ("0.56", second)):
        brp.table(f"NZD,USD,{rate},{time}").succeeded()
    assert brp.rate("NZD/USD") == f"{served}000000"


def test_a_correction_keeps_the_publisher_s_times_and_stands_until_the_publisher_changes_its_mind(brp):
    brp("ingest", "ecb", brp.file(MONDAY)).succeeded()
    times = [(row["valid_at"], row["stale_after"]) for row in brp.show("fx")]
    brp.table("EUR,NZD,2.01,2026-11-23", provider="ecb").succeeded()
    assert [(row["valid_at"], row["stale_after"]) for row in brp.show("fx")] == times
    for content, served in ((MONDAY + "\n", "2.01000000"), (MONDAY.replace("2.0079", "2.02"), "2.02000000")):
        brp("ingest", "ecb", brp.file(content)).succeeded()
        assert brp.rate("EUR/NZD") == served


def test_a_correction_after_the_provider_s_hour_has_moved_earlier_is_delivered(brp):
    def load(hour, rate):
        brp.set(providers=brp.file(f'[v]\ndataset = "fx_spot"\ntimezone = "UTC"\nfixed_at = "{hour}"'))
        return brp.writeback("v", brp.file(f"pair,date,rate\nNZD/USD,2026-11-23,{rate}\n")).succeeded().out

    load("14:15", "0.55")
    assert "1 stored" in load("14:10", "0.55")  # The new hour is part of the rate.
    load("14:10", "0.551")
    assert brp.delivered()["NZD/USD"] == "0.55100000"
