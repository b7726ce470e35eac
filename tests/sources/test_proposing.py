"""`brp map`, on replies that are written in the shapes that central banks use."""

import json
import tomllib
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from brp.datasets.usual_sizes import FALLING, usual_size
from brp.sources.proposing.proposal import propose
from tests.fixtures.files import by_mapping

LATER = datetime(2026, 12, 1, tzinfo=UTC)


def rates_of(content, currency=""):
    """Read a file by the mapping that is proposed for it, and give each pair's newest rate with its date."""
    data = content if isinstance(content, bytes) else content.encode()
    draft = propose(data, tuple(currency.split()))
    assert draft.doubts == []
    (batch,) = by_mapping(draft.as_toml("vendor", []).removeprefix("[vendor]"), data, now=LATER).batches
    rows = batch.rows.sort("valid_at").select("base_currency", "quote_currency", "rate_date", "mid_rate").rows()
    return {f"{base}/{quote}": f"{day} {rate.normalize():f}" for base, quote, day, rate in rows}


def records(*rows, **around):
    return json.dumps(around | {"rates": rows} if around else rows)


SHAPES = {
    "a date in the title, and amounts": (
        "20.11.2026 #224\nzemě|měna|množství|kód|kurz\nAustrálie|dolar|1|AUD|14,105\nJaponsko|jen|100|JPY|13,902\n",
        "CZK",
        {"AUD/CZK": "14.105", "JPY/CZK": "0.13902"},
    ),
    "a rate for the nominal beside one for a unit": (
        '<ValCurs Date="20.11.2026">'
        + "".join(
            f"<Valute ID='R{n}'><NumCode>{n}</NumCode><CharCode>{code}</CharCode><Nominal>{unit}</Nominal>"
            f"<Value>{value}</Value><VunitRate>{one}</VunitRate></Valute>"
            for n, code, unit, value, one in ((840, "USD", 1, "81,25", "81,25"), (392, "JPY", 100, "52,1", "0,521"))
        )
        + "</ValCurs>",
        "RUB",
        {"USD/RUB": "81.25", "JPY/RUB": "0.521"},
    ),
    "everything for 100 units, unsaid": (
        '<exchangerates refcur="DKK"><dailyrates id="2026-11-20"><currency code="USD" desc="US dollars" rate="645.10"/>'
        '<currency code="JPY" desc="Japanese yen" rate="4.2"/><currency code="SEK" desc="Swedish kronor" rate="68.1"/>'
        "</dailyrates></exchangerates>",
        "",
        {"USD/DKK": "6.451", "JPY/DKK": "0.042", "SEK/DKK": "0.681"},
    ),
    "two spellings of one date, and cash rates beside the others": (
        '<Day Tarih="20.11.2026" Date="11/20/2026">'
        + "".join(
            f'<Currency Kod="{code}" CurrencyCode="{code}"><Unit>{unit}</Unit><ForexBuying>{bid}</ForexBuying>'
            f"<ForexSelling>{bid + 0.5}</ForexSelling><BanknoteBuying>{bid - 1}</BanknoteBuying>"
            f"<BanknoteSelling>{bid + 1}</BanknoteSelling></Currency>"
            for code, unit, bid in (("USD", 1, 62.25), ("EUR", 1, 72.25), ("JPY", 100, 40.25))
        )
        + "</Day>",
        "TRY",
        {"USD/TRY": "62.5", "EUR/TRY": "72.5", "JPY/TRY": "0.405"},
    ),
    "a middle rate between two sides, in foreign units": (
        records(
            *(
                {
                    "datum": "2026-11-20",
                    "valuta": code,
                    "kupovni": f"{mid}9",
                    "srednji": f"{mid}5",
                    "prodajni": f"{mid}1",
                }
                for code, mid in (("USD", "1,16"), ("JPY", "178,2"))
            )
        ),
        "EUR",
        {"EUR/USD": "1.165", "EUR/JPY": "178.25"},
    ),
    "times with no zone, and a change beside the rate": (
        records(
            {"Cur_ID": 431, "Date": "2026-11-20T00:00:00", "Code": "USD", "Scale": 1, "Rate": 2.71, "Diff": 0.01},
            {"Cur_ID": 508, "Date": "2026-11-20T00:00:00", "Code": "JPY", "Scale": 100, "Rate": 1.75, "Diff": 0.02},
        ),
        "GEL",
        {"USD/GEL": "2.71", "JPY/GEL": "0.0175"},
    ),
    "a key for each currency, in small letters": (
        json.dumps({"result": {"records": [{"end_of_day": "2026-11-20", "usd": 7.78, "jpy": 0.0501, "neeri": 104.2}]}}),
        "HKD",
        {"USD/HKD": "7.78", "JPY/HKD": "0.0501"},
    ),
    "units in the headings": (
        "Date;EUR1;JPY100\n2026-11-19;0.9301;0.5211\n2026-11-20;0.9311;0.5222\n",
        "CHF",
        {"EUR/CHF": "0.9311", "JPY/CHF": "0.005222"},
    ),
    "a heading that is blank": (",USD/DZD\n2026-11-20,132.5\n", "", {"USD/DZD": "132.5"}),
    "bids and asks across": ("Date,USD_buy,USD_sell\n2026-11-20,44.1,44.3\n", "TRY", {"USD/TRY": "44.2"}),
    "a date in parts": ("Year,Month,Day,USD\n2026,Nov,19,1.28\n,,20,1.29\n", "SGD", {"USD/SGD": "1.29"}),
    "gold by the gram": (
        "Date,Code,Rate\n2026-11-20,USD,380.5\n2026-11-20,XAU,60871\n",
        "AMD",
        {"USD/AMD": "380.5", "XAU/AMD": "1893299.73629280"},
    ),
    "names, quoted both ways": (
        "Date,Euro,Japanese yen,Pound sterling,Swiss franc\n20 Nov 2026,1.17,156.4,1.34,0.79\n",
        "USD",
        {"EUR/USD": "1.17", "USD/JPY": "156.4", "GBP/USD": "1.34", "USD/CHF": "0.79"},
    ),
    "an epoch, and the time of the next update": (
        json.dumps(
            {
                "time_last_update": 1795132951,
                "time_next_update": 1795219351,
                "base_code": "USD",
                "rates": {"USD": 1, "NZD": 1.72, "JPY": 155.5},
            }
        ),
        "",
        {"USD/NZD": "1.72", "USD/JPY": "155.5"},
    ),
    "no header": ("20/11/2026;USD;5,3010\n20/11/2026;EUR;6,1500\n", "BRL", {"USD/BRL": "5.301", "EUR/BRL": "6.15"}),
    "both currencies in each row": (
        records(
            *(
                {"source": a, "target": b, "rate": x, "time": "2026-11-20T10:00:00Z"}
                for a, b, x in (("NZD", "USD", 0.58), ("EUR", "JPY", 178.5))
            )
        ),
        "",
        {"NZD/USD": "0.58", "EUR/JPY": "178.5"},
    ),
    "a row of labels, and tags in capitals": (
        "<ROWSET><ROW><CODE>Code</CODE><RATIO>Per</RATIO><RATE>Levs</RATE><DAY>Date</DAY></ROW>"
        + "".join(
            f"<ROW><CODE>{code}</CODE><RATIO>{unit}</RATIO><RATE>{rate}</RATE><DAY>2026-11-20</DAY></ROW>"
            for code, unit, rate in (("USD", 1, 1.68), ("BRL", 10, 3.11), ("JPY", 100, 1.09), ("GBP", 1, 2.22))
        )
        + "</ROWSET>",
        "BAM",
        {"USD/BAM": "1.68", "BRL/BAM": "0.311", "JPY/BAM": "0.0109", "GBP/BAM": "2.22"},
    ),
    "a forward beside the spot rate": ("Date,NZD/USD,AUD/USD 3M\n2026-11-20,0.58,0.67\n", "", {"NZD/USD": "0.58"}),
    "names for the quote currencies": (
        "date,base,quote,rate\n2026-11-20,USD,Canadian Dollar,1.39\n2026-11-20,EUR,US Dollar,1.16\n",
        "",
        {"USD/CAD": "1.39", "EUR/USD": "1.16"},
    ),
    "commas that group thousands": (
        'Date,KRW,IDR\n2026-11-20,"1,400","16,250"\n',
        "USD",
        {"USD/KRW": "1400", "USD/IDR": "16250"},
    ),
    "a series that fits no size is left out": (
        "Date,Code,Rate\n2026-11-20,USD,1.72\n2026-11-20,GBP,2.3\n2026-11-20,CAD,37.1\n",
        "NZD",
        {"USD/NZD": "1.72", "GBP/NZD": "2.3"},
    ),
}


