"""Copies what is new in a provider's table."""

from datetime import datetime
from functools import partial

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.domain.errors import Code, PlatformError, TransientError
from brp.domain.reading.limits import check_bytes
from brp.domain.reading.tables import label
from brp.domain.sources.share import Share, as_csv, as_instant
from brp.domain.sources.source import Document, Source

MOST_ROWS = 2_000_000


def read_share(session: Session, source: Source, now: datetime) -> Document:
    """Copy the rows of a provider's table that may be new since the last copy, as a CSV document."""
    share = source.share
    assert share
    is_time = _columns(session, share)
    headings = list(is_time)
    column = partial(_column, share, headings)
    mark = column(share.changed_at or share.dated_by or share.key[0])
    wanted = share.columns or [name for name in headings if not (share.changed_at and column(name) == mark)]
    copied = share.with_unit_columns(wanted, headings)
    dated_by = column(share.dated_by) if share.dated_by else mark
    last_copy = session.value(query("loads.read_up_to"), source=source.name, reading=source.reading)
    # Going back by the overlap catches late rows and corrections. Only a date or a timestamp can be compared.
    bounds = {"resume": (mark, last_copy and last_copy - share.overlap), "since": (dated_by, as_instant(share.since))}
    times = {column(name) for name in headings if is_time[name]}
    values = {name: start for name, (bounded, start) in bounds.items() if start and bounded in times}
    conditions = [f"({bounds[name][0]} >= ${name} OR {bounds[name][0]} IS NULL)" for name in values]

    sql = f"SELECT {', '.join(map(column, copied))}, {mark} AS brp_mark FROM {share.table}"
    sql += f" WHERE {' AND '.join(conditions)}" if values else ""
    if share.changed_at:  # A provider that adds a row for each correction means its last one.
        key = ", ".join(map(column, share.key))
        sql += f" QUALIFY RANK() OVER (PARTITION BY {key} ORDER BY {mark} DESC NULLS LAST) = 1"
    _, rows = session.run(f"{sql} LIMIT {MOST_ROWS + 1}", **values)
    if len(rows) > MOST_ROWS:
        remedy = "Start later, with `since` in its mapping."
        raise PlatformError(Code.FILE_TOO_LARGE, f"{share.table} has over {MOST_ROWS:,} rows to copy", remedy)
    if not rows:
        raise PlatformError(Code.NO_GOOD_ROWS, f"{share.table} has no rows to copy", "Ask the provider.")
    data = as_csv(copied, (row[:-1] for row in rows))
    check_bytes(len(data), f"the copy of {share.table}")
    # One row dated in the future must not move the next copy past the rows that are still to come.
    read_up_to = max((at for row in rows if (at := as_instant(row[-1])) and at <= now), default=None)
    return Document(
        source,
        share.table,
        data,
        is_download=True,
        copied_at=now,
        read_up_to=read_up_to,
        may_repeat=read_up_to == last_copy,
    )


def check(session: Session, share: Share) -> None:
    """Raise if the provider's table cannot be read, or lacks a column that the mapping needs."""
    headings = list(_columns(session, share))
    for heading in filter(None, [*(share.columns or share.key), share.changed_at]):
        _column(share, headings, heading)


def _column(share: Share, headings: list[str], heading: str) -> str:
    """Find the one column that a heading means, and give its name quoted and spelled as the table spells it."""
    found = [name for name in headings if name == heading] or [n for n in headings if label(n) == label(heading)]
    if len(found) != 1:
        cause = f"{share.table} has no one column {heading}; it has {', '.join(headings)}"
        raise PlatformError(Code.MAPPING_INVALID, cause)
    return '"' + found[0].replace('"', '""') + '"'


def _columns(session: Session, share: Share) -> dict[str, bool]:
    try:
        return session.columns(share.table)
    except PlatformError as error:
        kind = TransientError if isinstance(error, TransientError) else PlatformError
        remedy = "Check the table's name, and that the platform's role may read it."
        raise kind(Code.SOURCE_REFUSED, f"{share.table}: {error.cause}", remedy) from error
