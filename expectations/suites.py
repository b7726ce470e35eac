"""Each dataset's suite, which gates its rows on their way in and on their way out. Its kind chooses the checks."""

from collections.abc import Callable

import polars as pl
from great_expectations.expectations import Expectation

from brp.core.vocabulary import BENCHMARKS, NAME_PATTERN, OVERNIGHT_RATES, PAIR, TENOR_PATTERN
from brp.datasets.catalogue import DATASETS
from brp.datasets.dataset import Context, Dataset, Kind
from brp.datasets.dated_rules import HIGHEST_PCT, LOWEST_PCT
from expectations import gate
from expectations.gate import Suite


def _spot(dataset: Dataset) -> Suite:
    base, quote, mid = pl.col("base_currency"), pl.col("quote_currency"), pl.col("mid_rate")
    key = (*PAIR, "valid_at")
    columns = {
        "base_currency": base.cast(pl.Categorical),
        "quote_currency": quote.cast(pl.Categorical),
        "is_pair": (base != quote).cast(pl.Int64),
        "mid_rate": gate.scaled(mid),
        "bid_rate": gate.scaled(pl.coalesce("bid_rate", mid)),
        "ask_rate": gate.scaled(pl.coalesce("ask_rate", mid)),
        "valid_at": pl.col("valid_at").dt.epoch("us"),
        "stale_after": pl.col("stale_after").dt.epoch("us"),
        "key": gate.identity(*key),
    }
    return Suite(
        lambda context: columns,
        lambda context: [
            *gate.filled(*PAIR, "mid_rate", "valid_at", "stale_after"),
            *_supported_currencies(context),
            gate.true("is_pair", "the two currencies differ"),
            gate.between("bid_rate", 1, gate.LARGEST, "rates are above zero"),
            gate.at_least("mid_rate", "bid_rate"),
            gate.at_least("ask_rate", "mid_rate"),
            gate.not_in_the_future("valid_at", context),
            gate.at_least("stale_after", "valid_at"),
            gate.unique("key", key),
        ],
    )


def _forward(dataset: Dataset) -> Suite:
    return _dated(
        dataset,
        lambda context: [
            *_supported_currencies(context),
            gate.true("is_priced", "an outright is above zero, or can be worked out"),
        ],
        is_priced=pl.coalesce(pl.col("outright_rate") > 0, pl.col("pip_size") > 0, False).cast(pl.Int64),
    )


def _curve(dataset: Dataset) -> Suite:
    return _dated(dataset, lambda _: [_is_plausible_interest()])


def _benchmark(dataset: Dataset) -> Suite:
    name, is_overnight = pl.col("rate_name"), pl.col("tenor") == "ON"
    is_known = name.is_in([*BENCHMARKS, *OVERNIGHT_RATES])
    return _dated(
        dataset,
        lambda _: [gate.true("fits_tenor", "cash rates, and only they, are overnight"), _is_plausible_interest()],
        fits_tenor=pl.when(is_known).then(name.is_in(OVERNIGHT_RATES) == is_overnight).otherwise(True).cast(pl.Int64),
    )


def _index(dataset: Dataset) -> Suite:
    return _dated(
        dataset,
        lambda _: [
            gate.between("index_value", 1, gate.LARGEST, "index_value is above zero"),
            gate.true("is_quarter", "index_period is a quarter"),
        ],
        is_quarter=pl.col("index_period").str.contains("^[0-9]{4}-Q[1-4]$").fill_null(False).cast(pl.Int64),
    )


def _dated(dataset: Dataset, own: Callable[[Context], list[Expectation]], **extra_columns: pl.Expr) -> Suite:
    """Build a suite that checks that every row is named, valued, dated and unique.

    `own` adds the checks that belong to this kind of dataset, which may use the `extra_columns`.
    """
    value, key = dataset.values[0], (*dataset.series, "rate_date")
    columns = {
        **{field: pl.col(field) for field in dataset.series},
        value: gate.scaled(pl.col(value)),
        **{time: pl.col(time).dt.epoch("us") for time in ("valid_at", "stale_after")},
        "key": gate.identity(*key),
        "is_named": pl.col(dataset.series[0]).str.contains(NAME_PATTERN).cast(pl.Int64),
        **({"is_tenor": pl.col("tenor").str.contains(TENOR_PATTERN).cast(pl.Int64)} if dataset.tenors else {}),
        **extra_columns,
    }
    return Suite(
        lambda context: columns,
        lambda context: [
            *gate.filled(*dataset.series, value, "valid_at", "stale_after"),
            *(_well_formed_names(dataset) if context.is_for_stored_rows else _covered_names(context.covered(dataset))),
            *own(context),
            gate.not_in_the_future("valid_at", context),
            gate.at_least("stale_after", "valid_at"),
            gate.unique("key", key),
        ],
    )


def _well_formed_names(dataset: Dataset) -> list[Expectation]:
    named = [gate.true("is_named", f"{dataset.series[0]} is a name")] if dataset.names else []
    return [*named, *([gate.true("is_tenor", "tenor is a tenor")] if dataset.tenors else [])]


def _covered_names(dataset: Dataset) -> list[Expectation]:
    found = []
    if dataset.names:
        names = list(dict.fromkeys(dataset.names.values()))
        found.append(gate.one_of(dataset.series[0], names, " or ".join(names)))
    if dataset.tenors:
        found.append(gate.one_of("tenor", dataset.tenors, f"from {dataset.tenors[0]} to {dataset.tenors[-1]}"))
    return found


def _supported_currencies(context: Context) -> list[Expectation]:
    return [gate.one_of(side, context.currencies, "a supported currency") for side in PAIR]


def _is_plausible_interest() -> Expectation:
    description = f"rate is from {LOWEST_PCT} to {HIGHEST_PCT} per cent"
    return gate.between("rate", LOWEST_PCT * gate.UNIT, HIGHEST_PCT * gate.UNIT, description)


_BY_KIND: dict[Kind, Callable[[Dataset], Suite]] = {
    "spot": _spot,
    "forward": _forward,
    "curve": _curve,
    "benchmark": _benchmark,
    "index": _index,
}
SUITES = {name: _BY_KIND[dataset.kind](dataset) for name, dataset in DATASETS.items()}
