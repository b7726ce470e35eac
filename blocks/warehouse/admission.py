"""Stores the rows of a load that pass the hold rules, and holds the others."""

from dataclasses import dataclass, field

import polars as pl

from blocks.warehouse import approvals, holds
from blocks.warehouse.decisions import PLATFORM, Signature, decide
from blocks.warehouse.screens import read_screen, read_served, read_unreleased
from blocks.warehouse.session import Session
from blocks.warehouse.statements import query
from blocks.warehouse.terms import Terms
from blocks.warehouse.witnessing import release_agreed
from domain.approvals import Request, rows_needing_approval
from domain.datasets.normalise import Batch
from domain.holds import cases
from domain.holds.screening import screen_rows, with_rest_of_curves
from domain.rows import Row
from domain.sources.source import TABLE


@dataclass(frozen=True)
class Admission:
    stored: int = 0
    """How many of the load's own rows were stored."""
    has_changed: bool = False
    opened: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def admit_or_hold(
    session: Session, run: Row, batch: Batch, different: pl.DataFrame, standing: pl.DataFrame, terms: Terms
) -> Admission:
    """Judge the rows of a batch that are `different` from the `standing` versions, in the load's own transaction."""
    dataset, provider_id, now = batch.dataset, run["provider_id"], terms.signed.at
    replaced = f"{dataset.values[0]}_standing"
    rows = different.select(
        *dataset.stored,
        replaces=replaced if replaced in different.columns else None,
        load_seq=pl.lit(run["load_seq"], pl.Int64),
    )
    unreleased = read_unreleased(session, dataset, provider_id, rows.select(pl.min("fixing_at")).item())
    rows = with_rest_of_curves(dataset, rows, unreleased.filter(provider_id=provider_id), [batch.rows, standing])
    screen = read_screen(session, dataset, provider_id, rows, unreleased, terms.policy, now)

    is_typed, is_download = run["source"] == TABLE, run["is_download"]
    is_guarded = terms.policy.needs_second_person and provider_id in terms.publishers
    awaiting = rows_needing_approval(is_typed, is_download) if is_guarded else None
    verdict = screen_rows(screen, read_served(session, screen), is_typed, is_download, awaiting)

    held = [*cases.cases(screen, verdict), *cases.awaiting_approval(screen, verdict.awaiting)]
    holds.record(session, dataset, run["load_seq"], held)
    holds.admit(session, dataset, provider_id, verdict.accepted, terms.signed)

    notes = []
    for hold_id in sorted(set(cases.superseded(screen, verdict.accepted)) - {case.hold_id for case in held}):
        decide(session, hold_id, "superseded", Signature(PLATFORM, f"run {run['run_id']} gave a normal rate", now))
        notes.append(f"Closed hold {hold_id}, since its series is normal again.")
    is_any_open = held or unreleased.filter(status="open").height
    released = release_agreed(session, dataset.name, rows, terms.policy, now) if is_any_open else []
    notes += [f"Released hold {hold['id']}, since another provider agrees: {hold['reason']}" for hold in released]

    released_ids = {hold["id"] for hold in released}
    opened = [case for case in held if case.is_new and case.hold_id not in released_ids]
    for case in filter(cases.needs_approval, opened):
        approvals.ask(session, Request("release", case.hold_id, case.summary["reason"]), terms.signed)
        notes.append(f'It takes effect when someone else runs: brp approve {case.hold_id} --reason "..."')
    stored = verdict.accepted.filter(load_seq=run["load_seq"]).height
    if released:
        stored = session.value(query("loads.count_rows", table=dataset.name), load_seq=run["load_seq"])
    entries = [{"hold_id": case.hold_id} | case.summary for case in opened]
    return Admission(stored, bool(verdict.accepted.height or released), entries, notes)
