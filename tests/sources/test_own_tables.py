from datetime import UTC, date, datetime
from decimal import ROUND_HALF_EVEN, Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp.core.errors import PlatformError
from brp.sources.request import LoadRequest
from tests.fixtures.driver import FX_HEADER
from tests.fixtures.files import rates, read, resolve, workbook

CLEAN = f"{FX_HEADER}\nNZD,USD,0.5448,2026-11-20\nNZD,KRW,1234.5,2026-11-19\n"


def table(content, **options):
    request = LoadRequest(source="table", files=["any"], dataset="fx_spot", provider="desk", **options)
    (batch,) = read(resolve(request, {}), content)
    return batch


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|").replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.lower(),
        CLEAN.upper().replace("_", " "),
        CLEAN.replace(",", " , ").replace("\n", "\r\n\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"Trésorerie, novembre\n,,,\n{CLEAN},,,\n".encode("cp1252"),
        f"sep=,\n{CLEAN}",
        CLEAN.rstrip(),
        CLEAN + CLEAN,
        CLEAN.replace("1234.5", '"1,234.50"'),
        CLEAN.replace("2026-11-20", "20/11/2026").replace("2026-11-19", "19/11/26"),
        CLEAN.replace("2026-11-20", "11/20/2026").replace("2026-11-19", "11/19/2026"),
        CLEAN.replace("2026-11-20", '"Fri, 20 Nov 2026"').replace("2026-11-19", "November 19th 2026"),
        "Date,Note,Pair,Rate\n20261120,x,NZD/USD,5.448e-1\n19-Nov-26,,nzdkrw,1234.5\n",
        workbook(
            Cover=[["Rates"]],
            Rates=[
                ["Treasury"],
                [],
                [None, *FX_HEADER.split(",")],
                [None, "NZD", "USD", (0.5448, "0.00"), date(2026, 11, 20)],
                [None, "NZD", "KRW", "1234.5", "2026-11-19"],
            ],
        ),
    ],
    ids=range(18),
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(content):
    batch = table(content)
    assert rates(batch) == {"NZD/USD 2026-11-20": "0.5448", "NZD/KRW 2026-11-19": "1234.5"}
    assert batch.rejects.is_empty()


