"""Which rows of a batch are new versions, and which the warehouse already knows or knows better."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from brp.core.text import Row
from brp.datasets.dataset import Dataset
from brp.sources.source import TABLE, Publication

_MOVED = ("fixing_at", "next_date", "valid_at", "stale_after")

_SET_BY_A_MAPPING = ("rate_date", "valid_at", "stale_after")


@dataclass(frozen=True)
class IncomingLoad:
    """This describes one load, and how it relates to earlier loads of the same bytes."""

    load_seq: int
    run_id: str
    source: str
    provider_id: str
    source_version: str
    published_at: datetime | None
    reading: str
    """This says how the bytes were read. It changes when the source's mapping does."""
    is_download: bool
    is_fetched: bool
    is_intraday: bool
    is_of_closes: bool
    """If true, each rate is its day's own: a person has typed it, or a daily source was asked for that date."""
    first_load_seq: int | None
    """This is the first load of the same bytes that has not been retracted.

    Loading the bytes again may not override what a person loaded after that, or by hand anything at all.
    """
    stays_retracted: bool
    """This is true of a download whose bytes were retracted, since storing it would undo the retraction.

    A file that a person names is loaded all the same.
    """

    @property
    def is_typed(self) -> bool:
        return self.source == TABLE


def incoming_load(run: Row, publication: Publication, earlier: Sequence[Row], is_fetched: bool) -> IncomingLoad:
    """Describe a load, given the `earlier` loads of the same file. Each of those rows has `is_retracted`."""
    document = publication.document
    first_load_seq = next((load["load_seq"] for load in earlier if not load["is_retracted"]), None)
    return IncomingLoad(
        load_seq=run["load_seq"],
        run_id=run["run_id"],
        source=document.source.name,
        provider_id=document.source.provider_id,
        source_version=document.version,
        published_at=publication.published_at,
        reading=document.source.reading,
        is_download=document.is_download,
        is_fetched=is_fetched,
        is_intraday=document.source.cadence.intraday,
        is_of_closes=document.source.name == TABLE
        or bool(document.receipt and document.receipt.window and not document.source.cadence.intraday),
        first_load_seq=None if document.copied_at else first_load_seq,  # A copy of a share always counts as new.
        stays_retracted=document.is_download and bool(earlier) and first_load_seq is None,
    )


def is_manual_correction(incoming: IncomingLoad) -> pl.Expr:
    """Pick the standing versions that are a person's corrections of what this load's provider published."""
    is_typed = (pl.col("source") == TABLE) & pl.lit(not incoming.is_typed)
    return (is_typed | (~pl.col("is_fetched") & pl.lit(incoming.is_fetched))).fill_null(False)


def without_values(dataset: Dataset, different: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows that only repeat a known value: one that a person has corrected, or has retracted."""
    return different.join(known, on=[*dataset.key, *dataset.values], how="anti", nulls_equal=True)


def compare(
    incoming: IncomingLoad, dataset: Dataset, rows: pl.DataFrame, standing: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """Compare new rows with the `standing` versions, which the warehouse holds now.

    Give the rows that are new or different, each with the ids of any version that it would replace. Also give the
    `row_id` of each standing version that the new rows merely repeat. If a source's mapping has changed, the same value
    with other times is a new version.
    """
    if standing.is_empty():
        return rows.with_columns(row_id=None, load_seq=None), standing["row_id"]
    both = rows.join(standing, on=dataset.key, how="left", suffix="_standing", maintain_order="left")
    is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_standing")) for name in dataset.values)
    is_reread = (pl.col("source") == incoming.source) & (pl.col("reading") != incoming.reading)
    has_same_times = pl.all_horizontal(pl.col(name) == pl.col(f"{name}_standing") for name in _SET_BY_A_MAPPING)
    is_same &= pl.col("row_id").is_not_null() & (has_same_times | ~is_reread)
    # A correction keeps its rate's time, or a change in the provider's hour could make it look like an older rate.
    is_redated = ~pl.col("is_timed") & ~is_reread & (pl.col("valid_at_standing") > pl.col("valid_at"))
    both = both.with_columns(valid_at=pl.when(is_redated).then("valid_at_standing").otherwise("valid_at"))
    return both.filter(~is_same), both.filter(is_same)["row_id"]


def without_outdated(different: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows that would replace a version which one of the `later` loads stored or repeated."""
    row_id, ranges = pl.col("row_id"), later.select("first_row_id", "last_row_id").drop_nulls().unique()
    repeated = different.select(row_id).join_where(
        ranges, row_id >= pl.col("first_row_id"), row_id <= pl.col("last_row_id")
    )
    return different.join(repeated, on="row_id", how="anti").join(later, on="load_seq", how="anti")


def as_ranges(row_ids: pl.Series) -> pl.DataFrame:
    """Group ids into runs of consecutive ones, so that a file that repeats a whole history takes one row to record."""
    ids = row_ids.sort().to_frame("id")
    runs = ids.group_by(run=pl.col("id") - pl.int_range(pl.len()), maintain_order=True)
    return runs.agg(first_row_id=pl.col("id").min(), last_row_id=pl.col("id").max()).drop("run")


def as_corrections(dataset: Dataset, rows: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    """Retime the rows of a daily table that would otherwise sort before the same day's rate that they correct.

    A row with a bare date takes the times of that day's last stored rate. A stored bare date is filed at midnight UTC,
    which is later than an early time of day east of Greenwich. A row with such a time takes that `fixing_at`.
    """
    day = [*dataset.series, "rate_date"]
    last = standing.sort("fixing_at").unique(day, keep="last").select(*day, pl.col(*_MOVED).name.prefix("old_"))
    both = rows.join(last, on=day, how="left", maintain_order="left")
    at, old_at, old_valid_at = pl.col("fixing_at"), pl.col("old_fixing_at"), pl.col("old_valid_at")
    is_last = (at == at.max().over(day)) & old_at.is_not_null()
    inherits = is_last & ~pl.col("is_timed")
    is_old_bare = old_at == pl.col("rate_date").cast(pl.Datetime("us", "UTC"))
    is_superseded = (at < old_valid_at) & (old_valid_at < old_at)  # A later time has already replaced the date.
    displaces = is_last & pl.col("is_timed") & is_old_bare & (at < old_at) & ~is_superseded
    return both.with_columns(
        pl.when(inherits | (displaces & (name == "fixing_at"))).then(f"old_{name}").otherwise(name).alias(name)
        for name in _MOVED
    ).select(rows.columns)
