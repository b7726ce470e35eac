"""Stores the rows of a load that pass the hold rules, and holds the others."""

import polars as pl

from brp.adapters.warehouse import approvals, holds, versions
from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.screens import read_screen, read_served, read_unreleased
from brp.adapters.warehouse.session import Session
from brp.domain.approvals import Request, rows_needing_approval
from brp.domain.datasets.normalise import Batch
from brp.domain.datasets.versions import Arrival
from brp.domain.holds import cases
from brp.domain.holds.screen import Screen
from brp.domain.holds.screening import screen_rows, with_rest_of_curves
from brp.domain.outcomes import Load
from brp.domain.terms import PLATFORM, Signature, Terms
from brp.services.witnessing import release_agreed


def admit_or_hold(
    session: Session,
    arrival: Arrival,
    batch: Batch,
    different: pl.DataFrame,
    standing: pl.DataFrame,
    terms: Terms,
    load: Load,
) -> int:
    """Judge the rows that are `different` from the `standing` versions, and say how many of them were stored.

    This is in the load's own transaction. What happens to any hold is noted in `load`.
    """
    dataset, provider_id, now = batch.dataset, arrival.provider_id, terms.signed.at
    screen = _screen(session, arrival, batch, different, standing, terms)
    is_guarded = terms.policy.needs_second_person and provider_id in terms.publishers
    awaiting = rows_needing_approval(arrival.is_typed, arrival.is_download) if is_guarded else None
    verdict = screen_rows(screen, read_served(session, screen), arrival.is_typed, arrival.is_download, awaiting)

    held = [*cases.cases(screen, verdict), *cases.awaiting_approval(screen, verdict.awaiting)]
    holds.record(session, dataset, arrival.load_seq, held)
    holds.admit(session, dataset, provider_id, verdict.accepted, terms.signed)
    for hold_id in sorted(set(cases.superseded(screen, verdict.accepted)) - {case.hold_id for case in held}):
        decide(session, hold_id, "superseded", Signature(PLATFORM, f"run {arrival.run_id} gave a normal rate", now))
        load.closed.append(hold_id)
    is_any_open = held or screen.unreleased.filter(status="open").height
    released = release_agreed(session, dataset.name, screen.rows, terms.policy, now) if is_any_open else []

    for case in (case for case in held if case.hold_id not in {hold["id"] for hold in released}):
        (load.holds if case.is_new else load.joined).append({"hold_id": case.hold_id} | case.summary)
        if cases.needs_approval(case):
            approvals.ask(session, Request("release", case.hold_id, case.summary["reason"]), terms.signed)
            load.awaiting.append(case.hold_id)
    load.repeated += cases.repeated(screen, verdict)
    load.released += released
    load.changed += [dataset.name] if verdict.accepted.height or released else []
    if released:
        return versions.count_stored(session, dataset, arrival.load_seq)
    return verdict.accepted.filter(load_seq=arrival.load_seq).height


def _screen(
    session: Session, arrival: Arrival, batch: Batch, different: pl.DataFrame, standing: pl.DataFrame, terms: Terms
) -> Screen:
    dataset, provider_id = batch.dataset, arrival.provider_id
    replaced = f"{dataset.values[0]}_standing"
    rows = different.select(
        *dataset.stored,
        replaces=replaced if replaced in different.columns else None,
        load_seq=pl.lit(arrival.load_seq, pl.Int64),
    )
    unreleased = read_unreleased(session, dataset, provider_id, rows.select(pl.min("fixing_at")).item())
    rows = with_rest_of_curves(dataset, rows, unreleased.filter(provider_id=provider_id), [batch.rows, standing])
    return read_screen(session, dataset, provider_id, rows, unreleased, terms.policy, terms.signed.at)
