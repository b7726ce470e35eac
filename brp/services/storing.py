"""Stores a publication as new versions of its provider's rates."""

from datetime import datetime

from brp.adapters.warehouse import alerts, downloads, holds, runs, versions
from brp.adapters.warehouse.provider_order import read_order
from brp.adapters.warehouse.session import Session
from brp.domain.alerts import rate_held
from brp.domain.datasets import versions as rules
from brp.domain.datasets.normalise import Batch
from brp.domain.datasets.versions import Arrival
from brp.domain.outcomes import Counts, Load
from brp.domain.sources.source import Publication
from brp.domain.sources.templates import Window
from brp.domain.sources.windows import dates_given, unsettled_days
from brp.domain.terms import Terms
from brp.services.admission import Ruling, admit_or_hold, rule_on
from brp.services.comparing import Compared, compare


def store(session: Session, publication: Publication, terms: Terms) -> Load:
    """Store a publication in the session's transaction.

    As much as possible is read before anything is written, so that Snowflake can take all the rows in one statement.
    """
    document, now = publication.document, terms.signed.at
    numbers = ((batch.dataset.name, "row_id") for batch in publication.batches)
    session.read_ahead(("runs", "load_seq"), ("fx_snapshots", "snapshot_seq"), *numbers)
    run = runs.new_run(session, document.source, document.origin, terms.trace_id, now)
    past, order = runs.past_of(session, document), read_order(session)
    arrival = rules.arrival_of(run, publication, past.loads)
    run |= {
        "source_version": document.version,
        "published_at": publication.published_at,
        "read_up_to": document.read_up_to,
        "status": "skipped" if arrival.stays_retracted else "loaded",
    }
    load = new_load(arrival, publication)

    for number, batch in enumerate(publication.batches):  # A batch is judged with the earlier ones stored.
        compared, ruling = _judge(session, arrival, batch, terms)
        if number == 0:
            _record_download(session, publication, load, arrival.load_seq, now)
            runs.keep_bytes(session, document, past)
            runs.log(session, run, terms.signed)
        counts = _carry_out(session, arrival, compared, ruling, terms, load)
        runs.account_for(session, run, document, past, batch, counts)
        load.counts.append(counts)

    load.unserved = [each.dataset for each in load.counts if not order.allows_any_of(each.dataset, load.provider_id)]
    if load.holds:
        until = holds.served_until(session, (each.dataset for each in load.counts if each.held))
        alert = rate_held(load.run_id, load.provider_id, load.holds, until)
        alerts.record(session, alert, terms.alert_destination, now)
    return load


def new_load(arrival: Arrival, publication: Publication) -> Load:
    origin, notes = publication.document.origin, list(publication.notes)
    return Load(arrival.run_id, arrival.provider_id, origin, unread=notes, stays_retracted=arrival.stays_retracted)


def note_dates(publication: Publication, load: Load, now: datetime, usual_count: int = 0) -> list[Window]:
    """Give the dates that a download settles, and note in `load` those that it was asked for and does not."""
    source, receipt = publication.document.source, publication.document.receipt
    asked = receipt.window if receipt else None
    counts, today = publication.rates_by_date, source.cadence.today(now)
    settled = dates_given(asked, counts, publication.has_faulty_rates, today, usual_count)
    if asked:
        load.is_of_other_dates = not any(day in asked for day in counts)
        is_daily = all(batch.dataset.period != "quarter" for batch in publication.batches)
        load.unsettled = unsettled_days(asked, settled, source.cadence, today) if is_daily else []
    return settled


def _record_download(session: Session, publication: Publication, load: Load, load_seq: int, now: datetime) -> None:
    """Record which dates a download has settled. It commits with the rates, so a resumed backfill misses none."""
    source, receipt = publication.document.source, publication.document.receipt
    if not receipt:
        return
    may_ask_again = not receipt.window and source.endpoint.dated_url
    usual_count = downloads.fullest_recent_reply(session, source.name, now) if may_ask_again else 0
    answers: list[Window | None] = [*note_dates(publication, load, now, usual_count)]
    for gave in answers or [None]:
        downloads.record(session, source.name, receipt, now, load_seq, gave)


def _judge(session: Session, arrival: Arrival, batch: Batch, terms: Terms) -> tuple[Compared, Ruling | None]:
    compared = compare(session, arrival, batch)
    if compared.different.is_empty():
        return compared, None
    return compared, rule_on(session, arrival, compared.batch, compared.different, compared.standing, terms)


def _carry_out(
    session: Session, arrival: Arrival, compared: Compared, ruling: Ruling | None, terms: Terms, load: Load
) -> Counts:
    """Store one dataset's rows, note their holds in `load`, and account for each row."""
    stored = admit_or_hold(session, arrival, ruling, terms, load) if ruling else 0
    versions.confirm(session, arrival, compared.batch.dataset, compared.repeated_ids)
    load.outdated += compared.outdated
    return compared.counts(stored)
