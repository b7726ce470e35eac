"""Stores a publication's rows as new versions of its provider's rates, and holds those that the checks doubt."""

from dataclasses import dataclass, replace
from datetime import date, datetime

import polars as pl

from brp.changes import cases, holds, runs
from brp.changes.holds import read_screen, read_served, read_unreleased, record_holds, release_agreed
from brp.changes.outcomes import Load
from brp.changes.path import ChangeContext
from brp.checks.repeats import without_false_freshness
from brp.checks.screen import Cause, Screen
from brp.checks.screening import Verdict, screen_rows, with_rest_of_curves
from brp.checks.served import FxServed
from brp.datasets.catalogue import FX_SPOT
from brp.datasets.normalise import Batch
from brp.outbox.alerts import fx_frozen, rate_held
from brp.outbox.messages import record_alert
from brp.rates.crosses import Rate
from brp.rates.snapshots import read_order, record_snapshot, take_snapshot
from brp.rates.stored import Compared, Counts, compare, confirm, count_stored, withdraw_misread
from brp.rates.versions import IncomingLoad, incoming_load
from brp.sources import download_log
from brp.sources.endpoint import Window
from brp.sources.source import Document, Publication
from brp.sources.windows import dates_given, unsettled_days
from brp.warehouse.session import Session


def store(
    session: Session, publication: Publication, context: ChangeContext, is_fetched: bool, must_wait: bool
) -> Load:
    """Store a publication in the session's transaction. With `must_wait`, its rates are held for a second person.

    As much as possible is read before anything is written, so that Snowflake can take all the rows in one statement.
    """
    document, now = publication.document, context.signed.at
    numbers = ((batch.dataset.name, "row_id") for batch in publication.batches)
    session.read_ahead(("runs", "load_seq"), ("fx_snapshots", "snapshot_seq"), ("fx_boards", "board_seq"), *numbers)
    run = runs.new_run(session, document.source, document.origin, context.trace_id, now)
    past, order = runs.past_of(session, document), read_order(session)
    incoming = incoming_load(run, publication, past.loads, is_fetched)
    run |= {
        "source_version": document.version,
        "published_at": publication.published_at,
        "read_up_to": document.read_up_to,
        "status": "skipped" if incoming.stays_retracted else "loaded",
    }
    load = new_load(incoming, publication)

    for number, batch in enumerate(publication.batches):  # A batch is judged with the earlier ones stored.
        compared, ruling = _judge(session, incoming, batch, context, must_wait)
        if number == 0:
            _record_download(session, publication, load, incoming.load_seq, now)
            runs.keep_bytes(session, document, past)
            runs.log(session, run, context.signed, is_fetched)
            if (cadence := document.source.cadence).intraday:
                session.append("intraday_loads", [{"load_seq": run["load_seq"], "lead_seconds": cadence.lead.seconds}])
        counts = _carry_out(session, incoming, compared, ruling, context, load)
        if (
            past.is_reread
            and (past.is_kept or is_fetched)
            and batch.rows.height
            and not (must_wait or incoming.stays_retracted)
        ):
            _withdraw_misread(session, incoming, document, compared.batch, load, now)
        runs.account_for(session, run, document, past, batch, counts)
        load.counts.append(counts)

    load.unserved = [each.dataset for each in load.counts if not order.allows_any_of(each.dataset, load.provider_id)]
    if load.holds:
        until = holds.served_until(session, (each.dataset for each in load.counts if each.held))
        alert = rate_held(load.run_id, load.provider_id, load.holds, until)
        record_alert(session, alert, context.alert_destinations, now)
    if load.frozen:
        record_alert(session, fx_frozen(load.run_id, load.provider_id, load.frozen), context.alert_destinations, now)
    return load


def new_load(incoming: IncomingLoad, publication: Publication) -> Load:
    origin, notes = publication.document.origin, list(publication.notes)
    return Load(incoming.run_id, incoming.provider_id, origin, unread=notes, stays_retracted=incoming.stays_retracted)


def note_dates(publication: Publication, load: Load, now: datetime, usual_count: int = 0) -> list[Window]:
    """Give the dates that a download settles, and note in `load` those that it was asked for and does not."""
    source, receipt = publication.document.source, publication.document.receipt
    asked = receipt.window if receipt else None
    counts, today = publication.rates_by_date, source.cadence.today(now)
    first_open_day = source.cadence.first_open_day(now) if source.endpoint.dated_url else date.max
    settled = dates_given(asked, counts, publication.has_faulty_rates, today, usual_count, first_open_day)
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
    usual_count = download_log.fullest_recent_reply(session, source.name, now) if may_ask_again else 0
    answers: list[Window | None] = [*note_dates(publication, load, now, usual_count)]
    for gave in answers or [None]:
        download_log.record(session, source.name, receipt, now, load_seq, gave)


def _withdraw_misread(
    session: Session, incoming: IncomingLoad, document: Document, batch: Batch, load: Load, now: datetime
) -> None:
    is_latest = incoming.is_fetched and bool(
        document.receipt and not document.receipt.window and not document.source.endpoint.is_bucket
    )
    if count := withdraw_misread(session, batch.dataset, incoming.load_seq, batch.rows, is_latest):
        load.misread += count
        load.changed = list({*load.changed, batch.dataset.name})
        if batch.dataset is FX_SPOT:
            take_snapshot(session, incoming.provider_id, now)


