"""Compares a batch with the versions that the warehouse has of its provider's rates."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from brp.datasets.dataset import TIMES, Dataset
from brp.datasets.normalise import Batch
from brp.rates import versions
from brp.rates.versions import IncomingLoad, as_ranges
from brp.sources.source import TABLE
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_A_DAY_ANYWHERE = timedelta(hours=38)


@dataclass(frozen=True)
class Counts:
    """These counts say what became of every row of one dataset in one file."""

    dataset: str
    valid_at: datetime | None
    """This is the time of the newest good row."""
    stored: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    held: int = 0


@dataclass(frozen=True)
class Compared:
    """This sorts a batch's good rows into different, repeated and outdated."""

    batch: Batch
    newest_at: datetime | None
    standing: pl.DataFrame
    different: pl.DataFrame
    repeated_ids: pl.Series
    """These are the stored rows that the batch only repeats."""

    @property
    def outdated(self) -> int:
        return self.batch.rows.height - self.different.height - len(self.repeated_ids)

    def counts(self, stored: int = 0) -> Counts:
        """Account for every row, given how many of the different ones were stored. The others were held."""
        return Counts(
            self.batch.dataset.name,
            self.newest_at,
            stored=stored,
            unchanged=len(self.repeated_ids) + self.batch.repeated,
            skipped=self.batch.skipped + self.outdated,
            rejected=self.batch.rejects.height,
            held=self.different.height - stored,
        )


def compare(session: Session, incoming: IncomingLoad, batch: Batch) -> Compared:
    dataset, newest_at = batch.dataset, batch.rows.select(pl.max("valid_at")).item()
    if batch.rows.is_empty() or incoming.stays_retracted:
        return Compared(batch, newest_at, batch.rows.clear(), batch.rows.clear(), pl.Series(dtype=pl.Int64))
    standing = standing_versions(session, incoming, batch)
    if incoming.is_typed and dataset.period == "instant" and standing.height:
        batch = replace(batch, rows=versions.as_corrections(dataset, batch.rows, standing))
    different, repeated_ids = versions.compare(dataset, batch.rows, standing)
    return Compared(batch, newest_at, standing, _real_news(session, incoming, batch, different), repeated_ids)


def _real_news(session: Session, incoming: IncomingLoad, batch: Batch, different: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows that a person or a later file has corrected, and a download's retracted values."""
    dataset = batch.dataset
    if different["row_id"].is_not_null().any():
        if versions.would_undo_a_person(incoming, different):
            providers_own = standing_versions(session, incoming, batch, but_source=TABLE)
            different = versions.without_values(dataset, different, providers_own)
        different = versions.without_outdated(different, later_loads(session, incoming, dataset))
    if incoming.is_download and different.height:
        first_at = different.select(pl.min("fixing_at")).item()
        different = versions.without_values(
            dataset, different, retracted_versions(session, incoming, dataset, first_at)
        )
    return different


def standing_versions(session: Session, incoming: IncomingLoad, batch: Batch, but_source: str = "") -> pl.DataFrame:
    """Read the provider's current versions for the batch's dates, as if `but_source` had never been loaded."""
    dataset, times = batch.dataset, pl.col("fixing_at")
    columns = [*dataset.key, *dataset.values, "valid_at"]
    if incoming.is_typed:
        columns += [name for name in TIMES if name not in columns]
    first, last = batch.rows.select(first=times.min() - _A_DAY_ANYWHERE, last=times.max() + _A_DAY_ANYWHERE).row(0)
    sql = query("versions.standing", table=dataset.name, key=", ".join(dataset.key), columns=", ".join(columns))
    return session.frame(sql, provider_id=incoming.provider_id, but_source=but_source, first=first, last=last)


def later_loads(session: Session, incoming: IncomingLoad, dataset: Dataset) -> pl.DataFrame:
    """Read the loads that a file may not override, each with the ranges of rows that it repeated."""
    return session.frame(
        query("versions.later_loads"),
        dataset=dataset.name,
        provider_id=incoming.provider_id,
        source_version=incoming.source_version,
        published_at=incoming.published_at,
        first_load_seq=incoming.first_load_seq,
    )


def retracted_versions(session: Session, incoming: IncomingLoad, dataset: Dataset, first_at: datetime) -> pl.DataFrame:
    """Read the values from this source that have been retracted, from a time on."""
    sql = query("versions.retracted", table=dataset.name, columns=", ".join([*dataset.key, *dataset.values]))
    return session.frame(sql, source=incoming.source, first=first_at)


def confirm(session: Session, incoming: IncomingLoad, dataset: Dataset, row_ids: pl.Series) -> None:
    """Record the stored rows that a load repeats, so that they outlive a retraction of the load that stored them."""
    ranges = as_ranges(row_ids).with_columns(load_seq=incoming.load_seq, dataset=pl.lit(dataset.name))
    session.append_frame("confirmations", ranges)


def count_stored(session: Session, dataset: Dataset, load_seq: int) -> int:
    return int(session.value(query("versions.count_rows", table=dataset.name), load_seq=load_seq))
