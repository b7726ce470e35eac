"""Reads the postings that have no result yet, and appends results, rejects and labels."""

from datetime import datetime, timedelta

import polars as pl

from brp.adapters.warehouse.session import Session
from brp.adapters.warehouse.statements import query
from brp.categorisation.postings import FIELDS
from brp.domain.errors import Code, PlatformError

BATCH = 20_000
RESULTS, LABELS = "risk_customer.categorised_transactions", "risk_customer.categorisation_training"
LABEL_COLUMNS = ("posting_id", "description", "amount", "mcc", "posted_at", "channel", "country", "label")
_LATER_FIELDS = ("direction", "memo")
_OVERLAP = timedelta(hours=1)


def new_postings(session: Session, table: str, is_sweep: bool) -> pl.DataFrame:
    """Read, as text, a batch of the postings that have not been processed yet.

    A sweep looks at every row. Otherwise the search starts an hour before the newest `arrived_at`.
    """
    columns = session.table(f"SELECT * FROM {table} LIMIT 0")[0]
    if lacking := set(FIELDS[:3]) - set(columns):
        raise PlatformError(Code.SETTING_INVALID, f"BRP_POSTINGS_TABLE has no column {min(lacking)}")
    newest = None if is_sweep or "arrived_at" not in columns else session.value(f"SELECT MAX(arrived_at) FROM {table}")
    texts = {name: f"NULLIF(TRIM(CAST({name if name in columns else 'NULL'} AS VARCHAR)), '')" for name in FIELDS}
    sql = query(
        "customers.new_postings",
        fields=", ".join(f"{text} AS {name}" for name, text in texts.items()),
        joined=" || '|' || ".join(f"COALESCE({text}, '')" for name, text in texts.items() if name not in _LATER_FIELDS),
        later=" || ".join(f"COALESCE('|{name}=' || {texts[name]}, '')" for name in _LATER_FIELDS),
        table=table,
        recent="arrived_at >= $since OR arrived_at IS NULL" if isinstance(newest, datetime) else "TRUE",
        most=str(BATCH),
    )
    values = {"since": newest - _OVERLAP} if isinstance(newest, datetime) else {}
    return session.frame(sql, **values).cast(pl.String).with_columns(posting_fingerprint="fingerprint")


def new_corrections(session: Session) -> pl.DataFrame:
    return session.frame(query("customers.new_corrections", most=str(BATCH)))


def preferences(session: Session) -> pl.DataFrame:
    """Read the postings that customers have corrected, oldest first, each with the category that they chose."""
    return session.frame(query("customers.preferences"))


def append_results(session: Session, rows: pl.DataFrame) -> range:
    """Append results, and return the range of `result_seq` that they were given."""
    columns = [name for name in session.table(f"SELECT * FROM {RESULTS} LIMIT 0")[0] if name in rows.columns]
    first = session.next(RESULTS, "result_seq")
    session.append_numbered(RESULTS, "result_seq", rows.select(columns))
    return range(first, first + rows.height)


def append_labels(session: Session, rows: pl.DataFrame, source: str, now: datetime) -> None:
    rows = rows.select(*LABEL_COLUMNS, source=pl.lit(source), written_at=now)
    session.append_numbered(LABELS, "label_seq", rows)


def append_rejects(session: Session, rows: pl.DataFrame, now: datetime) -> None:
    rows = rows.select("fingerprint", "posting_id", reason="error", written_at=now).unique("fingerprint")
    session.append_frame("risk_customer.rejected_postings", rows)
