from datetime import UTC, datetime

import pytest

from brp.core.errors import PlatformError
from brp.sources.mapping import read_mappings
from brp.sources.request import LoadRequest
from tests.fixtures.files import rates, read, resolve

MAPPINGS = """
[north]
dataset = "fx_spot"
cadence = "intraday"
timezone = "Pacific/Auckland"
pair_format = "{base}{quote}=X"
day_first = true
units = { JPY = 100 }
columns = { pair = "Ticker", bid_rate = "Buy", ask_rate = "Sell", valid_at = "Day", time = "Clock" }

[south]
dataset = "fx_spot"
cadence = "intraday"
timezone = "Pacific/Auckland"
direction = "base_per_quote"
epoch = "ms"
aliases = { KIWI = "NZD" }
columns = { base_currency = "in", quote_currency = "of", unit = "per", bid_rate = "b", ask_rate = "a", valid_at = "t" }

[wide]
dataset = "fx_spot"
across = "quote_currency"
constants = { base_currency = "NZD" }
columns = { valid_at = "Day" }
"""


def mapped(name, content):
    (batch,) = read(resolve(LoadRequest(source=name), read_mappings(MAPPINGS)), content)
    return batch


def test_two_vendors_layouts_give_identical_canonical_values():
    north = mapped(
        "north",
        "Day,Clock,Ticker,Buy,Sell\n03/11/2026,09:30,JPYNZD=X,1.14,1.16\n03/11/2026,09:30,NZDUSD=X,0.6,0.6002\n",
    )
    south = mapped(
        "south", "t;of;in;per;a;b\n1793651400000;JPY;kiwi;1000;11,6;11,4\n1793651400000;KIWI;USD;1;0,6002;0,6\n"
    )
    assert north.rows.drop("location").equals(south.rows.drop("location"))
    assert rates(north) == {"JPY/NZD 2026-11-03": "0.0115", "NZD/USD 2026-11-03": "0.6001"}
    assert set(north.rows["stale_after"]) == {datetime(2026, 11, 2, 21, tzinfo=UTC)}


def test_a_column_for_each_currency():
    batch = mapped("wide", "Day,USD,AUD\n2026-11-20,0.55,n/a\n2026-11-19,0.54,0.82\n")
    assert rates(batch) == {"NZD/USD 2026-11-20": "0.55", "NZD/USD 2026-11-19": "0.54", "NZD/AUD 2026-11-19": "0.82"}


def test_a_file_without_the_mapped_columns_names_them():
    with pytest.raises(PlatformError, match=r"FILE_UNRECOGNISED.*Ticker, Buy, Sell"):
        mapped("north", "Day,Ticker,Mid\n03/11/2026,NZDUSD=X,0.6\n")


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("dataset = 'shares'", "dataset: must be one of"),
        ("dataset = 'fx_spot'\ncolums = {}", "colums"),
        ("dataset = 'fx_spot'\nunit = 0", "unit: must be a number"),
        ("dataset = 'fx_spot'\ntimezone = 'Wellington'", "not a time zone"),
        ("dataset = 'fx_spot'\ncolumns = { price = 'P' }", "no field price"),
        ("dataset = 'fx_spot'\ntable = 'a.b'\ncolumns = { mid_rate = 'P' }", "needs"),
        ("dataset = 'fx_spot'\nunits = { JYP = 100 }", "JYP, which is not a currency"),
        ("dataset = 'fx_spot'\nurl = 'https://a.invalid/{start}'", "{start} is not"),
        ("preset = 'fixxer'", "no preset fixxer"),
        ("dataset = ", "not valid TOML"),
    ],
)
def test_a_faulty_mapping_is_refused_with_its_fault(entry, complaint):
    with pytest.raises(PlatformError, match=f"MAPPING_INVALID.*{complaint}"):
        read_mappings(f"[vendor]\n{entry}").require_sound()
