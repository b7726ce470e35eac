"""The rules for a row of FX spot or of forward points.

Spot is quote units for one base unit, in the direction that the provider published. Forward points are in pips, and the
view adds them to that date's spot.
"""

import polars as pl

from brp.core.errors import Code
from brp.core.vocabulary import (
    ALIASES,
    MINOR_UNIT,
    PAIR,
    PIP_SIZES,
    currency_named,
    length_in_days,
    real_currencies,
    withdrawal_dates,
)
from brp.datasets.dataset import Context, Dataset
from brp.datasets.row_rules import TENOR_RULES, RowRules, Rule, is_among, missing, not_a_number, tidy_tenor
from brp.datasets.usual_sizes import usual_range
from brp.files.cells import RATE, WIDE

PAIR_PATTERN = r"^(?P<base_currency>[A-Za-z]{3})\s*[-/_.: ]?\s*(?P<quote_currency>[A-Za-z]{3})$"
_YEARS_OF_GRACE = 2
"""A withdrawn currency is accepted for this many years, because publishers go on quoting it for a while."""

_SIDES = ("mid_rate", "bid_rate", "ask_rate")
_INVERSES_DIFFER = 1.05
"""A pair and its inverse conflict if they differ by more than this factor, which rounding cannot explain."""

_FORWARD_VALUES = ("forward_points", "outright_rate", "pip_size")
_FLAT = 1.1
"""A curve whose largest value is under this many times its smallest is flat."""


def split_pair(rows: pl.DataFrame, pattern: str = PAIR_PATTERN) -> pl.DataFrame:
    """Take whichever currencies are missing from the `pair` column, which is spelled by `pattern` or as usual."""
    if rows["pair"].is_null().all():
        return rows
    for each in dict.fromkeys([pattern, PAIR_PATTERN]):
        groups = pl.col("pair").str.extract_groups(each).struct
        is_open = pl.lit(True) if each == pattern else ~pl.col("pair").str.contains(pattern)
        found = {side: pl.when(is_open).then(groups.field(side)) for side in PAIR if f"<{side}>" in each}
        rows = rows.with_columns(pl.coalesce(side, text) for side, text in found.items())
    return rows


def tidy_pair(rows: pl.DataFrame) -> pl.DataFrame:
    """Put the codes in capitals, and in place of names. A minor unit keeps its spelling, which tells GBp from GBP."""
    texts = {text for side in PAIR for text in rows[side].drop_nulls().unique()} if rows.height else set()
    named = {
        text.upper(): code for text in texts if text.upper() not in real_currencies() and (code := currency_named(text))
    }
    spelt = pl.DataFrame({"text": list(texts)}, {"text": pl.String})
    tidied = pl.col("text").str.to_uppercase().replace(ALIASES | named)
    changes = spelt.with_columns(code=tidied).filter(~is_minor_unit("text"), pl.col("text") != pl.col("code"))
    return rows.with_columns(pl.col(PAIR).replace(changes["text"], changes["code"])) if changes.height else rows


def is_minor_unit(field: str) -> pl.Expr:
    return pl.col(field).str.contains(MINOR_UNIT)


def pair_rules(context: Context) -> list[Rule]:
    base, quote = map(pl.col, PAIR)
    unreadable = pl.col("pair").is_not_null() & (base.is_null() | quote.is_null())
    not_iso, not_supported = "'{}' is not a three-letter currency code", "{} is not a supported currency"
    minor = "'{}' stands for a minor unit, such as pence or cents; give the rate in whole units, under the ISO code"
    return [
        Rule(Code.PROVIDER_BAD_CCY_PAIR, unreadable, "'{}' is not a currency pair", ("pair",)),
        *map(missing, PAIR),
        *(Rule(Code.PROVIDER_INVALID_ISO, is_minor_unit(s), minor, (s,)) for s in PAIR),
        *(Rule(Code.PROVIDER_INVALID_ISO, ~pl.col(s).str.contains("^[A-Z]{3}$"), not_iso, (s,)) for s in PAIR),
        Rule(Code.PROVIDER_BAD_CCY_PAIR, base == quote, "{}/{} names one currency twice", PAIR),
        *(Rule(Code.PROVIDER_UNSUPPORTED_CCY, ~pl.col(s).is_in(context.currencies), not_supported, (s,)) for s in PAIR),
    ]


