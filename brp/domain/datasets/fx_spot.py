"""FX spot: quote units for one base unit, in the direction that the provider published."""

import polars as pl

from brp.domain.datasets.dataset import Context, Dataset
from brp.domain.datasets.pairs import pair_rules, tidy_pair
from brp.domain.datasets.rules import RowRules, Rule, not_a_number
from brp.domain.datasets.vocabulary import PAIR
from brp.domain.errors import Code
from brp.domain.reading.numbers import RATE, WIDE

_SIDES = ("mid_rate", "bid_rate", "ask_rate")
_INVERSES_DIFFER = 1.05
"""A pair and its inverse conflict if they differ by more than this factor, which rounding cannot explain."""


def _tidy(rows: pl.DataFrame) -> pl.DataFrame:
    bid, ask = (pl.col(side).cast(WIDE, strict=False) for side in ("bid_rate", "ask_rate"))
    halfway = pl.when(pl.col("mid_rate_text").is_null()).then(((bid + ask) / 2).cast(RATE, strict=False))
    rates = tidy_pair(rows).with_columns(pl.col(_SIDES).cast(RATE, strict=False), halfway=halfway)
    return rates.with_columns(mid_rate=pl.coalesce("mid_rate", "halfway"))


def _rules(context: Context) -> list[Rule]:
    mid, bid, ask = map(pl.col, _SIDES)
    return [
        *pair_rules(context),
        *map(not_a_number, _SIDES),
        Rule(Code.PROVIDER_FIELD_MISSING, mid.is_null(), "mid_rate is empty"),
        *(Rule(Code.PROVIDER_NON_POSITIVE_RATE, pl.col(s) <= 0, f"{s} {{}} is not above zero", (s,)) for s in _SIDES),
        Rule(Code.PROVIDER_BAD_RATE, bid > ask, "the bid {} is above the ask {}", ("bid_rate", "ask_rate")),
        Rule(Code.PROVIDER_BAD_RATE, ask - bid > bid, "the ask {} is over twice the bid {}", ("ask_rate", "bid_rate")),
        Rule(Code.PROVIDER_BAD_RATE, (mid < bid) | (mid > ask), "the mid {} is outside bid and ask", ("mid_rate",)),
    ]


def _joint_rules(rows: pl.DataFrame) -> list[Rule]:
    """Build the rule that a pair and its inverse must agree at any one time.

    Nothing says which of two conflicting rows is right, so both are rejected.
    """
    if not set(rows["base_currency"].unique()) & set(rows["quote_currency"].unique()):
        return []
    both = (pl.min_horizontal(PAIR).alias("one"), pl.max_horizontal(PAIR).alias("other"), "fixing_at")
    product = pl.col("mid_rate").cast(pl.Float64).log().sum().over(both).abs().exp()
    broken = (pl.col("base_currency").n_unique().over(both) == 2) & (product > _INVERSES_DIFFER)
    reason = "{}/{} {} is not the inverse of what another row gives for the other direction"
    return [Rule(Code.PROVIDER_CONFLICTING_ROWS, broken, reason, (*PAIR, "mid_rate"))]


def spot_rules(dataset: Dataset) -> RowRules:
    return RowRules(_tidy, _rules, joint_rules=_joint_rules)
