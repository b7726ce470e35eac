"""The rules by which a row of any dataset is rejected or skipped, and how they are applied."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from brp.core.errors import Code
from brp.core.text import counted, listed
from brp.core.vocabulary import canonical_tenor, length_in_days
from brp.datasets.dataset import Context, Dataset, name_setting, tenor_setting

_LONGEST_REASON = 500

MAY_SKIP = "may_skip"
"""A reader sets this column for a row that is to be skipped, and not rejected, if its series is not one of ours."""
UNKNOWN_SERIES = [
    code.name
    for code in (
        Code.PROVIDER_BAD_CCY_PAIR,
        Code.PROVIDER_INVALID_ISO,
        Code.PROVIDER_UNSUPPORTED_CCY,
        Code.PROVIDER_BAD_SERIES,
    )
]


@dataclass(frozen=True)
class Rule:
    """A row is rejected with `code` where `broken` is true. `reason` is formatted with the `shown` columns."""

    code: Code
    broken: pl.Expr
    reason: str
    shown: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowRules:
    """These functions tidy and check one dataset's rows."""

    tidy: Callable[[pl.DataFrame], pl.DataFrame]
    """This spells the series canonically and casts the values, which arrive as plain numeric text."""
    rules: Callable[[Context], list[Rule]]
    """This gives the rules in order, and the first one that a row breaks names its fault.

    A rule can find the file's own text for a value in `{field}_text`.
    """
    in_scope: pl.Expr = field(default_factory=lambda: pl.lit(True))
    """Tidy rows for which this is false are skipped."""
    joint_rules: Callable[[pl.DataFrame], list[Rule]] = lambda rows: []
    """This gives the rules that compare a file's good rows with each other."""


