"""Which rows of a batch are new versions, and which the warehouse already knows or knows better."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from domain.datasets.dataset import Dataset


@dataclass(frozen=True)
class Comparison:
    """A batch, against the versions that stand for its provider."""

    new: pl.DataFrame
    unchanged: pl.Series
    """The `row_id`s of the standing versions that the batch repeats."""
    outdated: int
    """Rows that differ from a standing version which the batch may not replace."""


def compare(dataset: Dataset, rows: pl.DataFrame, standing: pl.DataFrame, protected: Collection[int]) -> Comparison:
    """`protected` are the `row_id`s that a later publication than this batch stored or repeated."""
    both = rows.join(standing, on=dataset.key, how="left", suffix="_standing", maintain_order="left")
    is_known = pl.col("row_id").is_not_null()
    is_same = is_known & pl.all_horizontal(pl.col(v).eq_missing(pl.col(f"{v}_standing")) for v in dataset.values)
    is_outdated = is_known & ~is_same & pl.col("row_id").is_in(protected)
    return Comparison(
        new=both.filter(~is_same & ~is_outdated).select(rows.columns),
        unchanged=both.filter(is_same)["row_id"],
        outdated=both.select(is_outdated.sum()).item(),
    )


def as_ranges(row_ids: pl.Series) -> pl.DataFrame:
    """Runs of consecutive ids. A file that repeats a whole history takes one row to record."""
    ids = row_ids.sort().to_frame("id")
    runs = ids.group_by(run=pl.col("id") - pl.int_range(pl.len()), maintain_order=True)
    return runs.agg(first_row_id=pl.col("id").min(), last_row_id=pl.col("id").max()).drop("run")