@pytest.mark.parametrize(("content", "currency", "expected"), SHAPES.values(), ids=SHAPES)
def test_a_plain_reply_loads_by_its_proposed_mapping(content, currency, expected):
    assert rates_of(content, currency) == {
        pair: f"2026-11-20 {Decimal(rate).normalize():f}" for pair, rate in expected.items()
    }


@pytest.mark.parametrize(
    ("name", "currency", "pair", "newest"),
    [
        ("alphavantage.json", "", "EUR/AUD", "2021-01-11 1.57823"),
        ("canada.json", "", "NZD/CAD", "2026-03-18 0.7995"),
        ("ecb-sdmx.csv", "EUR", "EUR/NZD", "2026-03-18 1.9763"),
        ("fixer.json", "", "EUR/NZD", "2016-08-26 1.5418"),
        ("fred.csv", "NZD USD", "NZD/USD", "2015-01-23 0.7477"),
        ("imf.tsv", "USD", "NZD/USD", "2026-03-31 0.57235"),
        ("imf.tsv", "USD", "USD/JPY", "2026-03-31 159.8"),
        ("malaysia.json", "MYR", "JPY/MYR", "2026-03-19 0.024596"),
        ("norway-sdmx.csv", "", "JPY/NOK", "2026-03-24 0.061065"),
        ("poland.json", "PLN", "THB/PLN", "2026-03-05 0.1164"),
        ("romania.xml", "", "AED/RON", "2026-08-19 1.2303"),
    ],
)
def test_real_replies_load_by_their_proposed_mappings(real_files, name, currency, pair, newest):
    rates = rates_of((real_files / "vendors" / name).read_bytes(), currency)
    assert rates[pair] == newest
    for each, found in rates.items():
        usual = usual_size(each.split("/"))
        assert not usual or FALLING & {*each.split("/")} or 0.4 < Decimal(found.split()[1]) / usual < 2.5, (each, found)


