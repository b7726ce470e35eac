"""No single slip changes or removes a served rate."""

import pytest

from tests.fixtures.files import FRIDAY, ecb_csv


def held(brp):
    return sorted(hold["reason"] for hold in brp.show("holds"))


def days(pair, *values, first=9):
    """A row for each weekday from Monday 9 November."""
    weekdays = [day for day in range(first, 24) if day % 7 not in (0, 1)]
    return [f"{pair},{value},2026-11-{day:02}" for day, value in zip(weekdays, values, strict=False)]


def forwards(brp, *rows):
    return brp.table(*rows, header="pair,tenor,date,points,outright", dataset="fx_forward").succeeded()


@pytest.mark.parametrize("provider", ["desk", "another"])
@pytest.mark.parametrize("legs", [("NZD,SGD,0.71", "SGD,USD,1.303"), ("NZD,FJD,1.25", "FJD,USD,0.74")])
def test_a_new_cross_cannot_move_a_served_rate(brp, provider, legs):
    brp.table("NZD,USD,0.5448,2026-11-20").succeeded()
    brp.table(*(f"{leg},2026-11-23" for leg in legs), provider=provider).succeeded()
    assert (brp.rate("NZD/USD"), bool(held(brp)), len(brp.show("alerts"))) == ("0.54480000", True, 1)


def test_the_leg_that_completes_a_wrong_cross_is_held_and_a_witness_of_that_leg_does_not_release_it(
    brp, each_warehouse
):
    brp.table("NZD,USD,0.5448,2026-11-20", "FJD,USD,0.74,2026-11-23").succeeded()
    brp.table("NZD,FJD,1.25,2026-11-23").succeeded()
    brp.table("NZD,FJD,1.251,2026-11-23", provider="another").succeeded()
    assert [reason.partition(" would make ")[0] for reason in held(brp)] == [
        "NZD/FJD 1.25 for 2026-11-23",
        "NZD/FJD 1.251 for 2026-11-23",
    ]
    assert brp.rate("NZD/USD") == "0.54480000"


def test_two_legs_within_their_limits_cannot_move_their_cross_past_it(brp):
    brp("ingest", "ecb", brp.file(FRIDAY)).succeeded()
    assert "2 stored, 1 held" in brp("ingest", "ecb", brp.file(ecb_csv("2026-11-23,1.13,1.91,1.6487"))).out
    assert (brp.rate("EUR/NZD"), brp.rate("EUR/USD")) == ("1.99680000", "1.13000000")
    assert brp.rate("NZD/USD") == "0.56590545", "it agrees with the two legs that are served"


def test_a_new_leg_cannot_move_a_rate_that_the_board_works_out_across_providers(brp):
    brp.set(provider_order="majors,new,pacific")
    brp.table("NZD,USD,0.55,2026-11-23", provider="majors").succeeded()
    brp.table("NZD,FJD,1.25,2026-11-23", provider="pacific").succeeded()
    assert "1 held" in brp.table("FJD,USD,0.54,2026-11-23", provider="new").succeeded().out
    assert "1 stored" in brp.table("FJD,USD,0.445,2026-11-23", provider="new").succeeded().out
    assert brp.rate("NZD/FJD") == "1.23595506"


def test_a_cross_outlives_legs_that_no_longer_meet(brp):
    brp.table("EUR,NZD,2,2026-11-02", "EUR,USD,1.1,2026-11-02").succeeded()
    for row in ("EUR,NZD,2.01,2026-11-16", "EUR,USD,1.11,2026-11-23"):
        brp.table(row).succeeded()
    assert (brp.rate("NZD/USD"), held(brp)) == ("0.55000000", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pair", "values", "wrong"),
    [
        ("NZD,USD", "0.5440 0.5445 0.5448 5.450", "5.450"),
        ("NZD,USD", "0.5440 0.5445 0.5448 0.5948", "0.5948"),
        ("NZD,USD", "5.440 0.5445 0.5448", "5.440"),
        ("NZD,USD", "5448 5449 0.5448 0.5449", "5448 5449"),
        ("NZD,FJD", "12.5 1.25 1.26", "12.5"),
        ("NZD,FJD", "1.25 1.52 1.26 1.27", "1.52"),
        ("NZD,FJD", "1.25 1.26 6300 6310 6320", "6300 6310 6320"),
        ("NZD,FJD", "1.25 1.26 1.33 1.28 1.27", "1.33"),
    ],
)
def test_a_first_file_is_judged_against_itself(brp, pair, values, wrong):
    brp.table(*days(pair, *values.split())).succeeded()
    stored = brp.sql("SELECT mid_rate FROM market.v_fx_spot_history ORDER BY valid_at")
    assert [float(rate) for (rate,) in stored] == [float(each) for each in values.split() if each not in wrong.split()]


