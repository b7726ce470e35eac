"""Makes a consumer's table agree with the warehouse, such that no crash loses an event or invents one."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Generic

from brp.adapters.platform import Platform
from brp.adapters.targets.table import Table, Target
from brp.adapters.warehouse import mirrored, outbox
from brp.adapters.warehouse.database import Warehouse
from brp.adapters.warehouse.session import Session
from brp.domain.datasets.dataset import Context
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.digests import differing_dates
from brp.domain.delivery.evidence import evidence_of, has_committed
from brp.domain.delivery.mirror import Change, Comparison, Dates, Key, Mirror, R, TargetRow
from brp.domain.delivery.strays import strays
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


@dataclass(frozen=True)
class _Found(Generic[R]):
    """This is what a write-back has read under the target's lock."""

    rows: list[R]
    sides: Comparison[R]
    dates: Dates
    left: outbox.Unfinished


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


def dates_to_compare(route: Route[R]) -> Dates:
    """Find the dates on which a table of history differs from its view, without reading either."""
    mirror = route.mirror
    if not mirror.dated_by:
        return None

    def in_table() -> dict[str | None, str]:
        with route.target.locked(mirror) as table:
            return table.digests()

    with ThreadPoolExecutor(1) as pool:  # The two databases work at the same time.
        table_digests = pool.submit(in_table)
        with route.warehouse.reading() as session:
            session.refresh(mirror.dataset)
            view_digests = mirrored.digests(session, mirror)
        return differing_dates(view_digests, table_digests.result())


def refresh_and_read(warehouse: Warehouse, mirror: Mirror[R], dates: Dates = None) -> list[R]:
    """Bring a write-back's view up to date, and read it."""
    with warehouse.reading() as session:
        session.refresh(mirror.dataset)
        return mirrored.read_rows(session, mirror, dates)


def write_back(route: Route[R], validated: list[R], dates: Dates, gate: Callable[[list[R]], None]) -> WriteBack:
    """Write the differences on some dates in one transaction, and queue their events.

    If the `validated` rows show any, the view is read again under the target's lock, so that a slow run cannot undo a
    faster one. `gate` may refuse rows that have changed by then.
    """
    mirror = route.mirror
    with route.target.locked(mirror) as table:
        target_rows = table.read(dates)
        if unneeded := _if_unneeded(route, validated, target_rows):
            return unneeded
        route.warehouse.catch_up()
        found = _compare(route, table, dates, target_rows)
        if found.rows != validated:
            gate(found.rows)
        sides = found.sides
        plan, target_rows = mirror.plan(mirror, sides), dict(sides.target_rows)
        if isinstance(mirror, DeclaredMirror):
            require_approval(route.warehouse, mirror, plan, route.alert_destination, sides.now)
        if plan.changes:
            _record(route, plan.changes, sides, found.left)
            target_rows = _apply(table, mirror, plan.changes, found.dates)
    if plan.changes:
        with route.warehouse.writing_to_outbox() as session:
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


def find_strays(route: Route[R]) -> list[TargetRow]:
    """List the rows of the consumer's table that only a person can have removed."""
    mirror = route.mirror
    with route.target.locked(mirror) as table, route.warehouse.reading() as session:
        session.refresh(mirror.dataset)
        sides = _sides(session, route, mirrored.read_rows(session, mirror), table.read())
    return [row for _, row in sorted(strays(mirror, sides).items(), key=lambda each: list(map(as_text, each[0])))]


def _if_unneeded(route: Route[R], rows: list[R], target_rows: Mapping[Key, TargetRow]) -> WriteBack | None:
    """Give the outcome of a write-back that has nothing to write or to settle, or None if it has something."""
    mirror = route.mirror
    if isinstance(mirror, DeclaredMirror):  # It may have a request for approval to close.
        return None
    with route.warehouse.reading() as session:
        sides = _sides(session, route, rows, target_rows)
        if (plan := mirror.plan(mirror, sides)).changes or _has_leftovers(mirror, sides):
            return None
        if (left := outbox.unfinished(session, mirror, route.target.name)).in_doubt:
            return None
    found = list(target_rows.values())
    return WriteBack(mirror.table, route.target.name, 0, 0, found, plan.newer_left, is_idle=not left.has_events)


def _compare(route: Route[R], table: Table, dates: Dates, target_rows: Mapping[Key, TargetRow]) -> _Found[R]:
    """Compare the view with the table's rows, and settle any change that a crash left in doubt.

    It compares all of the table if other dates could bear on the answer.
    """
    mirror = route.mirror
    with route.warehouse.reading() as session:
        left = outbox.unfinished(session, mirror, route.target.name)
        rows = mirrored.read_rows(session, mirror, dates)
        sides = _sides(session, route, rows, target_rows)
    if dates is not None and (left.in_doubt or _has_leftovers(mirror, sides)):
        return _compare(route, table, None, table.read())
    if left.in_doubt:
        with route.warehouse.writing_to_outbox() as session:
            for refresh_id, evidence in left.in_doubt.items():
                outcome: outbox.Mark = "committed" if has_committed(mirror, evidence, target_rows) else "abandoned"
                outbox.mark(session, [refresh_id], outcome, sides.now)
    return _Found(rows, sides, dates, left)


def _sides(session: Session, route: Route[R], rows: list[R], target_rows: Mapping[Key, TargetRow]) -> Comparison[R]:
    sides = Comparison(route.mirror.by_key(rows), target_rows, (), (), route.clock(), route.horizon())
    ours, withdrawn = mirrored.provenance(session, route.mirror, sides)
    return replace(sides, ours=ours, withdrawn=withdrawn)


def _has_leftovers(mirror: Mirror[R], sides: Comparison[R]) -> bool:
    """Say whether a table of history has a row that is no longer served, although it was not withdrawn."""
    return bool(mirror.dated_by and set(sides.ours) - set(sides.withdrawn))


def _record(route: Route[R], changes: list[Change[R]], sides: Comparison[R], left: outbox.Unfinished) -> None:
    """Record each change and its event before the table is touched, so that no commit can lack its event."""
    mirror = route.mirror
    with route.warehouse.writing_to_outbox() as session:
        for seq, change in enumerate(changes, left.next_seq):
            witness = {**evidence_of(mirror, change, sides.target_rows), "progress": left.progress}
            outbox.record_change(session, mirror, route.target.name, change, witness, sides.now)
            event = mirror.event(change, route.event_destination, route.trace_id, sides.now)
            outbox.record_message(session, "event", event, sides.now, seq)


def _apply(table: Table, mirror: Mirror[R], changes: list[Change[R]], dates: Dates) -> dict[Key, TargetRow]:
    """Make the changes, and give what the table then holds."""
    upserts = [row for change in changes for row in mirror.as_target_rows(change)]
    removals = [row for change in changes for row in change.removals]
    table.delete(removals)
    table.upsert(upserts)
    target_rows = table.read(dates)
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
