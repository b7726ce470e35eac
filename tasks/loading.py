"""From a source to the warehouse."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from blocks import files, http, signals
from blocks.extras import require_extra
from blocks.masking import mask_error, masked
from blocks.platform import Platform
from blocks.signing import terms_for
from blocks.warehouse import first_order, loads, runs, shares
from domain.datasets.dataset import Context
from domain.errors import PlatformError
from domain.fx.currencies import real_currencies
from domain.outcomes import Load
from domain.sources.author import Author
from domain.sources.source import Document, Publication, Source, read_document
from domain.sources.ticks import TICKS
from tasks.step import step


@step
def fetch(platform: Platform, source: Source, path: Path | None) -> Document:
    """Read a file, or with none download the source or copy from its table."""
    if path:
        return Document(source, files.origin(path), files.read_file(path))
    if source.name == TICKS.name:
        require_extra("ticks")
        from blocks.ticks.questions import newest_ticks

        return newest_ticks(platform.settings, source)
    if source.share:
        with platform.warehouse.reading() as session:
            return shares.read_share(session, source, platform.now())
    assert source.url
    data = http.download(source.url, platform.settings.http_timeout_seconds)
    return Document(source, http.redacted(source.url), data, is_download=True)


@step
def normalise(platform: Platform, document: Document) -> Publication:
    """Turn a provider's text into canonical rows, and set the bad ones aside."""
    return read_document(document, rule_context(platform)).with_masked_rejects(masked)


@step
def store(platform: Platform, publication: Publication, author: Author = Author()) -> Load:
    """Append what is new and hold what is suspect, in one transaction."""
    publishers = files.publishers(platform.settings.providers)
    with platform.warehouse.writing() as session:
        terms = replace(terms_for(platform, session, author.reason, author.name), publishers=publishers)
        first_order.adopt_if_new(session, platform.settings.provider_order, terms.signed)
        load = loads.store(session, publication, terms)
    if load.holds:
        signals.signal(signals.ALERT_RAISED, platform.settings.env, "alerts")
    return load


def log_failure(
    platform: Platform,
    source: Source,
    origin: str,
    error: PlatformError,
    read: Publication | None,
    author: Author = Author(),
) -> None:
    """Log a load that failed. If the warehouse cannot take even this, the error that matters is still the first."""
    mask_error(error)
    with suppress(PlatformError), platform.warehouse.writing() as session:
        run = runs.new_run(session, source, origin, platform.trace_id, platform.now())
        runs.log_failure(session, run, error, read, terms_for(platform, session, author.reason, author.name).signed)


def rule_context(platform: Platform) -> Context:
    return Context(platform.now(), frozenset(platform.settings.currencies) or real_currencies())
