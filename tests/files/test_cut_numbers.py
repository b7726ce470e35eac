import pytest

from brp.files.cut_numbers import is_cut_amount, is_cut_rate


@pytest.mark.parametrize(
    ("above", "last", "is_cut"),
    [
        ("0.5448", "0.6", True),
        ("0.5448", "0.62", True),
        ("0,5448", "0,", True),
        ("0.5448 150.25", "1", True),
        ("0.5448 0.8233 0.4321 0.4980", "0.620", True),
        ("0.5448", "0.620", True),
        ("150.25 0.5448 88.45", "0.62", True),
        ("0.5448 0.55 0.5461 0.547 0.5473", "0.54", True),
        ("", "1.", True),
        ("0.5448 0.55 0.5461 0.547 0.5473", "0.548", False),
        ("0.5448 1.0850", "88.45", False),
        ("0.5448", "150.25", False),
        ("0.544812", "150.25", False),
        ("3.15 3.25", "3.4", False),
        ("0.5448 0.6", "0.7", False),
        ("100 100", "1", False),
        ("", "0.6", False),
        ("0.5448", "ecb", False),
    ],
)
def test_a_rate_is_cut_if_it_is_plainly_shorter_than_those_above_it(above, last, is_cut):
    assert is_cut_rate(last, above.split()) is is_cut


@pytest.mark.parametrize(
    ("above", "last", "is_cut"),
    [
        ("-84.20 -5.55 3100.00 -12.99", "-6", True),
        ("-84.20 -5.55 3100.00 -12.99", "-650.00", False),
        ("-84.21 -5.55 -31.05 -12.99", "-650", False),
        ("84.20", "1800", False),
    ],
)
def test_an_amount_is_cut_if_it_lacks_the_cents_that_its_file_always_writes(above, last, is_cut):
    assert is_cut_amount(last, above.split()) is is_cut


def test_a_file_that_stops_inside_its_last_number_is_refused(brp):
    rates = brp.file("date,pair,rate\n2026-11-23,NZD/USD,0.5448\n2026-11-23,AUD/USD,0.6")
    brp("ingest", "table", rates, "--dataset", "fx_spot", "--provider", "desk").failed("FILE_DAMAGED")
    brp("categorise", brp.file("description,amount\n" + "KFC,12.50\n" * 4 + "RENT,6")).failed("FILE_DAMAGED")
    statement = '23/11/2026,"-12.50","KFC","+100.50"\n' * 5 + '23/11/2026,"-12.50","KFC",+8'
    brp("categorise", brp.file(statement)).failed("FILE_DAMAGED")


def test_an_ore_file_is_refused_only_if_it_stops_inside_a_rate_that_would_load(brp):
    first = "2026-11-23 FX/RATE/NZD/USD 0.5448\n"
    cut = first + "2026-11-23 FX/RATE/AUD/USD 0.62"
    assert "the middle of line 2" in brp("ingest", "ore", brp.file(cut)).failed("FILE_DAMAGED").err
    brp("ingest", "ore", brp.file(first + "2026-11-23 RECOVERY_RATE/RATE/CPTY_A/SR/EUR 0.4")).succeeded()
    brp("ingest", "ore", brp.file(cut + "\n")).succeeded()
    assert brp.rate("AUD/USD") == "0.62000000"
