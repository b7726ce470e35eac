import json
from decimal import Decimal

import pytest

from brp.core.errors import PlatformError
from brp.sources.mapping import read_mappings
from brp.sources.request import LoadRequest
from tests.fixtures.files import rates, read, resolve

SPOT = "dataset = 'fx_spot'\ncolumns = { pair = 'P', mid_rate = 'R', valid_at = 'D' }\n"
SWAP = "dataset = 'swap_curve'\ncolumns = { jurisdiction = 'J', tenor = 'T', rate = 'R', rate_date = 'D' }\n"
FORWARD = "dataset = 'fx_forward'\ncolumns = { pair = 'P', tenor = 'T', forward_points = 'R', rate_date = 'D' }\n"
INDEX = "dataset = 'property_indices'\ncolumns = { jurisdiction = 'J', index_value = 'R', index_period = 'D' }\n"


def source(entry):
    return resolve(LoadRequest(source="vendor"), read_mappings(f"[vendor]\n{entry}"))


def mapped(entry, content):
    (batch,) = read(source(entry), content)
    return batch


def outcome(entry, heading, cell):
    """Load one row with an extra column, and give its value or the reason why it was rejected."""
    batch = mapped(entry, f"P,J,T,D,R,{heading}\nJPY/NZD,NZ,1Y,2026-09-30,1.15,{cell}\n")
    if batch.rejects.height:
        return batch.rejects["reason"].item()
    return f"{batch.rows[batch.dataset.values[0]].item().normalize():f}"


@pytest.mark.parametrize(
    ("entry", "heading", "cell", "expected"),
    [
        (SPOT, "unit", "100", "0.0115"),
        (SPOT, "Nominal", "100.0", "0.0115"),
        (SPOT, "unit", "", "1.15"),
        (SPOT, "UNIT", "NZD", "1.15"),
        (SPOT, "unit", "bps", "the unit 'bps' is not 1, 10, 100 and so on"),
        (SPOT, "unit", "NZc", "the unit 'NZc' is not 1, 10, 100 and so on"),
        (SPOT, "UNIT_MULT", "0", "1.15"),
        (SPOT, "Quantity", "2500", "1.15"),
        (SPOT + "unit = 100", "unit", "100", "0.0115"),
        (SPOT + "unit = 100", "unit", "", "0.0115"),
        (SPOT + "units = { KRW = 1000 }", "unit", "100", "0.0115"),
        (SPOT + "units = { JPY = 100 }", "UNIT_MULT", "2", "0.0115"),
        (SPOT + "units = { JPY = 100 }", "unit", "1", "the unit column says '1', but the mapping says 100"),
        (SPOT + "unit = 1", "unit", "100", "the unit column says '100', but the mapping says 1"),
        (SPOT + "ignore = ['Unit']", "unit", "100", "1.15"),
        (SWAP + "rate_unit = 'percent'", "unit", "bps", "0.0115"),
        (SWAP + "rate_unit = 'percent'", "unit", "Per cent per annum", "1.15"),
        (SWAP + "rate_unit = 'percent'", "unit", "100", "the unit '100' is not per cent, a fraction or basis points"),
        (SWAP + "rate_unit = 'basis_points'", "unit", "", "0.0115"),
        (SWAP + "rate_unit = 'basis_points'", "unit", "bp", "0.0115"),
        (
            SWAP + "rate_unit = 'basis_points'",
            "unit",
            "%",
            "the unit column says '%', but the mapping's rate_unit is basis_points",
        ),
        (SWAP.replace(" }", ", unit = 'U' }") + "rate_unit = 'basis_points'", "U", "%", "1.15"),
        (FORWARD, "unit", "pips", "1.15"),
        (FORWARD, "unit", "1", "1.15"),
        (INDEX, "unit", "Index 2010=100", "1.15"),
    ],
)
def test_a_unit_column_is_honoured_or_its_row_is_rejected(entry, heading, cell, expected):
    assert outcome(entry, heading, cell) == expected


