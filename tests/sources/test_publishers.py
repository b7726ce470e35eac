from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from brp.core.errors import PlatformError
from brp.sources.ecb import ECB
from brp.sources.reserve_banks import RBA, RBNZ
from tests.fixtures.files import MONDAY, as_csv, ecb_csv, ecb_xml, rates, rba_fx, read, workbook, zipped

ECB_RATES = {"EUR/USD 2026-11-23": "1.0939", "EUR/NZD 2026-11-23": "2.0079", "EUR/AUD 2026-11-23": "1.6532"}
XML = ecb_xml({"2026-11-23": {"USD": "1.0939", "NZD": "2.0079", "AUD": "1.6532"}})


@pytest.mark.parametrize(
    "content",
    [
        MONDAY,
        XML,
        zipped(history=MONDAY),
        "Date, USD, NZD, AUD, \n23 November 2026, 1.0939, 2.0079, 1.6532, \n",
        "Date,USD,CYP,NZD,AUD,\n2026-11-23,1.0939,N/A,2.0079,1.6532,\n",
        "Reference rates\n\ndate;usd;nzd;aud\n23.11.2026;1,0939;2,0079;1,6532\n;;;\n",
        MONDAY.encode("utf-16"),
        workbook(Rates=[["Date", "USD", "NZD", "AUD"], [date(2026, 11, 23), 1.0939, 2.0079, 1.6532]]),
    ],
    ids=["history", "xml", "zip", "daily", "withdrawn", "resaved", "utf-16", "workbook"],
)
def test_every_form_of_the_ecb_file_gives_the_same_rates(content):
    (batch,) = read(ECB, content)
    assert rates(batch) == ECB_RATES
    assert batch.rejects.is_empty()


def test_a_rate_keeps_its_own_date_and_the_time_of_its_fixing():
    (batch,) = read(ECB, ecb_csv("2022-07-18,1.0131,1.6413,1.4839", "2022-01-18,1.1367,1.6772,1.5805"))
    assert set(batch.rows["valid_at"]) == {
        datetime(2022, 7, 18, 12, 15, tzinfo=UTC),
        datetime(2022, 1, 18, 13, 15, tzinfo=UTC),
    }


def test_a_short_row_is_rejected_since_its_rates_may_have_moved():
    (batch,) = read(ECB, MONDAY + "2026-11-20,1.9968,1.6487\n")
    assert rates(batch) == ECB_RATES
    assert set(batch.rejects["error_code"]) == {"PROVIDER_BAD_ROW"}


@pytest.mark.parametrize(
    "content",
    [
        as_csv(rba_fx()),
        "\ufeff" + as_csv(rba_fx("20/11/2026", label="Publish date")) + "\r\n" * 50,
        as_csv([[*row, *[""] * (9 - len(row))] for row in rba_fx()]),
        workbook(Data=rba_fx(date(2026, 11, 20), date(2026, 11, 20)), Notes=[["Some notes"]]),
    ],
    ids=["plain", "ragged", "padded", "workbook"],
)
def test_the_rba_quotes_units_for_one_australian_dollar(content):
    (batch,) = read(RBA, content)
    quotes = {"USD": "0.6612", "NZD": "1.0719", "XDR": "0.4901", "VND": "19036"}
    assert rates(batch) == {f"AUD/{code} 2026-11-20": rate for code, rate in quotes.items()}
    assert batch.skipped == 1
    assert set(batch.rows["valid_at"]) == {datetime(2026, 11, 20, 5, tzinfo=UTC)}


def b1(frequency="D"):
    data = [
        ["", "TWI", "Exchange rates", "Exchange rates"],
        ["", "17 currency basket", "United States dollar", "Australian dollar"],
        ["Notes"],
        ["Unit", "Index", "NZD/USD", "NZD/AUD"],
        ["Series Id", f"EXRT.{frequency}S41.NZB17", f"EXR.{frequency}S11.D06", f"EXR.{frequency}S11.D01"],
        [date(2026, 11, 20), 66.1, 0.55035, 0.8257],
    ]
    return workbook(Data=data, Definitions=[["Group", "Series", "Series Id", "Unit"], ["a", "b", "EXR.DS11.D06", "c"]])