@pytest.mark.parametrize(
    ("row", "option", "settled", "valid_at", "rate"),
    [
        ("NZD,USD,0.5,02/03/2026", "--day-first", {"day_first": True}, datetime(2026, 3, 2, tzinfo=UTC), "0.5"),
        ("NZD,USD,0.5,02/03/2026", "--month-first", {"day_first": False}, datetime(2026, 2, 3, tzinfo=UTC), "0.5"),
        (
            "NZD,USD,0.5,2026-11-20 2:30 pm",
            "--timezone",
            {"timezone": "pacific/auckland"},
            datetime(2026, 11, 20, 1, 30, tzinfo=UTC),
            "0.5",
        ),
        (
            'NZD,KRW,"1,234",2026-11-20',
            "--decimal-mark",
            {"decimal_mark": "point"},
            datetime(2026, 11, 20, tzinfo=UTC),
            "1234",
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(row, option, settled, valid_at, rate):
    with pytest.raises(PlatformError, match=f"FILE_AMBIGUOUS.*{option}"):
        table(f"{FX_HEADER}\n{row}\n")
    assert table(f"{FX_HEADER}\n{row}\n", **settled).rows.select("valid_at", "mid_rate").rows() == [
        (valid_at, Decimal(rate))
    ]


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("NZD,,0.5,2026-11-20", "PROVIDER_FIELD_MISSING"),
        ("NZD,EUR,,2026-11-20", "PROVIDER_FIELD_MISSING"),
        ("NZD,EUR,0.5,", "PROVIDER_FIELD_MISSING"),
        ("NZD,NZD,1,2026-11-20", "PROVIDER_BAD_CCY_PAIR"),
        ("NZ$,EUR,0.5,2026-11-20", "PROVIDER_INVALID_ISO"),
        ("NZD,XXX,0.5,2026-11-20", "PROVIDER_UNSUPPORTED_CCY"),
        ("NZD,EUR,0.5,2026-02-30", "PROVIDER_BAD_TIMESTAMP"),
        ("NZD,EUR,0.5,2026-11-23T18:05:01Z", "PROVIDER_BAD_TIMESTAMP"),
        ("NZD,EUR,0.5,2026-04-05 02:30", "PROVIDER_BAD_TIMESTAMP"),
        ("NZD,EUR,NaN,2026-11-20", "PROVIDER_BAD_RATE"),
        ("NZD,EUR,inf,2026-11-20", "PROVIDER_BAD_RATE"),
        ("NZD,EUR,1e10,2026-11-20", "PROVIDER_BAD_RATE"),
        ("NZD,EUR,0,2026-11-20", "PROVIDER_NON_POSITIVE_RATE"),
        ("NZD,EUR,-0.5,2026-11-20", "PROVIDER_NON_POSITIVE_RATE"),
        ("NZD,EUR,0.000000004,2026-11-20", "PROVIDER_NON_POSITIVE_RATE"),
        ("NZD,EUR,0,49,2026-11-20", "PROVIDER_BAD_ROW"),
    ],
)
def test_a_bad_row_is_kept_with_its_code_line_and_text_and_the_others_load(row, code):
    batch = table(f"{CLEAN}\n{row}\n", timezone="Pacific/Auckland")
    assert batch.rows.height == 2
    assert batch.rejects.select("error_code", "location", "raw_row").rows() == [(code, "line 5", row)]


def test_rows_that_disagree_are_both_rejected():
    batch = table(f"{CLEAN}NZD,USD,0.5449,2026-11-20\n")
    assert list(rates(batch)) == ["NZD/KRW 2026-11-19"]
    assert batch.rejects["error_code"].to_list() == ["PROVIDER_CONFLICTING_ROWS"] * 2


@pytest.mark.parametrize(
    ("row", "rejected"),
    [
        ("USD,NZD,0.5448,2026-11-20", 2),
        ("USD,NZD,2.2,2026-11-20", 2),
        ("USD,NZD,1.84,2026-11-20", 0),
        ("USD,NZD,2.2,2026-10-20", 0),
        ("USD,KRW,1450,2026-11-20", 0),
    ],
)
def test_a_pair_and_its_inverse_that_disagree_are_both_rejected(row, rejected):
    batch = table(f"{CLEAN}{row}\n")
    assert batch.rejects["error_code"].to_list() == ["PROVIDER_CONFLICTING_ROWS"] * rejected
    assert batch.rows.height == 3 - rejected


def test_the_mid_is_halfway_unless_given_and_must_lie_between_the_sides():
    rows = ["NZDUSD,,0.6000,0.6003", "NZDEUR,0.5,0.51,0.52", "NZDGBP,,0.42,0.41"]
    batch = table("pair,mid,bid,ask,date\n" + "".join(f"{row},2026-11-20\n" for row in rows))
    assert rates(batch) == {"NZD/USD 2026-11-20": "0.60015"}
    assert batch.rejects["error_code"].to_list() == ["PROVIDER_BAD_RATE"] * 2


@given(st.lists(st.decimals("0.0001", "999999", places=11), min_size=1, max_size=20), st.booleans())
def test_a_rate_is_rounded_once_half_to_even(numbers, on_a_tie):
    if on_a_tie:
        numbers = [number.quantize(Decimal("1e-8")) + Decimal("5e-9") for number in numbers]
    rows = "".join(f"NZD,USD,{number:f},2026-10-{day:02}\n" for day, number in enumerate(numbers, 1))
    expected = [number.quantize(Decimal("1e-8"), ROUND_HALF_EVEN) for number in numbers]
    assert table(f"{FX_HEADER}\n{rows}").rows["mid_rate"].to_list() == expected


cells = st.sampled_from(["NZD", "usd", "EUR", "", "0.5", "-1", "x", "2026-11-20", "2026-11-19", "2099-01-01"])


@given(st.lists(st.tuples(*[cells] * 4).filter(any) | st.just(("NZD", "USD", "0.5", "2026-11-20")), max_size=30))
def test_every_row_is_accounted_for(rows):
    batch = table("\n".join([FX_HEADER, *map(",".join, rows), ""]))
    assert batch.rows.height + batch.rejects.height + batch.repeated + batch.skipped == len(rows)


@pytest.mark.parametrize(("other", "loaded"), [("1.234,5", {"19036", "1234.5"}), ("1234,5", {"1234.5"})])
def test_a_point_among_decimal_commas_separates_thousands_only_if_another_cell_shows_it(other, loaded):
    batch = table(f"pair;mid;date\nAUDVND;19.036;2026-11-20\nNZDKRW;{other};2026-11-20\n")
    assert set(rates(batch).values()) == loaded


@pytest.mark.parametrize("number", ["9,927.25", "9,927", "0,49"])
def test_a_number_split_by_its_comma_is_rejected_even_if_it_spills_into_an_empty_column(number):
    batch = table(f"Pair,Date,Rate,Note\nNZD/USD,2026-11-23,0.5448,,\nNZD/IDR,2026-11-23,{number},\n")
    assert (list(rates(batch)), batch.rejects["error_code"].to_list()) == (["NZD/USD 2026-11-23"], ["PROVIDER_BAD_ROW"])


@pytest.mark.parametrize("heading", ["unit", "Units", "Per"])
def test_a_unit_column_scales_the_rate(heading):
    assert rates(table(f"Pair,Date,Rate,{heading}\nJPY/NZD,2026-11-23,1.15,100\n")) == {"JPY/NZD 2026-11-23": "0.0115"}


@pytest.mark.parametrize("header", ["Pair,Date,Rate,Mid", "Pair,Date,Rate,Timestamp"])
def test_two_headings_for_one_field_are_ambiguous(header):
    with pytest.raises(PlatformError, match=r"FILE_AMBIGUOUS.*could each be"):
        table(f"{header}\nNZD/USD,2026-11-23,0.5,0.6\n")