@dataclass(frozen=True)
class Ruling:
    """A ruling says what is to become of a batch's new and different rows. Reaching one writes nothing."""

    screen: Screen
    verdict: Verdict
    admitted: pl.DataFrame
    """These are the accepted rows as they will be stored."""
    snapshot: list[Rate] | None
    """These are the provider's FX rates with those rows, if that changes them."""
    frozen: list[str]
    """These pairs have just become frozen."""


def _judge(
    session: Session, incoming: IncomingLoad, batch: Batch, context: ChangeContext, must_wait: bool
) -> tuple[Compared, Ruling | None]:
    compared = compare(session, incoming, batch)
    if compared.different.is_empty():
        return compared, None
    return compared, rule_on(
        session, incoming, compared.batch, compared.different, compared.standing, context, must_wait
    )


def _carry_out(
    session: Session,
    incoming: IncomingLoad,
    compared: Compared,
    ruling: Ruling | None,
    context: ChangeContext,
    load: Load,
) -> Counts:
    """Store one dataset's rows, note their holds in `load`, and account for each row."""
    stored = admit_or_hold(session, incoming, ruling, context, load) if ruling else 0
    confirm(session, incoming, compared.batch.dataset, compared.repeated_ids)
    load.outdated += compared.outdated
    return compared.counts(stored)


def rule_on(
    session: Session,
    incoming: IncomingLoad,
    batch: Batch,
    different: pl.DataFrame,
    standing: pl.DataFrame,
    context: ChangeContext,
    must_wait: bool,
) -> Ruling:
    """Judge the rows that are `different` from the `standing` versions."""
    dataset = batch.dataset
    screen = _screen(session, incoming, batch, different, standing, context)
    rows, frozen = without_false_freshness(screen) if dataset is FX_SPOT else (screen.rows, [])
    screen = replace(screen, rows=rows)
    served = read_served(session, screen)
    verdict = screen_rows(screen, served, incoming.is_download, must_wait)
    admitted = holds.numbered(session, dataset, verdict.accepted.select("load_seq", *dataset.stored))
    snapshot = None
    if isinstance(served, FxServed) and admitted.height:
        snapshot = served.snapshot_with(screen, verdict.accepted, admitted["row_id"])
    return Ruling(screen, verdict, admitted, snapshot, frozen)


def admit_or_hold(session: Session, incoming: IncomingLoad, ruling: Ruling, context: ChangeContext, load: Load) -> int:
    """Carry out a ruling in the load's own transaction, and say how many rows were stored.

    What happens to any hold is noted in `load`.
    """
    screen, verdict = ruling.screen, ruling.verdict
    dataset, now = screen.dataset, context.signed.at
    held = [*cases.cases(screen, verdict, incoming.is_fetched), *cases.awaiting_approval(screen, verdict.awaiting)]
    record_holds(session, dataset, incoming.load_seq, held)
    session.append_in_order(dataset.name, ruling.admitted, "row_id")
    record_snapshot(session, incoming.provider_id, ruling.snapshot, now)
    borne_out = holds.release_borne_out(session, screen, verdict.borne_out, incoming.run_id)
    kept_open = [*verdict.borne_out, *(case.hold_id for case in held)]
    load.closed += holds.close_superseded(session, screen, verdict.accepted, incoming.run_id, kept_open)
    is_any_open = held or screen.unreleased.filter(status="open").height
    agreed = release_agreed(session, dataset.name, screen.rows, context.policy, now) if is_any_open else []
    released = dict.fromkeys(borne_out, "its feed has stayed at that level") | dict.fromkeys(
        agreed, "another provider agrees"
    )

    for case in (case for case in held if case.hold_id not in {hold.id for hold in released}):
        (load.holds if case.is_new else load.joined).append({"hold_id": case.hold_id} | case.summary)
        load.awaiting += [case.hold_id] if case.cause is Cause.UNAPPROVED else []
    if verdict.awaiting.height:  # Rates that were waiting already stay in their hold.
        same = [*dataset.key, *dataset.values]
        waiting = screen.unreleased.filter(
            provider_id=incoming.provider_id, status="open", cause=Cause.UNAPPROVED.value
        )
        load.awaiting += (
            waiting.join(verdict.awaiting, on=same, how="semi", nulls_equal=True)["hold_id"].unique().to_list()
        )
    load.repeated += cases.repeated(screen, verdict)
    load.released |= released
    load.frozen += ruling.frozen
    load.changed += [dataset.name] if verdict.accepted.height or released else []
    if released:
        return count_stored(session, dataset, incoming.load_seq)
    return verdict.accepted.filter(load_seq=incoming.load_seq).height


def _screen(
    session: Session,
    incoming: IncomingLoad,
    batch: Batch,
    different: pl.DataFrame,
    standing: pl.DataFrame,
    context: ChangeContext,
) -> Screen:
    dataset, provider_id = batch.dataset, incoming.provider_id
    replaced = f"{dataset.values[0]}_standing"
    rows = different.select(
        *dataset.stored,
        replaces=replaced if replaced in different.columns else None,
        load_seq=pl.lit(incoming.load_seq, pl.Int64),
    )
    unreleased = read_unreleased(session, dataset, provider_id, rows.select(pl.min("fixing_at")).item())
    own = unreleased.filter(provider_id=provider_id)
    if incoming.is_fetched and context.policy.guards(is_fetched=False):  # It lets in no point that came by hand.
        own = own.filter("is_fetched")
    rows = with_rest_of_curves(dataset, rows, own, [batch.rows, standing])
    tolerances, now = context.policy.tolerances, context.signed.at
    screen = read_screen(session, dataset, provider_id, rows, unreleased, tolerances, now, incoming.is_intraday)
    return replace(screen, is_typed=incoming.is_typed, is_fetched=incoming.is_fetched)
