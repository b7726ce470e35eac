import os
import time
from datetime import date
from io import BytesIO

import fastexcel
import pytest
import xlwt

from brp.core.errors import PlatformError
from brp.core.vocabulary import canonical_tenor
from brp.sources.bis import BIS
from brp.sources.bkbm_days import nz_open_days
from brp.sources.mapping import read_mappings
from brp.sources.ore import ORE
from brp.sources.request import LoadRequest
from brp.sources.reserve_banks import RBA, RBNZ
from tests.fixtures.files import as_csv, rbnz_b2, read, resolve, workbook, zipped

SWAPS = "jurisdiction,tenor,rate_date,rate\n"


def values(batches):
    found = {}
    for batch in batches:
        dataset = batch.dataset
        for *series, day, value in batch.rows.select(*dataset.series, "rate_date", dataset.values[0]).rows():
            found[" ".join([*series, str(day)]).replace(" ALL", "")] = f"{value.normalize():f}"
    return found


def table(content, dataset="swap_curve"):
    return read(resolve(LoadRequest(source="table", files=["any"], dataset=dataset, provider="desk"), {}), content)


def codes(batches):
    return sorted(code for batch in batches for code in batch.rejects["error_code"])


@pytest.mark.parametrize(
    ("tenor", "spellings"),
    [
        ("1Y", ["12M", "1y", "1 year", "12 months", "1-Yr", "01Y"]),
        ("18M", ["1.5Y", "1Y6M", "18 mths"]),
        ("3M", ["90 days", "3-month", "0.25y"]),
        ("ON", ["o/n", "Overnight", "1D"]),
        (None, ["", "Y", "3", "-3M", "0M", "1.1Y", "3MM"]),
    ],
)
def test_tenors(tenor, spellings):
    assert {canonical_tenor(text) for text in spellings} == {tenor}


@pytest.mark.parametrize("ending", ["N", "NZZV"])
def test_rbnz_b2_in_old_and_current_ids(ending):
    ids = ["INM.DP1.N", f"INM.DB03.{ending}", "INM.DS02.NZZC", "INM.DS15.NZZC", "INM.DS61.NZZC", "INM.DG105.NZZC"]
    batches = read(RBNZ, rbnz_b2(ids, [date(2020, 9, 9), 0.25, 0.3, 0, 0.7, 48, -0.04]))
    assert values(batches) == {
        "RBNZ_OCR ON 2020-09-09": "0.25",
        "NZ_BANK_BILL 3M 2020-09-09": "0.3",
        "NZ 2Y 2020-09-09": "0",
        "NZ 5Y 2020-09-09": "-0.04",
    }
    assert sum(batch.skipped for batch in batches) == 2


def test_rbnz_b2_monthly_is_refused():
    with pytest.raises(PlatformError, match="FILE_NOT_DAILY"):
        read(RBNZ, rbnz_b2(["INM.MB03.N"], [date(2020, 9, 30), 0.3]))


def test_rba_f1():
    rows = [["Units", *["Per cent"] * 4], ["Series ID", "FIRMMCRTD", "FIRMMBAB30D", "FIRMMOIS1D", "FIRMMOIS3D"]]
    assert values(read(RBA, as_csv([*rows, ["30-Mar-2022", 0.1, -0.045, 0.06, 0.2]]))) == {
        "RBA_OCR ON 2022-03-30": "0.1",
        "AU_BANK_BILL 1M 2022-03-30": "-0.045",
        "AUD_OIS 3M 2022-03-30": "0.2",
    }


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
def test_ore_has_fractions_and_switches_index_after_three_years(separator):
    keys = {
        "IR_SWAP/RATE/AUD/2D/3M/3Y": 0.03,
        "IR_SWAP/RATE/AUD/2D/6M/3Y": 0.09,
        "IR_SWAP/RATE/AUD/2D/3M/4Y": 0.09,
        "IR_SWAP/RATE/AUD/2D/6M/4Y": 0.0412345678951,
        "IR_SWAP/RATE/AUD/2D/1D/12M": -0.001,
        "IR_SWAP/RATE/USD/2D/3M/4Y": 0.09,
        "FXFWD/RATE/AUD/USD/3M": 3.5,
        "FXFWD/RATE/USD/MXN/3M": 0.27,
        "AUD-BBSW-3M": 0.04203,
    }
    batches = read(
        ORE, as_csv([["# date", "key", "value"], *(["20250210", *item] for item in keys.items())], separator)
    )
    expected = {"AU 3Y": "3", "AU 4Y": "4.12345679", "AUD_OIS 1Y": "-0.1", "AUD USD 3M": "3.5", "BBSW 3M": "4.203"}
    assert values(batches) == {f"{name} 2025-02-10": rate for name, rate in expected.items()}
    assert sum(batch.skipped for batch in batches) == 4


