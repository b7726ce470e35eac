from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import polars as pl
import pytest

from brp.core.errors import PlatformError
from brp.datasets.dataset import Context
from brp.sources.ecb import ECB
from brp.sources.request import LoadRequest
from expectations.gate import Suite, between, check
from expectations.suites import SUITES
from tests.fixtures.files import MONDAY, NOW, read, resolve

CONTEXT = Context(NOW, frozenset({"EUR", "USD", "NZD", "AUD"}))
GOOD = read(ECB, MONDAY)[0].rows


def gate(rows, suite=SUITES["fx_spot"]):
    return check("fx_spot", suite, rows, CONTEXT)


@pytest.mark.parametrize(
    ("column", "value", "failure"),
    [
        ("mid_rate", None, "mid_rate is filled"),
        ("mid_rate", Decimal(0), "above zero"),
        ("bid_rate", Decimal("1.09390001"), "mid_rate is at least bid_rate"),
        ("ask_rate", Decimal("1.09389999"), "ask_rate is at least mid_rate"),
        ("quote_currency", "GBP", "supported currency"),
        ("quote_currency", "EUR", "currencies differ"),
        ("quote_currency", "NZD", "no two rows share"),
        ("valid_at", NOW + timedelta(minutes=6), "valid_at has come"),
        ("stale_after", NOW - timedelta(days=1), "stale_after is at least valid_at"),
    ],
)
def test_one_bad_value_fails_the_gate_and_names_the_check(column, value, failure):
    is_usd = pl.col("quote_currency") == "USD"
    with pytest.raises(PlatformError, match=f"QUALITY_GATE_FAILED.*{failure}"):
        gate(GOOD.with_columns(pl.when(is_usd).then(pl.lit(value)).otherwise(column).alias(column)))


def test_no_rows_fail():
    with pytest.raises(PlatformError, match="there are rows"):
        gate(GOOD.clear())


def test_a_check_that_errors_fails():
    suite = Suite(lambda _: {"a": pl.col("quote_currency")}, lambda _: [between("a", 1, 2, "a is small")])
    with pytest.raises(PlatformError, match=r"a is small \(it could not be run"):
        gate(GOOD, suite)


def test_threads_do_not_see_each_other_s_rows():
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(gate, rows) for rows in [GOOD, pl.concat([GOOD, GOOD])] * 2]
    assert [run.exception() is None for run in runs] == [True, False] * 2


DATED = {
    "fx_forward": "pair,tenor,date,points\nNZDUSD,1M,2026-11-20,-5\n",
    "swap_curve": "jurisdiction,tenor,date,rate\nNZ,1Y,2026-11-20,0\n",
    "ois_curve": "curve_name,tenor,date,rate\nAUD_OIS,1Y,2026-11-20,-0.5\n",
    "benchmark_rates": "rate_name,tenor,date,rate\nBKBM,3M,2026-11-20,3\n",
    "property_indices": "jurisdiction,period,index\nNZ,2026-Q1,100\n",
}


@pytest.mark.parametrize(
    ("dataset", "column", "value", "failure"),
    [
        ("fx_forward", "tenor", "2M", "from ON to 1Y"),
        ("fx_forward", "pip_size", None, "can be worked out"),
        ("swap_curve", "tenor", "15Y", "from 3M to 10Y"),
        ("swap_curve", "jurisdiction", "US", "NZ or AU"),
        ("ois_curve", "rate", Decimal("50.00000001"), "per cent"),
        ("benchmark_rates", "tenor", "ON", "overnight"),
        ("benchmark_rates", "rate", None, "rate is filled"),
        ("property_indices", "index_value", Decimal(0), "above zero"),
        ("property_indices", "index_period", "2026-03", "a quarter"),
    ],
)
def test_each_dataset_has_its_own_suite(dataset, column, value, failure):
    source = resolve(LoadRequest(source="table", files=["any"], dataset=dataset, provider="desk"), {})
    rows = read(source, DATED[dataset])[0].rows
    assert len(gate(rows, SUITES[dataset])) > 8
    with pytest.raises(PlatformError, match=failure):
        gate(rows.with_columns(pl.lit(value, rows[column].dtype).alias(column)), SUITES[dataset])
