"""Every number in a file is stored or named, and no row is read by a guess."""

import gzip
import json
from datetime import UTC, date, datetime

import pytest

from brp.core.calendars import Calendar
from brp.core.errors import PlatformError
from brp.files.row_shapes import is_cut_short
from tests.fixtures.files import by_mapping, workbook

FX = "dataset = 'fx_spot'\n"
WIDE = "Date,NZD/USD,NZD/AUD,NZD/CAD\n"


def read(keys, content):
    """Give a file's rates by date and pair, the reasons for its rejects, and its notes."""
    publication = by_mapping(keys if "dataset" in keys or "preset" in keys else FX + keys, content)
    (batch,) = publication.batches
    rows = batch.rows.select("rate_date", "base_currency", "quote_currency", "mid_rate").rows()
    rates = {f"{day:%d} {base}/{quote}": float(rate) for day, base, quote, rate in rows}
    return rates, batch.rejects["reason"].to_list(), " ".join(publication.notes)


def refusal(keys, content):
    with pytest.raises(PlatformError) as raised:
        by_mapping(keys, content)
    return f"{raised.value.code.name}: {raised.value.cause}"


def test_a_sheet_whose_column_is_headed_otherwise_is_named():
    sheets = {"new": [["Date", "TALA/USD"], ["2026-11-20", 0.36]], "old": [["Date", "US/TALA"], ["2026-11-19", 0.35]]}
    rates, _, notes = read(
        "across = 'pair'\ncolumns = { date = 'Date' }\naliases = { 'TALA/USD' = 'WST/USD' }", workbook(**sheets)
    )
    assert (rates, notes) == ({"20 WST/USD": 0.36}, "Did not read 1 number in these columns of sheet old: US/TALA")


@pytest.mark.parametrize(
    ("keys", "content", "named"),
    [
        ("", "Today\nUSD,0.5448\n\npair,date,rate\nNZD/AUD,2026-11-20,0.87\n", "above the table: USD 0.5448"),
        (
            "columns = { pair = 'p', date = 'd', value = 'close' }",
            "p,d,open,close\nNZD/AUD,2026-11-20,0.86,0.87\n",
            "columns: open",
        ),
        ("", "pair,date,rate,,\nNZD/AUD,2026-11-20,0.87,,\n", ""),
        (
            "records = 'fx'",
            json.dumps({"fx": [{"pair": "NZD/AUD", "date": "2026-11-20", "rate": 0.87}], "metals": [{"XAU": 7100.25}]}),
            "paths: metals.XAU",
        ),
    ],
)
def test_numbers_outside_what_was_read_are_named(keys, content, named):
    rates, _, notes = read(keys, content)
    assert (rates, notes.endswith(named), bool(notes)) == ({"20 NZD/AUD": 0.87}, True, bool(named)), notes


def test_a_row_that_lacks_a_cell_is_rejected_unless_the_file_plainly_drops_its_empty_last_cells():
    rates, reasons, _ = read("", WIDE + "2026-11-20,0.5448,0.87,0.79\n2026-11-23,0.5448,0.79\n")
    assert (len(rates), {reason[:23] for reason in reasons}) == (3, {"the row has fewer cells"})
    rates, reasons, _ = read("", WIDE + "2026-11-18,0.54\n2026-11-19,0.54,0.87\n2026-11-20,0.54,,0.79\n")
    assert (len(rates), reasons) == (5, [])
    rates, reasons, _ = read("", WIDE + "2026-11-19,0.5448,0.87,0.79\n2026-11-20,0.5448,0.78\n2026-11-23,0.5448,0.79\n")
    assert (len(rates), len(reasons)) == (3, 4)


def test_a_blank_month_or_year_comes_from_above_until_the_dates_turn_over():
    keys = "columns = { year = 'Year', month = 'Month', day = 'Day', value = 'USD' }\nconstants = { pair = 'USD/SGD' }"
    rows = "Year,Month,Day,USD\n2025,Oct,29,1.28\n,Nov,,\n"
    rows += ",,3,1.31\n,,14,1.3\n,,28,1.3\n,,1,1.29\n,Dec,31,1.27\n,Jan,2,1.26\n"
    (batch,) = by_mapping(FX + keys, rows).batches
    assert ([f"{day:%m-%d}" for day in batch.rows["rate_date"]], batch.rejects.height) == (
        ["10-29", "11-03", "11-14", "11-28", "12-31"],
        2,
    )


