"""Stores a publication as new versions of its provider's rates."""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from blocks.warehouse import alerts, runs
from blocks.warehouse.admission import Admission, admit_or_hold
from blocks.warehouse.provider_order import read_order
from blocks.warehouse.retractions import retract_source
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from blocks.warehouse.terms import Terms
from domain.alerts import rate_held
from domain.datasets.dataset import TIMES
from domain.datasets.normalise import Batch
from domain.datasets.versions import as_corrections, as_ranges, compare, without_outdated
from domain.outcomes import Counts, Load
from domain.rows import Row, counted
from domain.sources.sample import SAMPLE
from domain.sources.source import TABLE, Publication

_A_DAY_ANYWHERE = timedelta(hours=38)


def store(session: Session, publication: Publication, terms: Terms) -> Load:
    document, now = publication.document, terms.signed.at
    if document.source.name != SAMPLE.source.name:
        retract_source(session, SAMPLE.source.name, "the sample gives way to real data", now)
    earlier = session.rows(query("loads.same_file"), **runs.identity(document))
    first_load_seq = next((run["load_seq"] for run in earlier if not run["is_retracted"]), None)
    # Otherwise the next scheduled download would undo a retraction. Naming the file loads it again.
    stays_out = document.is_download and bool(earlier) and first_load_seq is None
    run = runs.new_run(session, document.source, document.origin, terms.trace_id, now)
    run |= {"source_version": document.version, "published_at": publication.published_at}
    run["read_up_to"] = document.read_up_to
    about = run | {
        "is_download": document.is_download,
        "first_load_seq": None if document.copied_at else first_load_seq,
    }
    runs.keep_bytes(session, document)
    runs.log(session, run | {"status": "skipped" if stays_out else "loaded"}, terms.signed)

    load, outdated = Load(run["run_id"], run["provider_id"], document.origin, notes=list(publication.notes)), 0
    for batch in publication.batches:
        stored, unchanged, held = (0, 0, 0) if stays_out else _store_batch(session, about, batch, terms, load)
        left_out = batch.rows.height - stored - unchanged - held
        newest, rejected = batch.rows.select(pl.max("valid_at")).item(), batch.rejects.height
        counts = Counts(
            batch.dataset.name, newest, stored, unchanged + batch.repeated, batch.skipped + left_out, rejected, held
        )
        runs.account_for(session, run, document, batch, counts)
        load.counts.append(counts)
        outdated += left_out

    if stays_out:
        load.notes.append("This download was retracted, so it stays out. To load it again, name it as a file.")
    elif outdated:
        load.notes.append(f"Skipped {counted(outdated, 'rate')}: corrected by a later file, or retracted.")
    order = read_order(session)
    if unserved := [each.dataset for each in load.counts if not order.allows_any_of(each.dataset, load.provider_id)]:
        load.notes.append(f"Stored but not served: `brp order` leaves {load.provider_id} out of {', '.join(unserved)}.")
    if load.holds:
        alerts.record(session, rate_held(load.run_id, load.provider_id, load.holds), terms.alert_destination, now)
    return load


def _store_batch(session: Session, run: Row, batch: Batch, terms: Terms, load: Load) -> tuple[int, int, int]:
    """How many rows were stored, how many repeat a standing version, and how many are held."""
    dataset = batch.dataset
    if batch.rows.is_empty():
        return 0, 0, 0
    standing = _standing(session, run, batch)
    if run["source"] == TABLE and dataset.period == "instant":
        batch = replace(batch, rows=as_corrections(dataset, batch.rows, standing))
    different, unchanged = compare(dataset, batch.rows, standing)
    if different["row_id"].is_not_null().any():
        different = _real_corrections(session, run, batch, different)

    if run["is_download"] and different.height:
        different = _without_retracted(session, run, batch, different)

    admission = admit_or_hold(session, run, batch, different, standing, terms) if different.height else Admission()
    load.holds.extend(admission.opened)
    load.notes.extend(admission.notes)
    load.changed.extend([dataset.name] if admission.has_changed else [])

    ranges = as_ranges(unchanged).with_columns(load_seq=run["load_seq"], dataset=pl.lit(dataset.name))
    session.append_frame("confirmations", ranges)
    return admission.stored, len(unchanged), different.height - admission.stored


def _without_retracted(session: Session, run: Row, batch: Batch, different: pl.DataFrame) -> pl.DataFrame:
    """A source that goes on serving a retracted value, among new ones, does not bring it back."""
    same = [*batch.dataset.key, *batch.dataset.values]
    sql = query("loads.retracted", table=batch.dataset.name, columns=", ".join(same))
    retracted = session.frame(sql, source=run["source"], first=different["fixing_at"].min())
    return different.join(retracted, on=same, how="anti", nulls_equal=True)


def _real_corrections(session: Session, run: Row, batch: Batch, different: pl.DataFrame) -> pl.DataFrame:
    """Less the rows that a later file or a user has already corrected."""
    dataset = batch.dataset
    if run["source"] != TABLE and (different["source"] == TABLE).any():
        own = _standing(session, run, batch, but_source=TABLE)
        different = different.join(own, on=[*dataset.key, *dataset.values], how="anti", nulls_equal=True)
    about = {name: run[name] for name in ("provider_id", "source_version", "published_at", "first_load_seq")}
    return without_outdated(different, session.frame(query("loads.later_loads"), dataset=dataset.name, **about))


def _standing(session: Session, run: Row, batch: Batch, but_source: str = "") -> pl.DataFrame:
    """The provider's current versions for the batch's dates."""
    dataset, times = batch.dataset, pl.col("fixing_at")
    columns = [*dataset.key, *dataset.values]
    if run["source"] == TABLE:
        columns += [name for name in TIMES if name not in columns]
    first, last = batch.rows.select(first=times.min() - _A_DAY_ANYWHERE, last=times.max() + _A_DAY_ANYWHERE).row(0)
    sql = query("loads.standing", table=dataset.name, key=", ".join(dataset.key), columns=", ".join(columns))
    return session.frame(sql, provider_id=run["provider_id"], but_source=but_source, first=first, last=last)
