"""Releases the holds that an independent provider agrees with, and reopens them if that load is retracted."""

from datetime import datetime, timedelta

import polars as pl

from brp.adapters.warehouse import holds
from brp.adapters.warehouse.decisions import decide
from brp.adapters.warehouse.fx_snapshots import take_snapshot
from brp.adapters.warehouse.screens import read_screen, read_served, read_unreleased
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.holds.cases import Case
from brp.domain.holds.doubts import Cause
from brp.domain.holds.policy import Policy
from brp.domain.holds.reopening import rows_to_withdraw
from brp.domain.holds.screen import Screen
from brp.domain.holds.witnesses import find_agreement
from brp.domain.rows import Row
from brp.domain.terms import PLATFORM, Signature

_A_LONG_WEEKEND = timedelta(days=4)


def release_agreed(session: Session, dataset: str, rows: pl.DataFrame, policy: Policy, now: datetime) -> list[Row]:
    """Release the open holds, near the times of a load's rows, that have a witness. One release may allow another."""
    first, last = rows.select(first=pl.min("valid_at"), last=pl.max("valid_at")).row(0)
    near = {"dataset": dataset, "first": first - _A_LONG_WEEKEND, "last": last + _A_LONG_WEEKEND}
    waiting = {hold["id"]: hold for hold in session.rows(query("holds.awaiting_witness"), **near)}
    released: list[Row] = []
    while True:
        count = len(released)
        for hold_id in list(waiting):
            if hold_id in waiting:
                released += _release_if_agreed(session, waiting[hold_id], waiting, policy, now)
        if len(released) == count:
            return released


def _release_if_agreed(
    session: Session, hold: Row, waiting: dict[str, Row], policy: Policy, now: datetime
) -> list[Row]:
    """Release a hold if it has a witness, and with it any held leg of the witness's that it bears out in turn."""
    screen = _screen_of(session, hold, holds.read_rows(session, hold).filter("is_live"), policy, now)
    if not (agreement := find_agreement(screen)) or not _release(session, hold, screen, agreement.reason):
        return []
    released = [waiting.pop(hold["id"])]
    for leg in agreement.held_legs:
        other = waiting.get(leg["hold_id"])
        if other and other["valid_at"] == leg["valid_at"]:
            screen = _screen_of(session, other, holds.read_rows(session, other).filter("is_live"), policy, now)
            if _release(session, other, screen, f"{hold['provider_id']} agrees, in run {hold['run_id']}"):
                released.append(waiting.pop(other["id"]))
    return released


def _release(session: Session, hold: Row, screen: Screen, reason: str) -> bool:
    """Release a hold, unless that would also move or shrink something that the witness has said nothing about."""
    agreed = set(screen.rows.filter("is_suspect").select(screen.dataset.series_key).rows())
    rows = screen.rows.unique(screen.dataset.key, keep="last")
    if any(doubt.rows for doubt in read_served(session, screen).doubts(screen, rows, agreed)):
        return False
    holds.release(session, hold["id"], Signature(PLATFORM, reason, screen.now))
    return True


def reopen_unwitnessed(session: Session, run_ids: list[str], policy: Policy, now: datetime) -> list[Row]:
    """Reopen the holds that these retracted loads had released, unless another stored rate still agrees."""
    reopened = []
    for run_id in run_ids:
        for hold in session.rows(query("holds.released_by_run"), run_id=run_id):
            screen = _screen_of(session, hold, holds.read_rows(session, hold), policy, now)
            if agreement := find_agreement(screen, among_held_too=False):
                decide(session, hold["id"], "released", Signature(PLATFORM, agreement.reason, now))
            elif _withdraw(session, hold, screen):
                reason = f"run {run_id}, which had agreed, was retracted"
                decide(session, hold["id"], "reopened", Signature(PLATFORM, reason, now))
                reopened.append(hold)
    return reopened


def _withdraw(session: Session, hold: Row, screen: Screen) -> bool:
    """Put a hold's stored rows back on hold, and say whether it still had any."""
    dataset = screen.dataset
    rows = rows_to_withdraw(screen, holds.read_stored_since(session, hold, screen.rows))
    if rows.is_empty():
        return False
    session.append_frame(
        "withdrawn_rows", rows.select("row_id", dataset=pl.lit(dataset.name), hold_id=pl.lit(hold["id"]))
    )
    joining = rows.join(screen.rows, on=["load_seq", *dataset.key], how="anti")
    if joining.height:
        summary = {name: hold[name] for name in ("series", "rate_date", "valid_at", "held_value", "reason")}
        summary |= {"accepted_value": hold["accepted_value"] or hold["held_value"], "row_count": joining.height}
        case = Case(hold["id"], Cause(hold["cause"]), joining, summary, is_new=False)
        holds.record(session, dataset, joining.select(pl.max("load_seq")).item(), [case])
    if dataset.kind == "spot":
        take_snapshot(session, hold["provider_id"], screen.now)
    return True


def _screen_of(session: Session, hold: Row, rows: pl.DataFrame, policy: Policy, now: datetime) -> Screen:
    dataset, provider_id = DATASETS[hold["dataset"]], hold["provider_id"]
    unreleased = read_unreleased(session, dataset, provider_id, hold["valid_at"])
    return read_screen(session, dataset, provider_id, rows, unreleased, policy, now)
