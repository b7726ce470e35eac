"""Stores a publication as new versions of its provider's rates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl

from blocks.warehouse import alerts, runs
from blocks.warehouse.fx_snapshots import take_snapshot
from blocks.warehouse.holds import hold_suspects
from blocks.warehouse.provider_order import recorded_order
from blocks.warehouse.retractions import retract_source
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from domain.alerts import rate_held
from domain.datasets.dataset import TIMES
from domain.datasets.fx_spot import FX_SPOT
from domain.datasets.interest import doubts_about_unit
from domain.datasets.normalise import Batch
from domain.datasets.versions import as_corrections, as_ranges, compare, without_outdated
from domain.outcomes import Counts, Load
from domain.rows import Row, counted
from domain.sources.sample import SAMPLE
from domain.sources.source import TABLE, Publication

_A_DAY_ANYWHERE = timedelta(hours=38)


@dataclass(frozen=True)
class Terms:
    """What a run brings to a load."""

    trace_id: str
    now: datetime
    hold_limits: Mapping[str, Decimal | None]
    alert_destination: str | None


def store(session: Session, publication: Publication, terms: Terms) -> Load:
    document, now = publication.document, terms.now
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
    session.append("runs", [run | {"status": "skipped" if stays_out else "loaded"}])

    if stays_out:
        load.notes.append("This download was retracted, so it stays out. To load it again, name it as a file.")
    elif outdated:
        load.notes.append(f"Skipped {counted(outdated, 'rate')}: corrected by a later file, or retracted.")
    if (order := recorded_order(session)) and run["provider_id"] not in order:
        load.notes.append(f"Stored but not served: {run['provider_id']} is not in BRP_PROVIDER_ORDER.")
    if FX_SPOT.name in load.changed:
        take_snapshot(session, document.source.provider_id, now)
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

    screened = hold_suspects(session, run, batch, different, standing, terms.hold_limits)
    load.holds.extend(screened.opened)
    load.notes.extend(f"Released hold {id_}, since this provider agrees." for id_ in screened.released)
    load.notes.extend(f"Closed hold {id_}, since its series is normal again." for id_ in screened.closed)

    # In order of time, so that the ids which a later file repeats make few ranges.
    new = screened.accepted.select(dataset.stored).sort("fixing_at", maintain_order=True)
    session.append_numbered(dataset.name, "row_id", new.with_columns(load_seq=run["load_seq"]))
    ranges = as_ranges(unchanged).with_columns(load_seq=run["load_seq"], dataset=pl.lit(dataset.name))
    session.append_frame("confirmations", ranges)
    if run["source"] == TABLE:
        load.notes.extend(doubts_about_unit(dataset, new))
    load.changed.extend([dataset.name] if new.height or screened.released else [])
    return new.height, len(unchanged), different.height - new.height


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