@pytest.mark.parametrize(
    ("keys", "content", "other"),
    [
        (FX, "pair,tenor,date,rate\nNZD/USD,SP,2026-11-20,0.58\nNZD/USD,1Y,2026-11-23,0.59\n", "fx_forward"),
        (FX, "pair,type,date,rate\nNZD/USD,Outright forward,2026-11-20,0.58\n", "fx_forward"),
        (
            "dataset = 'swap_curve'\nrate_unit = 'percent'",
            "currency,curve_name,tenor,date,rate\nNZD,NZD_OIS,1Y,2026-11-20,3\n",
            "ois_curve",
        ),
    ],
)
def test_a_column_that_says_that_the_rows_are_of_another_dataset_refuses_the_file(keys, content, other):
    assert f"that row is of {other}" in refusal(keys, content)


def test_ticks_with_a_tenor_are_refused_too_and_where_picks_the_spot_rows(brp):
    content = "pair,tenor,time,rate\nNZD/USD,SP,2026-11-20T10:00Z,0.58\nNZD/USD,1Y,2026-11-20T10:00Z,0.59\n"
    assert "fx_forward" in brp("ticks", "replay", brp.file(content)).failed("FILE_AMBIGUOUS").err
    assert read("where = { tenor = 'SP' }\ncolumns = { date = 'time' }", content)[0] == {"20 NZD/USD": 0.58}


def oanda(**quote):
    quote = {"base_currency": "NZD", "quote_currency": "USD"} | quote
    return json.dumps({"meta": {"request_time": "2026-11-23T10:00:00+00:00"}, "quotes": [quote]})


def test_a_rate_is_never_dated_later_than_its_reply_says():
    reply = json.dumps({"timestamp": 1650000000, "date": "2000-01-03", "base": "EUR", "rates": {"NZD": 1.94}})
    assert by_mapping("preset = 'fixer'", reply).batches[0].rows["rate_date"].to_list() == [date(2000, 1, 3)]
    assert read("preset = 'oanda'", oanda(midpoint="0.58", source_date="2026-11-20"))[0] == {"20 NZD/USD": 0.58}


@pytest.mark.parametrize(
    ("keys", "content"),
    [
        (
            "preset = 'oanda'",
            oanda(average_midpoint="0.58", start_time="2026-10-01T00:00:00Z", end_time="2026-10-31T00:00:00Z"),
        ),
        (
            FX,
            "date,NZD/USD\n"
            + "".join(
                f"{day},0.58\n" for day in ("2026-10-26", "2026-11-02", "2026-11-09", "2026-11-16", "2026-11-23")
            ),
        ),
        (FX, "pair,frequency,date,rate\nNZD/USD,Monthly,2026-11-20,0.58\n"),
    ],
)
def test_rates_that_stand_for_longer_than_a_day_are_refused(keys, content):
    assert refusal(keys, content).startswith("FILE_NOT_DAILY")
    assert by_mapping(f"{keys}\ndaily_rates = true", content).batches[0].rows.height


@pytest.mark.parametrize(
    ("above", "last", "is_cut"),
    [
        ("0.5448", "0.62", True),
        ("0,5448", "0,", True),
        ("", "1.", True),
        ("23/11/2026 20/11/2026", "23/11/20", True),
        ("3.15% 3.25%", "3", True),
        ("-84.20 -5.55 3100.00", "-6", True),
        ("0.5448 0.55 0.5461", "0.54", False),
        ("150.25 151.75", "88.45", False),
        ("0.5448", "150.25", False),
        ("", "0.6", False),
        ("treasury", "ecb", False),
    ],
)
def test_a_last_cell_is_cut_if_it_is_shorter_than_all_above_it(above, last, is_cut):
    assert is_cut_short(last, above.split()) is is_cut


CUT = "date,pair,rate\n2026-11-23,NZD/USD,0.5448\n2026-11-23,AUD/USD,0.66"


