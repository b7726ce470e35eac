"""Tables as people keep them load with no mapping."""

from decimal import Decimal

import pytest

from brp.core.errors import PlatformError
from brp.core.vocabulary import Coverage
from brp.datasets.dataset import Context
from brp.sources.ore import ORE
from brp.sources.request import LoadRequest
from brp.sources.reserve_banks import RBA
from brp.sources.source import Document, read_document
from tests.fixtures.files import NOW, as_csv, rates, rba_fx, read, resolve

DAY = "2026-11-20"


def table(dataset, content, **options):
    source = resolve(LoadRequest(source="table", files=["any"], dataset=dataset, provider="desk", **options), {})
    context = Context(NOW, frozenset({"NZD", "USD", "AUD"}), Coverage(benchmarks=("SOFR",)))
    return read_document(Document(source, "a test", content.encode()), context)


def values(publication):
    (batch,) = publication.batches
    assert batch.rejects.rows() == []
    rows = batch.rows.select(*batch.dataset.series, batch.dataset.values[0]).rows()
    return {" ".join(row[:-1]): float(row[-1]) for row in rows}


@pytest.mark.parametrize(
    ("dataset", "header", "row", "series", "expected"),
    [
        ("fx_spot", "NZD/USD,nzdaud", "0.5,0.9", None, {"NZD USD": 0.5, "NZD AUD": 0.9}),
        ("fx_spot", "USD,AUD,NZD", "0.5,0.9,1", "NZD", {"NZD USD": 0.5, "NZD AUD": 0.9}),
        ("fx_spot", "Base,USD,TWI", "NZD,0.5,70", None, {"NZD USD": 0.5}),
        ("fx_spot", "Rate", "0.5", "NZD/USD", {"NZD USD": 0.5}),
        ("swap_curve", "3M*,1Y (%),2Y", "3,4,5", "NZ", {"NZ 3M": 3, "NZ 1Y": 4, "NZ 2Y": 5}),
        ("swap_curve", "Country,1.5 Month,3 Mo,2 Yr,Source", "AU,2,3,4,Desk", None, {"AU 3M": 3, "AU 2Y": 4}),
        ("swap_curve", "NZ 2Y,AU 2Y", "3,4", None, {"NZ 2Y": 3, "AU 2Y": 4}),
        ("ois_curve", "3M,1Y", "3,4", "nzd ois", {"NZD_OIS 3M": 3, "NZD_OIS 1Y": 4}),
        ("fx_forward", "Pair,O/N,1M", "NZD/USD,0.1,4", None, {"NZD USD ON": 0.1, "NZD USD 1M": 4}),
        (
            "benchmark_rates",
            "RBNZ_OCR,BKBM3M,SOFR,AONIA",
            "2,3,4,5",
            None,
            {"RBNZ_OCR ON": 2, "BKBM 3M": 3, "SOFR ON": 4},
        ),
    ],
)
def test_a_table_with_a_column_for_each_series(dataset, header, row, series, expected):
    assert values(table(dataset, f"Our rates\nDate,{header}\n{DAY},{row}\n", series=series)) == expected


def test_an_odd_column_is_skipped_by_name():
    publication = table("swap_curve", f"Date,1.5 Month,2Y,15Y,Source\n{DAY},2,3,4,Desk\n", series="NZ")
    assert publication.batches[0].skipped == 3
    assert publication.notes == [
        "Skipped these columns: 1.5 Month, Source",
        "Skipped these tenors of swap_curve: 15Y. BRP_EXTRA_CURVE_TENORS adds them.",
    ]


@pytest.mark.parametrize(
    ("content", "series", "complaint"),
    [
        (f"Date,3M,1Y\n{DAY},3,4\n", None, "nothing says which jurisdiction.*--series NZ"),
        (f"Date,Country,3M\n{DAY},AU,3\n", "NZ", "names its own jurisdiction"),
    ],
)
def test_a_curve_s_country_is_never_guessed(content, series, complaint):
    with pytest.raises(PlatformError, match=complaint):
        table("swap_curve", content, series=series)


@pytest.mark.parametrize("mark", [".", "ND", "#N/A N/A", "#N/A", "null", "NULL", "-", "..", "N.A.", "n/a", "NaN"])
def test_a_mark_for_no_value_takes_nothing_else_with_it(mark):
    assert values(table("swap_curve", f"Date,1Y,2Y\n{DAY},{mark},4\n", series="NZ")) == {"NZ 2Y": 4}
    (batch,) = read(RBA, as_csv(rba_fx(nzd=mark)))
    assert (batch.rejects.height, len(rates(batch))) == (0, 3)


