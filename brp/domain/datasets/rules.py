"""The rules by which a row is rejected, and how they are applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from brp.domain.datasets.dataset import Context
from brp.domain.errors import Code

_LONGEST_REASON = 500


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