def test_only_the_last_row_of_an_unended_file_is_doubted_and_not_if_the_file_is_proven_whole(brp):
    rates, (reason,), _ = read("", CUT)
    assert (rates, reason.startswith("the file ends in this row")) == ({"23 NZD/USD": 0.5448}, True)
    assert len(read("", CUT + "\n")[0]) == len(read("", gzip.compress(CUT.encode()))[0]) == 2
    ore = brp.file("2026-11-23 FX/RATE/NZD/USD 0.5448\n2026-11-23 FX/RATE/AUD/USD 0.62")
    assert "1 stored, 1 rejected" in brp("ingest", "ore", ore).succeeded().out


def test_a_download_whose_length_is_stated_is_whole(brp, web):
    web.answers = [CUT]
    brp.set(providers=brp.file(f"[acme]\n{FX}url = '{web.url}'", "providers.toml"))
    assert "2 stored\n" in brp("ingest", "acme").succeeded().out


def test_banners_repeated_headers_and_a_zero_for_no_value_are_no_rejects():
    page = "Our rates\npair,date,rate\nNovember 2026\nNZD/USD,2026-11-{},{}\n"
    assert read("no_value = ['0']", page.format(19, "0.0000") + page.format(20, "0.58"))[:2] == (
        {"20 NZD/USD": 0.58},
        [],
    )


def test_json_in_utf_16_loads():
    reply = json.dumps([{"pair": "NZD/USD", "date": "2026-11-20", "rate": 0.58}])
    assert read("records = '.'", reply.encode("utf-16"))[0] == {"20 NZD/USD": 0.58}


def test_a_title_that_has_one_heading_s_word_is_not_a_statement_s_header(brp):
    statement = brp.file("Details,,Values\nDate,Description,Amount\n2026-11-20,KFC PONSONBY,12.50\n")
    assert brp.row("categorise", statement)["description"] == "KFC PONSONBY"


@pytest.mark.parametrize(
    ("keys", "content", "rates"),
    [
        (
            "across = 'pair'\ncolumns = { date = 'column 1' }",
            "Rates\n,USD/DZD\n2026-11-20,132.5\n",
            {"20 USD/DZD": 132.5},
        ),
        (
            "columns = { date = 'column 1', pair = 'column 2', value = 'column 3' }",
            "2026-11-20,NZDUSD,0.58\n",
            {"20 NZD/USD": 0.58},
        ),
        (
            "fill_down = ['valid_at']",
            "date,pair,rate\n2026-11-20,NZDUSD,0.58\n,AUDUSD,0.66\n",
            {"20 NZD/USD": 0.58, "20 AUD/USD": 0.66},
        ),
        (
            "units = { XAU = 'gram', JPY = 50 }",
            "date,pair,rate\n2026-11-20,XAU/AMD,60871\n2026-11-20,JPY/AMD,125\n",
            {"20 XAU/AMD": 1893299.7362928, "20 JPY/AMD": 2.5},
        ),
        (
            "",
            "date,base,quote,rate\n2026-11-20,Japan Yen,NZ dollar,0.011\n2026-11-20,Euros,Pound Sterling,0.87\n",
            {"20 JPY/NZD": 0.011, "20 EUR/GBP": 0.87},
        ),
        (
            "preset = 'bloomberg_data_license'",
            "SECURITY,DATE,PX_LAST\nNZD CMPN Curncy,2026-11-20,0.58\n",
            {"20 NZD/USD": 0.58},
        ),
    ],
)
def test_a_mapping_can_say_positions_blanks_units_and_names(keys, content, rates):
    assert read(keys, content)[:2] == (rates, [])


@pytest.mark.parametrize(
    ("name", "closed", "open_"),
    [
        ("US", "2026-11-26", "2026-11-27"),
        ("gb-eng", "2026-08-31", "2026-08-03"),
        ("toronto", "2026-08-03", "2026-04-06"),
        ("jp", "2026-11-23", "2026-12-25"),
    ],
)
def test_any_country_has_a_calendar(name, closed, open_):
    assert [Calendar(name).is_open(date.fromisoformat(day)) for day in (closed, open_)] == [False, True]


