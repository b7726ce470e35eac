"""Sees what a change of the provider order would do, and makes it."""

from datetime import datetime

from blocks.warehouse.decisions import Signature
from blocks.warehouse.fx_snapshots import read_snapshots
from blocks.warehouse.provider_order import read_order, record_order
from blocks.warehouse.screens import read_histories, read_offers
from blocks.warehouse.session import Session
from domain.datasets.catalogue import DATASETS
from domain.datasets.fx_spot import FX_SPOT
from domain.errors import Code, PlatformError
from domain.holds.limits import limit_for
from domain.holds.policy import Policy
from domain.holds.screen import Screen
from domain.rows import counted
from domain.serving.changes import OrderChange, Shift, dated_shifts, fx_shifts
from domain.serving.order import EVERY


def preview(session: Session, change: OrderChange, policy: Policy, now: datetime) -> list[Shift]:
    """List every served series that the change would add, move or withdraw."""
    old = read_order(session)
    new, shifts = old.with_list(change.scope, change.providers), list[Shift]()
    for dataset in (each for each in DATASETS.values() if change.scope.dataset in (EVERY, each.name)):
        if dataset is FX_SPOT:
            snapshots = read_snapshots(session)
            shifts += fx_shifts(snapshots, old, new, lambda pair: limit_for("fx_spot", pair, policy.limits))
        elif (offers := read_offers(session, dataset)).height:
            spots = read_histories(session, FX_SPOT, offers) if dataset.name == "fx_forward" else {}
            screen = Screen(dataset, "", offers, {}, offers.clear(), new, policy, now, spots)
            shifts += dated_shifts(dataset, offers, old, new, screen.limit)
    return shifts


def refuse_jumps(change: OrderChange, shifts: list[Shift]) -> None:
    jumps = [shift for shift in shifts if shift.kind == "jumps"]
    if jumps and not change.allows_jumps:
        cause = (
            f"it would move {counted(len(jumps), 'rate')} past the limit, such as {jumps[0].series} {jumps[0].detail}"
        )
        raise PlatformError(Code.ORDER_JUMPS, f"the order is unchanged, since {cause}")


def apply(session: Session, change: OrderChange, policy: Policy, signed: Signature) -> list[Shift]:
    """Judge the change against what is served at this moment, and store it."""
    shifts = preview(session, change, policy, signed.at)
    refuse_jumps(change, shifts)
    record_order(session, change.scope, change.providers, signed)
    return shifts