def withdrawal_rules() -> list[Rule]:
    """Reject a rate that is dated years after one of its currencies was withdrawn. The rows need `rate_date`."""
    rules = []
    for side in PAIR:
        withdrawn_on = pl.col(side).replace_strict(withdrawal_dates(), default=None, return_dtype=pl.Date)
        is_long_gone = pl.col("rate_date") > withdrawn_on.dt.offset_by(f"{_YEARS_OF_GRACE}y")
        reason = f"{{}} was withdrawn more than {_YEARS_OF_GRACE} years before {{}}"
        rules.append(Rule(Code.PROVIDER_UNSUPPORTED_CCY, is_long_gone, reason, (side, "rate_date")))
    return rules


def _tidy_spot(rows: pl.DataFrame) -> pl.DataFrame:
    bid, ask = (pl.col(side).cast(WIDE, strict=False) for side in ("bid_rate", "ask_rate"))
    halfway = pl.when(pl.col("mid_rate_text").is_null()).then(((bid + ask) / 2).cast(RATE, strict=False))
    rates = tidy_pair(rows).with_columns(pl.col(_SIDES).cast(RATE, strict=False), halfway=halfway)
    return rates.with_columns(mid_rate=pl.coalesce("mid_rate", "halfway"))


def _spot_row_rules(context: Context) -> list[Rule]:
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


def _spot_joint_rules(rows: pl.DataFrame) -> list[Rule]:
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
    return RowRules(_tidy_spot, _spot_row_rules, joint_rules=_spot_joint_rules)


def _tidy_forward(rows: pl.DataFrame) -> pl.DataFrame:
    usual = pl.col("quote_currency").replace_strict(PIP_SIZES, default=None, return_dtype=pl.String)
    rows = tidy_tenor(tidy_pair(rows))
    rows = rows.with_columns(pip_size=pl.when(pl.col("pip_size_text").is_null()).then(usual).otherwise("pip_size"))
    return rows.with_columns(pl.col(_FORWARD_VALUES).cast(RATE, strict=False))


def _forward_row_rules(context: Context) -> list[Rule]:
    outright, pip = pl.col("outright_rate"), pl.col("pip_size")
    no_pip = "{} has no usual pip: give pip_size or outright_rate"
    return [
        *pair_rules(context),
        *TENOR_RULES,
        missing("forward_points", "forward_points_text"),
        *map(not_a_number, _FORWARD_VALUES),
        Rule(Code.PROVIDER_FIELD_MISSING, pip.is_null() & outright.is_null(), no_pip, ("quote_currency",)),
        Rule(Code.PROVIDER_NON_POSITIVE_RATE, outright <= 0, "outright_rate {} is not above zero", ("outright_rate",)),
        Rule(Code.PROVIDER_BAD_RATE, (pip <= 0) | (pip > 1), "pip_size {} is not above 0 and up to 1", ("pip_size",)),
    ]


def _forward_joint_rules(rows: pl.DataFrame) -> list[Rule]:
    """Reject a curve of outrights that was given as points. Points grow with the tenor, and outrights hardly move."""
    curve, points = (*PAIR, "rate_date"), pl.col("forward_points").cast(pl.Float64)
    lengths = {tenor: max(1, length_in_days(tenor)) for tenor in rows["tenor"].unique()}
    days = pl.col("tenor").replace_strict(lengths, default=None, return_dtype=pl.Int64)
    is_flat = (points.max().over(curve) < points.min().over(curve) * _FLAT) & (
        days.max().over(curve) >= 3 * days.min().over(curve)
    )
    is_like_spot = pl.lit(False)
    for pair in rows.select(PAIR).unique().rows():
        usual = usual_range(pair)
        fits = points.is_between(float(usual.low), float(usual.high)) if usual else pl.len().over(curve) > 2
        is_like_spot |= fits & (pl.col(PAIR[0]) == pair[0]) & (pl.col(PAIR[1]) == pair[1])
    reason = (
        "forward_points {} is nearly the same at every tenor, like an outright; if it is points, give outright_rate too"
    )
    broken = is_flat & is_like_spot & pl.col("outright_rate").is_null()
    return [Rule(Code.PROVIDER_BAD_RATE, broken, reason, ("forward_points_text",))]


def forward_rules(dataset: Dataset) -> RowRules:
    return RowRules(
        _tidy_forward, _forward_row_rules, in_scope=is_among(dataset.tenors), joint_rules=_forward_joint_rules
    )
