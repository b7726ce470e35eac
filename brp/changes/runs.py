"""The log of loads: each file's bytes, its outcome and its rejected rows."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from secrets import token_hex

import polars as pl

from brp.changes.ledger import Signature
from brp.core.errors import PlatformError
from brp.core.secrets import masked_in_place, masked_value
from brp.core.text import Row
from brp.datasets.normalise import Batch
from brp.files.containers import is_workbook, is_zip, join_pages, split_pages, unzip, with_members_changed
from brp.rates.stored import Counts
from brp.sources.source import Document, Publication, Source, file_identity
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_PART_BYTES = 4 * 2**20
"""A file is stored in parts of this size, so that each fits in one of Snowflake's binary values."""


@dataclass(frozen=True)
class Past:
    """This is what the warehouse knows of a file's bytes."""

    is_kept: bool
    loads: list[Row]
    """These are the earlier loads that read them in the same way, oldest first."""
    is_reread: bool
    """If true, these bytes or the source's last ones were read in another way."""


def new_run(session: Session, source: Source, origin: str, trace_id: str, now: datetime) -> Row:
    """Build a load's row for the `runs` table. The caller adds its status."""
    return {
        "load_seq": session.next("runs", "load_seq"),
        "run_id": token_hex(8),
        "source": source.name,
        "provider_id": source.provider_id,
        "origin": origin,
        "reading": source.reading,
        "trace_id": trace_id,
        "written_at": now,
    }


def log(session: Session, run: Row, signed: Signature, is_fetched: bool) -> None:
    """Record a load, with who ran it, any reason that they gave, and how its bytes came."""
    session.append("hand_loads", [] if is_fetched else [{"load_seq": run["load_seq"]}])
    session.append("runs", [run])
    signature = {"load_seq": run["load_seq"], "loaded_by": signed.by, "reason": signed.reason or None}
    session.append("load_signatures", [signature])


def past_of(session: Session, document: Document) -> Past:
    rows = session.rows(query("loads.same_file"), source=document.source.name, **file_identity(document))
    return Past(
        bool(rows[0]["is_kept"]), [row for row in rows if row["load_seq"] is not None], bool(rows[0]["is_reread"])
    )


def keep_bytes(session: Session, document: Document, past: Past) -> None:
    if not past.is_kept:
        data = _without_secrets(document.data) if document.is_download else document.data
        if data != document.data:
            digests = {"source_version": document.version, "stored_version": hashlib.sha256(data).hexdigest()}
            session.append("masked_files", [digests])
        parts = [
            {"source_version": document.version, "part": part, "content": data[start : start + _PART_BYTES]}
            for part, start in enumerate(range(0, len(data), _PART_BYTES))
        ]
        session.append("source_files", parts)


def _without_secrets(reply: bytes) -> bytes:
    """Mask the keys that a reply echoes. A compressed reply that has one is stored unpacked and masked."""
    pages = split_pages(reply)
    with suppress(PlatformError):
        pages = list(map(unzip, pages))
    masked = list(map(_masked_page, pages))
    return reply if masked == pages else join_pages(masked)


def _masked_page(page: bytes) -> bytes:
    """Mask one page. An .xlsx workbook is a zip, so each file inside it is masked. An .xls workbook is binary."""
    with suppress(PlatformError):
        if is_zip(page):
            return with_members_changed(page, masked_value)
        if is_workbook(page):
            return masked_in_place(page)
    masked: bytes = masked_value(page)
    return masked


def stored_bytes(session: Session, source_version: str) -> bytes:
    return b"".join(row["content"] for row in session.rows(query("loads.source_file"), source_version=source_version))


def account_for(session: Session, run: Row, document: Document, past: Past, batch: Batch, counts: Counts) -> None:
    """Log a batch's counts, and those of its rejected rows that an earlier load of the same file has not logged."""
    session.append("run_counts", [{"load_seq": run["load_seq"], **asdict(counts), "checks": "; ".join(batch.checks)}])
    rejects = batch.rejects
    if rejects.height and past.is_kept:
        known = session.frame(query("loads.known_rejects"), dataset=counts.dataset, **file_identity(document))
        rejects = rejects.join(known, on=known.columns, how="anti")
    session.append_frame(
        "rejected_rows", rejects.with_columns(load_seq=run["load_seq"], dataset=pl.lit(counts.dataset))
    )


def log_failed_run(
    session: Session,
    run: Row,
    error: PlatformError,
    publication: Publication | None,
    signed: Signature,
    is_fetched: bool,
) -> None:
    """Record a failed load.

    If the file was parsed, its bytes and rejected rows are kept too, and its good rows count as skipped.
    """
    run = run | {"status": "failed", "error_code": error.code.name, "error": error.cause}
    if publication:
        run["source_version"] = publication.document.version
        past = past_of(session, publication.document)
        keep_bytes(session, publication.document, past)
        for batch in publication.batches:
            skipped = batch.skipped + batch.repeated + batch.rows.height
            counts = Counts(batch.dataset.name, None, skipped=skipped, rejected=batch.rejects.height)
            account_for(session, run, publication.document, past, batch, counts)
    log(session, run, signed, is_fetched)
