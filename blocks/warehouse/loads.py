"""Stores a publication as new versions of its provider's rates."""

from datetime import datetime, timedelta

import polars as pl

from blocks.warehouse import runs
from blocks.warehouse.fx_snapshots import take_snapshot
from blocks.warehouse.provider_order import recorded_order
from blocks.warehouse.retractions import retract_source
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.datasets.dataset import TIMES
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.normalise import Batch
from domain.datasets.versions import as_corrections, as_ranges, compare, without_outdated
from domain.outcomes import Counts, Load
from domain.rows import Row, counted
from domain.sources.sample import SAMPLE
from domain.sources.source import TABLE, Publication

_A_DAY_ANYWHERE = timedelta(hours=38)


def store(session: Session, publication: Publication, trace_id: str, now: datetime) -> Load:
    document = publication.document
    if document.source.name != SAMPLE.source.name:
        retract_source(session, SAMPLE.source.name, "the sample gives way to real data", now)
    earlier = [
        run for run in session.rows(query("loads.same_file"), **runs.identity(document)) if run["status"] == "loaded"
    ]
    first_load_seq = next((run["load_seq"] for run in earlier if not run["is_retracted"]), None)
    # Otherwise the next scheduled download would undo a retraction. Naming the file loads it again.
    stays_out = document.is_download and bool(earlier) and first_load_seq is None

    first_load_seq = None if document.copied_at else first_load_seq
    run = runs.new_run(session, document.source, document.origin, trace_id, now)
    run |= {
        "source_version": document.version,
        "published_at": publication.published_at,
        "read_up_to": document.read_up_to,
    }
    runs.keep_bytes(session, document)
    all_counts, outdated = [], 0
    for batch in publication.batches:
        stored, unchanged = (0, 0) if stays_out else _store_batch(session, run, batch, first_load_seq)
        left_out = batch.rows.height - stored - unchanged
        newest = batch.rows.select(pl.max("valid_at")).item()
        skipped, rejected = batch.skipped + left_out, batch.rejects.height
        counts = Counts(batch.dataset.name, newest, stored, unchanged + batch.repeated, skipped, rejected)
        runs.account_for(session, run, document, batch, counts)
        all_counts.append(counts)
        outdated += left_out
    session.append("runs", [run | {"status": "skipped" if stays_out else "loaded"}])

    notes = list(publication.notes)
    if stays_out:
        notes.append("This download was retracted, so it stays out. To load it again, name it as a file.")
    elif outdated:
        notes.append(f"Skipped {counted(outdated, 'rate')} that a later file has corrected.")
    if (order := recorded_order(session)) and run["provider_id"] not in order:
        notes.append(f"Stored but not served: {run['provider_id']} is not in BRP_PROVIDER_ORDER.")
    load = Load(run["run_id"], run["provider_id"], document.origin, all_counts, notes)
    if FX_SPOT.name in load.changed:
        take_snapshot(session, document.source.provider_id, now)
    return load


def _store_batch(session: Session, run: Row, batch: Batch, first_load_seq: int | None) -> tuple[int, int]:
    """How many rows were stored, and how many repeat a standing version."""
    dataset, rows = batch.dataset, batch.rows
    if rows.is_empty():
        return 0, 0
    standing = _standing(session, run, batch)
    if run["source"] == TABLE and dataset.period == "instant":
        rows = as_corrections(dataset, rows, standing)
    different, unchanged = compare(dataset, rows, standing)
    if different["row_id"].is_not_null().any():
        if run["source"] != TABLE and (different["source"] == TABLE).any():
            # A provider that repeats the value which a user has corrected says nothing new.
            own = _standing(session, run, batch, but_source=TABLE)
            different = different.join(own, on=[*dataset.key, *dataset.values], how="anti", nulls_equal=True)
        about = {name: run[name] for name in ("provider_id", "source_version", "published_at")}
        later = session.frame(query("loads.later_loads"), dataset=dataset.name, first_load_seq=first_load_seq, **about)
        different = without_outdated(different, later)

    # In order of time, so that the ids which a later file repeats make few ranges.
    new = different.select(dataset.stored).sort("fixing_at", *dataset.series)
    row_id = pl.int_range(pl.len(), dtype=pl.Int64) + session.next(dataset.name, "row_id")
    session.append_frame(dataset.name, new.with_columns(row_id=row_id, load_seq=run["load_seq"]))
    ranges = as_ranges(unchanged).with_columns(load_seq=run["load_seq"], dataset=pl.lit(dataset.name))
    session.append_frame("confirmations", ranges)
    return new.height, len(unchanged)


def _standing(session: Session, run: Row, batch: Batch, but_source: str = "") -> pl.DataFrame:
    """The provider's current versions for the batch's dates."""
    dataset, times = batch.dataset, pl.col("fixing_at")
    columns = [*dataset.key, *dataset.values]
    if run["source"] == TABLE:
        columns += [name for name in TIMES if name not in columns]
    first, last = batch.rows.select(first=times.min() - _A_DAY_ANYWHERE, last=times.max() + _A_DAY_ANYWHERE).row(0)
    sql = query("loads.standing", table=dataset.name, key=", ".join(dataset.key), columns=", ".join(columns))
    return session.frame(sql, provider_id=run["provider_id"], but_source=but_source, first=first, last=last)