def test_fred_has_no_gap_on_thanksgiving():
    keys = "preset = 'fred'\nconstants = { pair = 'NZD/USD' }"
    (batch,) = by_mapping(keys, "DATE,VALUE\n2026-11-25,0.58\n", now=datetime(2026, 12, 1, tzinfo=UTC)).batches
    assert batch.rows["next_date"].to_list() == [date(2026, 11, 27)]


def test_the_rba_s_table_f2_gives_government_yields(brp):
    table = "F2\nUnits,Per cent per annum,Per cent per annum\nSeries ID,FCMYGBAG10D,FCMYGBAGID\n20-Nov-2026,4.382,2.1\n"
    assert "FCMYGBAGID" in brp("ingest", "rba", brp.file(table)).succeeded().out
    assert brp.sql("SELECT jurisdiction, tenor, rate FROM market.v_government_yields") == [("AU", "10Y", "4.38200000")]


def vendor(brp, web, keys):
    brp.set(providers=brp.file(f"[acme]\n{keys.replace('URL', web.url)}", "providers.toml"))


def test_a_request_for_each_currency_makes_one_load(brp, web):
    rates = {"USD": 1.72, "GBP": 2.3}
    web.answers = [lambda asked: f"date,rate\n2026-11-20,{rates[asked.query['currency']]}\n"]
    vendor(
        brp,
        web,
        FX + "url = 'URL?currency={currency}'\ncurrencies = ['USD', 'GBP']\nconstants = { pair = '{currency}/NZD' }",
    )
    assert "2 stored" in brp("ingest", "acme").succeeded().out
    assert (brp.rate("GBP/NZD"), len(brp.show("runs"))) == ("2.30000000", 1)


def test_a_promise_of_more_and_then_an_empty_page_is_refused(brp, web):
    page = {"has_more": True, "data": [{"pair": "NZD/USD", "date": "2026-11-20", "rate": 0.58}]}
    web.answers = [lambda asked: page if asked.query["page"] == "1" else {"data": []}]
    vendor(brp, web, FX + "url = 'URL'\nrecords = 'data'\npage_parameter = 'page'")
    brp("ingest", "acme").failed("PAGES_UNREAD")


def test_a_backfill_goes_on_past_a_day_with_no_rates_and_keeps_a_close_on_its_own_day(brp, web):
    def reply(asked):
        if asked.query["on"] != "2026-11-20":
            return {"success": False, "error": {"code": 106, "type": "no_rates_available"}}
        return {
            "timestamp": int(datetime(2026, 11, 21, 0, 0, 3, tzinfo=UTC).timestamp()),
            "base": "NZD",
            "rates": {"USD": 0.58},
        }

    web.answers = [reply]
    vendor(brp, web, "preset = 'fixer'\nurl = 'URL?on={date}'\nrequests_per_minute = 60000")
    brp("ingest", "acme", "--from", "2026-11-16", "--to", "2026-11-20").succeeded()
    assert brp.rate("NZD/USD", "--on", "2026-11-20") == "0.58000000"


def test_a_series_id_that_looks_like_a_key_stays_in_the_stored_original(brp, web):
    web.answers = ["date,IR3TIB01NZM156N\n2026-11-20,0.58\n"]
    keys = "url = 'URL?id=IR3TIB01NZM156N'\ncolumns = { value = 'IR3TIB01NZM156N' }\nconstants = { pair = 'NZD/USD' }"
    vendor(brp, web, FX + keys)
    run_id = brp("ingest", "acme").succeeded().run_id
    brp("original", run_id, "--out", "original.csv").succeeded()
    assert "1 unchanged" in brp("ingest", "acme", "original.csv").succeeded().out


@pytest.mark.parametrize("fault", ["dataset = 'fx_spto'", "dataset = 'fx_spot", "colums = 1"])
def test_one_faulty_mapping_stops_only_its_own_source(brp, fault):
    brp.set(providers=brp.file(f"[bad]\n{fault}\n\n[good]\n{FX}", "providers.toml"))
    file = brp.file("pair,date,rate\nNZD/USD,2026-11-20,0.58\n")
    assert "1 stored" in brp("ingest", "good", file).succeeded().out
    assert "[bad]" in brp("ingest", "bad", file).failed("MAPPING_INVALID").err
    assert brp("doctor").status == 1