BIS_CODES = "REF_AREA,VALUE,Value,UNIT_MEASURE,2023-Q2,2023-Q3\n" + "".join(
    f"{area},{kind},x,{unit},,{value}\n"
    for area, kind, unit, value in [
        ("NZ", "N", 628, 233.1982),
        ("NZ", "R", 628, 1),
        ("NZ", "N", 771, 2),
        ("US", "N", 628, 3),
    ]
)
BIS_LABELS = (
    'Dataset,"Selected series"\n\nFrequency,Reference area,Value,Unit of measure,Time Period,2023-Q3\n'
    'Q:Quarterly,NZ:New Zealand,N:Nominal,"628:Index, 2010 = 100",Q:NZ:N:628,233.1982\n'
    'Q:Quarterly,NZ:New Zealand,R:Real,"628:Index, 2010 = 100",Q:NZ:R:628,1\n'
)


@pytest.mark.parametrize("content", [BIS_CODES, BIS_LABELS, zipped(prices=BIS_CODES)], ids=["codes", "labels", "zip"])
def test_bis_gives_only_the_nominal_index(content):
    assert values(read(BIS, content)) == {"NZ 2023-09-30": "233.1982"}


@pytest.mark.parametrize(
    ("source", "content"), [(ORE, SWAPS), (ORE, "<html>"), (BIS, SWAPS), (BIS, "Area,2023-Q3\nNZ,1\n")]
)
def test_another_file_is_not_taken_for_ore_or_bis(source, content):
    with pytest.raises(PlatformError, match="FILE_UNRECOGNISED"):
        read(source, content)


def old_workbook():
    book, file = xlwt.Workbook(), BytesIO()
    sheet = book.add_sheet("Swaps")
    for column, (heading, cell) in enumerate(
        zip(SWAPS.strip().split(","), ["NZ", "2Y", "2026-11-20", 0.0315], strict=True)
    ):
        sheet.write(1, column + 1, heading)
        sheet.write(2, column + 1, cell, xlwt.easyxf(num_format_str="0.00%"))
    book.save(file)
    return file.getvalue()


def sheet_with(cell):
    return workbook(Swaps=[[], [None, *SWAPS.strip().split(",")], [None, "NZ", "2Y", date(2026, 11, 20), cell]])


@pytest.mark.parametrize(
    "content",
    [
        SWAPS + "new zealand,24 months,20/11/2026,3.15%\n",
        SWAPS + "NZD,2y,2026-11-20 17:00,3.15\n",
        "Jurisdiction;Tenor months;Curve date;Rate pct\nnz;24;20.11.2026;3,15 %\n",
        sheet_with(3.15),
        sheet_with((0.0315, "0.00%")),
        sheet_with((3.15, '0.00"%"')),
        old_workbook(),
    ],
    ids=["words", "time", "mirror", "number", "per cent format", "decorated", "xls"],
)
def test_a_curve_as_people_save_it(content):
    assert values(table(content)) == {"NZ 2Y 2026-11-20": "3.15"}


