"""A provider's table inside the warehouse, such as a Marketplace share. What is copied from it is read as a file."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from io import StringIO

from brp.domain.reading.tables import label
from brp.domain.rows import as_text
from brp.domain.sources.unit_columns import is_unit_heading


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
