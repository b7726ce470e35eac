"""Makes a consumer's table agree with the warehouse, such that no crash loses an event or invents one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic

from brp.core.errors import Code, PlatformError
from brp.core.text import TargetRow, as_text, counted
from brp.datasets.dataset import Context
from brp.delivery import journal
from brp.delivery.declared import DeclaredMirror
from brp.delivery.guard import record_delivery, require_approval
from brp.delivery.mirror import (
    AnyMirror,
    Comparison,
    Dates,
    Key,
    Mirror,
    R,
    TableChange,
    differing_dates,
    evidence_of,
    has_committed,
    plan_changes,
    strays,
)
from brp.delivery.targets import Target, TargetTable
from brp.outbox import messages
from brp.outbox.alerts import Message
from brp.outbox.messages import Emission
from brp.outbox.publishers import Publisher, publish_events
from brp.warehouse.session import Session, Warehouse

if TYPE_CHECKING:
    from brp.changes.path import ChangeContext

ViewGate = Callable[[AnyMirror, list[Any], Context], None]
"""A gate raises unless a view's rows pass their suite. `expectations` has the real one."""


@dataclass(frozen=True)
class WriteBack:
    """A write-back records one comparison of a consumer's table with the warehouse, and the changes that followed."""

    table: str
    target: str
    written: int
    removed: int
    target_rows: list[Mapping[str, object]] = field(repr=False)
    """The consumer's table holds these rows after the write-back, on the dates that were compared."""
    is_of_whole_table: bool
    """If false, only the dates that differed were compared."""
    newer_left: int = 0
    latency: timedelta | None = None
    """This is the time from the newest load among the written rows to their commit."""
    is_idle: bool = False
    """If true, nothing differed, and no event waits to be sent."""


@dataclass(frozen=True)
class Route(Generic[R]):
    """Where a write-back's rows come from, and where they and their event go."""

    mirror: Mirror[R]
    warehouse: Warehouse
    target: Target
    bus: Publisher
    change_context: Callable[[str, str | None], ChangeContext]
    trace_id: str
    clock: Callable[[], datetime]
    horizon: Callable[[], datetime]
    context: Callable[[], Context]
    """This gives what the view's rows are validated against at that moment."""


def deliver(route: Route[R], gate: ViewGate) -> tuple[WriteBack, Emission]:
    """Run one write-back with no orchestrator: gate what is served, upsert it, and send its events."""
    dates = dates_to_compare(route)
    rows = read_served(route.warehouse, route.mirror, dates)
    gate(route.mirror, rows, route.context())
    written = upsert(route, rows, dates, gate)
    return written, emit(route, written)


@dataclass(frozen=True)
class _Found(Generic[R]):
    """This is what a write-back has read under the target's lock."""

    rows: list[R]
    sides: Comparison[R]
    dates: Dates
    left: journal.Unfinished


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
            view_digests = journal.digests(session, mirror)
        return differing_dates(view_digests, table_digests.result())


def read_served(warehouse: Warehouse, mirror: Mirror[R], dates: Dates = None) -> list[R]:
    """Bring a write-back's view up to date, and read it."""
    with warehouse.reading() as session:
        session.refresh(mirror.dataset)
        return journal.read_rows(session, mirror, dates)


def upsert(route: Route[R], validated: list[R], dates: Dates, gate: ViewGate) -> WriteBack:
    """Write the differences on some dates in one transaction, and queue their events.

    If the `validated` rows show any, the view is read again under the target's lock, so that a slow run cannot undo a
    faster one. `gate` may refuse rows that have changed by then.
    """
    mirror = route.mirror
    with route.target.locked(mirror) as table:
        target_rows = table.read(dates)
        if unneeded := _if_unneeded(route, validated, dates, target_rows):
            return unneeded
        route.warehouse.catch_up()
        found = _compare(route, table, dates, target_rows)
        if found.rows != validated:
            gate(mirror, found.rows, route.context())
        sides = found.sides
        plan, target_rows = plan_changes(mirror, sides), dict(sides.target_rows)
        if isinstance(mirror, DeclaredMirror):
            if sides.target_rows and not sides.delivered:  # Until now, the table itself was the only record.
                with route.warehouse.writing_to_outbox() as session:
                    record_delivery(session, mirror, sides, None, seq=0)
            require_approval(route.warehouse, mirror, plan, route.change_context)
        if plan.changes:
            _record(route, plan.changes, sides, found.left)
            target_rows = _apply(table, mirror, plan.changes, found.dates)
    if plan.changes:
        with route.warehouse.writing_to_outbox() as session:
            messages.mark(session, [change.refresh_id for change in plan.changes], "committed", route.clock())

    loaded_at = max((change.loaded_at for change in plan.changes if change.loaded_at), default=None)
    return WriteBack(
        table=mirror.table,
        target=route.target.name,
        written=sum(len(change.upserts) for change in plan.changes),
        removed=sum(len(change.removals) for change in plan.changes),
        target_rows=list(target_rows.values()),
        is_of_whole_table=dates is None,
        newer_left=plan.newer_left,
        latency=route.clock() - loaded_at if loaded_at else None,
    )