@pytest.mark.parametrize(
    ("unit", "text"), [("percent", "3.15"), ("fraction", "0.0315"), ("basis_points", "315"), ("fraction", "3.15%")]
)
def test_a_mapping_states_its_unit(unit, text):
    entry = '[v]\ndataset = "swap_curve"\nacross = "tenor"\n'
    entry += 'constants = {jurisdiction = "NZ"}\ncolumns = {rate_date = "Day"}\n'
    with pytest.raises(PlatformError, match=r"MAPPING_INVALID.*rate_unit"):
        read_mappings(entry).require_sound()
    source = resolve(LoadRequest(source="v"), read_mappings(f'{entry}rate_unit = "{unit}"'))
    assert values(read(source, f"Day,2Y,15Y\n2026-11-20,{text},{text}\n")) == {"NZ 2Y 2026-11-20": "3.15"}


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("NZ,2Y,2026-11-20,abc", "PROVIDER_BAD_RATE"),
        ("NZ,2Y,2026-11-20,315", "PROVIDER_BAD_RATE"),
        ("NZ,2Y,2026-11-20,", "PROVIDER_FIELD_MISSING"),
        ("NZ,2X,2026-11-20,3", "PROVIDER_BAD_TENOR"),
        ("NX,2Y,2026-11-20,3", "PROVIDER_BAD_SERIES"),
        ("NZ,2Y,2026-11-2O,3", "PROVIDER_BAD_TIMESTAMP"),
    ],
)
def test_a_curve_with_a_rejected_point_is_left_out_for_that_date_alone(row, code):
    whole = ["NZ,1Y,2026-11-19,3", "NZ,2Y,2026-11-19,3", "AU,2Y,2026-11-20,3"]
    batches = table(SWAPS + "\n".join([*whole, "NZ,1Y,2026-11-20,3", row, ""]))
    assert set(values(batches)) == {"NZ 1Y 2026-11-19", "NZ 2Y 2026-11-19", "AU 2Y 2026-11-20"}
    assert codes(batches) == ["CURVE_INCOMPLETE", code]


def test_a_bad_point_that_is_out_of_scope_or_a_footer_spoils_nothing():
    batches = table(f"{SWAPS}NZ,1Y,2026-11-20,-0.5\nNZ,15Y,2026-11-20,abc\nSource: our desk,,,\n")
    assert (values(batches), batches[0].skipped) == ({"NZ 1Y 2026-11-20": "-0.5"}, 1)


def test_12m_and_1y_are_one_point():
    assert codes(table(f"{SWAPS}NZ,1Y,2026-11-20,3\nNZ,12M,2026-11-20,4\n")) == ["PROVIDER_CONFLICTING_ROWS"] * 2


def test_benchmarks_have_known_names_and_tenors():
    rows = ["rbnz ocr,,2026-11-20,2.25", "RBA_OCR,3M,2026-11-20,3", "LIBOR,3M,2026-11-20,3", "BBSW,12M,2026-11-20,3"]
    batches = table("\n".join(["rate_name,tenor,rate_date,rate", *rows, ""]), "benchmark_rates")
    assert values(batches) == {"RBNZ_OCR ON 2026-11-20": "2.25"}
    assert (codes(batches), batches[0].skipped) == (["PROVIDER_BAD_SERIES", "PROVIDER_BAD_TENOR"], 1)