@pytest.mark.parametrize(
    ("entry", "heading", "cell"),
    [
        (INDEX, "UNIT_MULT", "2"),
        (SPOT, "Quantity", "100"),
        (SPOT, "Scale", "100"),
        (SPOT, "Quote unit", "cents"),
        (SWAP + "rate_unit = 'percent'", "rate_unit", "bps"),
        (FORWARD, "unit", "100"),
        (FORWARD, "unit", "bps"),
        (INDEX, "Units", "%"),
        (INDEX, "unit", "1000"),
    ],
)
def test_a_scale_that_cannot_be_applied_is_refused_by_name(entry, heading, cell):
    with pytest.raises(PlatformError, match=f"FILE_AMBIGUOUS: the column {heading} says '{cell}'"):
        outcome(entry, heading, cell)
    assert outcome(f"{entry}\nignore = ['{heading}']", heading, cell) == "1.15"


def test_an_empty_unit_cell_takes_the_mapping_s_rate_unit():
    content = "jurisdiction,tenor,date,rate,unit\nNZ,1Y,2026-11-20,25,\nNZ,2Y,2026-11-20,3,%\n"
    batch = mapped("dataset = 'swap_curve'\nrate_unit = 'basis_points'", content)
    assert batch.rows["rate"].to_list() == [Decimal("0.25"), Decimal(3)]


def test_a_reply_whose_units_name_no_scale_loads():
    reply = json.dumps({"units": "lin", "rows": [{"P": "NZDUSD", "R": "0.55", "D": "2026-11-20"}]})
    assert rates(mapped(SPOT + "records = 'rows'", reply)) == {"NZD/USD 2026-11-20": "0.55"}


def test_a_mapping_may_name_only_its_odd_columns():
    entry = "dataset = 'fx_spot'\ncolumns = { mid_rate = 'Px' }"
    batch = mapped(entry, "pair,date,Px,rate,bid,ask,unit\nJPY/NZD,2026-11-20,1.15,9,1.14,1.16,100\n")
    assert batch.rows.select("bid_rate", "mid_rate").row(0) == (Decimal("0.0114"), Decimal("0.0115"))
    with pytest.raises(PlatformError, match=r"FILE_UNRECOGNISED.*Px, base_currency, quote_currency, valid_at"):
        mapped(entry, "pair,date,rate\nJPY/NZD,2026-11-20,1.15\n")


def test_a_heading_that_the_mapping_names_is_not_read_as_its_usual_field_too():
    entry = "dataset = 'fx_spot'\ncolumns = { pair = 'Ticker', mid_rate = 'Quote', valid_at = 'Time' }"
    batch = mapped(entry, "Ticker,Quote,Time,Base\nNZDUSD,0.55,2026-11-20,EUR\n")
    assert rates(batch) == {"NZD/USD 2026-11-20": "0.55"}


def test_a_complete_mapping_keeps_its_choice_of_numbers_and_says_what_it_left():
    entry = "dataset = 'fx_spot'\ncolumns = { pair = 'P', bid_rate = 'B', ask_rate = 'A', valid_at = 'D' }"
    content = "P,B,A,D,Rate,Time,Other\nNZDUSD,0.54,0.56,2026-11-20,9,10:00,x\n"
    assert rates(mapped(entry, content)) == {"NZD/USD 2026-11-20": "0.55"}
    assert source(entry).read(content.encode())[0].notes == ("Did not read these columns: Rate, Time",)


def test_a_complete_mapping_still_reads_the_place_of_an_index():
    assert mapped(INDEX, "J,D,R,Suburb\nNZ,2026-Q2,1500,Ponsonby\n").rows["suburb"].item() == "Ponsonby"


def test_a_mapping_s_reading_is_spelled_as_earlier_loads_recorded_it():
    assert source(SPOT).reading == '{"dataset":"fx_spot","columns":{"pair":"P","mid_rate":"R","valid_at":"D"}}'


def test_malaysia_s_unit_is_honoured_unasked(real_files):
    columns = "columns = { base_currency = 'currency_code', mid_rate = 'rate.middle_rate', valid_at = 'rate.date' }"
    entry = f"dataset = 'fx_spot'\nrecords = 'data'\nconstants = {{ quote_currency = 'MYR' }}\n{columns}"
    assert rates(mapped(entry, (real_files / "vendors/malaysia.json").read_bytes()))["JPY/MYR 2026-03-19"] == "0.024596"
