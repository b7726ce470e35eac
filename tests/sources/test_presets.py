"""Each preset reads a reply in the layout that its provider documents."""

import json

import pytest

from brp.core.errors import PlatformError
from brp.sources.endpoint import presets
from brp.sources.mapping import read_mappings
from tests.fixtures.files import by_mapping, rates, workbook

NOON = 1795176000
"""This is noon UTC on 2026-11-20."""
DAY, AT = "2026-11-20", "2026-11-20T12:00:00+00:00"
OANDA = {"base_currency": "NZD", "quote_currency": "USD"}


def data_license(program, *lines, options=""):
    fields = "PX_LAST" if program == "gethistory" else "# A remark\nPX_LAST\nLAST_UPDATE_DT"
    head = f"START-OF-FILE\nPROGRAMNAME={program}\n{options}\nSTART-OF-FIELDS\n{fields}\nEND-OF-FIELDS\nSTART-OF-DATA"
    return "\n".join([head, *lines, "END-OF-DATA", "END-OF-FILE"])


REPLIES = [
    ("fixer", {"success": True, "timestamp": NOON, "base": "NZD", "date": DAY, "rates": {"USD": 0.55, "BTC": 1e-6}}),
    ("fixer", {"success": True, "start_date": DAY, "base": "NZD", "rates": {DAY: {"USD": 0.55, "NZD": 1}}}),
    ("openexchangerates", {"license": "x", "timestamp": NOON, "base": "NZD", "rates": {"USD": 0.55, "GGP": 0.4}}),
    ("currencylayer", {"success": True, "timestamp": NOON, "source": "NZD", "quotes": {"NZDUSD": 0.55, "NZDNZD": 1}}),
    ("currencylayer", {"timeframe": True, "source": "NZD", "quotes": {DAY: {"NZDUSD": 0.55}}}),
    ("frankfurter", {"amount": 100.0, "base": "NZD", "date": DAY, "rates": {"USD": 55}}),
    ("frankfurter", {"amount": 1.0, "base": "NZD", "end_date": DAY, "rates": {DAY: {"USD": 0.55}}}),
    ("frankfurter", [{"date": DAY, "base": "NZD", "quote": "USD", "rate": 0.55}]),
    (
        "fred",
        {"units": "lin", "count": 2, "observations": [{"date": DAY, "value": "0.55"}, {"date": DAY, "value": "."}]},
    ),
    ("fred_csv", f"observation_date,DEXUSNZ,DEXVZUS\n2026-11-19,,\n{DAY},0.55,36\n"),
    (
        "alphavantage",
        {
            "Meta Data": {"2. From Symbol": "NZD", "3. To Symbol": "USD"},
            "Time Series FX (Daily)": {"2026-11-23": {"4. close": "0.6"}, DAY: {"1. open": "0.5", "4. close": "0.55"}},
        },
    ),
    ("oanda", {"meta": {"request_time": AT}, "quotes": [OANDA | {"bid": "0.54", "ask": "0.56", "midpoint": "0.55"}]}),
    (
        "oanda",
        {
            "meta": {"request_time": "2026-11-23T00:00:00+00:00"},
            "quotes": [
                OANDA | {"close_time": AT, "average_bid": "0.54", "average_ask": "0.56", "average_midpoint": "0.55"}
            ],
        },
    ),
    (
        "oanda_candles",
        {
            "instrument": "NZD_USD",
            "granularity": "D",
            "candles": [
                {"complete": True, "time": "2026-11-19T22:00:00.000000000Z", "mid": {"o": "0.5", "c": "0.55"}},
                {"complete": False, "time": "2026-11-22T22:00:00.000000000Z", "mid": {"o": "0.5", "c": "0.6"}},
            ],
        },
    ),
    ("xe", {"from": "NZD", "amount": 1.0, "timestamp": AT, "to": [{"quotecurrency": "USD", "mid": 0.55}]}),
    ("xe", {"from": "NZD", "amount": 10.0, "to": {"USD": [{"mid": 5.5, "timestamp": AT}]}}),
    ("wise", [{"rate": 0.55, "source": "NZD", "target": "USD", "time": "2026-11-20T10:43:31+0000"}]),
    ("bank_of_canada", {"observations": [{"d": DAY, "FXNZDUSD": {"v": "0.55"}, "V39079": {"v": "2.25"}}]}),
    (
        "imf",
        "Rates\nCurrency\tNovember 20, 2026\nNew Zealand dollar(1)\t0.55\nU.S. dollar\t1.0\nNew Zealand dollar\t2\n",
    ),
    (
        "bloomberg_data_license",
        data_license(
            "getdata",
            "NZD Curncy|0|2|0.55|11/20/2026|",
            "JPYEUR Curncy|0|2|0.57|11/20/2026|",
            "AUD Curncy|0|2|N.A.|N.A.|",
        ),
    ),
    (
        "bloomberg_data_license",
        data_license(
            "gethistory",
            "START SECURITY|NZDUSD BGN Curncy|PX_LAST|",
            "NZDUSD BGN Curncy|20/11/2026|0.55|",
            "END SECURITY|NZDUSD BGN Curncy|PX_LAST|0|",
            options="DATEFORMAT=ddmmyyyy",
        ),
    ),
    (
        "bloomberg_data_license",
        data_license("gethistory", "NZDUSD Curncy|0|1|20261120|0.55|", options="DATEFORMAT=yyyymmdd"),
    ),
    ("bloomberg_data_license", f"DL_REQUEST_ID,IDENTIFIER,RC,DATE,PX_BID,PX_ASK\nr1,NZDUSD Curncy,0,{DAY},0.54,0.56\n"),
    (
        "bloomberg_spreadsheet",
        "Start Date,1/1/2026\n,NZDUSD Curncy,AUDUSD Curncy,KRWUSD Curncy\n,Last Price,Ask Price,Last Price\n"
        "Dates,PX_LAST,PX_ASK,PX_LAST\n11/19/2026,#N/A N/A,0.66,0.07\n11/20/2026,0.55,0.66,0.07\n",
    ),
    ("bloomberg_spreadsheet", workbook(Sheet1=[["Date", "NZDUSD BGN Curncy"], [DAY, 0.55]])),
]


