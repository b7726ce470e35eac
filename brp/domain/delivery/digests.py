"""Finds the dates on which a table of history differs from its view, from one digest of each date's rows."""

from collections.abc import Callable, Mapping

from brp.domain.delivery.mirror import AnyMirror, Dates

_MOST_DATES = 500
"""If more dates differ, as when a table is first filled, reading all of it is quicker."""


def row_text(mirror: AnyMirror, name_of: Callable[[str], str] = str) -> str:
    """Write the SQL for a row's text, which is the same on every engine. The date is left out, as they spell it."""
    names = (name_of(name) for name in mirror.columns if name != mirror.dated_by)
    return " || '|' || ".join(f"COALESCE(CAST({name} AS VARCHAR), '')" for name in names)


def differing_dates(in_view: Mapping[str, str], in_table: Mapping[str | None, str]) -> Dates:
    """Compare the two sides' digests. An empty view, or a row with no date, has the whole table compared."""
    dates = {day for day in in_table.keys() | in_view.keys() if day is None or in_view.get(day) != in_table.get(day)}
    if not in_view or None in dates or len(dates) > _MOST_DATES:
        return None
    return frozenset(day for day in dates if day is not None)