def test_a_slip_in_a_wide_table_is_still_a_reject():
    (batch,) = table("swap_curve", f"Date,1Y,2Y\n{DAY},3..1,4\n", series="NZ").batches
    assert batch.rejects["error_code"].to_list() == ["PROVIDER_BAD_RATE", "CURVE_INCOMPLETE"]


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize(
    "note",
    [
        "Source: RBNZ",
        "* provisional",
        "Indicative only",
        "Source: RBNZ, Bloomberg",
        "Source: desk, 20/11/2026",
        "Notes:\n(1) As at 3 pm",
    ],
)
@pytest.mark.parametrize("rows", [f"Date,NZD/USD,NZD/AUD\n{DAY},0.5,", f"pair,date,rate\nNZD/USD,{DAY},0.5"])
def test_a_footnote_is_not_a_row(rows, note, end):
    publication = table("fx_spot", f"{rows}\n{note}{end}")
    assert values(publication) == {"NZD USD": 0.5}
    assert publication.notes == ["Did not read the notes under the table, from line 3 on."]


def test_outrights_are_not_taken_for_points():
    (batch,) = table("fx_forward", f"Date,Pair,1M,1Y\n{DAY},NZD/USD,0.551,0.5564\n{DAY},AUD/USD,0.6,7\n").batches
    assert (batch.rows["base_currency"].to_list(), batch.rejects["location"][0]) == (["AUD"] * 2, "line 2, column 1M")
    assert "like an outright" in batch.rejects["reason"][0]


def test_a_last_number_that_has_lost_its_places_is_rejected():
    rows = "Date,NZD/AUD\n" + "".join(f"2026-11-{day},0.8251\n" for day in range(16, 20)) + f"{DAY},0.8"
    assert [table("fx_spot", rows + end).batches[0].rows.height for end in ("", "\n", "251")] == [4, 5, 5]


@pytest.mark.parametrize(("start", "rest"), [("2026-11-2", "0"), ("20/11/20", "26"), ("20 Nov 20", "26")])
def test_an_only_row_is_rejected_if_its_date_could_go_on(start, rest):
    batches = [table("fx_spot", f"pair,rate,date\nNZD/USD,0.5449,{start}{end}").batches[0] for end in ("", "\n", rest)]
    assert [batch.rows.height for batch in batches] == [0, 1, 1]
    assert "may be cut short" in batches[0].rejects["reason"][0]


def test_a_row_that_is_cut_short_is_never_taken_for_a_footnote():
    whole = "region,country,period,index\nBay of Plenty,NZ,2026-Q1,100\nHawkes Bay,NZ,2026-Q1,100"
    for cut in range(whole.index("Hawkes") + 1, whole.rindex(",") + 1):
        (batch,) = table("property_indices", whole[:cut]).batches
        assert (batch.rows.height, batch.rejects.height) == (1, 1)


@pytest.mark.parametrize(
    "quarter",
    [
        "2026-01-01",
        "1 Jan 2026",
        "2026-03-01",
        "Mar-26",
        "March Quarter 2026",
        "Mar qtr 2026",
        "March 2026 quarter",
        "1Q26",
        "Q1-26",
    ],
)
def test_a_quarter_however_it_is_written(quarter):
    (batch,) = table("property_indices", f"country,period,index\nNZ,{quarter},100\n").batches
    assert batch.rows["index_period"].to_list() == ["2026-Q1"]


def test_january_of_a_monthly_index_is_not_a_quarter():
    (batch,) = table("property_indices", "country,period,index\nNZ,2026-01-01,100\nNZ,2026-02-01,101\n").batches
    assert (batch.rows.height, batch.rejects.height) == (0, 2)


def test_a_file_that_is_far_too_wide_is_refused_from_its_first_lines(monkeypatch):
    monkeypatch.setattr("brp.files.grids._split", None)
    with pytest.raises(PlatformError, match="FILE_TOO_LARGE: the table has 5,001 columns"):
        table("fx_spot", f"Date{',NZD/USD' * 5000}\n" + f"{DAY}{',0.5' * 5000}\n" * 20)


def test_ore_s_index_names_and_outrights():
    keys = {
        "IR_SWAP/RATE/AUD/AUD-BBSW-3M/1D/3M/2Y": "0.04",
        "IR_SWAP/RATE/AUD/AUD-BBSY-3M/1D/3M/2Y": "0.05",
        "IR_SWAP/RATE/AUD/AONIA/0D/1D/1Y": "0.03",
        "FX/RATE/AUD/USD": "0.62845805",
        "FXFWD/PRICE/AUD/USD/3M": "0.62883526",
        "FXFWD/PRICE/NZD/USD/3M": "0.55",
    }
    _, forwards, swaps, ois = read(ORE, "".join(f"20261120 {key} {value}\n" for key, value in keys.items()))
    assert forwards.rows["forward_points", "outright_rate"].rows() == [(Decimal("3.7721"), Decimal("0.62883526"))]
    assert "needs its pair's spot" in forwards.rejects["reason"].item()
    assert (swaps.rows["rate"].to_list(), ois.rows["curve_name", "rate"].rows()) == ([4], [("AUD_OIS", 3)])
