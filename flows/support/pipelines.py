"""The two halves of the one path that every dataset takes."""

from pathlib import Path

from blocks import files, http, signals
from blocks.platform import Platform
from domain.delivery.mirror import Mirror
from domain.errors import Code, PlatformError, named
from domain.outcomes import WriteBack
from domain.rows import Row
from domain.sources.author import Author
from domain.sources.source import Document, Source
from flows.support import measures
from flows.support.summary import Summary, summarised
from tasks.delivery import emit, read_view, upsert
from tasks.loading import fetch, log_failure, normalise, store
from tasks.ordering import check_order
from tasks.setup import connect
from tasks.validation import validate, validate_view


def load(
    platform: Platform,
    summary: Summary,
    source: Source,
    file: Path | Document | None,
    author: Author = Author(),
    delivering: Mirror | None = None,
) -> PlatformError | None:
    """Fetch, normalise, validate, store. A failure is logged and returned; the run goes on, and fails at its end."""
    publication = None
    try:
        document = file if isinstance(file, Document) else fetch(platform, source, file)
        publication = normalise(platform, document)
        stored = store(platform, validate(platform, publication), author)
    except Exception as error:
        origin = _origin(source, file)
        log_failure(platform, source, origin, named(error), publication, author)
        failure = summary.fail(error, f"Loaded nothing from {origin}")
        failure.cause = failure.cause if origin in failure.cause else f"{origin}: {failure.cause}"
        return failure
    summary.add(*stored.lines())
    for dataset in stored.changed:
        if not delivering or dataset != delivering.dataset:
            signals.signal(signals.DATA_CHANGED, platform.settings.env, dataset)
    return None


def deliver(platform: Platform, summary: Summary, mirror: Mirror) -> tuple[list[Row], WriteBack]:
    """Read, validate, upsert, emit; and return the view's rows too. Events of earlier runs go out whatever happens."""
    try:
        rows = read_view(platform, mirror)
        validate_view(platform, mirror, rows)
        written = upsert(platform, mirror, rows)
        summary.add(*written.lines())
        measures.written_back(mirror, written)
        if (written.written or written.removed) and not platform.outlet(mirror.bus):
            summary.add("No bus is set, so events stay in the outbox: `brp show events`")
    finally:
        with summary.going_on():
            emission = emit(platform, mirror)
            summary.add(*emission.lines())
            measures.emitted(mirror, emission)
    return rows, written


def mirror_history(mirror: Mirror, trace_id: str | None) -> None:
    """The whole of a write-back that loads nothing itself."""
    with summarised(trace_id) as summary:
        platform = connect(mirror)
        with summary.going_on():
            check_order(platform)
        rows, _ = deliver(platform, summary, mirror)
        if not rows:
            raise PlatformError(Code.NOTHING_TO_WRITE, f"no provider that is served has any {mirror.dataset}")


def _origin(source: Source, file: Path | Document | None) -> str:
    if isinstance(file, Document):
        return file.origin
    if file:
        return files.origin(file)
    return source.share.table if source.share else http.redacted(source.url) if source.url else source.name
