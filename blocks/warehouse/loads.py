"""Stores a publication as new versions of its provider's rates."""

from datetime import datetime

import polars as pl

from blocks.warehouse import runs
from blocks.warehouse.fx_snapshots import take_snapshot
from blocks.warehouse.provider_order import recorded_order
from blocks.warehouse.retractions import retract_source
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.normalise import Batch
from domain.datasets.versions import as_ranges, compare, without_outdated
from domain.outcomes import Counts, Load
from domain.rows import Row
from domain.sources.sample import SAMPLE
from domain.sources.source import Publication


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

    run = runs.new_run(session, document.source, document.origin, trace_id, now)
    run |= {"source_version": document.version, "published_at": publication.published_at}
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

    order = recorded_order(session)
    is_served = not order or run["provider_id"] in order
    load = Load(run["run_id"], run["provider_id"], document.origin, all_counts, outdated, stays_out, is_served)
    if FX_SPOT.name in load.changed:
        take_snapshot(session, document.source.provider_id, now)
    return load


def _store_batch(session: Session, run: Row, batch: Batch, first_load_seq: int | None) -> tuple[int, int]:
    """How many rows were stored, and how many repeat a standing version."""
    dataset, rows = batch.dataset, batch.rows
    if rows.is_empty():
        return 0, 0
    sql = query("loads.standing", table=dataset.name, key=", ".join(dataset.key), values=", ".join(dataset.values))
    first, last = rows["fixing_at"].min(), rows["fixing_at"].max()
    standing = session.frame(sql, provider_id=run["provider_id"], first=first, last=last)
    different, unchanged = compare(dataset, rows, standing)
    if different["row_id"].is_not_null().any():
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