def test_a_change_of_unit_is_held_however_long_ago_it_was(brp):
    rows = [f"EUR,TRY,{5 if day < 10 else 25_000},2018-03-{day:02}" for day in range(1, 29)]
    assert "9 stored, 19 held" in brp.table(*rows).succeeded().out


@pytest.mark.parametrize("row", ["NZD,USD,5.448", "NZD,USD,1.835", "USD,NZD,0.5448", "AUD,NZD,0.82", "NZD,JPY,8.7"])
def test_a_first_rate_that_is_out_of_range_is_held(brp, row):
    assert "0 stored, 1 held" in brp.table(f"{row},2026-11-23").succeeded().out
    assert brp.show("fx") == []


def test_a_first_rate_with_no_range_is_held_only_if_it_is_the_wrong_way_up(brp):
    inverted = ("USD,INR,0.0113", "THB,USD,32.5", "NZD,FJD,0.76", "USD,KWD,3.26", "USD,XAU,3900")
    assert "0 stored, 5 held" in brp.table(*(f"{row},2026-11-23" for row in inverted)).out
    assert any("USD/INR is usually about 88" in hold["reason"] for hold in brp.show("holds"))
    right = ("USD,IDR,16700,2026-11-23", "USD,VES,9000,2026-11-23", "USD,TRY,1.35,2005-01-03")
    assert "3 stored" in brp.table(*right).out
    brp.set(hold_ranges="USD/MXN=off")
    assert "1 stored" in brp.table("USD,MXN,0.05,2026-11-23").out


def test_old_history_is_not_held_to_today_s_range_and_does_not_vouch_for_today(brp):
    assert "2 stored" in brp.table("NZD,USD,1.48,1973-10-01", "NZD,USD,1.47,1973-10-02").out
    assert "1 held" in brp.table("NZD,USD,1.835,2026-11-20").out
    assert "1 stored" in brp.table("NZD,USD,0.5448,2026-11-23").out


def test_a_range_can_be_set(brp):
    brp.set(hold_ranges="usd/nzd=0.5..1, NZD/FJD=1 .. 1.5, AUD/USD=off, NZ=0..0.1")
    assert "2 stored, 1 held" in brp.table(*(f"{r},2026-11-23" for r in ("NZD,USD,1.8", "NZD,FJD,2", "AUD,USD,2"))).out
    assert "1 stored" in brp.swaps("NZ,1Y,2026-11-20,0.0315").out
    for setting in ("NZD/USD=1", "NZD/USD=2..1", "fx_spot=1..2", "NZX/USD=1..2"):
        brp.set(hold_ranges=setting)
        brp("show", "holds").failed("SETTING_INVALID")


@pytest.mark.parametrize(
    ("rates", "is_held"),
    [
        ("0.0315 0.032", True),
        ("31.5 32", True),
        ("3.15 0.032", True),
        ("3.15 0.32 3.3", True),
        ("0.1 0.35", False),
        ("0 -0.05", False),
    ],
)
def test_a_first_curve_in_the_wrong_unit_is_held(brp, rates, is_held):
    brp.swaps(*(f"NZ,{years}Y,2026-11-20,{rate}" for years, rate in enumerate(rates.split(), 1))).succeeded()
    assert (bool(held(brp)), bool(brp.show("swaps"))) == (is_held, not is_held)


def test_history_is_judged_by_its_neighbours_and_settles_no_other_hold(brp):
    brp.table("NZD,USD,0.5448,2026-11-20").succeeded()
    brp.table("NZD,USD,0.9,2026-08-28").succeeded()
    assert "0 stored, 1 held" in brp.table("NZD,USD,1.75,2026-08-31").out
    for row in ("0.56,2026-09-02", "0.545,2026-11-23"):
        assert "1 stored" in brp.table(f"NZD,USD,{row}").out
    assert len(held(brp)) == 2


def test_history_is_judged_by_other_providers_on_its_date(brp, each_warehouse):
    brp("ingest", "ecb", brp.file(ecb_csv("2026-08-31,1.16,2,1.65", "2026-11-20,1.099,1.9968,1.6487"))).succeeded()
    brp.table("NZD,USD,0.5448,2026-11-20").succeeded()
    assert "1 held" in brp.table("NZD,USD,0.68,2026-08-31").out
    assert "1 stored" in brp.table("NZD,USD,0.581,2026-08-31").out


