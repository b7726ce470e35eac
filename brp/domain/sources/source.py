"""A source of rates, and a file from one."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Self

import polars as pl

from brp.domain.cadence import Cadence
from brp.domain.datasets.dataset import Context
from brp.domain.datasets.normalise import Batch, Extract, normalise
from brp.domain.datasets.skipping import UNKNOWN_SERIES
from brp.domain.errors import Code, NoRatesError, PlatformError
from brp.domain.reading.spelling import Spelling
from brp.domain.rows import counted
from brp.domain.sources.endpoint import Endpoint
from brp.domain.sources.monthly import refuse_monthly_labels
from brp.domain.sources.paging import Page
from brp.domain.sources.share import Share
from brp.domain.sources.templates import Window

TABLE = "table"
"""This names the source of a user's own files, which may correct any provider's rates."""


@dataclass(frozen=True)
class Source:
    """A source is a way of reading one provider's files."""

    name: str
    provider_id: str
    read: Callable[[bytes], list[Extract]]
    endpoint: Endpoint = field(default_factory=Endpoint)
    spelling: Spelling = field(default_factory=Spelling)
    is_cumulative: bool = False
    """If true, each file is the provider's whole view, so its newest rate dates a file with no publication date."""
    options: str = ""
    """This records whatever else changes how the bytes are read, to tell a repeated load from a new one."""

    share: Share | None = None
    may_be_monthly: bool = False
    """If true, nothing says how often the rates were taken, so a file whose dates look monthly is refused."""
    cadence: Cadence = field(default_factory=Cadence)
    """This says on which days, and in which zone, the provider is asked for dated rates."""
    read_page: Callable[[bytes, int, int], Page] | None = None
    """This reads one page of a reply, given how many pages and rows came before it."""

    @property
    def reading(self) -> str:
        stated = [f"{name}={value}" for name, value in vars(self.spelling).items() if value is not None]
        return " ".join([*stated, self.options]).strip()


@dataclass(frozen=True)
class Receipt:
    """A receipt says what a download asked for, so that a later run need not ask for the same again."""

    request_key: str
    """This is the fingerprint of the request, or of the object in a bucket."""
    window: Window | None = None
    etag: str | None = None
    last_modified: str | None = None


@dataclass(frozen=True)
class Document:
    """A document holds the bytes of one file or download."""

    source: Source
    origin: str
    """This is the file's path, or the host that it was downloaded from."""
    data: bytes = field(repr=False)
    is_download: bool = False
    copied_at: datetime | None = None
    """This is when a share was copied. The copy counts as published then, even if the same rows were copied before."""
    read_up_to: datetime | None = None
    receipt: Receipt | None = None
    may_repeat: bool = False
    """If true, the same request may have brought these bytes last time."""

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Publication:
    """A publication holds a document's canonical rows, in a batch for each dataset."""

    document: Document
    batches: list[Batch]
    published_at: datetime | None
    notes: list[str]

    @property
    def rates_by_date(self) -> Counter[date]:
        return sum((Counter(dict(batch.rows["rate_date"].value_counts().rows())) for batch in self.batches), Counter())

    @property
    def has_faulty_rates(self) -> bool:
        """Say whether a row was rejected for a fault that its provider may mend, and not for an unknown currency."""
        return any(not batch.rejects["error_code"].is_in(UNKNOWN_SERIES).all() for batch in self.batches)

    def require_rows(self) -> None:
        """Refuse a file that has no good row, and give its first fault."""
        if any(batch.rows.height for batch in self.batches):
            return
        rejects = [row for batch in self.batches for row in batch.rejects.head(1).iter_rows(named=True)]
        if not rejects:
            cause = ". ".join(note.rstrip(".") for note in ["the file has a header but no rates", *self.notes])
            raise NoRatesError(Code.NO_GOOD_ROWS, cause, "Check the file and, if it has one, its mapping.")
        count, first = sum(batch.rejects.height for batch in self.batches), rejects[0]
        cause = f"rejected {counted(count, 'row')} and kept none; at {first['location']}, {first['reason']}"
        raise PlatformError(Code.NO_GOOD_ROWS, cause)

    def with_masked_rejects(self, mask: Callable[[str], str]) -> Self:
        """Mask the provider's text in the rejected rows, which are stored to be shown."""
        batches = []
        for batch in self.batches:
            texts = batch.rejects.select("reason", "location", "raw_row")
            columns = (pl.Series(each.name, [text and mask(text) for text in each], pl.String) for each in texts)
            batches.append(replace(batch, rejects=batch.rejects.with_columns(columns)))
        return replace(self, batches=batches)


def read_document(document: Document, context: Context) -> Publication:
    source = document.source
    extracts = source.read(document.data)
    batches = [normalise(extract, source.spelling, context) for extract in extracts]
    if source.may_be_monthly:
        for batch in batches:
            refuse_monthly_labels(batch)
    # A file cannot have been published after it was read; believing so would block every later correction.
    times = [min(extract.published_at, context.now) for extract in extracts if extract.published_at]
    times = [document.copied_at] if document.copied_at else times
    if not times and source.is_cumulative:
        times = [batch.rows.select(pl.max("fixing_at")).item() for batch in batches if batch.rows.height]
    notes = [note for extract, batch in zip(extracts, batches, strict=True) for note in (*extract.notes, *batch.notes)]
    return Publication(document, batches, max(times, default=None), notes)
