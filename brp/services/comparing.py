"""Compares a batch with the versions that the warehouse has of its provider's rates. It writes nothing."""

from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from brp.adapters.warehouse import versions
from brp.adapters.warehouse.session import Session
from brp.domain.datasets import versions as rules
from brp.domain.datasets.normalise import Batch
from brp.domain.datasets.versions import Arrival
from brp.domain.outcomes import Counts
from brp.domain.sources.source import TABLE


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


def compare(session: Session, arrival: Arrival, batch: Batch) -> Compared:
    dataset, newest_at = batch.dataset, batch.rows.select(pl.max("valid_at")).item()
    if batch.rows.is_empty() or arrival.stays_retracted:
        return Compared(batch, newest_at, batch.rows.clear(), batch.rows.clear(), pl.Series(dtype=pl.Int64))
    standing = versions.standing(session, arrival, batch)
    if arrival.is_typed and dataset.period == "instant" and standing.height:
        batch = replace(batch, rows=rules.as_corrections(dataset, batch.rows, standing))
    different, repeated_ids = rules.compare(dataset, batch.rows, standing)
    return Compared(batch, newest_at, standing, _real_news(session, arrival, batch, different), repeated_ids)


def _real_news(session: Session, arrival: Arrival, batch: Batch, different: pl.DataFrame) -> pl.DataFrame:
    """Leave out the rows that a person or a later file has corrected, and a download's retracted values."""
    dataset = batch.dataset
    if different["row_id"].is_not_null().any():
        if rules.would_undo_a_person(arrival, different):
            providers_own = versions.standing(session, arrival, batch, but_source=TABLE)
            different = rules.without_values(dataset, different, providers_own)
        different = rules.without_outdated(different, versions.later_loads(session, arrival, dataset))
    if arrival.is_download and different.height:
        first_at = different.select(pl.min("fixing_at")).item()
        different = rules.without_values(dataset, different, versions.retracted(session, arrival, dataset, first_at))
    return different
