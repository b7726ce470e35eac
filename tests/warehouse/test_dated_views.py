import random
from decimal import ROUND_HALF_EVEN, Decimal, localcontext

import pytest

EIGHT = Decimal("1e-8")

pytestmark = pytest.mark.usefixtures("each_warehouse")


def forwards(brp, *rows, header="pair,tenor,forward_points", **options):
    return brp.table(*(f"{row},2026-11-20" for row in rows), header=f"{header},date", dataset="fx_forward", **options)


def outrights(brp, pair):
    return {row["tenor"]: row["outright_rate"] and float(row["outright_rate"]) for row in brp.show("forwards", pair)}


def test_outrights_use_that_date_s_spot_and_the_pair_s_pip_and_on_and_tn_lie_before_spot(brp):
    spots = ["NZD,USD,0.6,2026-11-20", "NZD,USD,0.7,2026-11-23", "USD,JPY,150,2026-11-20", "USD,CAD,1.4,2026-11-20"]
    brp.table(*spots).succeeded()
    points = [
        "NZDUSD,ON,1",
        "NZDUSD,TN,2",
        "NZDUSD,3M,30",
        "USDJPY,12M,-500",
        "USDJPY,ON,-1",
        "USDCAD,ON,1",
        "USDCAD,TN,2",
    ]
    forwards(brp, *points, "AUDUSD,1M,5").succeeded()
    assert outrights(brp, "NZD/USD") == {"ON": 0.5997, "TN": 0.5998, "3M": 0.603}
    assert outrights(brp, "USD/JPY") == {"ON": None, "1Y": 145}
    assert outrights(brp, "USD/CAD") == {"ON": 1.3999, "TN": 1.4002}
    assert outrights(brp, "AUD/USD") == {"1M": None}


def test_an_outright_follows_its_spot_and_prefers_its_own_provider_s(brp):
    forwards(brp, "NZDUSD,3M,30").succeeded()
    for provider, spot, outright in (("another", "0.59", 0.593), ("desk", "0.6", 0.603), ("desk", "0.61", 0.613)):
        brp.table(f"NZD,USD,{spot},2026-11-20", provider=provider).succeeded()
        assert outrights(brp, "NZD/USD") == {"3M": outright}


def test_a_pip_is_never_guessed(brp):
    brp.table("USD,KRW,1400,2026-11-20").succeeded()
    assert "pip_size" in forwards(brp, "USDKRW,3M,-500").failed("NO_GOOD_ROWS").err
    forwards(
        brp, "USDKRW,3M,-500,0.01,", "USDKRW,6M,-900,,1391", header="pair,tenor,points,pip_size,outright"
    ).succeeded()
    assert outrights(brp, "USD/KRW") == {"3M": 1395, "6M": 1391}


def test_an_outright_is_rounded_only_once(brp):
    brp.table("USD,PAB,1,2026-11-20").succeeded()
    forwards(brp, "USDPAB,1Y,12.34549996,0.00001", header="pair,tenor,points,pip_size").succeeded()
    assert brp.sql("SELECT outright_rate FROM market.v_fx_forward_curve") == [("1.00012345",)]


def test_outrights_are_exact_and_round_half_to_even(brp):
    brp.set(hold_limits="fx_spot=off, fx_forward=off")
    seeded = random.Random(1)
    days = [f"2026-{month:02}-{day:02}" for month in range(1, 11) for day in range(1, 29)]
    spots = {day: seeded.randrange(10**7, 10**17) * EIGHT for day in days}
    points = {day: Decimal(seeded.randrange(-(10**6), 10**6) * 5).scaleb(-5) for day in days}
    brp.table(*(f"NZD,USD,{spots[day]},{day}" for day in days)).succeeded()
    brp.table(
        *(f"NZDUSD,1M,{points[d]},{d}" for d in days), header="pair,tenor,points,date", dataset="fx_forward"
    ).succeeded()
    expected = {day: str((spots[day] + points[day] / 10_000).quantize(EIGHT, ROUND_HALF_EVEN)) for day in days}
    assert dict(brp.sql("SELECT rate_date, outright_rate FROM market.v_fx_forward_curve")) == expected


def test_the_change_on_the_quarter_is_exact_and_needs_the_quarter_before(brp):
    brp.set(hold_limits="property_indices=off")
    seeded = random.Random(2)
    pairs = [(seeded.randrange(10**9, 10**11) * EIGHT, seeded.randrange(10**9, 10**11) * EIGHT) for _ in range(300)]
    pairs += [(Decimal(200), 200 + n * EIGHT) for n in range(-5, 6)]
    periods = ("2025-Q4", "2026-Q1")
    rows = [
        f"NZ,r{n},,,{period},{value}"
        for n, pair in enumerate(pairs)
        for period, value in zip(periods, pair, strict=True)
    ]
    brp.indices(*rows, "NZ,r0,,,2026-Q3,100").succeeded()
    with localcontext(prec=60):
        expected = {f"r{n}": ((b - a) * 100 / a).quantize(EIGHT, ROUND_HALF_EVEN) for n, (a, b) in enumerate(pairs)}
    found = brp.sql("SELECT region, index_change_pct FROM market.v_property_indices WHERE index_change_pct IS NOT NULL")
    assert ({region: Decimal(change) for region, change in found}, len(found)) == (expected, len(pairs))


