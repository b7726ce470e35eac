"""Finds the tables that a file could hold with no mapping to go by, and says what each of their columns holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import polars as pl

from brp.core.errors import PlatformError
from brp.core.vocabulary import ALIASES, MINOR_UNIT, currency_named, real_currencies
from brp.files import containers, sdmx
from brp.files.cells import LIKE_A_RATE, read_stamps
from brp.files.records import record_paths, tree_table
from brp.files.tables import (
    NO_VALUE,
    Table,
    first_rows,
    headless_table_in,
    is_unit_heading,
    label,
    position_name,
    read_grids,
    tables_in,
)
from brp.files.trees import is_tree, read_tree
from brp.sources.headings import UNIT_MULT

_MOST_PATHS = 200
_NUMBER = r"^[-+]?[0-9][0-9., ]*$|^\.[0-9]+$"


@lru_cache(maxsize=4096)
def currencies_in(text: str) -> tuple[str, ...]:
    """Give the one or two currencies that a cell or a heading names, as in `100 JPY`, `FXAUDCAD` or `Euro(1)`."""
    words = re.findall("[A-Za-z]+", text)
    # In prose, only capitals are codes, since `all`, `top` and `try` are words too.
    words = [word for word in words if (word.isupper() or " " not in text) and not re.match(MINOR_UNIT, word)]
    for word in (each.upper() for each in words):
        if len(word) >= 6 and {word[-6:-3], word[-3:]} <= real_currencies():
            return word[-6:-3], word[-3:]
    codes = tuple(
        dict.fromkeys(code for word in words if (code := ALIASES.get(word.upper(), word.upper())) in real_currencies())
    )
    if named := currency_named(re.sub(r"\(.*?\)", "", text)):
        return (named,)
    return codes if len(codes) <= 2 else ()


def unit_in(text: str) -> int | None:
    """Give the number of units that a name states, as `100 JPY` does."""
    found = re.search(r"(?<![0-9.])(10+)(?![0-9.])", re.sub(r"(?<=[0-9])[, ](?=000)", "", text))
    return int(found[1]) if found else None


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    cells: pl.Series
    """A cell that stands for no value is null."""
    is_around: bool
    """In JSON or XML, the column comes from around the records."""

    @cached_property
    def distinct(self) -> pl.Series:
        return self.cells.drop_nulls().unique(maintain_order=True)

    @cached_property
    def has_numbers(self) -> bool:
        return self._mostly(self.distinct.str.contains(_NUMBER)) and not self.has_dates

    @cached_property
    def has_rates(self) -> bool:
        return self.has_numbers and not self.has_units and bool(self.distinct.str.contains("[.,]|[1-9][0-9]{2}").any())

    @cached_property
    def has_units(self) -> bool:
        if label(self.heading) == UNIT_MULT:
            return bool(self.distinct.str.contains("^[0-9]$").all())
        numbers = self.distinct.filter(self.distinct.str.contains(_NUMBER))  # A row of labels may come first.
        is_named = is_unit_heading(self.heading) or ("1" in numbers and len(numbers) > 1)
        return is_named and len(numbers) > 0 and bool(numbers.str.contains(r"^10*(\.0+)?$").all())

    @cached_property
    def has_dates(self) -> bool:
        return bool(self.epoch) or self._mostly(
            pl.Series([is_a_date(cell) for cell in self.cells.drop_nulls().tail(3)])
        )

    @cached_property
    def epoch(self) -> str | None:
        """Give the unit of a column that counts time since 1970."""
        if not (len(self.distinct) and re.search("time|date|stamp|updated", label(self.heading))):
            return None
        units = (("s", 10), ("ms", 13))
        return next((unit for unit, size in units if self.distinct.str.contains(f"^1[0-9]{{{size - 1}}}$").all()), None)

    @cached_property
    def has_currencies(self) -> bool:
        return not self.has_numbers and self._mostly(
            pl.Series([bool(currencies_in(cell)) for cell in self.distinct.head(300)])
        )

    @property
    def has_plain_codes(self) -> bool:
        return self._mostly(self.distinct.str.contains("^[A-Za-z]{3}$"))

    @staticmethod
    def _mostly(is_so: pl.Series) -> bool:
        return len(is_so) > 0 and 2 * int(is_so.sum()) > len(is_so)


@lru_cache(maxsize=4096)
def is_a_date(text: str) -> bool:
    if not re.search("[0-9]{2}", text) or re.match(LIKE_A_RATE, text):
        return False
    for day_first in (True, False):
        try:
            if read_stamps(pl.Series([text]), day_first)["date"][0]:
                return True
        except PlatformError:
            continue
    return False


@dataclass(frozen=True, eq=False)
class Survey:
    """A survey is one table that a file may hold, with the path to its records if the file is JSON or XML."""

    table: Table
    path: str | None = None

    @cached_property
    def columns(self) -> list[Column]:
        """Give the columns that have any value. One whose heading is absent or repeated is named by its position."""
        table, labels = self.table, list(map(label, self.table.header))
        body = table.body.filter(pl.col("fault").is_null())
        columns = (
            Column(
                heading if heading and labels.count(labels[index]) == 1 else position_name(index),
                body[str(index)].replace(NO_VALUE, None),
                index in table.around,
            )
            for index, heading in enumerate(table.header)
        )
        return [column for column in columns if len(column.distinct)]

    @cached_property
    def rates(self) -> list[Column]:
        return [each for each in self.columns if not each.is_around and each.has_rates]


def surveys(data: bytes) -> Iterator[Survey]:
    """Give each table that the file may hold, the likeliest first."""
    if is_tree(data := containers.unzip(data)):
        root = read_tree(data)
        if sdmx.is_sdmx_json(root):
            yield from (Survey(table) for table in filter(None, [tree_table(sdmx.json_observations(root), ".")]))
        for path in [*record_paths(root)[:_MOST_PATHS], "."]:
            if (table := tree_table(root, path)) and table.body.height:
                yield Survey(table, path)
        return
    for grid in read_grids(data, _has_a_rate):
        top = first_rows(grid)
        start = next((at for at, row in enumerate(top) if _has_a_rate(row)), None)
        above = [row for row in top[:start] if sum(map(bool, row)) > 0 and not is_a_date(row[0])] if start else []
        header = max(reversed(above), key=lambda row: sum(map(bool, row)), default=[])
        if start is not None and 2 * sum(map(bool, header)) >= sum(map(bool, top[start])):
            tables = tables_in(grid, partial(_starts_as, header), may_continue=True)
            yield Survey(sdmx.plain_table(tables[0]))
        elif table := headless_table_in(grid, _has_a_rate):
            yield Survey(replace(table, header=[""] * len(table.header)))


def _has_a_rate(row: list[str]) -> bool:
    """Say whether a row has a rate and something else. One that still has a separator was split at the wrong one."""
    is_split = sum(map(bool, row)) > 1 and not re.search(r"[\t|;].*[\t|;]", "".join(row))
    return is_split and any(re.match(LIKE_A_RATE, cell) for cell in row)


def _starts_as(header: list[str], row: list[str]) -> bool:
    """Recognise a header again, or the one under which a table with a column for each date goes on."""
    return row[: len(header)] == header or (row[0] == header[0] and is_a_date(header[-1]) and is_a_date(row[1]))
