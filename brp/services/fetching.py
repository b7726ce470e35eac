"""Gets a job's bytes: from a file, a bucket, a provider's address or share, or an extra's feed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from brp.adapters import bucket, files, named_secrets
from brp.adapters.masking import masking_errors
from brp.adapters.platform import Platform
from brp.adapters.vendors.download import Download
from brp.adapters.vendors.requests import Filler
from brp.adapters.warehouse import downloads, shares
from brp.adapters.warehouse.database import Warehouse
from brp.domain.sources.source import Document, Receipt, Source
from brp.services.planning import Job


@dataclass(frozen=True)
class Inlets:
    """The ways in which a source's bytes can arrive, besides as a file."""

    timeout_seconds: float
    warehouse: Warehouse
    """It has the providers' shares, and each source's last reply."""
    feeds: Mapping[str, Callable[[Source], Document]]
    clock: Callable[[], datetime]
    secret: Callable[[str], str]


def inlets_of(platform: Platform) -> Inlets:
    settings = platform.settings
    secret = partial(named_secrets.look_up, stored=settings.stored_secrets)
    return Inlets(settings.http_timeout_seconds, platform.warehouse, platform.feeds, platform.now, secret)


def receipt_for(job: Job) -> Receipt:
    source = job.source
    if isinstance(job.file, bucket.StoredObject):
        return Receipt(job.file.fingerprint(source.reading))
    return Receipt(source.endpoint.fingerprint(bool(job.window), source.reading), job.window)


@masking_errors()
def fetch(job: Job, inlets: Inlets) -> Document:
    """Read the job's file, or with none download its source or copy from its table."""
    source = job.source
    match job.file:
        case Document():
            return job.file
        case Path():
            return Document(source, job.origin, files.read_file(job.file))
        case bucket.StoredObject():
            return Document(
                source, job.origin, bucket.read_object(job.file), is_download=True, receipt=receipt_for(job)
            )
    if source.name in inlets.feeds:
        return inlets.feeds[source.name](source)
    if source.share:
        with inlets.warehouse.reading() as session:
            return shares.read_share(session, source, inlets.clock())
    return _download(job, inlets)


def _download(job: Job, inlets: Inlets) -> Document:
    """Download a source. If it has not changed, its stored reply is read again, since the settings may have changed."""
    last = downloads.LastReply(receipt_for(job))
    if not job.refetch:
        with inlets.warehouse.reading() as session:
            last = downloads.last_reply(session, job.source.name, last.receipt)
    download = Download(
        job.source, Filler(inlets.secret, job.window), inlets.timeout_seconds, may_be_absent=bool(job.window)
    )
    data, receipt = download.run(last.receipt)
    document = Document(job.source, job.origin, last.data if data is None else data, is_download=True, receipt=receipt)
    return replace(document, may_repeat=True) if document.version == last.version else document
