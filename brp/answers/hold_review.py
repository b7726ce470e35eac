"""Gathers what a person needs to decide a hold: its rates, those around them, and its lines in the file."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from brp.answers.inquiry import Inquiry
from brp.answers.series import Series, by_provider, stored_by_provider
from brp.changes import holds
from brp.changes.ledger import Hold, RecordedChange, waiting_proposals
from brp.core.errors import Code, PlatformError
from brp.core.secrets import masked
from brp.core.text import Row, decode
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.dataset import Dataset, figure
from brp.files import containers
from brp.files.grids import read_workbook
from brp.warehouse.schema import query

_REACH = {"instant": timedelta(days=45), "day": timedelta(days=45), "quarter": timedelta(days=4 * 365)}
_INTRADAY_REACH = timedelta(days=1)

LARGEST_TEXT, LARGEST_WORKBOOK = 32 * 2**20, 2 * 2**20
"""A larger file would take too long to open while someone waits."""
_LONGEST_LINE, _AROUND = 600, 160


@dataclass(frozen=True)
class Review:
    hold: Hold
    series: Series
    suspect: Row
    """This is the held row that the hold's reason names."""
    rows: list[Row]
    """These are all the held rows, oldest first."""
    load: Row
    """This is the log's entry for the load that brought the suspect row."""
    providers: dict[str, list[Row]]
    """This gives each provider's accepted rates of the series, around the suspect's date."""
    is_intraday: bool
    served_until: datetime | None
    """This is when the rate that is served in the suspect's place goes stale."""
    requests: list[RecordedChange]
    """These proposals to release the hold wait for a second person."""
    decisions: list[Row]
    overrides: list[Row]
    """These overrides of the same pair are proposed or in force."""


def review(inquiry: Inquiry, hold_id: str) -> Review:
    session = inquiry.session
    if not (hold := holds.find(session, hold_id)):
        raise PlatformError(Code.ID_NOT_FOUND, f"there is no hold {hold_id}")
    dataset, rows = DATASETS[hold.dataset], holds.read_rows(session, hold)
    suspect = _suspect(dataset, hold, rows.to_dicts())
    series = Series.of(dataset, suspect)
    providers, is_intraday = _around(inquiry, series, suspect, hold.provider_id)
    return Review(
        hold=hold,
        series=series,
        suspect=suspect,
        rows=rows.to_dicts(),
        load=session.rows(query("holds.load_of"), load_seq=suspect["load_seq"], dataset=dataset.name)[0],
        providers=providers,
        is_intraday=is_intraday,
        served_until=holds.served_until(session, [dataset.name]).get(hold_id),
        requests=[each for each in waiting_proposals(session) if hold_id in each.subject_ids],
        decisions=session.rows(query("explain.decisions"), id=hold_id),
        overrides=_overrides(inquiry, series) if dataset is FX_SPOT else [],
    )


def _overrides(inquiry: Inquiry, series: Series) -> list[Row]:
    live = (row for row in inquiry.session.rows(query("show.overrides")) if row["status"] in ("proposed", "approved"))
    return [row for row in live if {row["base_currency"], row["quote_currency"]} == set(series.pair)]


def _suspect(dataset: Dataset, hold: Hold, rows: list[Row]) -> Row:
    def likeness(row: Row) -> tuple[object, ...]:
        is_named = (row[dataset.values[0]], row["valid_at"]) == (hold.held_value, hold.valid_at)
        return row["is_suspect"], is_named, row["valid_at"], row["load_seq"]

    return max(rows, key=likeness)


def _around(inquiry: Inquiry, series: Series, suspect: Row, provider_id: str) -> tuple[dict[str, list[Row]], bool]:
    """Give each provider's rates around a suspect's date, and say whether they are quotes within the day."""
    day = suspect["rate_date"]
    if series.dataset is FX_SPOT:
        last_days = day - _INTRADAY_REACH, day + _INTRADAY_REACH
        quotes = stored_by_provider(inquiry, series, *last_days)
        own = {row["valid_at"]: row["rate_date"] for row in (*quotes.get(provider_id, ()), suspect)}
        if len(own) > len(set(own.values())):
            return by_provider(inquiry, series, *last_days) | quotes, True
    reach = _REACH[series.dataset.period]
    return by_provider(inquiry, series, day - reach, day + reach), False


class ExcerptLine(NamedTuple):
    """A line of a file is split around the rate's value, if it is the rate's line and has that value once."""

    number: int | None
    is_the_rate_s: bool
    before: str
    value: str = ""
    after: str = ""


def excerpt(data: bytes, location: str, value: Decimal) -> list[ExcerptLine]:
    """Give the line at a location with its neighbours and the file's first line, or nothing if it cannot be shown."""
    data = containers.unzip(data)
    if len(data) > (LARGEST_WORKBOOK if containers.is_workbook(data) else LARGEST_TEXT):
        return []
    if containers.is_workbook(data):
        place = re.match(r"sheet (.+?), row ([0-9]+)", location)
        return _near(_rows_of_sheet(data, place[1]), int(place[2]), value) if place else []
    text = decode(data)
    if place := re.match(r"line ([0-9]+)", location):
        return _near(dict(enumerate(re.split("\r\n|\r|\n", text), 1)), int(place[1]), value)
    # A record of JSON or XML has no line of its own, so it is found by its value.
    line = _split(None, masked(text), value)
    return [line._replace(before=line.before[-_AROUND:], after=line.after[:_AROUND])] if line.value else []


def _rows_of_sheet(data: bytes, sheet: str) -> dict[int, str]:
    grids = (grid for grid in read_workbook(data, False) if grid.sheet == sheet)
    rows = (row for grid in grids for row in grid.rows.select("line", *grid.columns).iter_rows())
    return {number: " | ".join(cell or "" for cell in cells).rstrip(" |") for number, *cells in rows}


def _near(lines: dict[int, str], wanted: int, value: Decimal) -> list[ExcerptLine]:
    first = next((number for number, text in lines.items() if text.strip()), wanted)
    numbers = (number for number in sorted({first, wanted - 1, wanted, wanted + 1}) if lines.get(number))
    return [
        _shortened(
            _split(number, masked(lines[number]), value)
            if number == wanted
            else ExcerptLine(number, False, masked(lines[number]))
        )
        for number in numbers
    ]


def _split(number: int | None, text: str, value: Decimal) -> ExcerptLine:
    digits = re.escape(figure(value)).replace(r"\.", "[.,]") + ("0*" if value % 1 else r"(?:\.0+)?")
    parts = re.split(rf"(?<![0-9.])({digits})(?![0-9.])", text, maxsplit=2)
    return ExcerptLine(number, True, *parts) if len(parts) == 3 else ExcerptLine(number, True, text)


def _shortened(line: ExcerptLine) -> ExcerptLine:
    """Cut a long line to its start, and to what lies around its value."""
    before, after = line.before, line.after
    if len(before) > _LONGEST_LINE:
        before = f"{before[: _LONGEST_LINE - _AROUND]} ... {before[-_AROUND:] if line.value else ''}"
    return line._replace(before=before, after=after if len(after) <= _LONGEST_LINE else f"{after[:_AROUND]} ...")
