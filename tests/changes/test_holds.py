import pytest

from brp.bootstrap import read_settings
from tests.fixtures.files import FRIDAY, ecb_csv
from tests.fixtures.nzfma import fixing

SLIPPED = ecb_csv("2026-11-23,1.0939,20.079,1.6532")


def ecb(brp, content):
    return brp("ingest", "ecb", brp.file(content)).succeeded()


def only_hold(brp):
    (hold,) = brp.show("holds")
    return hold["id"]


def statuses(brp):
    return sorted(hold["status"] for hold in brp.show("holds", "--all"))


def curve(brp, day):
    return [row["rate"][:4] for row in brp.show("swaps", "--on", day)]


def test_a_held_rate_reaches_nothing_and_alerts_once_until_it_is_released(brp, each_warehouse):
    ecb(brp, FRIDAY)
    assert "2 stored, 1 held" in ecb(brp, SLIPPED).out
    assert "0 stored, 2 unchanged, 1 held" in brp.writeback("ecb", brp.file(SLIPPED + "\n")).succeeded().out
    delivered = brp.delivered()
    assert (delivered["EUR/NZD"], delivered["NZD/USD"], delivered["EUR/USD"]) == (
        "1.99680000",
        "0.55038061",
        "1.09390000",
    )
    assert brp.rate("EUR/NZD", "--on", "2026-11-23") is None
    (alert,) = brp.show("alerts")
    assert (alert["kind"], "EUR/NZD 20.079" in alert["message"]) == ("rate_held", True)

    hold = only_hold(brp)
    brp("release", hold, "--reason", "it is real").succeeded()
    assert (brp.rate("NZD/USD"), brp.show("holds")) == ("0.05447980", [])
    assert "3 unchanged" in ecb(brp, SLIPPED).out
    assert "released by os:" in brp("explain", "NZD/USD").succeeded().out
    brp("dismiss", hold, "--reason", "no").failed("ALREADY_DECIDED")
    brp("release", "absent", "--reason", "no").failed("ID_NOT_FOUND")


def test_a_dismissed_value_raises_nothing_when_it_comes_again(brp):
    ecb(brp, FRIDAY)
    ecb(brp, SLIPPED)
    brp("dismiss", only_hold(brp), "--reason", "a slip").succeeded()
    ecb(brp, SLIPPED + "2026-11-20,1.099,1.9968,1.6487,\n")
    assert (statuses(brp), len(brp.show("alerts")), brp.rate("EUR/NZD")) == (["dismissed"], 1, "1.99680000")


def test_one_incident_is_one_hold_and_a_normal_rate_closes_it(brp):
    for row in ("0.55,2026-11-17", "1.82,2026-11-18", "1.83,2026-11-19"):
        brp.table(f"NZD,USD,{row}").succeeded()
    assert ([hold["rows_held"] for hold in brp.show("holds")], len(brp.show("alerts"))) == ([2], 1)
    assert "Closed hold" in brp.table("NZD,USD,0.552,2026-11-20").succeeded().out
    assert (statuses(brp), brp.rate("NZD/USD")) == (["superseded"], "0.55200000")


def test_a_correction_is_compared_with_what_it_replaces_and_a_late_release_does_not_undo_a_later_one(brp):
    brp.table("NZD,USD,0.5,2026-01-05", "NZD,USD,0.55,2026-11-20").succeeded()
    assert "1 held" in brp.table("NZD,USD,0.55,2026-01-05").out
    hold = only_hold(brp)
    assert "1 stored" in brp.table("NZD,USD,0.51,2026-01-05").out
    brp("release", hold, "--reason", "late").succeeded()
    assert brp.rate("NZD/USD", "--on", "2026-01-05") == "0.51000000"


@pytest.mark.parametrize("provider", ["desk", "newcomer"])
def test_a_file_whose_whole_history_is_wrong_is_held_whole(brp, provider):
    brp.table("NZD,USD,0.55,2026-11-18").succeeded()
    rows = (f"NZD,USD,1.8{day % 3},2026-11-{day}" for day in range(16, 21))
    assert "0 stored, 5 held" in brp.table(*rows, provider=provider).succeeded().out


def test_a_new_provider_is_judged_against_a_cross(brp):
    ecb(brp, FRIDAY)
    assert "1 stored, 1 held" in brp.table("NZD,USD,1.83,2026-11-23", "AUD,USD,0.66,2026-11-23").out


def test_an_old_shock_that_later_rates_bear_out_is_history(brp):
    rows = (f"EUR,CHF,{rate},2015-01-{day}" for day, rate in ((13, 1.2), (14, 1.2), (15, 1.03), (16, 1.01)))
    assert "4 stored\n" in brp.table(*rows).out


def test_an_independent_provider_that_agrees_releases_a_hold_even_through_a_cross(brp, each_warehouse):
    brp.set(now="2015-01-16T06:00:00Z")
    brp.table("EUR,CHF,1.201,2015-01-14", provider="a").succeeded()
    brp.table("AUD,CHF,0.83,2015-01-14", "AUD,EUR,0.691,2015-01-14", provider="b").succeeded()
    for provider in ("a", "a_copy"):
        brp.fetch("EUR,CHF,1.028,2015-01-15", provider=provider).succeeded()
    assert statuses(brp) == ["open", "open"]
    load = brp.fetch("AUD,CHF,0.72,2015-01-16", "AUD,EUR,0.707,2015-01-16", provider="b").succeeded()
    assert ("2 stored\n" in load.out, statuses(brp), brp.rate("EUR/CHF")) == (True, ["released"] * 3, "1.01838755")


