"""Compares a batch with the versions that the warehouse has of its provider's rates."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta

import polars as pl

from brp.core.vocabulary import LATEST
from brp.datasets.dataset import TIMES, Dataset
from brp.datasets.normalise import Batch
from brp.rates import versions
from brp.rates.versions import IncomingLoad, as_ranges
from brp.sources.source import TABLE
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_A_DAY_ANYWHERE = timedelta(hours=38)

_PUBLISHED = (f"source <> '{TABLE}'", "is_fetched")
"""These conditions pick what a provider itself has published: in a file of its own layout, or as it was fetched."""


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
    if incoming.is_of_closes and dataset.period == "instant" and standing.height:
        batch = replace(batch, rows=versions.as_corrections(dataset, batch.rows, standing))
    different, repeated_ids = versions.compare(incoming, dataset, batch.rows, standing)
    return Compared(batch, newest_at, standing, _real_news(session, incoming, batch, different), repeated_ids)


def _real_news(session: Session, incoming: IncomingLoad, batch: Batch, different: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows that a person or a later file has corrected, and a download's retracted values."""
    dataset = batch.dataset
    if different["row_id"].is_not_null().any():
        corrected = different.filter(versions.is_manual_correction(incoming))
        for published in _PUBLISHED if corrected.height else ():
            own = standing_versions(session, incoming, batch, published).join(corrected, on=dataset.key, how="semi")
            different = versions.without_values(dataset, different, own)
        different = versions.without_outdated(different, later_loads(session, incoming, dataset))
    if incoming.is_download and different.height:
        first_at = different.select(pl.min("fixing_at")).item()
        different = versions.without_values(
            dataset, different, retracted_versions(session, incoming, dataset, first_at)
        )
    return different


def standing_versions(session: Session, incoming: IncomingLoad, batch: Batch, among: str = "TRUE") -> pl.DataFrame:
    """Read the provider's current versions for the batch's dates, among those for which a condition holds."""
    dataset, times = batch.dataset, pl.col("fixing_at")
    columns = dict.fromkeys([*dataset.key, *dataset.values, *TIMES])
    first, last = batch.rows.select(first=times.min() - _A_DAY_ANYWHERE, last=times.max() + _A_DAY_ANYWHERE).row(0)
    sql = query(
        "versions.standing", table=dataset.name, key=", ".join(dataset.key), columns=", ".join(columns), among=among
    )
    return session.frame(sql, provider_id=incoming.provider_id, first=first, last=last)


def later_loads(session: Session, incoming: IncomingLoad, dataset: Dataset) -> pl.DataFrame:
    """Read the loads that a file may not override, each with the ranges of rows that it repeated."""
    return session.frame(
        query("versions.later_loads"),
        dataset=dataset.name,
        provider_id=incoming.provider_id,
        source_version=incoming.source_version,
        published_at=incoming.published_at,
        first_load_seq=incoming.first_load_seq,
        is_fetched=incoming.is_fetched,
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


def withdraw_misread(
    session: Session, dataset: Dataset, load_seq: int, rows: pl.DataFrame, is_latest: bool = False
) -> int:
    """Withdraw the rows that an earlier mapping of a load's source misdated, and say how many there were.

    They are the rows of the load's series that the same bytes gave under another mapping, at times that the load does
    not have. If it fetched the source's latest rates, they are also any that were dated later than those.
    """
    key, names = list(dataset.series_key), {"table": dataset.name, "key": ", ".join(dataset.key)}
    after = rows.select(pl.min("fixing_at")).item() if is_latest else datetime.combine(LATEST, time(0), UTC)
    earlier = session.frame(
        query("versions.read_otherwise", **names), load_seq=load_seq, dataset=dataset.name, after=after
    )
    earlier = earlier.join(rows.group_by(key).agg(newest=pl.max("fixing_at")), on=key).join(
        rows, on=dataset.key, how="anti"
    )
    misread = earlier.filter(pl.col("is_of_same_bytes") | (pl.col("fixing_at") > pl.col("newest")))
    session.append_frame("withdrawn_rows", misread.select("row_id", hold_id="run_id", dataset=pl.lit(dataset.name)))
    return misread.height
