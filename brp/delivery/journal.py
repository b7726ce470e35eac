"""The warehouse's side of a write-back: the view's rows, where the table's rows came from, and each change."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, cast

from brp.changes import ledger
from brp.core.text import Row, TargetRow, as_text
from brp.delivery.declared import DeclaredMirror
from brp.delivery.fx_rates import FX_RATES, FxRate, doubtful_rows, is_withdrawn
from brp.delivery.guard import with_deliveries
from brp.delivery.mirror import (
    AnyMirror,
    ColumnType,
    Comparison,
    Dates,
    Evidence,
    Key,
    Mirror,
    R,
    TableChange,
    mark_of,
    marks_in,
    row_text,
)
from brp.rates.board import suspensions_of
from brp.rates.board_store import suspended_names
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_JOINED_LINES = {
    "snowflake": "LISTAGG(line, ';') WITHIN GROUP (ORDER BY line)",
    "duckdb": "STRING_AGG(line, ';' ORDER BY line)",
}

_PROGRESS = ("load_seq", "decision_seq", "order_seq", "retractions")


def read_rows(session: Session, mirror: Mirror[R], dates: Dates = None) -> list[R]:
    """Read what the consumer's table should hold, on some dates or on all, always in the same order."""
    is_wanted, values = "TRUE", dict[str, object]()
    if dates is not None:
        assert mirror.dated_by
        kind = mirror.columns[mirror.dated_by]
        days = (kind.parse_leniently(text) for text in sorted(dates))  # The table may hold one such as `infinity`.
        real = [day for day in days if kind is ColumnType.TEXT or not isinstance(day, str)]
        if not (values := {f"day{number}": day for number, day in enumerate(real)}):
            return []
        is_wanted = f"{_in_view(mirror, mirror.dated_by)} IN ({', '.join(f'${name}' for name in values)})"
    key_first = sorted(mirror.view_columns, key=lambda name: name not in mirror.key)
    names = {"columns": ", ".join(mirror.view_columns), "order": ", ".join(key_first)}
    sql = query("mirrors.rows", view=mirror.view, is_wanted=is_wanted, **names)
    return [mirror.row_type(**row) for row in session.rows(sql, **values)]


def digests(session: Session, mirror: AnyMirror) -> dict[str, str]:
    """Give a digest of each date's rows, worked out in the warehouse."""
    assert mirror.dated_by
    name_of = partial(_in_view, mirror)
    parts = {
        "day": name_of(mirror.dated_by),
        "text": row_text(mirror, name_of),
        "joined": _JOINED_LINES[session.dialect],
    }
    return {as_text(day): digest for day, digest in session.run(query("mirrors.digests", view=mirror.view, **parts))[1]}


def _in_view(mirror: AnyMirror, column: str) -> str:
    return mirror.names_in_view.get(column, column)


def with_provenance(session: Session, mirror: Mirror[R], sides: Comparison[R]) -> Comparison[R]:
    """Fill in which of the table's rows came from this warehouse, and which of those it has since withdrawn.

    Rows are left out where the answer could not change what is done with them.
    """
    if isinstance(mirror, DeclaredMirror):
        return with_deliveries(session, mirror, sides)
    older = _from_before_a_restore(session, mirror, sides)
    asked = {key: sides.target_rows[key] for key in older}
    if mirror is FX_RATES:
        asked |= doubtful_rows(cast(Comparison[FxRate], sides))
        ours = _by_refresh_id(session, asked)
        withdrawn = {key for key in ours if is_withdrawn(asked[key], cast(FxRate | None, sides.wanted.get(key)))}
        if strays := asked.keys() - ours - sides.wanted.keys():  # A suspension removes a row, whoever wrote it.
            suspended = suspended_names(session)
            withdrawn |= {key for key in strays if suspensions_of(list(map(str, key)), suspended)}
            ours |= withdrawn
    elif "refresh_id" in mirror.columns:
        asked = dict(sides.target_rows)
        ours = _by_refresh_id(session, asked)
        withdrawn = ours - set(sides.wanted)
    else:
        asked |= {key: row for key, row in sides.target_rows.items() if key not in sides.wanted}
        ours, withdrawn = _by_value(
            session, mirror, asked, {key: getattr(sides.wanted[key], "provider_id", None) for key in older}
        )
    signed = _signed_for_removal(session, mirror, {key: row for key, row in asked.items() if key not in ours})
    return replace(sides, ours=ours | signed, withdrawn=withdrawn | signed, restored=older - ours - signed)


def _from_before_a_restore(session: Session, mirror: Mirror[R], sides: Comparison[R]) -> set[Key]:
    """Find the view's rows that differ from the table's, and that were in the backup of the last restore."""
    table = sides.target_rows
    differing: dict[Key, Any] = {
        key: row for key, row in sides.wanted.items() if key in table and mirror.differs(row, table[key])
    }
    if not (differing and (restores := session.rows(query("mirrors.last_restore")))):
        return set()
    # A stopped clock gives a later load the restore's own time, so those are told apart by their provider.
    restored_at, loaded_then = restores[0]["written_at"], {row["provider_id"] for row in restores}
    return {
        key
        for key, row in differing.items()
        if row.ingested_at < restored_at or (row.ingested_at == restored_at and row.provider_id not in loaded_then)
    }


