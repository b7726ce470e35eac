"""Makes a consumer's table agree with the warehouse, such that no crash loses an event or invents one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Generic

from brp.adapters.platform import Platform
from brp.adapters.targets.table import Table, Target
from brp.adapters.warehouse import mirrored, outbox
from brp.adapters.warehouse.database import Warehouse
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.evidence import evidence_of, has_committed
from brp.domain.delivery.mirror import Change, Comparison, Key, Mirror, R, TargetRow
from brp.domain.errors import Code, PlatformError
from brp.domain.outcomes import WriteBack
from brp.domain.rows import as_text
from brp.services.write_back_guard import require_approval


@dataclass(frozen=True)
class Route(Generic[R]):
    """Where a write-back's rows come from, and where they and their event go."""

    mirror: Mirror[R]
    warehouse: Warehouse
    target: Target
    event_destination: str | None
    alert_destination: str | None
    trace_id: str
    clock: Callable[[], datetime]
    horizon: Callable[[], datetime]
    context: Callable[[], Context]
    """This gives what the view's rows are validated against at that moment."""


def route_of(platform: Platform, mirror: Mirror[R]) -> Route[R]:
    return Route(
        mirror,
        platform.warehouse,
        platform.target(mirror.database),
        event_destination=platform.outlet(mirror.bus).destination,
        alert_destination=platform.alert_topic.destination,
        trace_id=platform.trace_id,
        clock=platform.now,
        horizon=platform.horizon,
        context=partial(platform.view_context, mirror),
    )


def refresh_and_read(warehouse: Warehouse, mirror: Mirror[R]) -> list[R]:
    """Bring a write-back's view up to date, and read it."""
    with warehouse.reading() as session:
        session.refresh(mirror.dataset)
        return mirrored.read_rows(session, mirror)


def write_back(route: Route[R], gate: Callable[[list[R]], None]) -> WriteBack:
    """Write the differences in one transaction, and queue their events.

    The view is read under the target's lock, so that a slow run cannot undo a faster one. `gate` may refuse its rows.
    """
    mirror = route.mirror
    with route.target.locked(mirror) as table:
        target_rows = table.read()
        rows, sides = _compare(route, target_rows)
        gate(rows)
        plan = mirror.plan(mirror, sides)
        if isinstance(mirror, DeclaredMirror):
            require_approval(route.warehouse, mirror, plan, route.alert_destination, sides.now)
        if plan.changes:
            _record(route, plan.changes, sides)
            target_rows = _apply(table, mirror, plan.changes)
    if plan.changes:
        with route.warehouse.writing() as session:
            outbox.mark(session, [change.refresh_id for change in plan.changes], "committed", route.clock())

    loaded_at = max((change.loaded_at for change in plan.changes if change.loaded_at), default=None)
    return WriteBack(
        table=mirror.table,
        target=route.target.name,
        written=sum(len(change.upserts) for change in plan.changes),
        removed=sum(len(change.removals) for change in plan.changes),
        target_rows=list(target_rows.values()),
        newer_left=plan.newer_left,
        latency=route.clock() - loaded_at if loaded_at else None,
    )


def _compare(route: Route[R], target_rows: Mapping[Key, TargetRow]) -> tuple[list[R], Comparison[R]]:
    """Compare the view with the table's rows. First settle any change that a crash left in doubt."""
    mirror, now = route.mirror, route.clock()
    with route.warehouse.writing() as session:
        session.refresh(mirror.dataset)
        for refresh_id, evidence in outbox.unsettled(session, mirror, route.target.name).items():
            outcome: outbox.Mark = "committed" if has_committed(mirror, evidence, target_rows) else "abandoned"
            outbox.mark(session, [refresh_id], outcome, now)
        rows = mirrored.read_rows(session, mirror)
        wanted = mirror.by_key(rows)
        ours, withdrawn = mirrored.provenance(session, mirror, target_rows, wanted)
    return rows, Comparison(wanted, target_rows, ours, withdrawn, now, route.horizon())


def _record(route: Route[R], changes: list[Change[R]], sides: Comparison[R]) -> None:
    """Record each change and its event before the table is touched, so that no commit can lack its event."""
    mirror = route.mirror
    with route.warehouse.writing() as session:
        for change in changes:
            evidence = evidence_of(mirror, change, sides.target_rows)
            outbox.record_change(session, mirror, route.target.name, change, evidence, sides.now)
            event = mirror.event(change, route.event_destination, route.trace_id, sides.now)
            outbox.record_message(session, "event", event, sides.now)


def _apply(table: Table, mirror: Mirror[R], changes: list[Change[R]]) -> dict[Key, TargetRow]:
    """Make the changes, and give what the table then holds."""
    upserts = [row for change in changes for row in mirror.as_target_rows(change)]
    removals = [row for change in changes for row in change.removals]
    table.delete(removals)
    table.upsert(upserts)
    target_rows = table.read()
    _verify(mirror, upserts, removals, target_rows)
    return target_rows


def _verify(
    mirror: Mirror[R], upserts: list[TargetRow], removals: list[TargetRow], target_rows: Mapping[Key, TargetRow]
) -> None:
    """Check that the table holds what was written. Too few places, a trigger or a policy would change it silently."""
    for key, row in mirror.target_by_key(upserts).items():
        for name in mirror.columns:
            if (found := target_rows.get(key, {}).get(name)) != row[name]:
                cause = f"{mirror.table} stored {as_text(found)} for the {name} {as_text(row[name])}"
                raise PlatformError(Code.TARGET_TABLE_MISMATCH, f"{cause}; nothing was written")
    if mirror.target_by_key(removals).keys() & target_rows.keys():
        raise PlatformError(Code.TARGET_TABLE_MISMATCH, f"{mirror.table} kept a deleted row; nothing was written")
