"""Gets a job's bytes: from a file, a bucket, a provider's address or share, or an extra's feed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from brp.core.aws import Aws
from brp.core.errors import Code, PlatformError, TransientError
from brp.core.secrets import masking_errors
from brp.files import containers
from brp.files.containers import check_bytes
from brp.files.tables import label
from brp.sources import bucket, download_log
from brp.sources.download import Download, Filler
from brp.sources.planning import Job
from brp.sources.source import Document, Receipt, Share, Source, as_csv, as_instant
from brp.warehouse.schema import query
from brp.warehouse.session import Session, Warehouse

MOST_ROWS = 2_000_000


@dataclass(frozen=True)
class FetchContext:
    """This is what fetching a source needs, if its bytes do not come as a file."""

    timeout_seconds: float
    warehouse: Warehouse
    """It has the providers' shares, and each source's last reply."""
    feeds: Mapping[str, Callable[[Source, Warehouse], Document]]
    clock: Callable[[], datetime]
    secret: Callable[[str], str]
    aws: Aws


def receipt_for(job: Job) -> Receipt:
    source = job.source
    if isinstance(job.file, bucket.StoredObject):
        return Receipt(job.file.fingerprint(source.reading))
    return Receipt(source.endpoint.fingerprint(bool(job.window), source.reading), job.window)


@masking_errors()
def fetch(job: Job, context: FetchContext) -> Document:
    """Read the job's file, or with none download its source or copy from its table."""
    source = job.source
    match job.file:
        case Document():
            return job.file
        case Path():
            return Document(source, job.origin, containers.read_file(job.file))
        case bucket.StoredObject():
            return Document(
                source,
                job.origin,
                bucket.read_object(context.aws, job.file),
                is_download=True,
                is_whole=True,
                receipt=receipt_for(job),
            )
    if source.name in context.feeds:
        return context.feeds[source.name](source, context.warehouse)
    if source.share:
        with context.warehouse.reading() as session:
            return read_share(session, source, context.clock())
    return _download(job, context)


def _download(job: Job, context: FetchContext) -> Document:
    """Download a source. If it has not changed, its stored reply is read again, since the settings may have changed."""
    last = download_log.LastReply(receipt_for(job))
    if not job.refetch:
        with context.warehouse.reading() as session:
            last = download_log.last_reply(session, job.source.name, last.receipt)
    download = Download(
        job.source, Filler(context.secret, job.window), context.timeout_seconds, may_be_absent=bool(job.window)
    )
    data, receipt = download.run(last.receipt)
    data = last.data if data is None else data
    document = Document(job.source, job.origin, data, is_download=True, receipt=receipt, is_whole=download.is_whole)
    return replace(document, may_repeat=True) if document.version == last.version else document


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
    last_copy = session.value(query("downloads.read_up_to"), source=source.name, reading=source.reading)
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


def check_share(session: Session, share: Share) -> None:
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
