from unittest.mock import patch

import pytest

from brp.delivery import write_back
from tests.fixtures.aws import Bus

SWAPS = "SELECT jurisdiction || ' ' || curve_date || ' ' || tenor_months, rate_pct FROM credit.swap_rates_mirror"


def mirrored(brp):
    brp.flow("swap_writeback").succeeded()
    return {key: float(rate) for key, rate in brp.sql(SWAPS, "--db", "credit")}


def last_event(brp, *names):
    detail = brp.show("events")[0]["detail"]
    return tuple(detail[name] for name in names)


@pytest.mark.slow
def test_the_real_swap_history_reaches_postgres_and_the_bus_once(brp, each_warehouse, postgres, bus, real_files):
    brp("ingest", "rbnz", real_files / "rbnz/hb2-daily-close_2025-07-25.xlsx").succeeded()
    shape = "SELECT COUNT(*), COUNT(DISTINCT tenor_months), COUNT(DISTINCT {}) FROM {}"
    assert brp.sql(shape.format("rate_date", "market.v_swap_curve")) == [(13_244, 7, 1892)]
    rates = mirrored(brp)
    assert postgres(shape.format("curve_date", "credit.swap_rates_mirror")) == [(13_244, 7, 1892)]
    assert [rates[f"NZ {key}"] for key in ("2020-09-09 24", "2025-07-24 24", "2025-07-24 120")] == [0, 3.15, 4.1]
    assert "No change" in brp.flow("swap_writeback").succeeded().out
    (event,) = bus.take()
    expected = {"curve_date": "2025-07-24", "first_curve_date": "2018-01-03", "rows_upserted": 13_244}
    assert (event["detail-type"], event["detail"].items() >= expected.items()) == ("swap_curve_updated", True)


def test_a_curve_that_is_wrong_or_lacking_is_written_whole_and_others_rows_are_left(brp, postgres):
    brp.swaps(*(f"NZ,{tenor},2026-11-{day},3" for tenor in ("1Y", "2Y") for day in (18, 19, 20))).succeeded()
    right = mirrored(brp)
    postgres("UPDATE credit.swap_rates_mirror SET rate_pct = 9 WHERE curve_date = '2026-11-19' AND tenor_months = 12")
    postgres("DELETE FROM credit.swap_rates_mirror WHERE curve_date = '2026-11-18' AND tenor_months = 24")
    postgres("INSERT INTO credit.swap_rates_mirror VALUES ('NZ', 12, '2001-01-05', 6), ('NZ', 180, '2026-11-20', 5)")
    assert mirrored(brp) == right | {"NZ 2001-01-05 12": 6, "NZ 2026-11-20 180": 5}
    assert last_event(brp, "rows_upserted", "first_curve_date", "curve_date") == (4, "2026-11-18", "2026-11-19")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["embedded", "postgres"])
def test_a_better_provider_s_curve_replaces_the_whole_curve_until_it_is_retracted(brp, request, target):
    if target == "postgres":
        request.getfixturevalue("postgres")
    brp.set(provider_order="best,other")
    brp.swaps("AU,1Y,2026-11-20,3", "AU,2Y,2026-11-20,3.1", provider="other").succeeded()
    before = mirrored(brp)
    better = brp.swaps("AU,1Y,2026-11-20,4", "AU,1Y,2026-11-23,4", provider="best").succeeded()
    assert mirrored(brp) == before
    brp("release", brp.show("holds")[0]["id"], "--reason", "it has no 2Y").succeeded()
    assert mirrored(brp) == {"AU 2026-11-20 12": 4, "AU 2026-11-23 12": 4}
    brp("retract", better.run_id, "--reason", "wrong").succeeded()
    assert mirrored(brp) == before


def test_a_setting_that_leaves_a_provider_out_deletes_no_history(brp):
    brp.swaps("NZ,1Y,2026-11-20,3").succeeded()
    mirrored(brp)
    brp.set(provider_order="ecb")
    brp.flow("swap_writeback").failed("ORDER_DIFFERS")
    assert len(brp.sql(SWAPS, "--db", "credit")) == 1


def test_a_curve_that_never_committed_is_not_announced_although_most_of_it_was_there(brp, postgres, bus):
    brp.swaps("NZ,1Y,2026-11-20,3", "NZ,2Y,2026-11-20,3").succeeded()
    mirrored(brp)
    brp.swaps("NZ,2Y,2026-11-20,3.1").succeeded()
    with patch.object(write_back, "_verify", side_effect=OSError):
        assert brp.flow("swap_writeback").status == 1
    mirrored(brp)
    assert len(bus.take()) == 2


def test_property_indices_and_their_revisions_go_out_on_the_platform_bus(brp, postgres, bus, aws):
    platform_bus = Bus(aws)
    brp.set(platform_bus=platform_bus.name)
    place = "NZ,Auckland,Ōtāhuhu's Bay,house"
    for rows in ([f"{place},2026-Q1,100", f"{place},2026-Q2,110", "AU,,,,2026-Q2,50"], [f"{place.upper()},2026-Q1,88"]):
        brp.indices(*rows).succeeded()
        brp.flow("property_writeback").succeeded()
    rows = postgres(
        "SELECT suburb, index_period, index_value::int, index_change_pct::int FROM credit.property_indices_mirror"
    )
    assert set(rows) == {
        ("ALL", "2026-Q2", 50, None),
        ("Ōtāhuhu's Bay", "2026-Q1", 88, None),
        ("Ōtāhuhu's Bay", "2026-Q2", 110, 25),
    }
    events = [(e["source"], e["detail"]["jurisdictions"], e["detail"]["rows_upserted"]) for e in platform_bus.take()]
    assert (events, bus.take()) == ([("bank-platform", ["AU", "NZ"], 3), ("bank-platform", ["NZ"], 2)], [])


def test_a_retracted_index_leaves_the_mirror(brp, postgres):
    brp.indices("NZ,,,,2026-Q1,100").succeeded()
    wrong = brp.indices("NZ,Otago,,,2026-Q1,1").succeeded()
    brp.flow("property_writeback").succeeded()
    brp("retract", wrong.run_id, "--reason", "wrong").succeeded()
    brp.flow("property_writeback").succeeded()
    assert postgres("SELECT region FROM credit.property_indices_mirror") == [("ALL",)]