def test_a_quarter_however_it_is_written():
    periods = ["2023-Q3", "2023q3", "Q3 2023", "Sep-2023", "30/09/2023", "2023-08-31", "2023-Q5", "2026-Q4"]
    batches = table(
        "jurisdiction,index_period,index_value\n" + "".join(f"NZ,{p},100\n" for p in periods), "property_indices"
    )
    assert (values(batches), codes(batches)) == ({"NZ 2023-09-30": "100"}, ["PROVIDER_BAD_TIMESTAMP"] * 3)


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        (
            RBA,
            "rba/f01d_2024-03.xls",
            {
                "RBA_OCR ON 2024-02-29": "4.35",
                "AU_BANK_BILL 3M 2024-02-29": "4.335",
                "AU_BANK_BILL 1M 2022-03-30": "-0.045",
            },
        ),
        (RBA, "rba/f1-data_2019-03.csv", {"AUD_OIS 3M 2019-03-07": "1.47"}),
        (
            RBNZ,
            "rbnz/hb2-daily_2025-07-25.xlsx",
            {"RBNZ_OCR ON 2025-07-25": "3.25", "NZ_BANK_BILL 3M 2025-07-24": "3.19"},
        ),
        (
            ORE,
            "ore/ore-marketdata_2025-02-10.csv",
            {
                "AU 10Y 2025-02-10": "4.356654",
                "AUD USD 2025-02-10": "0.62845805",
                "AUD USD 3M 2025-02-10": "3.77208896",
            },
        ),
        (ORE, "ore/ore-fixings_2025-02.csv", {"BBSW 3M 2025-02-10": "4.203"}),
        (BIS, "bis/bis-WS_SPP_csv_col_2025-02.csv", {"NZ 2023-09-30": "233.1982", "AU 2023-09-30": "180.8997"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_files(real_files, source, name, expected):
    batches = read(source, (real_files / name).read_bytes())
    found = values(batches)
    assert ({key: found.get(key) for key in expected}, codes(batches)) == (expected, [])


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Pacific/Kiritimati"])
def test_the_calendar_has_exactly_the_days_of_rbnz_s_workbook(real_files, zone):
    sheet = fastexcel.read_excel(real_files / "rbnz/hb2-daily_2025-07-25.xlsx").load_sheet("Data", header_row=4)
    published = sheet.to_polars().to_series().dt.date().to_list()
    os.environ["TZ"] = zone
    time.tzset()
    try:
        assert (nz_open_days(date(2018, 1, 3), date(2025, 7, 25)), len(published)) == (published, 1893)
    finally:
        del os.environ["TZ"]
        time.tzset()


def test_a_point_with_a_mistyped_date_spoils_the_curve_that_lacks_it():
    rows = "NZ,1Y,2026-11-20,3.1\nNZ,2Y,2062-11-20,3.2\nNZ,1Y,2026-11-19,3\nNZ,2Y,2026-11-19,3\n"
    batches = table(SWAPS + rows)
    assert (sorted(values(batches)), codes(batches)) == (
        ["NZ 1Y 2026-11-19", "NZ 2Y 2026-11-19"],
        ["CURVE_INCOMPLETE", "PROVIDER_BAD_TIMESTAMP"],
    )


@pytest.mark.parametrize(
    ("content", "rate"),
    [
        ("jurisdiction,tenor,date,rate,unit\nNZ,1Y,2026-11-20,25,bps\n", "0.25"),
        ("jurisdiction,tenor,date,rate,Units\nNZ,1Y,2026-11-20,0.0315,Fraction\n", "3.15"),
        ("jurisdiction,tenor,date,rate,unit\nNZ,1Y,2026-11-20,3.15,% p.a.\n", "3.15"),
        ("jurisdiction,tenor,date,rate,unit\nNZ,1Y,2026-11-20,3.15,pips\n", None),
        (SWAPS + "NZ,1Y,2026-11-20,\N{MINUS SIGN}0.05\n", "-0.05"),
        (SWAPS + "NZ,1Y,2026-11-20,(0.05)\n", "-0.05"),
        ("Country,tenor_months,Date,Rate\nNZ,12.0,2026-11-20,3\n", "3"),
        ("Currency,tenor,tenor_months,Date,Rate\nNZD,1Y,24,2026-11-20,3\n", None),
    ],
)
def test_a_swap_point_as_people_write_it(content, rate):
    assert values(table(content)).get("NZ 1Y 2026-11-20") == rate


def test_a_place_is_never_taken_for_the_whole_country():
    content = "Country,{},Quarter,Index\nNZ,Auckland,2026-06,3412\n"
    assert values(table(content.format("City"), "property_indices")) == {"NZ Auckland 2026-06-30": "3412"}
    with pytest.raises(PlatformError, match="FILE_AMBIGUOUS: the column Town"):
        table(content.format("Town"), "property_indices")


def test_a_cell_of_words_does_not_make_the_file_s_numbers_ambiguous():
    batches = table(SWAPS + "NZ,1Y,2026-11-20,3.125\nAU,1Y,2026-11-20,to come\n")
    assert (values(batches), codes(batches)) == ({"NZ 1Y 2026-11-20": "3.125"}, ["PROVIDER_BAD_RATE"])
