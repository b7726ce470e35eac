"""Makes a consumer's table agree with the warehouse, such that no crash loses an event or invents one."""

from collections.abc import Callable, Mapping

from blocks.platform import Platform
from blocks.targets.table import Table
from blocks.warehouse import mirrored, outbox
from domain.delivery.mirror import Change, Comparison, Key, Mirror
from domain.errors import Code, PlatformError
from domain.outcomes import WriteBack
from domain.rows import Row, as_text


def write_back(platform: Platform, mirror: Mirror, gate: Callable[[list[Row]], None]) -> WriteBack:
    """The view is read under the target's lock, so that a slow run cannot undo a faster one. `gate` may refuse it."""
    target = platform.target(mirror.database)
    with target.locked(mirror) as table:
        held = table.read()
        rows, sides = _compare(platform, mirror, target.name, held)
        gate(rows)
        plan = mirror.plan(mirror, sides)
        if plan.changes:
            _record(platform, mirror, target.name, plan.changes, sides)
            held = _apply(table, plan.changes)
    if plan.changes:
        with platform.warehouse.writing() as session:
            outbox.mark(session, [change.refresh_id for change in plan.changes], "committed", platform.now())

    loaded_at = [row["ingested_at"] for change in plan.changes for row in change.upserts]
    removed = sum(len(change.removals) for change in plan.changes)
    latency = platform.now() - max(loaded_at) if loaded_at else None
    return WriteBack(mirror.table, target.name, len(loaded_at), removed, list(held.values()), plan.notes, latency)


def _compare(platform: Platform, mirror: Mirror, target: str, held: Mapping[Key, Row]) -> tuple[list[Row], Comparison]:
    """With the view's rows. First it settles any change that a crash left in doubt, by whether the table has it."""
    now = platform.now()
    with platform.warehouse.writing() as session:
        session.refresh(mirror.dataset)
        for refresh_id, witness in outbox.unsettled(session, mirror, target).items():
            has_committed = mirror.has_committed(witness, held)
            outbox.mark(session, [refresh_id], "committed" if has_committed else "abandoned", now)
        rows = mirrored.read_view(session, mirror)
        ours, withdrawn = mirrored.provenance(session, mirror, held, wanted := mirror.by_key(rows))
    return rows, Comparison(wanted, held, ours, withdrawn, now, platform.horizon())


def _record(platform: Platform, mirror: Mirror, target: str, changes: list[Change], sides: Comparison) -> None:
    """Before the table is touched, so that no commit can lack its event."""
    destination = platform.destination(mirror.bus)
    with platform.warehouse.writing() as session:
        for change in changes:
            event = mirror.event(change, destination, platform.trace_id, sides.now)
            outbox.record_change(session, mirror, target, change, mirror.witness(change, sides.held), sides.now)
            outbox.record_message(session, "event", event, sides.now)


def _apply(table: Table, changes: list[Change]) -> dict[Key, Row]:
    """Returns what the table then holds."""
    upserts = [row for change in changes for row in change.upserts]
    removals = [row for change in changes for row in change.removals]
    table.delete(removals)
    table.upsert(upserts)
    _verify(table.mirror, upserts, removals, held := table.read())
    return held


def _verify(mirror: Mirror, upserts: list[Row], removals: list[Row], held: Mapping[Key, Row]) -> None:
    """A column with too few places, a trigger or a row policy would change a rate without any error."""
    for key, row in mirror.by_key(upserts).items():
        for name in mirror.columns:
            if (found := held.get(key, {}).get(name)) != row[name]:
                cause = f"{mirror.table} stored {as_text(found)} for the {name} {as_text(row[name])}"
                raise PlatformError(Code.TARGET_TABLE_MISMATCH, f"{cause}; nothing was written")
    if mirror.by_key(removals).keys() & held.keys():
        raise PlatformError(Code.TARGET_TABLE_MISMATCH, f"{mirror.table} kept a deleted row; nothing was written")