def emit(route: Route[R], written: WriteBack | None) -> Emission:
    """Send a write-back's events. What has just been `written` may say already whether any is waiting."""
    mirror, destination = route.mirror, route.bus.destination
    if written and written.is_idle:
        return Emission(f"{mirror.detail_type} event", destination, sent=0, stranded=[])

    def publish(event: Message) -> None:
        publish_events(route.bus, mirror.event_source, event.kind, [event.detail])

    is_due = bool(written and (written.written or written.removed) and destination)
    return messages.send(route.warehouse, "event", mirror.detail_type, destination, publish, route.clock, is_due)


def find_strays(route: Route[R]) -> list[TargetRow]:
    """List the rows of the consumer's table that only a person can have removed."""
    mirror = route.mirror
    with route.target.locked(mirror) as table, route.warehouse.reading() as session:
        session.refresh(mirror.dataset)
        sides = read_sides(session, route, journal.read_rows(session, mirror), table.read())
    return [row for _, row in sorted(strays(mirror, sides).items(), key=lambda each: list(map(as_text, each[0])))]


def _if_unneeded(
    route: Route[R], rows: list[R], dates: Dates, target_rows: Mapping[Key, TargetRow]
) -> WriteBack | None:
    """Give the outcome of a write-back that has nothing to write or to settle, or None if it has something."""
    mirror = route.mirror
    if isinstance(mirror, DeclaredMirror):  # It may have a request for approval to close.
        return None
    with route.warehouse.reading() as session:
        sides = read_sides(session, route, rows, target_rows)
        if (plan := plan_changes(mirror, sides)).changes or _has_leftovers(mirror, sides):
            return None
        if (left := journal.unfinished(session, mirror, route.target.name)).in_doubt:
            return None
    found = list(target_rows.values())
    return WriteBack(
        mirror.table, route.target.name, 0, 0, found, dates is None, plan.newer_left, is_idle=not left.has_events
    )


def _compare(route: Route[R], table: TargetTable, dates: Dates, target_rows: Mapping[Key, TargetRow]) -> _Found[R]:
    """Compare the view with the table's rows, and settle any change that a crash left in doubt.

    It compares all of the table if other dates could bear on the answer.
    """
    mirror = route.mirror
    with route.warehouse.reading() as session:
        left = journal.unfinished(session, mirror, route.target.name)
        rows = journal.read_rows(session, mirror, dates)
        sides = read_sides(session, route, rows, target_rows)
    if dates is not None and (left.in_doubt or _has_leftovers(mirror, sides)):
        return _compare(route, table, None, table.read())
    if left.in_doubt:
        with route.warehouse.writing_to_outbox() as session:
            for refresh_id, evidence in left.in_doubt.items():
                outcome: messages.Mark = "committed" if has_committed(mirror, evidence, target_rows) else "abandoned"
                messages.mark(session, [refresh_id], outcome, sides.now)
            sides = read_sides(
                session, route, rows, target_rows
            )  # A change that had committed now counts as delivered.
    return _Found(rows, sides, dates, left)


def read_sides(session: Session, route: Route[R], rows: list[R], target_rows: Mapping[Key, TargetRow]) -> Comparison[R]:
    """Put a view's rows beside a table's, with what the warehouse knows of where those came from."""
    sides = Comparison(route.mirror.by_key(rows), target_rows, (), (), route.clock(), route.horizon())
    return journal.with_provenance(session, route.mirror, sides)


def _has_leftovers(mirror: Mirror[R], sides: Comparison[R]) -> bool:
    """Say whether a table of history has a row that is no longer served, although it was not withdrawn."""
    return bool(mirror.dated_by and set(sides.ours) - set(sides.withdrawn))


def _record(route: Route[R], changes: list[TableChange[R]], sides: Comparison[R], left: journal.Unfinished) -> None:
    """Record each change and its event before the table is touched, so that no commit can lack its event."""
    mirror = route.mirror
    with route.warehouse.writing_to_outbox() as session:
        for seq, change in enumerate(changes, left.next_seq):
            witness = {**evidence_of(mirror, change, sides.target_rows), "progress": left.progress}
            journal.record_change(session, mirror, route.target.name, change, witness, sides.now)
            event = mirror.event(change, route.bus.destination, route.trace_id, sides.now)
            messages.record_message(session, "event", event, sides.now, seq)
            if isinstance(mirror, DeclaredMirror):
                record_delivery(session, mirror, sides, change, seq)


def _apply(table: TargetTable, mirror: Mirror[R], changes: list[TableChange[R]], dates: Dates) -> dict[Key, TargetRow]:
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


def describe_write_back(outcome: WriteBack, has_bus: bool) -> list[str]:
    where, has_changed = f"{outcome.table} ({outcome.target})", outcome.written or outcome.removed
    removed = f", and removed {outcome.removed:,}" if outcome.removed else ""
    lines = [f"Wrote {counted(outcome.written, 'row')} to {where}{removed}" if has_changed else f"No change to {where}"]
    if outcome.newer_left:
        lines.append(
            f"  Left {counted(outcome.newer_left, 'newer row')} that this warehouse did not write: `brp strays`"
        )
    if has_changed and not has_bus:
        lines.append("No bus is set, so events stay in the outbox: `brp show events`")
    return lines