@pytest.mark.parametrize(
    ("content", "currency", "doubt"),
    [
        ("Set on,Valid on,Code,Rate\n2026-11-19,2026-11-20,USD,1.72\n", "NZD", "several dates"),
        ("Date,Code,Rate\n02/03/2026,USD,1.72\n", "NZD", "day or the month"),
        ("Date,Code,Rate\n2026-11-20,USD,1.72\n2026-11-20,GBP,2.3\n", "", "--currency"),
        ("Date,Code,Am,Pm\n2026-11-20,USD,1.72,1.73\n", "NZD", "plainly the mid"),
        ("Date,Code,Rate\n2026-11-20,CAD,0.99\n", "AUD", "either way up"),
        ("Date,Code,Rate\n2026-11-20,USD,1.07\n2026-11-20,AUD,1.57\n2026-11-20,JPY,160.1\n", "USD", "another currency"),
        ("Date,Pair,Rate\n2026-11-20,100 JPY/USD,0.66\n2026-11-20,JPY/EUR,0.0058\n", "", "numbers of units"),
        ("Date,USD buy\n2026-11-20,1.72\n", "NZD", "the one mid"),
        ("next_update,Code,Rate\n2026-11-20,USD,1.72\n", "NZD", "dates"),
        ("Date,3M,1Y\n2026-11-20,3.1,3.2\n", "", "which curve"),
    ],
)
def test_a_doubt_is_stated_and_the_mapping_loads_nothing_until_it_is_settled(brp, content, currency, doubt):
    file = brp.file(content)
    result = brp("map", file, "--name", "acme", *(["--currency", currency] if currency else [])).succeeded()
    assert (doubt in result.err, list(tomllib.loads(result.out))) == (True, ["acme"]), result.err
    brp.set(providers=brp.file(result.out, "providers.toml"))
    assert "CHOOSE" in brp("ingest", "acme", file).failed("MAPPING_INVALID").err


def test_the_dry_run_of_a_proposed_mapping_shows_each_series_once_beside_its_usual_size(brp):
    file = brp.file("Date,USD,JPY\n2026-11-19,0.581,90.1\n2026-11-20,0.582,90.2\n")
    brp.set(providers=brp.file(brp("map", file, "--currency", "nzd").succeeded().out, "providers.toml"))
    rows = json.loads(brp("ingest", "vendor", file, "--dry-run", "--format", "json").succeeded().out)
    assert [(row["quote_currency"], row["mid_rate"], row["usual_size"]) for row in rows] == [
        ("USD", "0.58200000", "0.59"),
        ("JPY", "90.20000000", "88"),
    ]