def test_an_index_comes_whole_from_one_provider(brp):
    brp.indices("NZ,,,,2025-Q4,100", "NZ,,,,2026-Q1,101", provider="a").succeeded()
    brp.indices("NZ,,,,2026-Q2,3000", provider="b").succeeded()
    brp("release", brp.show("holds")[0]["id"], "--reason", "a new source").succeeded()
    assert [row["provider_id"] for row in brp.show("property", "--history")] == ["b"]
    brp("order", "set", "a,b", "--reason", "back", "--yes").succeeded()
    assert [row["index_period"] for row in brp.show("property", "nz", "--on", "2026-02-14")] == ["2026-Q1"]


def test_a_later_bis_vintage_revises_history_and_an_earlier_one_does_not(brp):
    for quarters, cells in (
        ("2023-Q1", "100"),
        ("2023-Q1,2023-Q2,2023-Q3", "101,102,103"),
        ("2023-Q1,2023-Q2", "99,98"),
    ):
        brp("ingest", "bis", brp.file(f"Series,{quarters}\nQ:NZ:N:628,{cells}\n")).succeeded()
    assert [float(row["index_value"]) for row in brp.show("property", "--history")] == [101, 102, 103]


def test_a_bad_correction_leaves_the_earlier_curve_standing_whole(brp):
    brp.swaps("NZ,1Y,2026-11-20,3", "NZ,2Y,2026-11-20,3").succeeded()
    brp.swaps("NZ,1Y,2026-11-20,4", "NZ,2Y,2026-11-20,x").failed("NO_GOOD_ROWS")
    assert [row["rate"] for row in brp.show("swaps", "--on", "2026-11-22")] == ["3.00000000"] * 2


def test_a_frozen_real_file_shows_as_stale_and_its_ois_long_before(brp, real_files):
    brp.set(now="2024-03-01T06:00:00Z")
    brp("ingest", "rba", real_files / "rba/f01d_2024-03.xls").succeeded()
    assert [{row["is_stale"] for row in brp.show(name)} for name in ("benchmarks", "ois")] == [{False}, {True}]
    brp.set(now="2024-04-01T00:00:00Z")
    assert {(row["rate_name"], row["is_stale"]) for row in brp.show("benchmarks")} == {
        ("RBA_OCR", True),
        ("AU_BANK_BILL", True),
    }


@pytest.mark.parametrize(
    ("command", "dataset", "header", "row"),
    [
        (
            "forwards",
            "fx_forward",
            "base_currency,quote_currency,tenor,rate_date,forward_points",
            "NZD,USD,1W,2026-11-20,-1.5",
        ),
        ("swaps", "swap_curve", "jurisdiction,tenor,rate_date,rate", "NZ,18M,2026-11-20,0"),
        ("ois", "ois_curve", "curve_name,tenor,rate_date,rate", "NZD_OIS,3M,2026-11-20,-0.1"),
        ("benchmarks", "benchmark_rates", "rate_name,tenor,rate_date,rate", "BBSW,3M,2026-11-20,4"),
        ("property", "property_indices", "jurisdiction,suburb,index_period,index_value", "AU,Manly,2026-Q2,120"),
    ],
)
def test_each_view_s_export_loads_back_unchanged(brp, command, dataset, header, row):
    brp.table(row, header=header, dataset=dataset).succeeded()
    export = brp.file(brp("show", command, "--format", "csv").succeeded().out)
    assert "0 stored, 1 unchanged" in brp("ingest", "table", export, "--dataset", dataset, "--provider", "desk").out


def test_among_equals_one_point_does_not_displace_a_whole_curve(brp):
    brp.swaps("NZ,1Y,2026-11-20,3.1", "NZ,2Y,2026-11-20,3.2", provider="z").succeeded()
    brp.swaps("NZ,6Y,2026-11-20,3.7", provider="a").succeeded()
    assert [row["tenor"] for row in brp.show("swaps")] == ["1Y", "2Y"]


def test_a_suburb_is_one_series_with_or_without_its_macrons(brp):
    brp.indices("NZ,Auckland,\u014cr\u0101kei,,2026-Q1,100", "NZ,Auckland,Orakei,N/A,2026-Q2,101").succeeded()
    (newest,) = brp.show("property")
    assert (newest["suburb"], newest["index_change_pct"]) == ("\u014cr\u0101kei", "1.00000000")


def test_a_bkbm_that_is_typed_in_keeps_new_zealand_s_calendar(brp):
    brp.set(now="2026-12-24T06:00:00Z")
    options = {"header": "rate_name,tenor,rate_date,rate", "dataset": "benchmark_rates", "provider": "nzfma"}
    brp.table("BKBM,3M,2026-12-23,3", **options).succeeded()
    assert brp.show("benchmarks")[0]["stale_after"] == "2026-12-29T04:30:00+00:00"
