"""Stores the rows of a load that pass the hold rules, and holds the others."""

from dataclasses import dataclass

import polars as pl

from brp.adapters.warehouse import approvals, holds, versions
from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.fx_snapshots import record_snapshot
from brp.adapters.warehouse.screens import read_screen, read_served, read_unreleased
from brp.adapters.warehouse.session import Session
from brp.domain.approvals import Request, rows_needing_approval
from brp.domain.datasets.normalise import Batch
from brp.domain.datasets.versions import Arrival
from brp.domain.fx.crosses import Rate
from brp.domain.holds import cases
from brp.domain.holds.fx_effect import FxServed
from brp.domain.holds.screen import Screen
from brp.domain.holds.screening import Verdict, screen_rows, with_rest_of_curves
from brp.domain.outcomes import Load
from brp.domain.terms import PLATFORM, Signature, Terms
from brp.services.witnessing import release_agreed


@dataclass(frozen=True)
class Ruling:
    """A ruling says what is to become of a batch's new and different rows. Reaching one writes nothing."""

    screen: Screen
    verdict: Verdict
    admitted: pl.DataFrame
    """These are the accepted rows as they will be stored."""
    snapshot: list[Rate] | None
    """These are the provider's FX rates with those rows, if that changes them."""


def rule_on(
    session: Session, arrival: Arrival, batch: Batch, different: pl.DataFrame, standing: pl.DataFrame, terms: Terms
) -> Ruling:
    """Judge the rows that are `different` from the `standing` versions."""
    dataset, provider_id = batch.dataset, arrival.provider_id
    screen = _screen(session, arrival, batch, different, standing, terms)
    is_guarded = terms.policy.needs_second_person and provider_id in terms.publishers
    awaiting = rows_needing_approval(arrival.is_typed, arrival.is_download) if is_guarded else None
    served = read_served(session, screen)
    verdict = screen_rows(screen, served, arrival.is_typed, arrival.is_download, awaiting)
    admitted = holds.numbered(session, dataset, verdict.accepted.select("load_seq", *dataset.stored))
    if isinstance(served, FxServed) and admitted.height:
        return Ruling(screen, verdict, admitted, served.snapshot_with(screen, verdict.accepted, admitted["row_id"]))
    return Ruling(screen, verdict, admitted, None)


def admit_or_hold(session: Session, arrival: Arrival, ruling: Ruling, terms: Terms, load: Load) -> int:
    """Carry out a ruling in the load's own transaction, and say how many rows were stored.

    What happens to any hold is noted in `load`.
    """
    screen, verdict = ruling.screen, ruling.verdict
    dataset, now = screen.dataset, terms.signed.at
    held = [*cases.cases(screen, verdict), *cases.awaiting_approval(screen, verdict.awaiting)]
    holds.record(session, dataset, arrival.load_seq, held)
    session.append_in_order(dataset.name, ruling.admitted, "row_id")
    record_snapshot(session, arrival.provider_id, ruling.snapshot, now)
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