def test_rbnz_names_each_pair_in_its_unit_row():
    (batch,) = read(RBNZ, b1())
    assert rates(batch) == {"NZD/USD 2026-11-20": "0.55035", "NZD/AUD 2026-11-20": "0.8257"}
    assert batch.skipped == 1


ENTITIES = '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "bbbb"><!ENTITY c "&b;&b;&b;">]><a>&c;</a>'


@pytest.mark.parametrize(
    ("source", "content", "code", "cause"),
    [
        (ECB, "", "FILE_UNRECOGNISED", "empty"),
        (ECB, "<!DOCTYPE html><html><body>Try later</body></html>", "FILE_UNRECOGNISED", "web page"),
        (ECB, '{"error": "forbidden"}', "FILE_UNRECOGNISED", "JSON"),
        (ECB, "<Error><Code>AccessDenied</Code></Error>", "FILE_UNRECOGNISED", "does not hold"),
        (ECB, ENTITIES, "FILE_UNRECOGNISED", "entities"),
        (ECB, XML[:-40], "FILE_DAMAGED", "cut short"),
        (ECB, zipped(history=MONDAY)[:-30], "FILE_DAMAGED", "unpacked"),
        (ECB, zipped(a=MONDAY, b=MONDAY), "FILE_UNRECOGNISED", "2 files"),
        (ECB, "Date,USD,EUR\n2026-11-23,0.54,0.49\n", "FILE_UNRECOGNISED", "no header"),
        (ECB, as_csv(rba_fx()), "FILE_UNRECOGNISED", "no header"),
        (RBA, MONDAY, "FILE_UNRECOGNISED", "Series ID"),
        (RBA, as_csv(rba_fx()).replace("Daily", "Monthly"), "FILE_NOT_DAILY", "monthly"),
        (RBA, b1(), "FILE_UNRECOGNISED", "none of the series"),
        (RBNZ, b1("M"), "FILE_NOT_DAILY", "monthly"),
        (RBNZ, b1()[:2000], "FILE_DAMAGED", "unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_damaged_or_wrong_file_is_refused_by_name(source, content, code, cause):
    with pytest.raises(PlatformError, match=f"{code}.*{cause}"):
        read(source, content)


def test_a_small_zip_that_unpacks_past_the_limit_is_refused():
    with pytest.raises(PlatformError, match=r"FILE_TOO_LARGE.*unpacked"):
        read(ECB, zipped(history=bytes(256 * 2**20 + 1)))


def test_one_far_cell_in_a_workbook_is_refused_before_it_is_allocated():
    with pytest.raises(PlatformError, match="FILE_TOO_LARGE"):
        read(ECB, workbook(Sheet=[["Date", "USD"], *[[]] * 100_000, [*[None] * 1500, 1]]))


@pytest.mark.parametrize(
    ("source", "name", "count", "key", "rate"),
    [
        (ECB, "ecb/eurofxref_2026-11-23.csv", 29, "EUR/NZD 2026-11-23", "2.0079"),
        (ECB, "ecb/eurofxref-daily_2018-06.xml", 32, "EUR/NZD 2018-06-11", "1.6764"),
        (ECB, "ecb/eurofxref-hist-90d_2018-06.xml", 1952, "EUR/NZD 2018-06-11", "1.6764"),
        (RBA, "rba/f11.1-data_2026-05.csv", 15_556, "AUD/NZD 2026-05-11", "1.2169"),
    ],
)
def test_real_files(real_files, source, name, count, key, rate):
    (batch,) = read(source, (real_files / name).read_bytes())
    assert (batch.rows.height, batch.rejects.height, rates(batch)[key]) == (count, 0, rate)


def test_two_vintages_of_the_real_rba_table_agree(real_files):
    old, new = (read(RBA, (real_files / f"rba/f11.1-data_{v}.csv").read_bytes())[0] for v in ("2024-12", "2026-05"))
    assert old.rows.height > 8000
    assert rates(old).items() <= rates(new).items()
    assert Decimal(rates(new)["AUD/USD 2026-05-11"]) == Decimal("0.7231")


@pytest.mark.parametrize(
    ("source", "name"), [(RBA, "rba/f1.1-data_2026-05.csv"), (RBNZ, "rbnz/hb1-monthly_2019-01.xlsx")]
)
def test_real_monthly_averages_are_refused(real_files, source, name):
    with pytest.raises(PlatformError, match="FILE_NOT_DAILY"):
        read(source, (real_files / name).read_bytes())