@pytest.mark.parametrize(("preset", "reply"), REPLIES, ids=[preset for preset, _ in REPLIES])
def test_a_preset_reads_its_provider_s_layout(preset, reply):
    own = 'constants = { pair = "NZD/USD" }' if preset == "fred" else ""
    content = reply if isinstance(reply, str | bytes) else json.dumps(reply)
    (batch,) = by_mapping(f'preset = "{preset}"\n{own}', content).batches
    assert (rates(batch), batch.rejects.rows()) == ({f"NZD/USD {DAY}": "0.55"}, [])


def test_a_preset_can_be_put_to_another_dataset():
    own = 'dataset = "benchmark_rates"\nrate_unit = "percent"\nconstants = { rate_name = "BBSW", tenor = "3M" }'
    (batch,) = by_mapping(
        f'preset = "fred"\n{own}', json.dumps({"observations": [{"date": DAY, "value": "4"}]})
    ).batches
    assert batch.rows["rate_name", "rate"].rows() == [("BBSW", 4)]


def test_the_abs_s_indices_are_told_from_its_percentage_changes():
    title = "Residential Property Price Index"
    sheet = [["", f"{title} ;  Sydney ;", f"{title} percentage change from previous quarter ;  Sydney ;"]]
    sheet += [["Unit", "Index Numbers", "Percent"], ["Series ID", "A1", "A2"], ["Dec-2021", 218.7, 4.1]]
    (batch,) = by_mapping('preset = "abs_house_prices"', workbook(Data1=sheet)).batches
    assert [(*row[:2], float(row[2])) for row in batch.rows["region", "index_period", "index_value"].rows()] == [
        ("Sydney", "2021-Q4", 218.7)
    ]


def test_data_license_s_failures_are_not_passed_over():
    whole = data_license("getdata", "NZD Curncy|0|2|0.55|11/20/2026|", "AUD Curncy|994|2| | |")
    (batch,) = by_mapping('preset = "bloomberg_data_license"', whole).batches
    assert "return code 994" in batch.rejects["reason"].item()
    with pytest.raises(PlatformError, match=r"FILE_DAMAGED.*END-OF-DATA"):
        by_mapping('preset = "bloomberg_data_license"', whole.partition("END-OF-DATA")[0])


@pytest.mark.parametrize("name", presets())
def test_a_preset_asks_over_https_and_keeps_its_key_from_any_other_address(name):
    (usual,) = read_mappings(f'[v]\npreset = "{name}"').values()
    assert all(url.startswith("https://") for url in (usual.url, usual.history_url) if url)
    (moved,) = read_mappings(f'[v]\npreset = "{name}"\nurl = "http://127.0.0.1/"').values()
    (set_apart,) = read_mappings(f'[v]\npreset = "{name}"', has_address=lambda name: True).values()
    assert (moved.secret_names, moved.history_url, set_apart.secret_names, set_apart.history_url) == ([], None) * 2
