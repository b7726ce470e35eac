"""The gate, before the warehouse and after it."""

from dataclasses import replace

import polars as pl

from blocks.platform import Platform
from domain.datasets.dataset import Context
from domain.delivery.mirror import Mirror
from domain.errors import Code, PlatformError
from domain.fx.currencies import real_currencies
from domain.rows import Row, counted
from domain.sources.source import Publication
from tasks.loading import rule_context
from tasks.step import step


@step
def validate(platform: Platform, publication: Publication) -> Publication:
    """Gate a file's rows before they are stored, and note the checks that they passed."""
    if not publication.has_rows:
        rejects = [row for batch in publication.batches for row in batch.rejects.head(1).iter_rows(named=True)]
        if not rejects:
            raise PlatformError(Code.NO_GOOD_ROWS, "the file has a header but no rates", Code.FILE_UNRECOGNISED.value)
        count, first = sum(batch.rejects.height for batch in publication.batches), rejects[0]
        cause = f"rejected {counted(count, 'row')} and kept none; at {first['location']}, {first['reason']}"
        raise PlatformError(Code.NO_GOOD_ROWS, cause)
    batches = [
        replace(batch, checks=_check(batch.dataset.name, batch.rows, rule_context(platform)))
        if batch.rows.height
        else batch
        for batch in publication.batches
    ]
    return replace(publication, batches=batches)


@step
def validate_view(platform: Platform, mirror: Mirror, rows: list[Row]) -> None:
    """Gate what is read back before it is delivered."""
    gate_view(platform, mirror, rows)


def gate_view(platform: Platform, mirror: Mirror, rows: list[Row]) -> None:
    """An empty view writes no row, but a retraction may still have rows to remove."""
    if rows:
        # Narrowing BRP_CURRENCIES, or replaying an old file, must not block the rates that are already stored.
        context = rule_context(platform)
        context = Context(platform.horizon(), context.currencies | real_currencies())
        _check(mirror.dataset, pl.DataFrame(rows, infer_schema_length=None), context)


def _check(dataset: str, rows: pl.DataFrame, context: Context) -> tuple[str, ...]:
    # Imported late: Great Expectations takes seconds, which a run spends waiting for its server anyway.
    from expectations.catalogue import SUITES
    from expectations.gate import check

    return check(dataset, SUITES[dataset], rows, context)
