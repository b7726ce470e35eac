"""A rate at any tenor, and the grid that is written back."""

from decimal import Decimal

import pytest

from brp import connect

DAY = "2026-11-20"


def benchmarks(brp, *rows):
    header = "rate_name,tenor,rate,rate_date"
    brp.table(*(f"{row},{DAY}" for row in rows), header=header, dataset="benchmark_rates", provider="money").succeeded()


def point(brp, country, tenor):
    row = brp.row("show", "swaps", country, "--tenor", tenor)
    return float(row["rate"]), row["source"]


def test_a_rate_between_points_with_a_labelled_short_end_and_no_extrapolation(brp, each_warehouse):
    brp.swaps(f"NZ,1Y,{DAY},3", f"NZ,2Y,{DAY},3.1", f"NZ,5Y,{DAY},3.2").succeeded()
    assert point(brp, "nz", "2.5y") == (3.11666667, "between swap 2Y and swap 5Y")
    assert point(brp, "NZ", "24M") == (3.1, "swap")
    assert (point(brp, "NZ", "730D")[0], point(brp, "NZ", "900d")[0]) == (3.1, 3.11552511)
    for tenor in ("6M", "61M", "364D"):
        assert "runs from 1Y to 5Y" in brp("show", "swaps", "NZ", "--tenor", tenor).failed("RATE_NOT_FOUND").err
    brp("show", "swaps", "NZ", "--tenor", "30").failed("USAGE", 2)

    benchmarks(brp, "NZ_BANK_BILL,3M,2.1", "BBSW,3M,4")
    assert point(brp, "NZ", "6M") == (2.4, "between NZ_BANK_BILL 3M and swap 1Y")
    benchmarks(brp, "BKBM,1M,2.2", "BKBM,6M,2.7")
    assert (point(brp, "NZ", "3M"), point(brp, "NZ", "6M")) == ((2.4, "between BKBM 1M and BKBM 6M"), (2.7, "BKBM"))
    assert connect().curve_rate("NZ", 9).provider_id == "money, desk"
    assert brp.sql("SELECT COUNT(*), MIN(tenor_months), MAX(tenor) FROM market.v_swap_grid") == [(60, 1, "9M")]


def test_each_point_states_its_convention_and_a_stale_curve_is_refused(brp):
    brp.swaps(f"AU,3Y,{DAY},-0.00000001", f"AU,4Y,{DAY},-0.00000002").succeeded()
    quarterly, half_yearly = "quarterly Act/365 against 3M BBSW", "semi-annual Act/365 against 6M BBSW"
    assert connect().curve("AU")["convention"].to_list() == [quarterly, half_yearly]
    between = connect().curve_rate("AU", "42M")
    assert (between.convention, between.rate) == (f"between {quarterly} and {half_yearly}", Decimal("-0.00000002"))
    brp.set(now="2026-11-30T00:00:00Z")
    brp("show", "swaps", "AU", "--tenor", "42M").failed("RATE_STALE")
    brp("show", "swaps", "AU", "--tenor", "42M", "--on", DAY).succeeded()


@pytest.mark.slow
def test_rbnz_s_thirty_months(brp, real_files):
    brp("ingest", "rbnz", real_files / "rbnz/hb2-daily-close_2025-07-25.xlsx").succeeded()
    assert brp.row("show", "swaps", "NZ", "--tenor", "30M", "--on", "2025-07-24")["rate"] == "3.21500000"
    assert connect().curve_rate("NZ", "10Y", "2025-07-24", dataset="yields").rate == Decimal("4.58")


@pytest.fixture
def with_grid(brp):
    brp.set(swap_grid="on")


@pytest.mark.slow
def test_the_grid_follows_the_newest_curve_into_postgres(brp, with_grid, each_warehouse, postgres, bus):
    def grid():
        brp.flow("swap_writeback").succeeded()
        rows = brp.sql("SELECT tenor_months, rate_pct, curve_date FROM credit.swap_rate_grid", "--db", "credit")
        return len(rows), next(row[1:] for row in rows if row[0] == 18), [each["detail-type"] for each in bus.take()]

    postgres(brp("ddl", "credit").out)
    brp.swaps("NZ,1Y,2026-11-19,3", "NZ,2Y,2026-11-19,3.2").succeeded()
    assert grid() == (13, ("3.10000000", "2026-11-19"), ["swap_curve_updated", "swap_grid_updated"])
    assert grid()[2] == []
    newer = brp.swaps(f"NZ,1Y,{DAY},3", f"NZ,2Y,{DAY},3.4", f"NZ,3Y,{DAY},3.5").succeeded()
    assert grid()[:2] == (25, ("3.20000000", DAY))
    brp("retract", newer.run_id, "--reason", "wrong").succeeded()
    assert grid()[:2] == (13, ("3.10000000", "2026-11-19"))
    brp.flow("quality_monitor").succeeded()
    assert [row for row in brp.show("breaks") if "grid" in str(row)] == []

    postgres(f"UPDATE credit.swap_rate_grid SET curve_date = '{DAY}', refresh_id = gen_random_uuid()")
    assert "Left 13 newer rows" in brp.flow("swap_writeback").succeeded().out