def _signed_for_removal(session: Session, mirror: AnyMirror, others: Mapping[Key, TargetRow]) -> set[Key]:
    """Find the strays whose removal has been approved. They count as rows of ours that were withdrawn."""
    removals = ledger.permits(session, "removal", mirror.name) if others else []
    marks = {mark for each in removals if each.status in ("approved", "applied") for mark in marks_in(each.subject)}
    return {key for key, row in others.items() if mark_of(mirror, row) in marks}


def _by_refresh_id(session: Session, target_rows: Mapping[Key, TargetRow]) -> set[Key]:
    """Find the provenance of rows by their `refresh_id`: a row is ours if this warehouse issued its id."""
    if not target_rows:
        return set()
    issued = issued_here(session, (str(row["refresh_id"]) for row in target_rows.values()))
    return {key for key, row in target_rows.items() if row["refresh_id"] in issued}


def _by_value(
    session: Session, mirror: AnyMirror, extra: Mapping[Key, TargetRow], restored: Mapping[Key, object]
) -> tuple[set[Key], set[Key]]:
    """Find the provenance of rows that have no `refresh_id`: a row is ours if it equals a stored version.

    `restored` gives the provider of each row that a restore brought back. An earlier version from that provider proves
    nothing, since a correction that was lost may have returned to it.
    """
    ours, live = set(), set()
    for version in session.rows(query(f"mirrors.{mirror.dataset}_versions")) if extra else ():
        key, served_by = tuple(version[name] for name in mirror.key), version.pop("served_by")
        if (
            key in extra
            and version.items() <= extra[key].items()
            and not (served_by and served_by == restored.get(key))
        ):
            ours.add(key)
            live |= {key} if served_by else set()
    return ours, ours - live


@dataclass(frozen=True)
class Unfinished:
    """This is what earlier runs of a write-back have left to do."""

    in_doubt: dict[str, Evidence]
    """These changes are not known to have committed or failed. Their evidence is given by `refresh_id`."""
    has_events: bool
    next_seq: int
    """This numbers its next event. Messages of other kinds may share the number."""
    progress: dict[str, int] = field(default_factory=dict)
    """This says how far the loads and the decisions had come. A change records it, to tell what came later."""


def record_change(
    session: Session,
    mirror: AnyMirror,
    target: str,
    change: TableChange[Any],
    witness: Mapping[str, object],
    now: datetime,
) -> None:
    row = {
        "refresh_id": change.refresh_id,
        "data_type": mirror.dataset,
        "target": target,
        "target_table": mirror.table,
        "provider_id": change.provider_id,
        "valid_at": change.valid_at,
        "row_count": len(change.upserts),
        "witness": json.dumps(witness),
        "written_at": now,
    }
    session.append("writebacks", [row])


def newest_changes(session: Session, mirror: AnyMirror, count: int) -> list[Row]:
    """List a table's last few changes, the newest first. Each has the first of its `upserts` and `removals`."""
    changes = session.rows(query("mirrors.newest_changes", count=str(count)), target_table=mirror.table)
    evidence = [json.loads(each["witness"]) for each in changes]
    return [
        change | {part: list(map(mirror.parse, rows.get(part, ()))) for part in ("upserts", "removals")}
        for change, rows in zip(changes, evidence, strict=True)
    ]


def unfinished(session: Session, mirror: AnyMirror, target: str) -> Unfinished:
    rows = session.rows(query("mirrors.unfinished"), kind=mirror.detail_type, target=target, target_table=mirror.table)
    in_doubt = {row["refresh_id"]: json.loads(row["witness"]) for row in rows if row["is_in_doubt"]}
    has_events = any(row["is_in_doubt"] is False for row in rows)
    return Unfinished(in_doubt, has_events, rows[0]["last_seq"] + 1, {name: rows[0][name] for name in _PROGRESS})


def first_unwritten_change(session: Session, mirror: AnyMirror, target: str, recently: datetime) -> datetime | None:
    """Say when the view may first have changed since the table's last change.

    A decision may be about any dataset, so it counts only if it was made `recently` or later.
    """
    last = session.rows(query("mirrors.last_witness"), target=target, target_table=mirror.table)
    progress = json.loads(last[0]["witness"]).get("progress") if last else None
    values = dict.fromkeys(_PROGRESS, 0) | (progress or {})
    first: datetime | None = session.value(
        query("mirrors.first_change_since"), dataset=mirror.dataset, recently=recently, **values
    )
    return first


def issued_here(session: Session, refresh_ids: Iterable[str]) -> set[str]:
    """Pick out the refresh ids that this warehouse issued."""
    rows = session.rows(query("mirrors.known_refresh_ids"), refresh_ids=" ".join(set(refresh_ids)))
    return {row["refresh_id"] for row in rows}