def test_a_file_that_repeats_a_held_spike_still_delivers_the_normal_rates_after_it(brp):
    rows = days("NZD,USD", "0.55", "0.583", "0.56", first=19)
    for count in (1, 2, 3):
        brp.table(*rows[:count]).succeeded()
    assert (brp.rate("NZD/USD"), brp.rate("NZD/USD", "--on", "2026-11-20"), held(brp)) == ("0.56000000", None, [])


def test_a_slipped_bid_is_held_although_its_mid_is_sound(brp):
    header = "pair,date,bid,mid,ask"
    brp.table("NZDUSD,2026-11-20,0.5445,0.5448,0.545", header=header).succeeded()
    assert "1 held" in brp.table("NZDUSD,2026-11-23,0.3445,0.5448,0.545", header=header).out


def test_only_a_provider_that_may_be_served_is_a_witness(brp):
    brp.set(provider_order="a")
    brp.table("NZD,USD,0.5448,2026-11-20", provider="a").succeeded()
    for provider, rate in (("a", "5.448"), ("trial", "5.447")):
        brp.table(f"NZD,USD,{rate},2026-11-23", provider=provider).succeeded()
    brp("order", "set", "trial,a", "--reason", "promoted", "--yes").succeeded()
    assert (brp.rate("NZD/USD"), len(held(brp))) == ("0.54480000", 2)


@pytest.mark.slow
@pytest.mark.parametrize("retracted", ["a", "b"])
def test_retracting_a_witness_reopens_the_hold_with_the_rates_that_followed_it(
    brp, each_warehouse, postgres, retracted
):
    kept = "b" if retracted == "a" else "a"
    brp.table("NZD,USD,0.55,2026-11-19", provider=kept).succeeded()
    runs = {
        name: brp.fetch(f"NZD,USD,{rate},2026-11-20", provider=name).run_id for name, rate in (("a", 0.7), ("b", 0.701))
    }
    brp.table("NZD,USD,0.702,2026-11-23", provider=kept).succeeded()
    brp.writeback().succeeded()
    assert brp.delivered()["NZD/USD"] == "0.70200000"

    brp.set(now="2026-11-23T19:00Z")
    assert "Reopened hold" in brp("retract", runs[retracted], "--reason", "wrong").succeeded().out
    brp.writeback().failed("NO_FRESH_RATES")  # The two quotes after the accepted one are held.
    assert (brp.delivered(), brp.rate("NZD/USD")) == ({}, "0.55000000")
    assert brp.rate("NZD/USD", "--as-of", "2026-11-23T18:30Z") == "0.70200000"
    (hold,) = brp.show("holds")
    brp("release", hold["id"], "--reason", "real after all").succeeded()
    assert (hold["rows_held"], brp.rate("NZD/USD")) == (2, "0.70200000")


def test_a_hold_stays_released_while_any_witness_remains(brp):
    brp.swaps("NZ,1Y,2026-11-19,3", "NZ,2Y,2026-11-19,3.1", provider="a").succeeded()
    loads = [
        brp.fetch_swaps(f"NZ,1Y,2026-11-20,4.5{n}", f"NZ,2Y,2026-11-20,4.6{n}", provider=name)
        for n, name in enumerate("abc")
    ]
    assert "Reopened" not in brp("retract", loads[1].run_id, "--reason", "wrong").out
    assert "Reopened" in brp("retract", loads[2].run_id, "--reason", "wrong").out
    assert [row["rate"] for row in brp.show("swaps")] == ["3.00000000", "3.10000000"]


@pytest.mark.parametrize("is_dismissed", [False, True])
def test_once_a_wrong_first_rate_is_retracted_the_right_file_loads(brp, is_dismissed):
    wrong = brp.table("NZD,USD,0.8448,2026-11-20").succeeded()
    assert "1 held" in brp.table("NZD,USD,0.5448,2026-11-23").out
    if is_dismissed:
        brp("dismiss", brp.show("holds")[0]["id"], "--reason", "mistaken").succeeded()
    brp("retract", wrong.run_id, "--reason", "a slip").succeeded()
    brp.table("NZD,USD,0.5448,2026-11-23").succeeded()
    assert (brp.rate("NZD/USD"), held(brp)) == ("0.54480000", [])


