"""From a provider's text to canonical rows, with every row accounted for."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from domain.cadence import Cadence
from domain.datasets.dataset import Context, Dataset, Rule
from domain.datasets.times import time_rules, with_times
from domain.errors import Code
from domain.reading.numbers import plain_numbers, shifted
from domain.reading.spelling import Spelling

REJECT_COLUMNS = ("error_code", "reason", "location", "raw_row")
_LONGEST_REASON = 500


@dataclass(frozen=True)
class Extract:
    """What a reader found for one dataset, still as the provider's text."""

    dataset: Dataset
    cadence: Cadence
    rows: pl.DataFrame
    """PLACE, those of the dataset's fields that the file has, and optionally `shift`: values are times 10^shift."""
    skipped: int = 0
    """Values that are out of scope, such as an index among currencies."""
    published_at: datetime | None = None
    separator: str = ","


@dataclass(frozen=True)
class Batch:
    """One file's rows of one dataset, sorted into good and rejected."""

    dataset: Dataset
    rows: pl.DataFrame
    rejects: pl.DataFrame
    skipped: int
    repeated: int
    """Rows that say exactly what an earlier row of the file says."""


def normalise(extract: Extract, spelling: Spelling, context: Context) -> Batch:
    dataset, cadence = extract.dataset, extract.cadence
    absent = [field for field in dataset.fields if field not in extract.rows.columns]
    rows = extract.rows.with_columns(pl.lit(None, pl.String).alias(field) for field in absent)
    rows = with_times(rows.rename({dataset.time_field: "time_text"}), cadence, spelling, context.now)
    rows = dataset.tidy(_with_numbers(rows, extract, spelling))

    misaligned = Rule(Code.PROVIDER_BAD_ROW, pl.col("fault").is_not_null(), "{}", ("fault",))
    rules = [misaligned, *dataset.rules(context), *time_rules(dataset.time_field, cadence, context.now)]
    rows, rejects = _apply(rules, rows)
    distinct, conflicts = _without_repeats(rows, dataset)
    return Batch(
        dataset,
        rows=distinct.select(dataset.stored),
        rejects=pl.concat([rejects, conflicts]),
        skipped=extract.skipped,
        repeated=rows.height - distinct.height - conflicts.height,
    )


def _with_numbers(rows: pl.DataFrame, extract: Extract, spelling: Spelling) -> pl.DataFrame:
    values = pl.col(extract.dataset.values)
    plain = plain_numbers(rows.select(values), spelling.decimal_mark, extract.separator)
    rows = rows.with_columns(values.name.suffix("_text")).with_columns(plain)
    if "shift" not in rows.columns:
        return rows
    return rows.with_columns(shifted(pl.col(name), pl.col("shift")).alias(name) for name in extract.dataset.values)


def _apply(rules: list[Rule], rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that pass every rule, and the others with the first rule that each breaks."""
    is_bad = rows.select(pl.any_horizontal(rule.broken for rule in rules).fill_null(False)).to_series()
    rejects = rows.filter(is_bad).with_columns(
        error_code=pl.coalesce(pl.when(rule.broken).then(pl.lit(rule.code.name)) for rule in rules),
        reason=pl.coalesce(
            pl.when(rule.broken).then(pl.format(rule.reason, *rule.shown)).str.head(_LONGEST_REASON) for rule in rules
        ),
    )
    return rows.filter(~is_bad), rejects.select(REJECT_COLUMNS)


def _without_repeats(rows: pl.DataFrame, dataset: Dataset) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each rate once. Rows that disagree about one rate are all rejected, since nothing says which is right."""
    is_conflict = pl.lit(False)
    if rows.select(pl.struct(dataset.key).hash().n_unique()).item() < rows.height:
        rows = rows.unique([*dataset.key, *dataset.values], keep="first", maintain_order=True)
        is_conflict = pl.struct(dataset.key).is_duplicated()
    name = pl.concat_str(dataset.series, separator=" ", ignore_nulls=True)
    conflicts = rows.filter(is_conflict).with_columns(
        error_code=pl.lit(Code.PROVIDER_CONFLICTING_ROWS.name),
        reason=pl.format("another row gives a different value for {} at {}", name, "time_text"),
    )
    return rows.filter(~is_conflict), conflicts.select(REJECT_COLUMNS)
