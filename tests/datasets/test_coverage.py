"""A bank adds tenors, benchmarks and countries by setting."""

import pytest

pytestmark = pytest.mark.slow
DAY = "2026-11-20"


def test_added_tenors_and_countries_are_served_and_stay_valid_when_the_setting_goes(brp):
    curves = [f"{name},{tenor},{DAY},4" for name in ("NZ", "USD") for tenor in ("30Y", "2Y")]
    out = brp.swaps(*curves).succeeded().out
    assert "1 stored, 2 skipped, 1 rejected" in out
    assert "Skipped these tenors of swap_curve: 30Y. BRP_EXTRA_CURVE_TENORS adds them." in out
    assert "BRP_EXTRA_JURISDICTIONS adds others" in brp.show("rejects")[0]["reason"]

    brp.set(extra_curve_tenors="15y, 30 Yr", extra_jurisdictions="us", hold_limits="US 30Y=50")
    brp.swaps(*curves).succeeded()
    assert [(row["tenor"], row["tenor_months"]) for row in brp.show("swaps", "usa")] == [("2Y", 24), ("30Y", 360)]
    assert "2 held" in brp.swaps("US,2Y,2026-11-23,4", "US,30Y,2026-11-23,4.7").out
    brp("order", "set", "desk", "--dataset", "swap_curve", "--series", "US", "--reason", "ours").succeeded()

    brp.set(extra_curve_tenors=None, extra_jurisdictions=None, hold_limits=None)
    brp.flow("swap_writeback").succeeded()
    assert brp.sql("SELECT COUNT(*) FROM credit.swap_rates_mirror", "--db", "credit") == [(4,)]
    brp.flow("quality_monitor").succeeded()
    brp("gate", "swap_curve").succeeded()
    brp("report").succeeded()


def test_added_benchmarks_and_forward_tenors(brp):
    brp.set(extra_benchmarks="AONIA,bbsy,Our Rate", extra_benchmark_tenors="12M", extra_forward_tenors="2M,9M,2Y")
    rows = [f"{name},{DAY},4" for name in ("AONIA,", "BBSY,3M", "BBSY,12M", "Our rate,ON", "BKBM,ON")]
    brp.table(*rows, header="rate_name,tenor,rate_date,rate", dataset="benchmark_rates").succeeded()
    served = {f"{row['rate_name']} {row['tenor']}" for row in brp.show("benchmarks")}
    assert served == {"AONIA ON", "BBSY 3M", "BBSY 1Y", "OUR_RATE ON"}

    brp.table(f"NZD,USD,0.55,{DAY}").succeeded()
    brp.table(f"{DAY},NZD/USD,90,10,5", header="Date,Pair,2Y,2M,1M", dataset="fx_forward").succeeded()
    outrights = [(row["tenor"], row["outright_rate"]) for row in brp.show("forwards")]
    assert outrights == [("1M", "0.55050000"), ("2M", "0.55100000"), ("2Y", "0.55900000")]


@pytest.mark.parametrize(
    "setting",
    [
        {"extra_curve_tenors": "1W"},
        {"extra_forward_tenors": "soon"},
        {"extra_jurisdictions": "USD"},
        {"source_schedules": "ecb=daily"},
    ],
)
def test_a_faulty_setting_is_refused(brp, setting):
    brp.set(**setting)
    assert next(iter(setting)).upper() in brp("show", "fx").failed("SETTING_INVALID").err