@pytest.mark.parametrize(("provider", "value"), [("desk", 2310), ("desk", 231), ("bis", 2310)])
def test_one_stray_quarter_does_not_displace_a_history(brp, postgres, provider, value):
    brp("ingest", "bis", brp.file("Series,2023-Q1,2023-Q2,2023-Q3\nQ:NZ:N:628,231,232,233\n")).succeeded()
    assert "1 held" in brp.indices(f"NZ,,,,2025-Q1,{value}", provider=provider).out
    brp.flow("property_writeback").succeeded()
    assert postgres("SELECT COUNT(*), MAX(index_value) FROM credit.property_indices_mirror") == [(3, 233)]


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["desk", "another"])
def test_a_thinner_curve_is_held_until_the_rest_of_it_comes(brp, each_warehouse, provider):
    brp.swaps("NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2", "NZ,3Y,2026-11-19,3.3").succeeded()
    for tenor in ("2Y", "1Y"):
        assert "0 stored, 1 held" in brp.swaps(f"NZ,{tenor},2026-11-20,3.17", provider=provider).out
    assert ({row["rate_date"] for row in brp.show("swaps")}, len(brp.show("alerts"))) == ({"2026-11-19"}, 1)
    brp.swaps("NZ,3Y,2026-11-20,3.3", provider=provider).succeeded()
    assert ([row["rate_date"] for row in brp.show("swaps")], held(brp)) == (["2026-11-20"] * 3, [])


def test_a_stray_row_at_the_end_of_a_first_file_is_held(brp):
    assert "2 stored, 1 held" in brp.swaps("NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2", "NZ,2Y,2026-11-20,3.2").out


def test_a_thinner_curve_that_is_released_fails_the_monitor_once_and_then_carries_on(brp):
    brp.swaps("NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2").succeeded()
    brp.swaps("NZ,2Y,2026-11-20,3.17").succeeded()
    brp("release", brp.show("holds")[0]["id"], "--reason", "1Y is discontinued").succeeded()
    brp.flow("quality_monitor").succeeded()
    assert "every tenor (not so for NZ)" in brp("gate", "swap_curve").failed("HALT_REQUIRED").err
    assert "1 stored" in brp.swaps("NZ,2Y,2026-11-23,3.18").out


@pytest.mark.slow
def test_a_better_provider_s_thinner_curve_needs_a_person_only_once(brp):
    brp.set(provider_order="best,other")
    for day in (20, 23):
        brp.swaps(f"NZ,1Y,2026-11-{day},3.1", f"NZ,2Y,2026-11-{day},3.2", provider="other").succeeded()
        brp.swaps(f"NZ,2Y,2026-11-{day},3.21", provider="best").succeeded()
        if day == 20:
            brp("release", brp.show("holds")[0]["id"], "--reason", "it has no 1Y").succeeded()
    assert ([row["provider_id"] for row in brp.show("swaps")], held(brp)) == (["best"], [])


def test_an_index_has_a_limit(brp, each_warehouse):
    brp.indices("NZ,,,,2026-Q1,1500").succeeded()
    assert "1 held" in brp.indices("NZ,,,,2026-Q2,151000").out
    header = "jurisdiction,period,index,index_change_pct"
    assert "1 held" in brp.table("NZ,2026-Q3,1520,133", header=header, dataset="property_indices").out
    assert "1 stored" in brp.indices("NZ,,,,2026-Q2,1510").out


@pytest.mark.slow
@pytest.mark.parametrize("has_spot", [True, False])
@pytest.mark.parametrize("figures", ["6.5,6.0265", "-7000,", "650,", "65,", "6.5,0.70265"])
def test_forwards_have_a_limit(brp, has_spot, figures):
    if has_spot:
        brp.table("NZD,USD,0.602,2026-11-20", "NZD,USD,0.602,2026-11-23").succeeded()
    assert "1 stored" in forwards(brp, "NZDUSD,3M,2026-11-20,6.4,0.60264").out
    assert "0 stored, 1 held" in forwards(brp, f"NZDUSD,3M,2026-11-23,{figures}").out


@pytest.mark.parametrize("has_spot", [True, False])
@pytest.mark.parametrize("figures", ["6.5,6.0265", "-7000,"])
def test_a_first_forward_is_judged_too(brp, has_spot, figures):
    if has_spot:
        brp.table("NZD,USD,0.602,2026-11-23").succeeded()
    forwards(brp, f"NZDUSD,3M,2026-11-23,{figures}")
    assert (brp.show("forwards"), len(held(brp))) == ([], 1)


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
def test_every_publisher_s_files_load_together_with_no_hold(brp, real_files, step):
    patterns = ("ecb/*", "rba/f11*", "rba/f01d*", "rba/f1-*", "rbnz/*daily*", "ore/*", "bis/*")
    for path in [path for pattern in patterns for path in sorted(real_files.glob(pattern))][::step]:
        brp("ingest", path.parent.name, path).succeeded()
    assert brp.show("holds", "--all") == []
    assert brp.sql("SELECT COUNT(*) FROM market.v_fx_spot_history") == [(222_166 + 15_556 + 81_158 + 19_788 + 24,)]