def test_retracting_the_load_closes_its_hold(brp):
    ecb(brp, FRIDAY)
    brp("retract", ecb(brp, SLIPPED).run_id, "--reason", "wrong file").succeeded()
    assert statuses(brp) == ["retracted"]


def test_a_limit_can_be_set_for_a_series(brp):
    brp.set(hold_limits="fx_spot=0.4, eur/nzd=off")
    ecb(brp, FRIDAY)
    ecb(brp, SLIPPED)
    assert [hold["series"] for hold in brp.show("holds")] == ["EUR/USD"]
    brp.set(hold_limits="EUR/NZD")
    brp("show", "holds").failed("SETTING_INVALID")


@pytest.mark.parametrize("name", ["fxspot", "fx_forward NZ", "EUR/NZX", "NZ 11Y", "BKBM 2Y", "BKMB", "AONIA", ""])
def test_a_limit_for_nothing_is_refused(brp, name):
    brp.set(hold_limits=f"{name}=3")
    assert "BRP_HOLD_LIMITS" in brp("ingest", "ecb", brp.file(FRIDAY)).failed("SETTING_INVALID").err


def test_a_limit_s_subject_may_be_spelled_in_several_ways(brp):
    brp.set(hold_limits="eurnzd=1, nz  2y=2, aud_ois=3, ois_curve aonia 3M=4, rbnz_ocr=5")
    assert read_settings().hold_limits == {"EUR/NZD": 1, "NZ 2Y": 2, "AUD_OIS": 3, "AONIA 3M": 4, "RBNZ_OCR": 5}


@pytest.mark.parametrize(
    "mended", [["NZ,2Y,2026-11-20,3.25"], ["NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,3.25"], None]
)
def test_a_curve_is_held_whole_and_comes_whole(brp, mended):
    brp.swaps("NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2").succeeded()
    wrong = "NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,0.0325", "AU,1Y,2026-11-20,4"
    assert "1 stored, 2 held" in brp.swaps(*wrong).out
    assert "0 stored, 1 held" in brp.swaps("NZ,3Y,2026-11-20,3.35").out
    assert (curve(brp, "2026-11-20"), len(brp.show("alerts"))) == (["4.00"], 1)
    (brp.swaps(*mended) if mended else brp("release", only_hold(brp), "--reason", "real")).succeeded()
    assert (curve(brp, "2026-11-20"), brp.show("holds")) == (["4.00", "3.15", "3.25" if mended else "0.03", "3.35"], [])


def test_a_bkbm_given_as_a_fraction_is_held_and_the_last_one_carried(brp, nzfma):
    nzfma.ingest("2021-11-15", fixing("2021-11-15")).succeeded()
    assert "6 held" in nzfma.ingest("2021-11-16", fixing("2021-11-16", "0.0085")).succeeded().out
    assert {(row["rate"], row["quality_flag"]) for row in brp.show("benchmarks")} == {("0.84333000", "CARRIED_FORWARD")}


def test_nothing_of_a_dismissed_curve_is_served_until_a_whole_one_comes(brp):
    brp.swaps("NZ,1Y,2026-11-19,3.1", "NZ,2Y,2026-11-19,3.2").succeeded()
    brp.swaps("NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,32").succeeded()
    brp("dismiss", only_hold(brp), "--reason", "a slip").succeeded()
    assert "0 stored, 1 held" in brp.swaps("NZ,1Y,2026-11-20,3.15").succeeded().out
    assert "0 stored" in brp.swaps("NZ,2Y,2026-11-20,3.25").succeeded().out
    brp.swaps("NZ,1Y,2026-11-20,3.15", "NZ,2Y,2026-11-20,3.25").succeeded()
    assert curve(brp, "2026-11-20") == ["3.15", "3.25"]
    assert "1 stored" in brp.swaps("NZ,3Y,2026-11-20,3.3").succeeded().out


def test_a_release_lets_in_nothing_worse_than_it_shows(brp):
    brp.table("NZD,USD,0.55,2026-11-17").succeeded()
    brp.table("NZD,USD,6.2,2026-11-19", "NZD,USD,0.62,2026-11-20").succeeded()
    (hold,) = brp.show("holds")
    assert (hold["held_value"], "NZD/USD 0.62 for" in hold["reason"]) == ("6.20000000", True)
    brp.fetch("NZD,USD,0.621,2026-11-20", provider="other").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000", "a witness of one level does not speak for the other"


def test_a_witness_must_come_after_the_move(brp):
    brp.table("NZD,USD,0.55,2026-11-19", provider="a").succeeded()
    brp.table("NZD,USD,5.5,2026-11-20", provider="a").succeeded()
    brp.table("NZD,USD,5.5,2026-11-19", provider="b").succeeded()
    assert brp.rate("NZD/USD") == "0.55000000"


def test_a_new_tenor_is_judged_by_the_rest_of_its_curve(brp):
    brp.swaps("NZ,1Y,2026-11-19,3.1").succeeded()
    assert "2 held" in brp.swaps("NZ,1Y,2026-11-20,3.1", "NZ,10Y,2026-11-20,40").succeeded().out
