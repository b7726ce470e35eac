"""Strays are rows of a consumer's table that this warehouse does not serve, and has no record of having written.

A restore leaves them behind. No write-back touches one, since it may be someone else's, until a person signs for it.
"""

from collections.abc import Iterable
from hashlib import sha256

from brp.domain.delivery.mirror import AnyMirror, Comparison, Key, Mirror, R, TargetRow
from brp.domain.rows import as_text


def strays(mirror: Mirror[R], sides: Comparison[R]) -> dict[Key, TargetRow]:
    """Pick the rows that differ from the view, and that the next write-back would leave as they are."""
    changes = mirror.plan(mirror, sides).changes
    touched = {key for each in changes for key in (*mirror.by_key(each.upserts), *mirror.target_by_key(each.removals))}
    return {
        key: row
        for key, row in sides.target_rows.items()
        if key not in touched
        and key not in sides.ours
        and (key not in sides.wanted or mirror.differs(sides.wanted[key], row))
    }


def mark_of(mirror: AnyMirror, row: TargetRow) -> str:
    """Give a digest of all of a row's values, so that a signature covers only the row that its signer saw."""
    return sha256(repr([as_text(row[name]) for name in mirror.columns]).encode()).hexdigest()[:16]


def subject_of(mirror: AnyMirror, rows: Iterable[TargetRow]) -> str:
    """Name some rows in a request to remove them."""
    return f"{mirror.name}:{' '.join(sorted(mark_of(mirror, row) for row in rows))}"


def marks_in(subject: str) -> set[str]:
    return set(subject.partition(":")[2].split())
