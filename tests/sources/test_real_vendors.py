"""Real replies give their known values, by a preset or by a mapping, and no row of them is rejected."""

import pytest

from brp.core.errors import PlatformError
from brp.core.vocabulary import Coverage
from tests.fixtures.files import by_mapping, rates

FX = 'dataset = "fx_spot"\n'
SDMX = 'valid_at = "TIME_PERIOD", mid_rate = "OBS_VALUE"'
REPLIES = {
    "fixer.json": ('preset = "fixer"', 31, {"EUR/NZD 2016-08-26": "1.5418"}),
    "alphavantage.json": ('preset = "alphavantage"', 8, {"EUR/AUD 2021-01-11": "1.57823"}),
    "canada.json": ('preset = "bank_of_canada"', 115, {"NZD/CAD 2026-03-18": "0.7995"}),
    "england.csv": ('preset = "bank_of_england"', 104, {"GBP/NZD 2026-03-20": "2.278"}),
    "fred.json": ('preset = "fred"\nconstants = { pair = "USD/BRL" }', 10, {"USD/BRL 2026-03-02": "5.1901"}),
    "fred.csv": ('preset = "fred"\nconstants = { pair = "NZD/USD" }', 11_042, {"NZD/USD 2015-01-23": "0.7477"}),
    "imf.tsv": ('preset = "imf"', 712, {"USD/JPY 2026-03-02": "156.4", "NZD/USD 2026-03-31": "0.57235"}),
    "yahoo.json": (
        FX + 'records = "chart.result"\nepoch = "s"\ntimezone = "Europe/London"\ndated_by = "close"\n'
        'columns = { pair = "meta.shortName", valid_at = "timestamp", mid_rate = "indicators.quote.close" }',
        3,
        {"USD/INR 2017-07-10": "64.61170197"},
    ),
    "poland.json": (
        FX + 'records = "rates"\nconstants = { quote_currency = "PLN" }\n'
        'columns = { base_currency = "code", mid_rate = "mid", valid_at = "effectiveDate" }',
        128,
        {"NZD/PLN 2026-03-02": "2.1465"},
    ),
    "malaysia.json": (
        FX + 'records = "data"\nconstants = { quote_currency = "MYR" }\n'
        'columns = { base_currency = "currency_code", mid_rate = "rate.middle_rate", valid_at = "rate.date" }',
        27,
        {"JPY/MYR 2026-03-19": "0.024596"},
    ),
    "norway-sdmx.csv": (
        FX + 'where = { BASE_CUR = { not = ["I44", "TWI"] } }\n'
        f'columns = {{ base_currency = "BASE_CUR", quote_currency = "QUOTE_CUR", {SDMX} }}',
        252,
        {"JPY/NOK 2026-03-24": "0.061065"},
    ),
    "ecb-sdmx.csv": (
        FX + f'constants = {{ base_currency = "EUR" }}\ncolumns = {{ quote_currency = "CURRENCY", {SDMX} }}',
        638,
        {"EUR/NZD 2026-03-18": "1.9763"},
    ),
    "romania.xml": (
        FX + 'records = "Body.Cube.Rate"\n'
        'columns = { base_currency = "currency", quote_currency = "OrigCurrency", value = "value", date = "date" }',
        5_809,
        {"NZD/RON 2026-03-02": "2.5889", "JPY/RON 2026-03-02": "0.027674"},
    ),
    "fed-h10.csv": (
        FX + 'across = "pair"\ncolumns = { valid_at = "Time Period" }\n'
        'aliases = { "RXI$US_N.B.NZ" = "NZD/USD", "RXI$US_N.B.EU" = "EUR/USD", "RXI_N.B.JA" = "USD/JPY" }',
        29_074,
        {"NZD/USD 2018-12-21": "0.6726"},
    ),
}


@pytest.mark.parametrize("name", REPLIES)
def test_a_real_reply_gives_its_known_value(real_files, name):
    mapping, count, known = REPLIES[name]
    (batch,) = by_mapping(mapping, (real_files / "vendors" / name).read_bytes()).batches
    assert (batch.rejects.rows()[:3], batch.rows.height) == ([], count)
    assert known.items() <= rates(batch).items()


def test_the_ecb_s_own_reader_takes_its_sdmx(brp, real_files):
    assert "fx_spot: 638 stored\n" in brp("ingest", "ecb", real_files / "vendors/ecb-sdmx.csv").succeeded().out
    assert brp.rate("EUR/NZD", "--on", "2026-03-18") == "1.97630000"


def test_the_us_treasury_s_curve_loses_no_day_to_its_six_week_tenor(real_files):
    mapping = 'dataset = "government_yields"\nrate_unit = "percent"\nconstants = { jurisdiction = "US" }'
    coverage = Coverage(jurisdictions=("US",), curve_tenors=("30Y",))
    publication = by_mapping(mapping, (real_files / "vendors/us-treasury.csv").read_bytes(), coverage)
    (batch,) = publication.batches
    assert (batch.rejects.height, batch.rows["rate_date"].n_unique()) == (0, 238)
    assert [f"{rate:.2f}" for rate in batch.rows.filter(tenor="10Y").sort("rate_date")["rate"][-1:]] == ["4.18"]
    assert publication.notes == [
        "Skipped these columns: 1.5 Month",
        "Skipped these tenors of government_yields: 1M, 2M, 4M, 20Y. BRP_EXTRA_CURVE_TENORS adds them.",
    ]


def indices(mapping, path):
    (batch,) = by_mapping(mapping, path.read_bytes()).batches
    assert batch.rejects.is_empty()
    return {
        row[:3]: float(row[3]) for row in batch.rows["jurisdiction", "region", "index_period", "index_value"].rows()
    }


def test_rbnz_s_house_prices(real_files):
    found = indices('preset = "rbnz_house_prices"', real_files / "property/rbnz-hm10_2022.xlsx")
    assert (len(found), found["NZ", "ALL", "2022-Q1"]) == (129, 3837)


def test_the_abs_s_layout_is_read_but_consumer_prices_are_not_taken_for_house_prices(real_files):
    preset, path = 'preset = "abs_house_prices"\n', real_files / "property/abs-640101_2019.xls"
    with pytest.raises(PlatformError, match="Index Numbers ; All groups CPI ; Sydney"):
        indices(preset, path)
    found = indices(preset + "across_pattern = '^Index Numbers ; +All groups CPI ; +(?P<region>[^;]+);$'", path)
    assert (found["AU", "Sydney", "2019-Q2"], len({region for _, region, _ in found})) == (115.9, 9)
