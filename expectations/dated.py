"""What must hold of the datasets that have one value a day or a quarter."""

from collections.abc import Callable

import polars as pl
from great_expectations.expectations import Expectation

from domain.datasets import fx_forward, interest, property_indices, vocabulary
from domain.datasets.dataset import Context, Dataset
from expectations import checks
from expectations.gate import Suite

_JURISDICTION = ("jurisdiction", ("NZ", "AU"), "NZ or AU")


def _suite(dataset: Dataset, own: Callable[[Context], list[Expectation]], **columns: pl.Expr) -> Suite:
    """Every series is named, valued, dated and unique; `own` adds the dataset's checks, on these extra columns."""
    value, key = dataset.values[0], (*dataset.series, "rate_date")
    columns = {
        **{field: pl.col(field) for field in dataset.series},
        value: checks.scaled(pl.col(value)),
        **{time: pl.col(time).dt.epoch("us") for time in ("valid_at", "stale_after")},
        "key": checks.identity(*key),
        **columns,
    }
    return Suite(
        lambda context: columns,
        lambda context: [
            *checks.filled(*dataset.series, value, "valid_at", "stale_after"),
            *own(context),
            checks.not_in_the_future("valid_at", context),
            checks.at_least("stale_after", "valid_at"),
            checks.unique("key", key),
        ],
    )


def _is_plausible() -> Expectation:
    least, most = interest.LOWEST_PCT, interest.HIGHEST_PCT
    return checks.between("rate", least * checks.UNIT, most * checks.UNIT, f"rate is from {least} to {most} per cent")


def _is_curve_tenor() -> Expectation:
    return checks.one_of("tenor", vocabulary.CURVE_TENORS, "from 3M to 10Y")


FX_FORWARD = _suite(
    fx_forward.FX_FORWARD,
    lambda context: [
        *(checks.one_of(side, context.currencies, "a supported currency") for side in fx_forward.FX_FORWARD.curve),
        checks.one_of("tenor", fx_forward.FORWARD_TENORS, "from ON to 1Y"),
        checks.true("is_priced", "an outright is above zero, or can be worked out"),
    ],
    is_priced=pl.coalesce(pl.col("outright_rate") > 0, pl.col("pip_size") > 0, False).cast(pl.Int64),
)
SWAP_CURVE = _suite(interest.SWAP_CURVE, lambda _: [checks.one_of(*_JURISDICTION), _is_curve_tenor(), _is_plausible()])
OIS_CURVE = _suite(interest.OIS_CURVE, lambda _: [_is_curve_tenor(), _is_plausible()])
BENCHMARK_RATES = _suite(
    interest.BENCHMARK_RATES,
    lambda _: [
        checks.one_of("rate_name", vocabulary.BENCHMARKS, "a known benchmark"),
        checks.one_of("tenor", ("ON", *vocabulary.BILL_TENORS), "from ON to 6M"),
        checks.true("fits_tenor", "cash rates, and only they, are overnight"),
        _is_plausible(),
    ],
    fits_tenor=(pl.col("rate_name").is_in(vocabulary.POLICY_RATES) == (pl.col("tenor") == "ON")).cast(pl.Int64),
)
PROPERTY_INDICES = _suite(
    property_indices.PROPERTY_INDICES,
    lambda _: [
        checks.one_of(*_JURISDICTION),
        checks.between("index_value", 1, checks.LARGEST, "index_value is above zero"),
        checks.true("is_quarter", "index_period is a quarter"),
    ],
    is_quarter=pl.col("index_period").str.contains("^[0-9]{4}-Q[1-4]$").fill_null(False).cast(pl.Int64),
)
