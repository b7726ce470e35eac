import sys
from argparse import ArgumentParser

import pytest

from brp.core.errors import PlatformError
from brp.sources.mapping import read_mappings
from brp.sources.request import LoadRequest
from flows.runtime.command import parse_loads
from tests.fixtures.files import read, resolve

FIRSTS = [f"2026-{month:02}-01" for month in range(1, 12)]


def table(dataset="fx_spot", **options):
    return resolve(LoadRequest(source="table", files=["any"], dataset=dataset, provider="desk", **options), {})


def spot(days, pair="NZD/USD", header="pair,rate,date\n"):
    return header + "".join(f"{pair},0.55,{day}\n" for day in days)


@pytest.mark.parametrize(
    "days",
    [
        FIRSTS,
        FIRSTS[::-1],
        FIRSTS[:3],
        [*FIRSTS, "2026-11-19", "2026-11-20"],
        [f"{day}T00:00Z" for day in FIRSTS],
        ["2026-01-31", "2026-02-28", "2026-03-31"],
        ["2026-01-30", "2026-02-27", "2026-03-31"],
        ["2026-01-05", "2026-02-02", "2026-03-02"],
        ["2026-01-15", "2026-02-15", "2026-03-15"],
        ["2026-03-31", "2026-06-30", "2026-09-30"],
        ["2023-01-01", "2024-01-01", "2025-01-01"],
    ],
)
def test_dates_that_look_like_labels_are_refused_unless_they_are_said_to_be_days(days):
    with pytest.raises(PlatformError, match=r"FILE_NOT_DAILY.*--daily-rates"):
        read(table(), spot(days))
    assert read(table(daily_rates=True), spot(days))[0].rows.height == len(days)


@pytest.mark.parametrize(
    "days",
    [
        FIRSTS[:1],
        FIRSTS[:2],
        ["2026-10-30", "2026-10-31", "2026-11-01", "2026-11-02"],
        ["2026-03-04", "2026-06-17", "2026-09-09"],
        ["2026-03-02", "2026-06-30", "2026-09-15"],
        [f"2026-{month:02}-{day:02}" for month in range(1, 11) for day in range(1, 29)],
    ],
)
def test_daily_rates_scattered_corrections_and_too_few_dates_load(days):
    assert read(table(), spot(days) + spot(days, "AUD/USD", header=""))[0].rows.height == 2 * len(days)


def test_one_monthly_pair_among_daily_ones_is_found_and_so_is_a_pair_for_each_month():
    daily = [f"2026-{month:02}-{day:02}" for month in range(1, 11) for day in range(1, 29)]
    one_each = spot(FIRSTS[:1]) + spot(FIRSTS[1:2], "NZD/EUR", "") + spot(FIRSTS[2:3], "NZD/GBP", "")
    for content in (spot(daily) + spot(FIRSTS, "AUD/USD", header=""), one_each):
        with pytest.raises(PlatformError, match="2026-01-01, 2026-02-01 and 2026-03-01 are each at the start"):
            read(table(), content)


def test_curves_are_daily_too_and_indices_are_not():
    quarters = ["2026-03-31", "2026-06-30", "2026-09-30"]
    content = "jurisdiction,tenor,value,date,period\n" + "".join(f"NZ,1Y,3,{day},{day}\n" for day in quarters)
    with pytest.raises(PlatformError, match="FILE_NOT_DAILY"):
        read(table("swap_curve"), content)
    content = "jurisdiction,value,period\n" + "".join(f"NZ,1500,{day}\n" for day in quarters)
    assert read(table("property_indices"), content)[0].rows.height == 3


def test_a_mapping_can_say_so_and_stays_the_same_reading():
    plain, vouched = (
        resolve(LoadRequest(source="v"), read_mappings(f"[v]\ndataset = 'fx_spot'\n{key}"))
        for key in ("", "daily_rates = true")
    )
    with pytest.raises(PlatformError, match="FILE_NOT_DAILY"):
        read(plain, spot(FIRSTS))
    assert read(vouched, spot(FIRSTS))[0].rows.height == 11
    assert plain.reading == vouched.reading


def test_the_command_and_the_flows_take_the_option(brp, monkeypatch):
    rows = [f"NZD,USD,0.55,{day}" for day in FIRSTS]
    brp.table(*rows).failed("FILE_NOT_DAILY")
    assert "11 stored" in brp.table(*rows, options=["--daily-rates"]).succeeded().out
    monkeypatch.setattr(
        sys,
        "argv",
        ["ingest", "--source", "table", "file.csv", "--dataset", "fx_spot", "--provider", "desk", "--daily-rates"],
    )
    assert [request.daily_rates for request in parse_loads(ArgumentParser())] == [True]
