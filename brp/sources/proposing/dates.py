"""Finds what dates a table's rates: a column, three columns, or its title. It does not choose between two dates."""

import re
from contextlib import suppress

import polars as pl

from brp.core.errors import PlatformError
from brp.files.cells import read_stamps
from brp.files.tables import label
from brp.sources.mapping import DATE_PARTS
from brp.sources.proposing.draft import Draft
from brp.sources.proposing.survey import Column, Survey

_OF_THE_REQUEST = "next|expir|until|request|realtime|(start|end|from|to)(date|time)?$"
"""A date under such a heading says what was asked for, or how long the reply lasts."""
_OF_THE_REPLY = "publish|updat|generat|creat|refresh"
"""Of two dates that are the same today, one under such a heading may differ tomorrow."""
_IN_A_TITLE = r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d? [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d\d?, \d{4}"
_DOTTED = r"^\d\d?\.\d\d?\."
"""Every country that writes dates with dots puts the day first."""


def propose_dates(survey: Survey, draft: Draft) -> pl.Series | None:
    """Add the keys that date the rates, and give each row's date if it has a column."""
    parts = {label(each.heading): each.heading for each in survey.columns if label(each.heading) in DATE_PARTS}
    dated = [each for each in survey.columns if each.has_dates]
    dated = [each for each in dated if not re.search(_OF_THE_REQUEST, label(each.heading))]
    if len(parts) == len(DATE_PARTS) and not dated:
        draft.set("columns", parts, "A blank year or month is taken from the row above.")
        return None
    if not dated:
        _from_the_title(survey, draft)
        return None
    # A reply for several days may also say when it was made.
    dated = (
        [each for each in dated if len(each.distinct) > 1] or dated if any(each.is_around for each in dated) else dated
    )
    readings = {each: days_of(each.cells, each.epoch) for each in dated}
    of_the_reply = {each: bool(re.search(_OF_THE_REPLY, label(each.heading))) for each in dated}
    column = min(
        dated,
        key=lambda each: (
            of_the_reply[each],
            len(readings[each]),
            each.is_around,
            bool(each.epoch),
            len(each.distinct[0]),
        ),
    )
    if not all(any(one.equals(other) for one in readings[column] for other in readings[each]) for each in dated):
        shown = " and ".join(f"{each.heading} ({each.distinct[0]})" for each in dated)
        draft.doubt("columns", f"The file has several dates: {shown}.", (each.heading for each in dated), "valid_at")
        return None
    draft.set("columns", {"valid_at": column.heading})
    _propose_spelling(column, draft)
    return next(iter(readings[column]), None)


def days_of(cells: pl.Series, epoch: str | None = None) -> list[pl.Series]:
    """Give each way of reading some cells as dates. There are two if either the day or the month could be first."""
    if epoch:
        return [pl.from_epoch(cells.cast(pl.Int64), "ms" if epoch == "ms" else "s").dt.date()]
    texts, readings = cells.drop_nulls().unique(), list[pl.Series]()
    for day_first in (True,) if texts.str.contains(_DOTTED).any() else (True, False):
        with suppress(PlatformError):
            days = cells.replace_strict(texts, read_stamps(texts, day_first)["date"], default=None)
            readings += [] if any(days.equals(each) for each in readings) else [days]
    return readings


def propose_order(cells: pl.Series, draft: Draft) -> None:
    if len(days_of(cells)) > 1:
        draft.doubt("day_first", f"{cells.drop_nulls()[0]} could have the day or the month first.", ["true", "false"])
    elif cells.str.contains(_DOTTED).any():
        draft.set("day_first", True)


def _propose_spelling(column: Column, draft: Draft) -> None:
    if column.epoch:
        draft.set("epoch", column.epoch)
        seconds = column.distinct.str.head(10).cast(pl.Int64)
        if len(seconds) > 1 and (seconds % 3600 == 0).all() and (seconds % 86_400 >= 11 * 3600).all():
            draft.doubt("timezone", "Each time could be a midnight east of Greenwich, of the next day.", ["a zone"])
        else:
            draft.set("timezone", "UTC")
        return
    propose_order(column.distinct, draft)
    has_clock = column.distinct.str.contains(r"\d:\d\d(:[\d.]+)?\s*([AaPp][Mm])?$") & ~column.distinct.str.contains(
        r":\d\d[\d.]*\s*[+-]\d\d:\d\d$"
    )
    if has_clock.any():
        dates = column.distinct.str.extract(r"^(.*?)[T ]+\d\d?:")
        if dates.n_unique() == len(dates):
            draft.set(
                "extract", {"valid_at": r"^(.*?)[T ]+\d\d?:"}, "Its times have no zone, so only their dates are read."
            )
        else:
            draft.doubt("timezone", f"{column.distinct[0]} has no time zone.", ["a zone, such as Europe/London"])


def _from_the_title(survey: Survey, draft: Draft) -> None:
    found = set(re.findall(_IN_A_TITLE, "\n".join(survey.table.separator.join(row) for row in survey.table.above)))
    if len(found) == 1 and days_of(cells := pl.Series(list(found))):
        draft.set("title_pattern", f"(?P<valid_at>{_IN_A_TITLE})", f"The date is in the title: {cells[0]}.")
        propose_order(cells, draft)
    else:
        why = "No column plainly has the rates' dates. See date_format and language in docs/sources.md."
        draft.doubt("columns", why, ["its heading"], "valid_at")
