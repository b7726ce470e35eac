"""The log of what each download asked for and brought."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from brp.core.text import Row
from brp.sources.endpoint import Window
from brp.sources.source import Document, Receipt, file_identity
from brp.sources.windows import Answer
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_RECENT = timedelta(days=10)


@dataclass(frozen=True)
class LastReply:
    """This is what a request brought last time."""

    receipt: Receipt
    version: str | None = None
    data: bytes = b""
    """The bytes, and the receipt's ETag and date, are given only if the provider could say that they are unchanged.

    That leaves out a reply which was stored with a secret masked.
    """


def record(
    session: Session,
    source: str,
    receipt: Receipt,
    now: datetime,
    load_seq: int | None = None,
    gave: Window | None = None,
) -> None:
    asked = receipt.window
    row = {
        "source": source,
        "request_key": receipt.request_key,
        "load_seq": load_seq,
        "asked_from": asked and asked.first,
        "asked_to": asked and asked.last,
        "gave_from": gave and gave.first,
        "gave_to": gave and gave.last,
        "etag": receipt.etag,
        "last_modified": receipt.last_modified,
        "written_at": now,
    }
    session.append("downloads", [row])


def answers(session: Session, source: str, request_key: str | None = None) -> list[Answer]:
    """List what a source has been asked. With a `request_key`, list only that request's loads that still count."""
    if request_key:
        rows = session.rows(query("downloads.of_request"), source=source, request_key=request_key)
    else:
        rows = session.rows(query("downloads.of_source"), source=source)
    return [
        Answer(_window(row["asked_from"], row["asked_to"]), _window(row["gave_from"], row["gave_to"]), row["asked_at"])
        for row in rows
    ]


def last_reply(session: Session, source: str, asking: Receipt) -> LastReply:
    """Read what the same request brought last time."""
    parts = session.rows(query("downloads.last_reply"), source=source, **_request(asking))
    if not parts:
        return LastReply(asking)
    reply, data = parts[0], b"".join(part["content"] or b"" for part in parts)
    if hashlib.sha256(data).hexdigest() != reply["source_version"]:
        return LastReply(asking, reply["source_version"])
    receipt = replace(asking, etag=reply["etag"], last_modified=reply["last_modified"])
    return LastReply(receipt, reply["source_version"], data)


def same_download(session: Session, document: Document) -> list[Row]:
    """Read the counts of the last load of the same download, unless its provider has failed or changed since."""
    request = _request(document.receipt) if document.receipt else {"request_key": "", "dates": ""}
    return session.rows(query("downloads.same"), source=document.source.name, **file_identity(document), **request)


def _request(receipt: Receipt) -> dict[str, str]:
    dates = f"{receipt.window.first}{receipt.window.last}" if receipt.window else "latest"
    return {"request_key": receipt.request_key, "dates": dates}


def fullest_recent_reply(session: Session, source: str, now: datetime) -> int:
    """Give the most good rates that a recent reply had, among those for the latest rates or for one day."""
    return int(session.value(query("downloads.fullest_reply"), source=source, since=now - _RECENT))


def request_keys(session: Session, source: str) -> set[str]:
    return {row["request_key"] for row in session.rows(query("downloads.request_keys"), source=source)}


def _window(first: date | None, last: date | None) -> Window | None:
    return Window(first, last) if first and last else None
