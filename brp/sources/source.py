"""Describes a source of rates, and reads a document from one as a publication of exact rows."""

import csv
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, cached_property
from io import StringIO
from typing import Self

import polars as pl

from brp.core.calendars import Calendar
from brp.core.errors import Code, NoRatesError, PlatformError
from brp.core.text import as_text, counted
from brp.datasets.cadence import Cadence
from brp.datasets.dataset import Context
from brp.datasets.normalise import Batch, Extract, normalise
from brp.datasets.row_rules import UNKNOWN_SERIES
from brp.files.cells import Spelling
from brp.files.containers import has_a_checksum
from brp.files.row_shapes import as_whole
from brp.files.tables import is_unit_heading, label
from brp.sources.endpoint import Endpoint, Window
from brp.sources.replies import Page

TABLE = "table"
"""This names the source of a user's own files, which may correct any provider's rates."""

_SHORTEST_GAP = timedelta(days=20)
"""Two dates that label successive months are at least this far apart, whatever the holidays."""
_MID_MONTH = 15
_WEEKS_OF_A_SERIES = 4
_HOME_CALENDARS = (Calendar.WEEKDAYS, Calendar.TARGET, Calendar.NZ, Calendar.SYDNEY)


@dataclass(frozen=True)
class Share:
    """A share says which table to copy, and how. Its columns are spelled as the mapping spells them."""

    table: str
    columns: list[str] | None
    """These columns are copied. If this is None, all of them are."""
    key: list[str]
    """These columns say which rate a row gives."""
    dated_by: str | None
    changed_at: str | None
    overlap: timedelta
    since: date | None

    def with_unit_columns(self, wanted: Sequence[str], headings: Sequence[str]) -> list[str]:
        """Add the table's columns that may give a unit, since a rate that is copied without its unit is wrong."""
        known = set(map(label, wanted))
        units = [name for name in headings if is_unit_heading(name) and label(name) not in known]
        return list(dict.fromkeys([*wanted, *units]))


def as_instant(value: object) -> datetime | None:
    """Turn a date or a time into an instant, taking it as UTC if it has no zone. Give None for any other value."""
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime.combine(value, time(0), UTC) if isinstance(value, date) else None


def as_csv(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Write rows as CSV, sorted so that the same rows always give the same bytes.

    A float is written in its shortest exact form.
    """
    file = StringIO()
    cells = sorted(["" if value is None else as_text(value) for value in row] for row in rows)
    csv.writer(file, lineterminator="\n").writerows([headings, *cells])
    return file.getvalue().encode("utf-8-sig")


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
    """If true, nothing says how often the rates were taken, so a file whose rates look weekly or monthly is refused."""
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
    has_come_by_hand: bool = False
    """If true, a person supplied what the source holds, as by replaying ticks."""
    is_whole: bool = False
    """If true, the length or the checksum that came with the bytes shows that none is missing."""
    may_repeat: bool = False
    """If true, the same request may have brought these bytes last time."""
    notes: tuple[str, ...] = ()
    """These say what was left out in making the bytes."""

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
    extracts = [_as_received(extract, document) for extract in source.read(document.data)]
    batches = [normalise(extract, source.spelling, context) for extract in extracts]
    if source.may_be_monthly:
        for extract, batch in zip(extracts, batches, strict=True):
            if because := extract.not_daily or _sparse_dates(batch):
                remedy = "Load daily rates instead. If each is the rate of that very day, add --daily-rates"
                cause = f"{because}, so the rates look like weekly, monthly, quarterly or yearly figures"
                raise PlatformError(Code.FILE_NOT_DAILY, cause, f"{remedy} (daily_rates = true in a mapping).")
    # A file cannot have been published after it was read; believing so would block every later correction.
    times = [min(extract.published_at, context.now) for extract in extracts if extract.published_at]
    times = [document.copied_at] if document.copied_at else times
    if not times and source.is_cumulative:
        times = [batch.rows.select(pl.max("fixing_at")).item() for batch in batches if batch.rows.height]
    notes = [note for extract, batch in zip(extracts, batches, strict=True) for note in (*extract.notes, *batch.notes)]
    return Publication(document, batches, max(times, default=None), [*document.notes, *notes])


def _as_received(extract: Extract, document: Document) -> Extract:
    """Add to an extract what is known from how its bytes came."""
    window = document.receipt and document.receipt.window
    if window and window.first == window.last and not extract.cadence.intraday:
        extract = replace(extract, cadence=replace(extract.cadence, asked_day=window.first))
    is_whole = document.is_whole or has_a_checksum(document.data)
    return replace(extract, rows=as_whole(extract.rows)) if is_whole else extract


def _sparse_dates(batch: Batch) -> str | None:
    """Say why a batch's dates look like labels of weeks or months, whose average would be served as one day's rate.

    They do if one series, or the whole file, has three successive dates that are all at the start, all in the middle or
    all at the end of a month. They also do if the file has four dates or more, all on one day of the week.
    """
    days = batch.rows["rate_date"].unique().sort()
    if len(days) >= _WEEKS_OF_A_SERIES and days.dt.weekday().n_unique() == 1:
        return f"all {len(days)} dates are {days[0]:%A}s"
    dated = batch.rows.with_columns(file=pl.lit("all"))
    for group in (batch.dataset.series, ["file"]):
        for one, two, three in _sparse_triples(dated, group):
            if kinds := frozenset.intersection(*map(_kinds_of_label, (one, two, three))):
                return f"the dates {one}, {two} and {three} are each at the {min(kinds)} of a month, with none between"
    return None


def _sparse_triples(rows: pl.DataFrame, group: Sequence[str]) -> list[tuple[date, ...]]:
    """List every three successive dates of a group that are weeks apart."""
    day = pl.col("rate_date")
    days = rows.lazy().select(*group, day).unique().sort(day).collect(engine="streaming")
    triples = days.select(first=day.shift(2).over(group), second=day.shift(1).over(group), third=day)
    first, second, third = map(pl.col, triples.columns)
    return triples.filter(second - first >= _SHORTEST_GAP, third - second >= _SHORTEST_GAP).unique().sort(first).rows()


@cache
def _kinds_of_label(day: date) -> frozenset[str]:
    """Say how a date could stand for its month: no business day comes before it, or none after, or it is the 15th."""
    kinds = {
        "start": any(calendar.after(day, -1).month != day.month for calendar in _HOME_CALENDARS),
        "end": any(calendar.after(day).month != day.month for calendar in _HOME_CALENDARS),
        "middle": day.day == _MID_MONTH,
    }
    return frozenset(kind for kind, fits in kinds.items() if fits)


def file_identity(document: Document) -> dict[str, str]:
    """Give the values that make two loads the same: the file's version, its provider and how it is read."""
    source = document.source
    return {"source_version": document.version, "provider_id": source.provider_id, "reading": source.reading}