def test_a_witness_of_today_s_move_does_not_release_a_correction_of_yesterday_s_rate(brp):
    brp.table("NZD,USD,0.55,2026-11-19", "NZD,USD,0.55,2026-11-20", provider="a").succeeded()
    brp.table("NZD,USD,0.7,2026-11-19", provider="a").succeeded()
    for provider, rate in (("a", "0.7"), ("b", "0.701")):
        brp.fetch(f"NZD,USD,{rate},2026-11-23", provider=provider).succeeded()
    assert (brp.rate("NZD/USD"), brp.rate("NZD/USD", "--on", "2026-11-19")) == ("0.70000000", "0.55000000")


def test_two_providers_that_agree_on_a_cross_but_not_on_which_currency_moved_both_stay_held(brp):
    for day, nzd_usd, eur_usd in ((20, 0.55, 1.1), (23, 0.055, 0.11)):
        brp.table(f"NZD,USD,{nzd_usd},2026-11-{day}", f"AUD,USD,0.66,2026-11-{day}", provider="a").succeeded()
        legs = (f"EUR,{leg},2026-11-{day}" for leg in (f"USD,{eur_usd}", "NZD,2", "AUD,1.667"))
        brp.table(*legs, provider="b").succeeded()
    assert (brp.rate("NZD/USD"), len(held(brp))) == ("0.55011000", 2)


def test_a_daily_feed_that_repeats_itself_goes_stale_and_alerts_once(brp, postgres):
    for day in (9, 10, 11, 12, 13, 16, 17, 18, 19, 20):
        brp.set(now=f"2026-11-{day:02}T18:00Z")
        brp.fetch(f"NZD,USD,0.58,2026-11-{day:02}", f"AUD,USD,0.66,2026-11-{day:02}").succeeded()
        if day == 13:
            brp.writeback().succeeded()
    brp.writeback().failed("NO_FRESH_RATES")
    assert [alert["kind"] for alert in brp.show("alerts")].count("fx_frozen") == 1
    assert postgres("SELECT COUNT(*) FROM payments.fx_rates WHERE stale_after > '2026-11-19'") == [(0,)]


def test_a_history_whose_cross_differs_from_a_vendor_s_today_has_only_today_s_leg_in_doubt(brp):
    brp.set(provider_order="vendor,ecb")
    brp.table("AUD,USD,0.72,2026-11-23", "NZD,USD,0.55,2026-11-23", provider="vendor").succeeded()
    lines = [f"2026-11-{day},1.1{day},2.0{day},1.66{day}" for day in (16, 17, 18, 19, 20, 23)]
    assert "17 stored, 1 held" in brp("ingest", "ecb", brp.file(ecb_csv(*lines))).out
    assert [(hold["series"], hold["rate_date"]) for hold in brp.show("holds")] == [("EUR/AUD", "2026-11-23")]


def test_a_stored_history_shows_how_much_a_tenor_usually_moves(brp, real_files, each_warehouse):
    brp.set(now="2025-07-28T09:00Z")
    brp("ingest", "rbnz", real_files / "rbnz/hb2-daily-close_2025-07-25.xlsx").succeeded()
    last = {row["tenor"]: float(row["rate"]) for row in brp.show("swaps")}
    sheet = [f"NZ,{tenor},2025-07-28,{rate + 0.02 + 0.18 * (tenor == '3Y'):.2f}" for tenor, rate in last.items()]
    brp.swaps(*sheet).succeeded()
    assert [reason[:5] for reason in held(brp)] == ["NZ 3Y"]
    for error in (0, 0.18):  # The right sheet, and then the same again with one tenor changed.
        brp.swaps(*(f"NZ,{tenor},2025-07-28,{rate + error * (tenor == '4Y'):.2f}" for tenor, rate in last.items()))
    assert [reason[:5] for reason in held(brp)] == ["NZ 4Y"]


def test_the_doctor_finds_a_limit_for_a_misspelt_provider(brp):
    brp.set(hold_limits="fx_spot from dsek=2, NZD/USD from ecb=1")
    assert "is from dsek, which" in " ".join(brp("doctor").out.split())
    brp.table("NZD,USD,0.55,2026-11-20", provider="dsek").succeeded()
    assert "dsek" not in brp("doctor").out
