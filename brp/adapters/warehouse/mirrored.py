"""The warehouse's side of a write-back."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import cast

from brp.adapters.warehouse import outbox
from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.delivery.columns import ColumnType
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.digests import row_text
from brp.domain.delivery.fx_rates import FX_RATES, doubtful_rows, is_withdrawn
from brp.domain.delivery.mirror import AnyMirror, Comparison, Dates, Key, Mirror, R, TargetRow
from brp.domain.delivery.rates import FxRate
from brp.domain.delivery.strays import mark_of, marks_in
from brp.domain.rows import as_text

_JOINED_LINES = {
    "snowflake": "LISTAGG(line, ';') WITHIN GROUP (ORDER BY line)",
    "duckdb": "STRING_AGG(line, ';' ORDER BY line)",
}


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


def provenance(session: Session, mirror: Mirror[R], sides: Comparison[R]) -> tuple[set[Key], set[Key]]:
    """Give the keys of the target's rows that came from this warehouse, and of those it has since withdrawn.

    Rows are left out where the answer could not change what is done with them.
    """
    if isinstance(mirror, DeclaredMirror):  # Its view keeps no past versions to compare the rows with.
        return set(), set()
    if mirror is FX_RATES:
        asked = doubtful_rows(cast(Comparison[FxRate], sides))
        ours = _by_refresh_id(session, asked)
        withdrawn = _withdrawn_fx(session, asked, ours) if ours else set()
    elif "refresh_id" in mirror.columns:
        asked = dict(sides.target_rows)
        ours = _by_refresh_id(session, asked)
        withdrawn = ours - set(sides.wanted)
    else:
        asked = {key: row for key, row in sides.target_rows.items() if key not in sides.wanted}
        ours, withdrawn = _by_value(session, mirror, asked)
    signed = _signed_for_removal(session, mirror, {key: row for key, row in asked.items() if key not in ours})
    return ours | signed, withdrawn | signed


def _signed_for_removal(session: Session, mirror: AnyMirror, others: Mapping[Key, TargetRow]) -> set[Key]:
    """Find the strays whose removal has been approved. They count as rows of ours that were withdrawn."""
    approved = session.rows(query("requests.approved_removals"), name=mirror.name) if others else []
    marks = {mark for request in approved for mark in marks_in(request["subject"])}
    return {key for key, row in others.items() if mark_of(mirror, row) in marks}


def _by_refresh_id(session: Session, target_rows: Mapping[Key, TargetRow]) -> set[Key]:
    """Find the provenance of rows by their `refresh_id`: a row is ours if this warehouse issued its id."""
    if not target_rows:
        return set()
    issued = outbox.issued_here(session, (str(row["refresh_id"]) for row in target_rows.values()))
    return {key for key, row in target_rows.items() if row["refresh_id"] in issued}


def _withdrawn_fx(session: Session, target_rows: Mapping[Key, TargetRow], ours: set[Key]) -> set[Key]:
    newest: dict[tuple[object, ...], datetime] = {
        (row["provider_id"], row["base_currency"], row["quote_currency"]): row["valid_at"]
        for row in session.rows(query("mirrors.fx_spot_candidates"))
    }
    return {key for key in ours if is_withdrawn(target_rows[key], newest)}


def _by_value(session: Session, mirror: AnyMirror, extra: Mapping[Key, TargetRow]) -> tuple[set[Key], set[Key]]:
    """Find the provenance of rows that have no `refresh_id`: a row is ours if it equals a stored version."""
    ours, live = set(), set()
    for version in session.rows(query(f"mirrors.{mirror.dataset}_versions")) if extra else ():
        key, is_live = tuple(version[name] for name in mirror.key), version.pop("is_live")
        if key in extra and version.items() <= extra[key].items():
            ours.add(key)
            live |= {key} if is_live else set()
    return ours, ours - live
