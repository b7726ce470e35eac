"""Stores a publication as new versions of its provider's rates."""

from dataclasses import replace
from datetime import datetime

import polars as pl

from brp.adapters.warehouse import alerts, downloads, runs, versions
from brp.adapters.warehouse.provider_order import read_order
from brp.adapters.warehouse.session import Session
from brp.domain.alerts import rate_held
from brp.domain.datasets import versions as rules
from brp.domain.datasets.normalise import Batch
from brp.domain.datasets.versions import Arrival
from brp.domain.outcomes import Counts, Load
from brp.domain.sources.source import TABLE, Publication
from brp.domain.sources.templates import Window
from brp.domain.sources.windows import dates_given, unsettled_days
from brp.domain.terms import Terms
from brp.services.admission import admit_or_hold


def store(session: Session, publication: Publication, terms: Terms) -> Load:
    document, now = publication.document, terms.signed.at
    run = runs.new_run(session, document.source, document.origin, terms.trace_id, now)
    arrival = rules.arrival_of(run, publication, runs.earlier_loads(session, document))
    run |= {
        "source_version": document.version,
        "published_at": publication.published_at,
        "read_up_to": document.read_up_to,
        "status": "skipped" if arrival.stays_retracted else "loaded",
    }
    runs.keep_bytes(session, document)
    runs.log(session, run, terms.signed)

    load = Load(arrival.run_id, arrival.provider_id, document.origin, unread=list(publication.notes))
    load.stays_retracted = arrival.stays_retracted
    _record_download(session, publication, load, arrival.load_seq, now)
    for batch in publication.batches:
        counts = _store_batch(session, arrival, batch, terms, load)
        runs.account_for(session, run, document, batch, counts)
        load.counts.append(counts)

    order = read_order(session)
    load.unserved = [each.dataset for each in load.counts if not order.allows_any_of(each.dataset, load.provider_id)]
    if load.holds:
        alerts.record(session, rate_held(load.run_id, load.provider_id, load.holds), terms.alert_destination, now)
    return load


def _record_download(session: Session, publication: Publication, load: Load, load_seq: int, now: datetime) -> None:
    """Record which dates a download has settled. It commits with the rates, so a resumed backfill misses none."""
    source, receipt = publication.document.source, publication.document.receipt
    if not receipt:
        return
    asked, counts, today = receipt.window, publication.rates_by_date, source.cadence.today(now)
    may_ask_again = not asked and source.endpoint.dated_url
    usual_count = downloads.fullest_recent_reply(session, source.name, now) if may_ask_again else 0
    settled = dates_given(asked, counts, publication.has_faulty_rates, today, usual_count)
    answers: list[Window | None] = [*settled]
    for gave in answers or [None]:
        downloads.record(session, source.name, receipt, now, load_seq, gave)
    if asked:
        load.is_of_other_dates = not any(day in asked for day in counts)
        is_daily = all(batch.dataset.period != "quarter" for batch in publication.batches)
        load.unsettled = unsettled_days(asked, settled, source.cadence, today) if is_daily else []


def _store_batch(session: Session, arrival: Arrival, batch: Batch, terms: Terms, load: Load) -> Counts:
    """Store one dataset's rows, note their holds in `load`, and account for each row."""
    dataset, stored, unchanged, held = batch.dataset, 0, 0, 0
    newest = batch.rows.select(pl.max("valid_at")).item()
    if batch.rows.height and not arrival.stays_retracted:
        standing = versions.standing(session, arrival, batch)
        if arrival.is_typed and dataset.period == "instant":
            batch = replace(batch, rows=rules.as_corrections(dataset, batch.rows, standing))
        different, repeated_ids = rules.compare(dataset, batch.rows, standing)
        different = _real_news(session, arrival, batch, different)
        if different.height:
            stored = admit_or_hold(session, arrival, batch, different, standing, terms, load)
        versions.confirm(session, arrival, dataset, repeated_ids)
        unchanged, held = len(repeated_ids), different.height - stored
    outdated = batch.rows.height - stored - unchanged - held
    load.outdated += outdated
    return Counts(
        dataset.name,
        newest,
        stored=stored,
        unchanged=unchanged + batch.repeated,
        skipped=batch.skipped + outdated,
        rejected=batch.rejects.height,
        held=held,
    )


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
