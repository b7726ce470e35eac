"""Tells, after a crash, whether a change to a consumer's table had committed."""

from collections.abc import Iterable, Mapping

from brp.domain.delivery.mirror import Change, Key, Mirror, R, TargetRow
from brp.domain.rows import as_text

Evidence = dict[str, list[dict[str, str | None]]]
"""Some of the rows that a change writes and removes, as text."""

_MOST_ROWS = 100


def evidence_of(mirror: Mirror[R], change: Change[R], target_rows: Mapping[Key, TargetRow]) -> Evidence:
    """Pick rows that the change really alters, to be recorded before it is made."""
    upserts = mirror.target_by_key(mirror.as_target_rows(change))
    wanted = mirror.by_key(change.upserts)
    altered = [row for key, row in upserts.items() if mirror.differs(wanted[key], target_rows.get(key))]
    return {"upserts": _as_texts(altered, mirror.columns), "removals": _as_texts(change.removals, mirror.key)}


def has_committed(mirror: Mirror[R], evidence: Evidence, target_rows: Mapping[Key, TargetRow]) -> bool:
    """Look for the change in the table. It was one transaction, so one row that has changed proves it."""
    upserts, removals = (mirror.target_by_key(map(mirror.parse, evidence[part])) for part in ("upserts", "removals"))
    is_written = any(target_rows.get(key) == row for key, row in upserts.items())
    return is_written or any(key not in target_rows for key in removals)


def _as_texts(rows: list[TargetRow], names: Iterable[str]) -> list[dict[str, str | None]]:
    return [{name: None if row[name] is None else as_text(row[name]) for name in names} for row in rows[:_MOST_ROWS]]
