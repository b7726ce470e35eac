"""Keeps a declared write-back from making a jump or a removal until people have approved it.

A declared view keeps no past, so the warehouse records what was delivered, and each move is measured from that.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, datetime
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from brp.changes import ledger
from brp.core.errors import Code, PlatformError
from brp.core.text import TargetRow, as_text
from brp.datasets.catalogue import DATASETS
from brp.delivery.declared import DeclaredMirror, guarded_numbers, in_scope
from brp.delivery.mirror import Comparison, Key, Plan, R, TableChange
from brp.outbox.alerts import first_few, write_back_held
from brp.outbox.messages import record_alert
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

if TYPE_CHECKING:
    from brp.changes.path import ChangeContext

_FIRST_DATE = ""
"""A delivery records the view's first date under this key, to tell later whether a date has only rolled off."""


def with_deliveries(session: Session, mirror: DeclaredMirror, sides: Comparison[R]) -> Comparison[R]:
    """Fill in what was delivered, the delivered dates that the view has lost, and those of them that were retracted."""
    rows = {row["row_key"]: row for row in session.rows(query("mirrors.delivered"), name=mirror.name)}
    last = rows.pop(_FIRST_DATE, None)
    delivered, restored = dict[Key, TargetRow](), set[Key]()
    for row in (each for each in rows.values() if each["numbers"]):
        texts = json.loads(row["row_key"]) | json.loads(row["numbers"])
        known = mirror.parse({name: text for name, text in texts.items() if name in mirror.columns})
        if set(mirror.key) <= known.keys():  # Otherwise it was delivered under another declaration.
            delivered[key := tuple(known[name] for name in mirror.key)] = known
            restored |= {key} if row["is_restored"] else set()
    sides = replace(sides, delivered=delivered, delivered_before_a_restore=restored)
    if not (dated_by := mirror.declaration.dated_by) or not (last and last["numbers"]):
        return sides
    dates, at = {getattr(row, dated_by) for row in sides.wanted.values()}, mirror.key.index(dated_by)
    lost = {key for key in delivered if key[at] not in dates and key[at] >= date.fromisoformat(last["numbers"])}
    retracted = _retracted_dates(session, last["written_at"]) if lost else set()
    # A view may keep only its last few dates, so an early one that has gone is asked about only after a retraction.
    inner, signed_for = (
        {key for key in lost if dates and key[at] > min(dates)},
        {key for key in lost if key[at] in retracted},
    )
    return replace(sides, ours=inner | signed_for, withdrawn=inner & signed_for)


def record_delivery(
    session: Session, mirror: DeclaredMirror, sides: Comparison[R], change: TableChange[Any] | None, seq: int
) -> None:
    """Record what a change delivers, which counts once it has committed. With none, record what the table holds."""
    declared, numbers = mirror.declaration, guarded_numbers(mirror.declaration)

    def texts(row: TargetRow, names: Iterable[str]) -> str:
        return json.dumps({name: None if row[name] is None else as_text(row[name]) for name in names})

    rows = mirror.as_target_rows(change) if change else in_scope(declared, sides.wanted, sides.target_rows, ()).values()
    entries: dict[str, str | None] = {texts(row, mirror.key): texts(row, numbers) for row in rows}
    entries |= {texts(row, mirror.key): None for row in (change.removals if change else ())}
    dates = [as_text(getattr(row, declared.dated_by)) for row in sides.wanted.values()] if declared.dated_by else []
    entries[_FIRST_DATE] = min(dates, default=None)
    shared = {
        "write_back": mirror.name,
        "delivery_seq": seq,
        "refresh_id": change and change.refresh_id,
        "written_at": sides.now,
    }
    session.append("delivered_rows", [shared | {"row_key": key, "numbers": each} for key, each in entries.items()])


def require_approval(
    warehouse: Warehouse, mirror: DeclaredMirror, plan: Plan[R], sign: Callable[[str, str], ChangeContext]
) -> None:
    """Go on if a plan raises no doubt, or if exactly this plan has been approved. Otherwise propose it, and fail.

    A proposal's subject names the write-back, the table's last change and the plan, so an approval serves only once.
    """
    from brp.changes.decisions import Permit, Refusal  # These import Polars, which reading a table never needs.
    from brp.changes.path import make

    with warehouse.reading() as session:
        state = f"{mirror.name}:{session.value(query('mirrors.last_write_back'), dataset=mirror.dataset)}:"
        proposals = ledger.permits(session, "write-back", mirror.name)
    subject = state + sha256(plan.figures.encode()).hexdigest()[:16]
    others = [each for each in proposals if each.subject != subject]
    unused = [each for each in others if each.status == "approved" and each.subject.startswith(state)]
    if obsolete := [each for each in others if each.status == "waiting"] + unused:
        make(warehouse, Refusal(obsolete, "superseded"), sign(f"{mirror.view} has moved on", ledger.PLATFORM))
    earlier = [each for each in proposals if each.subject == subject and each.status != "superseded"]
    if not plan.doubts or any(each.status == "approved" for each in earlier):
        return
    summary, context = (
        f"in {mirror.table}, {first_few(plan.doubts, '; ')}",
        sign("past max_change, or a removal", ledger.PLATFORM),
    )
    if earlier and earlier[-1].status != "waiting":
        remedy = f"This change was dismissed. Mend {mirror.view}."
    else:
        id_ = earlier[0].id if earlier else make(warehouse, Permit("write-back", subject, summary), context).proposal_id
        with warehouse.writing() as session:
            record_alert(session, write_back_held(str(id_), summary), context.alert_destinations, context.asker.at)
        remedy = f'Mend {mirror.view}, or run: brp approve {id_} --reason "..."'
    raise PlatformError(Code.WRITE_BACK_HELD, f"nothing was written, since {summary}", remedy)


def _retracted_dates(session: Session, since: datetime) -> set[date]:
    sql = " UNION ".join(query("mirrors.retracted_dates", table=name) for name in DATASETS)
    return {day for (day,) in session.run(sql, since=since)[1]}
