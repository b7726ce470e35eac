"""Turns a provider's text into canonical rows, and accounts for every row."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from brp.domain.cadence import Cadence
from brp.domain.datasets.curves import spoiled
from brp.domain.datasets.dataset import Context, Dataset, Kind
from brp.domain.datasets.fx_forward import forward_rules
from brp.domain.datasets.fx_spot import spot_rules
from brp.domain.datasets.interest import benchmark_rules, curve_rules
from brp.domain.datasets.pairs import withdrawal_rules
from brp.domain.datasets.property_indices import index_rules
from brp.domain.datasets.rules import RowRules, Rule, apply_rules, that_any_row_breaks
from brp.domain.datasets.skipping import without_open_candles, without_uncovered, without_unknown_series
from brp.domain.datasets.times import time_rules, with_times
from brp.domain.errors import Code
from brp.domain.reading.numbers import plain_numbers, shifted
from brp.domain.reading.spelling import Spelling

REJECT_COLUMNS = ("error_code", "reason", "location", "raw_row")
_RULES_BY_KIND: dict[Kind, Callable[[Dataset], RowRules]] = {
    "spot": spot_rules,
    "forward": forward_rules,
    "curve": curve_rules,
    "benchmark": benchmark_rules,
    "index": index_rules,
}


@dataclass(frozen=True)
class Extract:
    """An extract is what a reader found for one dataset, still as the provider's text."""

    dataset: Dataset
    cadence: Cadence
    rows: pl.DataFrame
    """The rows have the PLACE columns and whichever of the dataset's fields the file has.

    If there is a `shift` column, each value is to be multiplied by ten to that power.
    """
    skipped: int = 0
    """This many values were out of scope, such as an index among currencies."""
    published_at: datetime | None = None
    separator: str = ","
    notes: tuple[str, ...] = ()
    """These notes tell the user what was left unread."""


@dataclass(frozen=True)
class Batch:
    """A batch holds one file's rows of one dataset, sorted into good and rejected."""

    dataset: Dataset
    rows: pl.DataFrame
    rejects: pl.DataFrame
    skipped: int
    repeated: int
    """This many rows say exactly what an earlier row of the file says."""
    checks: tuple[str, ...] = ()
    """The rows have passed these checks at the quality gate."""
    notes: tuple[str, ...] = ()
    """These notes name what was skipped."""


def row_rules(dataset: Dataset) -> RowRules:
    return _RULES_BY_KIND[dataset.kind](dataset)


def normalise(extract: Extract, spelling: Spelling, context: Context) -> Batch:
    dataset, cadence = context.covered(extract.dataset), extract.cadence
    own = row_rules(dataset)
    absent = [field for field in dataset.fields if field not in extract.rows.columns]
    rows = extract.rows.with_columns(pl.lit(None, pl.String).alias(field) for field in absent)
    rows = with_times(rows.rename({dataset.time_field: "time_text"}), dataset.period, cadence, spelling, context.now)
    rows = own.tidy(_with_numbers(rows, extract, spelling))
    rows, uncovered = without_uncovered(rows, dataset, own.in_scope)
    rows, unfinished = without_open_candles(rows, context.now) if cadence.is_dated_by_close else (rows, [])

    misaligned = Rule(Code.PROVIDER_BAD_ROW, pl.col("fault").is_not_null(), "{}", ("fault",))
    rules = [misaligned, *own.rules(context), *time_rules(dataset, cadence, context.now)]
    if dataset.is_of_pairs:
        rules += withdrawal_rules()
    good, bad = apply_rules(that_any_row_breaks(rules, rows, [*dataset.series, *dataset.other_fields]), rows)
    bad, unknown = without_unknown_series(bad, dataset)
    in_scope = good.height + bad.height
    good, conflicts = _without_repeats(good, dataset, own)
    bad = pl.concat([bad, conflicts])
    if dataset.curve and bad.height:
        good, incomplete = _without_spoiled_curves(good, bad, dataset)
        bad = pl.concat([bad, incomplete])
    return Batch(
        extract.dataset,
        rows=good.select(*dataset.stored, "is_timed"),
        rejects=bad.select(REJECT_COLUMNS),
        skipped=extract.skipped + extract.rows.height - in_scope,
        repeated=in_scope - good.height - bad.height,
        notes=(*uncovered, *unfinished, *unknown),
    )


def _with_numbers(rows: pl.DataFrame, extract: Extract, spelling: Spelling) -> pl.DataFrame:
    names, in_percent = extract.dataset.values, extract.dataset.in_percent
    rows = rows.with_columns(pl.col(names).name.suffix("_text"))
    rows = rows.with_columns(pl.col(name).str.replace(r"\s*%$", "") for name in in_percent)
    rows = rows.with_columns(plain_numbers(rows.select(names), spelling.decimal_mark, extract.separator))
    if "shift" not in rows.columns:
        return rows
    # A number with a per cent sign is per cent, whatever unit the others are in.
    places = {name: pl.when(pl.col(f"{name}_text").str.ends_with("%")).then(0).otherwise("shift") for name in names}
    return rows.with_columns(shifted(pl.col(name), places[name]).alias(name) for name in names)


def _without_repeats(rows: pl.DataFrame, dataset: Dataset, own: RowRules) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Keep each rate once, and give the good rows and the rejected ones.

    Rows that disagree about one rate are all rejected, since nothing says which is right.
    """
    is_conflict = pl.col("fixing_at").is_null()  # This is never true of a good row.
    if rows.select(pl.struct(dataset.key).hash().n_unique()).item() < rows.height:
        rows = rows.unique([*dataset.key, *dataset.values], keep="first", maintain_order=True)
        is_conflict = pl.struct(dataset.key).is_duplicated()
    reason = f"another row gives a different value for {'{} ' * len(dataset.series)}at {{}}"
    conflict = Rule(Code.PROVIDER_CONFLICTING_ROWS, is_conflict, reason, (*dataset.series, "time_text"))
    return apply_rules([conflict, *own.joint_rules(rows)], rows)


def _without_spoiled_curves(
    good: pl.DataFrame, bad: pl.DataFrame, dataset: Dataset
) -> tuple[pl.DataFrame, pl.DataFrame]:
    fields = [*dataset.curve, "rate_date"]
    is_dated = pl.col("error_code") != Code.PROVIDER_BAD_TIMESTAMP.name  # A bad date could mean any day.
    bad = bad.with_columns(rate_date=pl.when(is_dated).then("rate_date"))
    marked = good.join(spoiled(good, bad, fields), on=fields, how="left", maintain_order="left")
    reason = "another point of this curve was rejected, at {}"
    rule = Rule(Code.CURVE_INCOMPLETE, pl.col("spoiled_by").is_not_null(), reason, ("spoiled_by",))
    whole, incomplete = apply_rules([rule], marked)
    return whole.drop("spoiled_by"), incomplete.drop("spoiled_by")
