"""Interest rates in per cent a year: swap curves, OIS curves and benchmarks. Zero and below are real rates."""

from collections.abc import Callable

import polars as pl

from domain.datasets.dataset import Dataset, Rule, missing, not_a_number
from domain.datasets.names import JURISDICTIONS, as_name, name_rules, tidy_name
from domain.datasets.tenors import TENOR_RULES, is_among, months, tidy_tenor
from domain.datasets.vocabulary import BENCHMARKS, BILL_TENORS, CURVE_TENORS, POLICY_RATES
from domain.errors import Code
from domain.reading.numbers import RATE

LOWEST_PCT, HIGHEST_PCT = -10, 50
CURVE_NAME = "^[A-Z0-9_.]{1,40}$"

_BENCHMARK_NAMES = {name: name for name in BENCHMARKS}
_SYNONYMS = {"rate": ("rate_pct", "value"), "rate_date": ("curve_date", "date"), "tenor": ("term",)}
_SYNONYMS |= {"jurisdiction": ("country", "currency")}
_TENORS_AGREE = Rule(
    Code.PROVIDER_BAD_TENOR,
    pl.col("months_text").cast(pl.Int64, strict=False) != pl.col("tenor_months"),
    "the tenor {} is not {} months",
    ("tenor", "months_text"),
)
_RATE_RULES = [
    missing("rate", "rate_text"),
    not_a_number("rate"),
    Rule(
        Code.PROVIDER_BAD_RATE,
        ~pl.col("rate").is_between(LOWEST_PCT, HIGHEST_PCT),
        f"rate {{}} is not between {LOWEST_PCT} and {HIGHEST_PCT} per cent",
        ("rate",),
    ),
]


def _tidy_rate(rows: pl.DataFrame) -> pl.DataFrame:
    return tidy_tenor(rows).with_columns(pl.col("rate").cast(RATE, strict=False))


def _curves(name: str, field: str, tidy_field: Callable[[pl.DataFrame], pl.DataFrame], rules: list[Rule]) -> Dataset:
    """A dataset with a curve for each `field` and date."""
    in_months = {tenor: months(tenor) for tenor in CURVE_TENORS}

    def tidy(rows: pl.DataFrame) -> pl.DataFrame:
        stated = pl.col("tenor_months").str.replace(r"[.,]0*$", "")
        rows = _tidy_rate(rows.with_columns(tenor=pl.coalesce("tenor", stated + "M"), months_text=stated))
        months = pl.col("tenor").replace_strict(in_months, default=None, return_dtype=pl.Int64)
        return tidy_field(rows).with_columns(tenor_months=months)

    return Dataset(
        name=name,
        series=(field, "tenor"),
        values=("rate",),
        time_field="rate_date",
        needs=((field, "tenor", "rate"), (field, "tenor_months", "rate")),
        tidy=tidy,
        rules=lambda context: [*rules, *TENOR_RULES, _TENORS_AGREE, *_RATE_RULES],
        other_fields=("tenor_months",),
        synonyms=_SYNONYMS,
        derived=("tenor_months",),
        in_scope=is_among(CURVE_TENORS),
        curve=(field,),
        in_percent=("rate",),
    )


def _tidy_benchmark(rows: pl.DataFrame) -> pl.DataFrame:
    rows = tidy_name(rows, "rate_name", _BENCHMARK_NAMES)
    return _tidy_rate(rows.with_columns(tenor=pl.coalesce("tenor", pl.when(_IS_POLICY_RATE).then(pl.lit("ON")))))


_IS_POLICY_RATE = pl.col("rate_name").is_in(POLICY_RATES)
_BAD_CURVE_NAME = "curve_name '{}' is not up to 40 letters, digits and underscores"

SWAP_CURVE = _curves(
    "swap_curve",
    "jurisdiction",
    lambda rows: tidy_name(rows, "jurisdiction", JURISDICTIONS),
    name_rules("jurisdiction", JURISDICTIONS),
)
OIS_CURVE = _curves(
    "ois_curve",
    "curve_name",
    lambda rows: rows.with_columns(as_name("curve_name")),
    [
        missing("curve_name"),
        Rule(
            Code.PROVIDER_BAD_SERIES, ~pl.col("curve_name").str.contains(CURVE_NAME), _BAD_CURVE_NAME, ("curve_name",)
        ),
    ],
)
BENCHMARK_RATES = Dataset(
    name="benchmark_rates",
    series=("rate_name", "tenor"),
    values=("rate",),
    time_field="rate_date",
    needs=(("rate_name", "tenor", "rate"), ("rate_name", "rate")),
    tidy=_tidy_benchmark,
    rules=lambda context: [
        *name_rules("rate_name", _BENCHMARK_NAMES),
        *TENOR_RULES,
        Rule(Code.PROVIDER_BAD_TENOR, _IS_POLICY_RATE & (pl.col("tenor") != "ON"), "a cash rate's tenor is ON"),
        *_RATE_RULES,
    ],
    synonyms=_SYNONYMS,
    in_scope=_IS_POLICY_RATE.fill_null(True) | is_among(BILL_TENORS),
    in_percent=("rate",),
)
