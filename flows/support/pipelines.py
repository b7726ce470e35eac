"""The two halves of the one path that every dataset takes."""

from pathlib import Path

from blocks import files, http
from blocks.platform import Platform
from domain.delivery.mirror import Mirror
from domain.errors import PlatformError, named
from domain.rows import Row
from domain.sources.source import Document, Source
from flows.support.summary import Summary
from tasks.delivery import emit, read_view, upsert
from tasks.loading import fetch, log_failure, normalise, store
from tasks.validation import validate, validate_view


def load(platform: Platform, summary: Summary, source: Source, file: Path | Document | None) -> PlatformError | None:
    """Fetch, normalise, validate, store. A failure is logged and returned; the run goes on, and fails at its end."""
    publication = None
    try:
        document = file if isinstance(file, Document) else fetch(platform, source, file)
        publication = normalise(platform, document)
        validate(platform, publication)
        summary.add(*store(platform, publication).lines())
    except Exception as error:
        origin = (
            file.origin
            if isinstance(file, Document)
            else files.origin(file)
            if file
            else http.redacted(source.url or "")
        )
        log_failure(platform, source, origin, named(error), publication)
        return summary.fail(error, f"Loaded nothing from {origin}")
    return None


def deliver(platform: Platform, summary: Summary, mirror: Mirror) -> list[Row]:
    """Read, validate, upsert, emit; and return what the view holds. Events of earlier runs go out whatever happens."""
    try:
        rows = read_view(platform, mirror)
        validate_view(platform, mirror, rows)
        written = upsert(platform, mirror, rows)
        summary.add(*written.lines())
        if (written.written or written.removed) and not platform.bus(mirror.bus):
            summary.add("No bus is set, so events stay in the outbox: `brp show events`")
    finally:
        with summary.going_on():
            summary.add(*emit(platform, mirror).lines())
    return rows
