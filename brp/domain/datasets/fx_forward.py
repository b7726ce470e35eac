"""FX forward points, in pips. The view adds them to that date's spot."""

import polars as pl

from brp.domain.datasets.dataset import Context, Dataset
from brp.domain.datasets.pairs import pair_rules, tidy_pair
from brp.domain.datasets.rules import RowRules, Rule, missing, not_a_number
from brp.domain.datasets.tenors import TENOR_RULES, is_among, tidy_tenor
from brp.domain.datasets.vocabulary import PIP_SIZES
from brp.domain.errors import Code
from brp.domain.reading.numbers import RATE

_VALUES = ("forward_points", "outright_rate", "pip_size")


def _tidy(rows: pl.DataFrame) -> pl.DataFrame:
    usual = pl.col("quote_currency").replace_strict(PIP_SIZES, default=None, return_dtype=pl.String)
    rows = tidy_tenor(tidy_pair(rows))
    rows = rows.with_columns(pip_size=pl.when(pl.col("pip_size_text").is_null()).then(usual).otherwise("pip_size"))
    return rows.with_columns(pl.col(_VALUES).cast(RATE, strict=False))


def _rules(context: Context) -> list[Rule]:
    outright, pip = pl.col("outright_rate"), pl.col("pip_size")
    no_pip = "{} has no usual pip: give pip_size or outright_rate"
    return [
        *pair_rules(context),
        *TENOR_RULES,
        missing("forward_points", "forward_points_text"),
        *map(not_a_number, _VALUES),
        Rule(Code.PROVIDER_FIELD_MISSING, pip.is_null() & outright.is_null(), no_pip, ("quote_currency",)),
        Rule(Code.PROVIDER_NON_POSITIVE_RATE, outright <= 0, "outright_rate {} is not above zero", ("outright_rate",)),
        Rule(Code.PROVIDER_BAD_RATE, (pip <= 0) | (pip > 1), "pip_size {} is not above 0 and up to 1", ("pip_size",)),
    ]


def forward_rules(dataset: Dataset) -> RowRules:
    return RowRules(_tidy, _rules, in_scope=is_among(dataset.tenors))