def apply_rules(rules: list[Rule], rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split rows into those that pass every rule and those that do not.

    Each rejected row gains the `error_code` and `reason` of the first rule that it breaks.
    """
    is_bad = rows.with_columns(is_bad=pl.any_horizontal(rule.broken for rule in rules).fill_null(False))["is_bad"]
    bad = rows.filter(is_bad).with_columns(
        error_code=pl.coalesce(pl.when(rule.broken).then(pl.lit(rule.code.name)) for rule in rules),
        reason=pl.coalesce(
            pl.when(rule.broken).then(pl.format(rule.reason, *rule.shown)).str.head(_LONGEST_REASON) for rule in rules
        ),
    )
    return rows.filter(~is_bad) if bad.height else rows, bad


def that_any_row_breaks(rules: list[Rule], rows: pl.DataFrame, fields: Sequence[str]) -> list[Rule]:
    """Leave out the rules that look only at some fields, and that every combination of those fields passes.

    A long file has few distinct series, so this saves testing each row's names.
    """
    narrow = {number for number, rule in enumerate(rules) if set(rule.broken.meta.root_names()) <= set(fields)}
    if not narrow:
        return rules
    distinct = rows.select(fields).unique()
    is_broken = distinct.select(rules[number].broken.any().alias(str(number)) for number in narrow).row(0, named=True)
    return [rule for number, rule in enumerate(rules) if is_broken.get(str(number), True)]


def missing(name: str, column: str | None = None) -> Rule:
    return Rule(Code.PROVIDER_FIELD_MISSING, pl.col(column or name).is_null(), f"{name} is empty")


def not_a_number(name: str) -> Rule:
    broken = pl.col(name).is_null() & pl.col(f"{name}_text").is_not_null()
    reason = f"{name} '{{}}' is not a number below 10,000,000,000, spelled like the file's other numbers"
    return Rule(Code.PROVIDER_BAD_RATE, broken, reason, (f"{name}_text",))


def as_name(field: str) -> pl.Expr:
    """Spell a name in capitals with underscores, so that `Aud ois` becomes `AUD_OIS`."""
    return pl.col(field).str.to_uppercase().str.replace_all(r"[\s_-]+", "_")


def tidy_name(rows: pl.DataFrame, field: str, spellings: Mapping[str, str]) -> pl.DataFrame:
    """Replace a field with its canonical name, or null if it is unknown. `{field}_text` keeps what the file said."""
    known = as_name(field).replace_strict(spellings, default=None, return_dtype=pl.String)
    return rows.with_columns(known, pl.col(field).alias(f"{field}_text"))


def name_rules(dataset: Dataset) -> list[Rule]:
    field, names = dataset.series[0], dict.fromkeys((dataset.names or {}).values())
    reason = f"{field} '{{}}' is not one of {', '.join(names)}; {name_setting(dataset)} adds others"
    return [
        missing(field, f"{field}_text"),
        Rule(Code.PROVIDER_BAD_SERIES, pl.col(field).is_null(), reason, (f"{field}_text",)),
    ]


def tidy_tenor(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace `tenor` with its canonical form, or null if it is unreadable. `tenor_text` keeps what the file said."""
    spellings = {text: canonical_tenor(text) for text in rows["tenor"].drop_nulls().unique()}
    tenor = pl.col("tenor").replace_strict(spellings, default=None, return_dtype=pl.String)
    return rows.with_columns(tenor=tenor, tenor_text="tenor")


def is_among(tenors: Collection[str]) -> pl.Expr:
    """Say whether a row's tenor is one of `tenors`.

    An unreadable tenor counts as one of them, so that its row is rejected rather than skipped.
    """
    return pl.col("tenor").is_in(tenors).fill_null(True)


TENOR_RULES = [
    Rule(Code.PROVIDER_FIELD_MISSING, pl.col("tenor_text").is_null(), "tenor is empty"),
    Rule(Code.PROVIDER_BAD_TENOR, pl.col("tenor").is_null(), "'{}' is not a tenor such as 3M or 2Y", ("tenor_text",)),
]


def without_uncovered(rows: pl.DataFrame, dataset: Dataset, in_scope: pl.Expr) -> tuple[pl.DataFrame, list[str]]:
    """Drop the rows whose tenor the dataset does not keep, and give a note that names those tenors."""
    is_kept = in_scope | pl.col("fault").is_not_null()
    if (left_out := rows.filter(~is_kept)).is_empty():
        return rows, []
    tenors = listed(sorted(left_out["tenor"].unique(), key=length_in_days))
    return rows.filter(is_kept), [
        f"Skipped these tenors of {dataset.name}: {tenors}. {tenor_setting(dataset)} adds them."
    ]


def without_open_candles(rows: pl.DataFrame, now: datetime) -> tuple[pl.DataFrame, list[str]]:
    """Drop the candles that close within a day from now. A later one stays, to be rejected for its date."""
    is_open = pl.col("valid_at").is_between(now, pl.lit(now).dt.offset_by("25h"), closed="right").fill_null(False)
    count = rows.filter(is_open).height
    return rows.filter(~is_open), [f"Skipped {counted(count, 'candle')} that had not closed yet."] * bool(count)


def without_unknown_series(bad: pl.DataFrame, dataset: Dataset) -> tuple[pl.DataFrame, list[str]]:
    """Drop the rejected rows that may be skipped, and give a note that names their series."""
    if MAY_SKIP not in bad.columns:
        return bad, []
    is_unknown = pl.col(MAY_SKIP).fill_null(False) & pl.col("error_code").is_in(UNKNOWN_SERIES)
    return bad.filter(~is_unknown), list(_named(bad.filter(is_unknown), dataset))


def _named(unknown: pl.DataFrame, dataset: Dataset) -> Iterator[str]:
    if unknown.is_empty():
        return
    if dataset.is_of_pairs:
        names = unknown.select(pl.coalesce(pl.format("{}/{}", *dataset.subject_fields), "pair")).to_series()
        yield f"Skipped what is not a pair of supported currencies: {listed(names.drop_nulls())}"
    else:
        field = dataset.series[0]
        names = unknown[f"{field}_text" if dataset.names else field].drop_nulls()
        remedy = f" {name_setting(dataset)} adds them." if dataset.names else ""
        yield f"Skipped these series of {dataset.name}: {listed(names)}.{remedy}"
