"""Which rows of a batch are new versions, and which the warehouse already knows or knows better."""

import polars as pl

from domain.datasets.dataset import Dataset


def compare(dataset: Dataset, rows: pl.DataFrame, standing: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The rows that differ, each with the ids of any version that it would replace; and the `row_id`s repeated."""
    if standing.is_empty():
        return rows.with_columns(row_id=None, load_seq=None), standing["row_id"]
    both = rows.join(standing, on=dataset.key, how="left", suffix="_standing", maintain_order="left")
    is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_standing")) for name in dataset.values)
    is_same &= pl.col("row_id").is_not_null()
    return both.filter(~is_same), both.filter(is_same)["row_id"]


def without_outdated(different: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows whose standing version one of the `later` loads stored, or repeated in a range of row ids."""
    row_id, ranges = pl.col("row_id"), later.select("first_row_id", "last_row_id").drop_nulls().unique()
    repeated = different.select(row_id).join_where(
        ranges, row_id >= pl.col("first_row_id"), row_id <= pl.col("last_row_id")
    )
    return different.join(repeated, on="row_id", how="anti").join(later, on="load_seq", how="anti")


def as_ranges(row_ids: pl.Series) -> pl.DataFrame:
    """Runs of consecutive ids. A file that repeats a whole history takes one row to record."""
    ids = row_ids.sort().to_frame("id")
    runs = ids.group_by(run=pl.col("id") - pl.int_range(pl.len()), maintain_order=True)
    return runs.agg(first_row_id=pl.col("id").min(), last_row_id=pl.col("id").max()).drop("run")
