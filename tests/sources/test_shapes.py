"""Each shape of reply gives the same rates as a plain table."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brp.core.errors import PlatformError
from brp.sources.bis import BIS
from brp.sources.ecb import ECB
from tests.fixtures.files import by_mapping, rates, read

FX = 'dataset = "fx_spot"\n'
IN_NZD = FX + 'constants = { quote_currency = "NZD" }\n'
RATES = {"USD/NZD 2026-11-20": "1.8", "JPY/NZD 2026-11-20": "0.0115"}
SDMX = 'columns = { base_currency = "CUR", date = "TIME_PERIOD", value = "OBS_VALUE" }\n'
XML = '<x:feed xmlns:x="urn:x"><day on="2026-11-20"><fx c="USD">1.8</fx><fx c="JPY" per="100">1.15</fx></day></x:feed>'
OF_XML = 'columns = { base_currency = "c", value = "value", date = "on" }\n'
SDMX_JSON = {
    "dataSets": [
        {
            "series": {
                "0": {"attributes": [0], "observations": {"0": [1.8]}},
                "1": {"attributes": [1], "observations": {"0": [1.15]}},
            }
        }
    ],
    "structure": {
        "dimensions": {
            "series": [{"id": "CUR", "values": [{"id": "USD"}, {"id": "JPY"}]}],
            "observation": [{"id": "TIME_PERIOD", "values": [{"id": "2026-11-20"}]}],
        },
        "attributes": {"series": [{"id": "UNIT_MULT", "values": [{"id": "0"}, {"id": "2"}]}]},
    },
}
SHAPES = {
    "keyed by currency": (
        'records = "rates.{code}"\ncolumns = { base_currency = "code", value = "value", date = "day" }',
        '{"day": "2026-11-20", "rates": {"USD": 1.8, "JPY": 1.15e-2, "NZD": 1, "GBP": null}}',
    ),
    "keyed by date and currency": (
        'records = "{date}.{base}"\ncolumns = { value = "value" }',
        '{"2026-11-20": {"USD": "1.8", "JPY": "0.0115"}, "2026-11-21": {}}',
    ),
    "a list in a list": (
        'records = "[*].rates[]"\ncolumns = { base_currency = "c", value = "m", date = "d" }',
        '[\n {"d": "2026-11-20", "rates": [{"c": "USD", "m": 1.8}, {"c": "JPY", "m": 0.0115}]}]',
    ),
    "parallel arrays": (
        'records = "series"\ncolumns = { base_currency = "id", value = "data.close", date = "days" }',
        '{"days": [20261119, 20261120], "series": [{"id": "USD", "data": [{"close": [null, 1.8]}]},'
        ' {"id": "JPY", "data": [{"close": ["N/A", 0.0115]}]}]}',
    ),
    "rows as lists": (
        'records = "data"\ncolumns = { date = 0, base_currency = 1, value = 2 }',
        '{"data": [["2026-11-20", "USD", 1.8], ["2026-11-20", "JPY", 0.0115]]}',
    ),
    "wide records": (
        'records = "rows"\nacross = "base_currency"\ncolumns = { date = "d" }',
        '{"rev": 3, "rows": [{"d": "2026-11-20", "usd": 1.8, "jpy": 0.0115, "index": 70.1, "twi": 61}]}',
    ),
    "a date of the same name further out": (
        'records = "r"\ncolumns = { base_currency = "c", value = "m", date = "outer.date" }',
        '{"date": "2026-11-20", "r": [{"c": "USD", "m": 1.8, "date": "x"}, {"c": "JPY", "m": 0.0115, "date": "x"}]}',
    ),
    "XML": ('records = "day.fx"\n' + OF_XML, XML),
    "XML from its root": ('records = "feed.day.fx"\n' + OF_XML, XML.encode("utf-8-sig")),
    "XML in SOAP": (
        'records = "Body.Result.feed.day.fx"\n' + OF_XML,
        f"<Envelope><Body><Result>{XML.replace('<', '&lt;')}</Result></Body></Envelope>",
    ),
    "gzip": ('records = "day.fx"\n' + OF_XML, gzip.compress(XML.encode())),
    "SDMX-CSV": (
        SDMX + 'where = { TENOR = "sp" }',
        "CUR,TENOR,UNIT_MULT,TIME_PERIOD,OBS_VALUE\nUSD,SP,0,2026-11-20,1.8\nJPY,SP,2,2026-11-20,1.15\n"
        "JPY,SP,2,2026-11-21,NaN\nUSD,1M,0,2026-11-20,1.9\n",
    ),
    "SDMX-CSV with labels": (
        SDMX,
        "CUR:Currency,UNIT_MULT:Unit Multiplier,TIME_PERIOD:Period,OBS_VALUE:Value\n"
        "USD: US dollar,0: Units,2026-11-20,1.8\nJPY: Yen,2: Hundreds,2026-11-20,1.15\n",
    ),
    "SDMX-JSON": (SDMX, json.dumps({"data": SDMX_JSON})),
    "a date in the title": (
        "title_pattern = '^Fixing of (?P<valid_at>.+) #'\nlanguage = 'es'\n"
        "columns = { base_currency = 'c', value = 'm' }",
        "Fixing of 20 noviembre 2026 #7\nc|m\nUSD|1,8\nJPY|0,0115\n",
    ),
    "a unit in the name": (
        "date_format = '%d%m%Y'\nextract = { base_currency = '[A-Z]{3}', unit = '^[0-9]*' }\n"
        "columns = { base_currency = 'c', unit = 'c', value = 'm', date = 'd' }",
        "c,m,d\nUSD,1.8,20112026\n100 JPY,1.15,20112026\n",
    ),
    "dates across, continued": (
        'across = "date"\ncolumns = { base_currency = "Name" }\naliases = { Dollar = "USD", Yen = "JPY" }',
        "Name\t19 Nov 2026\nDollar\tNA\n\nContinued\nName\t20 Nov 2026\nDollar\t1.8\nYen\t0.0115\n(1) A note",
    ),
    "a marker of the vendor's own": (
        'no_value = ["N/E"]\nskip_unknown = true\ncolumns = { base_currency = "c", value = "m", date = "d" }',
        "c,m,d\nUSD,1.8,2026-11-20\nJPY,0.0115,2026-11-20\nEUR,n/e,2026-11-20\nBTC,9,2026-11-20\nLTL,1,2026-11-20\n",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_rates(shape):
    mapping, content = SHAPES[shape]
    (batch,) = by_mapping(IN_NZD + mapping, content).batches
    assert (rates(batch), batch.rejects.rows()) == (RATES, [])


@given(st.decimals("0.001", "9999999", places=8))
def test_a_json_number_is_never_a_float(number):
    mapping = IN_NZD + 'records = "{date}.{base}"\ncolumns = { value = "value" }'
    (batch,) = by_mapping(mapping, f'{{"2026-11-20": {{"USD": {number}499999999999999}}}}').batches
    assert batch.rows["mid_rate"].item() == number


LISTED = IN_NZD + 'records = "r"\ncolumns = { base_currency = "c", value = "m", date = "d" }\n'
ROW = '"r": [{"c": "USD", "m": 1.8, "d": "2026-11-20"}]'


@pytest.mark.parametrize(
    ("mapping", "content", "complaint"),
    [
        (FX, '{"data": {"rates": {"USD": 1.8, "EUR": 2}}}', r"UNRECOGNISED.*paths are data.rates.\{quote\}"),
        (LISTED, '{"rows": [{"m": 1.8}]}', "UNRECOGNISED.*no records at r; its paths are rows"),
        (LISTED, '{"r": [{"ccy": "USD", "px": [1.8]}]}', "do not have the columns c, m, d; they have ccy, r.px"),
        (LISTED, "Title\nccy;px;day\nUSD;1,8;2026-11-20\n", "headings seem to be ccy, px, day"),
        (LISTED + "where = { kind = 1 }", f"{{{ROW}}}", "`where` names kind, and the file's headings are c, m, d"),
        (LISTED, '{"r": [{"c": "USD", "m": [1, 2], "d": ["2026-11-20"]}]}', "differ in length: m has 2, d has 1"),
        (LISTED, '{"r": [{"c": "USD", "m": 1.8, "m": 1.9, "d": "2026-11-20"}]}', "gives m two different values"),
        (LISTED, f"{{{ROW}", "FILE_DAMAGED"),
        (LISTED, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DTD"),
        (LISTED, gzip.compress(b"c,m,d\n" * 99, mtime=0)[:-9], "FILE_DAMAGED: the gzip"),
        (LISTED, "c,m,d,mnozstvi\nUSD,1.8,2026-11-20,1\nJPY,1.15,2026-11-20,100\n", "mnozstvi says '100'"),
        (LISTED, '{"success": false, "error": {"code": 104, "info": "Quota reached"}}', "VENDOR_ERROR.*104; Quota"),
        (LISTED, f'{{"errors": [{{"detail": "No such pair"}}], {ROW}}}', "VENDOR_ERROR.*No such pair"),
        (LISTED, '{"Note": "Slow down"}', "VENDOR_ERROR: the provider says: Slow down"),
        (
            LISTED,
            "<Envelope><Body><Fault><faultstring>Bad date</faultstring></Fault></Body></Envelope>",
            "says: Bad date",
        ),
        (LISTED + 'error = "head.why"', f'{{"head": {{"why": "Delayed"}}, {ROW}}}', "says: Delayed"),
        *(
            (LISTED, f"{{{sign}, {ROW}}}", "PAGES_UNREAD")
            for sign in (
                '"next": "/2"',
                '"has_more": true',
                '"meta": {"pagination": {"total_pages": 2}}',
                '"count": 2',
                '"@odata.nextLink": "/2"',
                '"links": [{"rel": "next", "href": "/2"}]',
                '"nextPageToken": "abc"',
            )
        ),
    ],
)
def test_a_reply_that_does_not_fit_is_refused_with_what_it_has(mapping, content, complaint):
    with pytest.raises(PlatformError, match=complaint):
        by_mapping(mapping, content)


@pytest.mark.parametrize(
    "harmless",
    [
        '"next": null, "has_more": false, "total": 1',
        '"error": null, "errors": []',
        '"error": {"code": 0, "text": "OK"}',
    ],
)
def test_a_sign_that_says_all_is_well_refuses_nothing(harmless):
    assert by_mapping(LISTED, f"{{{harmless}, {ROW}}}").batches[0].rows.height == 1


def test_a_list_s_empty_rate_is_a_reject_and_what_is_skipped_is_named():
    content = "c,m,d,t\nUSD,,2026-11-20,a\nEUR,2,2026-11-20,a\nEUR,3,2026-11-20,b\nBTC,9,2026-11-20,a\n"
    publication = by_mapping(LISTED + 'where = { t = { not = "b" } }\nskip_unknown = true', content)
    assert (publication.batches[0].rejects["reason"].to_list(), publication.batches[0].skipped) == (
        ["mid_rate is empty"],
        2,
    )
    assert publication.notes == [
        "Skipped the rows whose t is b",
        "Skipped what is not a pair of supported currencies: BTC/NZD",
    ]


@pytest.mark.parametrize(
    ("zone", "opened", "closed", "day"),
    [
        ("America/New_York", "2026-11-15T22:00:00Z", "2026-11-16T22:00:00Z", "2026-11-16"),
        ("America/New_York", "2026-10-31T21:00:00Z", "2026-11-01T22:00:00Z", "2026-11-01"),
        ("Europe/London", "2026-07-09T23:00:00Z", "2026-07-10T22:59:59Z", "2026-07-10"),
        ("UTC", "2026-11-20", "2026-11-20T23:59:59Z", "2026-11-20"),
    ],
)
def test_a_candle_is_dated_by_its_close_and_an_open_one_is_skipped(zone, opened, closed, day):
    content = f"c,m,d\nUSD,1.8,{opened}\nUSD,1.9,2026-11-23T05:00:00Z\nUSD,1.9,2026-11-23\n"
    (batch,) = by_mapping(LISTED + f'dated_by = "close"\ntimezone = "{zone}"', content).batches
    assert (rates(batch), batch.skipped, batch.rejects.height) == ({f"USD/NZD {day}": "1.8"}, 2, 0)
    assert batch.rows["valid_at"].item() == datetime.fromisoformat(closed)


ECB_SDMX = "KEY,FREQ,CURRENCY,CURRENCY_DENOM,EXR_TYPE,EXR_SUFFIX,TIME_PERIOD,OBS_VALUE,UNIT_MULT\n"


def test_the_ecb_s_sdmx_gives_only_its_daily_reference_rates():
    rows = ["D,NZD,EUR,SP00,A,2026-11-20,2,0", "M,NZD,EUR,SP00,A,2026-10,3,0", "D,E01,EUR,EN00,A,2026-11-20,99,0"]
    rows += ["D,USD,EUR,SP00,A,2026-11-20,,0", "D,JPY,EUR,SP00,A,2026-11-20,1.7,2"]
    (batch,) = read(ECB, ECB_SDMX + "".join(f"x,{row}\n" for row in rows))
    assert (rates(batch), batch.skipped, batch.rejects["location"].to_list()) == (
        {"EUR/NZD 2026-11-20": "2"},
        2,
        ["line 6"],
    )
    with pytest.raises(PlatformError, match="FILE_NOT_DAILY"):
        read(ECB, f"{ECB_SDMX}x,{rows[1]}\n")


def test_the_ecb_fixes_at_ten_past_two_from_2027():
    (batch,) = read(ECB, "Date,USD\n2026-12-31,1.1\n2027-01-04,1.1\n", now=datetime(2027, 2, 1, tzinfo=UTC))
    assert [f"{at:%H:%M}" for at in batch.rows["valid_at"]] == ["13:15", "13:10"]


def test_the_bis_s_sdmx_gives_its_nominal_indices():
    header = "FREQ:Frequency,REF_AREA:Area,VALUE:Value,UNIT_MEASURE:Unit,TIME_PERIOD:Period,OBS_VALUE:Observation\n"
    rows = [
        "NZ: New Zealand,N: Nominal,628: Index",
        "NZ: New Zealand,R: Real,628: Index",
        "US: US,N: Nominal,628: Index",
    ]
    (batch,) = read(BIS, header + "".join(f"Q: Quarterly,{row},2023-Q3,{233 + n}\n" for n, row in enumerate(rows)))
    assert (batch.rows["jurisdiction", "index_period", "index_value"].rows(), batch.skipped) == (
        [("NZ", "2023-Q3", 233)],
        2,
    )
