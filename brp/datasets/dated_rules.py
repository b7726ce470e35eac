"""The rules for a row of a curve, a benchmark or a quarterly house price index.

Interest rates are in per cent a year. Zero and below are real rates.
"""

from functools import partial

import polars as pl

from brp.core.errors import Code
from brp.core.vocabulary import BENCHMARKS, NAME_PATTERN, OVERNIGHT_RATES, PLACE_FIELDS, tenor_months
from brp.datasets.dataset import Dataset
from brp.datasets.row_rules import (
    TENOR_RULES,
    RowRules,
    Rule,
    as_name,
    is_among,
    missing,
    name_rules,
    not_a_number,
    tidy_name,
    tidy_tenor,
)
from brp.files.cells import RATE

LOWEST_PCT, HIGHEST_PCT = -10, 50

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

_IS_OVERNIGHT = pl.col("rate_name").is_in(OVERNIGHT_RATES)

ALL_PLACES = "ALL"
"""This stands for an empty place field, since the consumer's key cannot hold a null."""
_INDEX_VALUES = ("index_value", "index_change_pct")
_LONGEST_NAME = 100
_MARKS = "[\\p{M}'`\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}]"
"""Accents and apostrophes are ignored when places are compared, because they come and go between files."""


def curve_rules(dataset: Dataset) -> RowRules:
    field, in_months = dataset.series[0], {tenor: tenor_months(tenor) for tenor in dataset.tenors}

    def tidy(rows: pl.DataFrame) -> pl.DataFrame:
        stated = pl.col("tenor_months").str.replace(r"[.,]0*$", "")
        rows = _tidy_rate(rows.with_columns(tenor=pl.coalesce("tenor", stated + "M"), months_text=stated))
        rows = tidy_name(rows, field, dataset.names) if dataset.names else rows.with_columns(as_name(field))
        return rows.with_columns(
            tenor_months=pl.col("tenor").replace_strict(in_months, default=None, return_dtype=pl.Int64)
        )

    naming = name_rules(dataset) if dataset.names else _free_name_rules(field)
    rules = [*naming, *TENOR_RULES, _TENORS_AGREE, *_RATE_RULES]
    return RowRules(tidy, lambda context: rules, in_scope=is_among(dataset.tenors))


def benchmark_rules(dataset: Dataset) -> RowRules:
    names = dataset.names or {}

    def tidy(rows: pl.DataFrame) -> pl.DataFrame:
        rows = tidy_name(rows, "rate_name", names)
        return _tidy_rate(rows.with_columns(tenor=pl.coalesce("tenor", pl.when(_IS_OVERNIGHT).then(pl.lit("ON")))))

    overnight = Rule(Code.PROVIDER_BAD_TENOR, _IS_OVERNIGHT & (pl.col("tenor") != "ON"), "a cash rate's tenor is ON")
    rules = [*name_rules(dataset), *TENOR_RULES, overnight, *_RATE_RULES]
    bill_tenors = [tenor for tenor in dataset.tenors if tenor != "ON"]
    is_banks_own = ~pl.col("rate_name").is_in(BENCHMARKS) & is_among(["ON"])  # It may be overnight too.
    in_scope = (_IS_OVERNIGHT | is_banks_own).fill_null(True) | is_among(bill_tenors)
    return RowRules(tidy, lambda context: rules, in_scope=in_scope)


def _tidy_rate(rows: pl.DataFrame) -> pl.DataFrame:
    return tidy_tenor(rows).with_columns(pl.col("rate").cast(RATE, strict=False))


def _free_name_rules(field: str) -> list[Rule]:
    reason = f"{field} '{{}}' is not up to 40 letters, digits and underscores"
    return [missing(field), Rule(Code.PROVIDER_BAD_SERIES, ~pl.col(field).str.contains(NAME_PATTERN), reason, (field,))]


def _tidy_index(dataset: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
    names = pl.col(PLACE_FIELDS).str.normalize("NFC").str.replace_all(r"\s+", " ").fill_null(ALL_PLACES)
    rows = tidy_name(rows, "jurisdiction", dataset.names or {})
    rows = rows.with_columns(names.str.replace("(?i)^(all|n/a|-)$", ALL_PLACES))
    return rows.with_columns(
        pl.col(_INDEX_VALUES).cast(RATE, strict=False),
        place=pl.concat_str(PLACE_FIELDS, separator="\t")
        .str.normalize("NFD")
        .str.replace_all(_MARKS, "")
        .str.to_uppercase(),
        index_period=pl.format("{}-Q{}", pl.col("rate_date").dt.year(), pl.col("rate_date").dt.quarter()),
    )


def _name_rule(field: str) -> Rule:
    name = pl.col(field)
    broken = name.str.contains("[\\p{Cc}\N{REPLACEMENT CHARACTER}]") | (name.str.len_chars() > _LONGEST_NAME)
    return Rule(
        Code.PROVIDER_BAD_SERIES, broken, f"{field} '{{}}' is garbled or over {_LONGEST_NAME} characters", (field,)
    )


_INDEX_RULES = [
    *map(_name_rule, PLACE_FIELDS),
    missing("index_value", "index_value_text"),
    *map(not_a_number, _INDEX_VALUES),
    Rule(
        Code.PROVIDER_NON_POSITIVE_RATE,
        pl.col("index_value") <= 0,
        "index_value {} is not above zero",
        ("index_value",),
    ),
    Rule(Code.PROVIDER_BAD_RATE, pl.col("index_change_pct") <= -100, "an index cannot fall by 100 per cent or more"),
]


def index_rules(dataset: Dataset) -> RowRules:
    return RowRules(partial(_tidy_index, dataset), lambda context: [*name_rules(dataset), *_INDEX_RULES])
