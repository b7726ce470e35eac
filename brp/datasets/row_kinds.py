"""Finds a column which says that a table's rows are not what they are being loaded as."""

import re
from collections.abc import Iterator
from datetime import timedelta

from brp.core.errors import Code, PlatformError
from brp.core.vocabulary import canonical_tenor
from brp.datasets.catalogue import FX_FORWARD, FX_SPOT, GOVERNMENT_YIELDS, OIS_CURVE, SWAP_CURVE
from brp.datasets.dataset import Dataset
from brp.files.tables import Table, label

_TENOR, _KIND = "tenor|term|maturity", "(curve|rate|instrument|product)(name|type)?|type"
_WORDS = {
    FX_FORWARD: "forwards?|fwd|ndf",
    OIS_CURVE: "ois",
    GOVERNMENT_YIELDS: "gov(t|ernment)?",
    SWAP_CURVE: "swaps?|irs",
}
"""A cell that has one of these words names that dataset. An OIS is a swap too, so the first that fits counts."""
_FREQUENCY, _NOT_DAILY = "freq(uency)?", "(?i)^([wmqa]|week.*|month.*|quarter.*|annual.*|year.*)$"
_START, _END = "(start|open|begin)(time|date)", "(end|close)(time|date)"
_LONGEST_DAY = timedelta(days=4)


def refuse_other_datasets(dataset: Dataset, table: Table) -> None:
    """Refuse a table that has a row of another dataset."""
    for index, cell in _cells_under(f"{_TENOR}|{_KIND}", table):
        other = _dataset_named(dataset, label(table.header[index]), cell)
        if other and other is not dataset:
            cause = (
                f"the column {table.header[index]} says '{cell}', so that row is of {other.name}, not {dataset.name}"
            )
            remedy = "Load it as that dataset, or take it out. A mapping can use `where`, or `ignore` the column."
            raise PlatformError(Code.FILE_AMBIGUOUS, cause, remedy)


def longer_than_a_day(table: Table) -> str | None:
    """Say what shows that a row stands for longer than a day: its frequency, or its start and its end."""
    for index, cell in _cells_under(_FREQUENCY, table):
        if re.match(_NOT_DAILY, cell):
            return f"the column {table.header[index]} says '{cell}'"
    starts, ends = ([index for index in _headed(each, table) if index not in table.around] for each in (_START, _END))
    if not (starts and ends):
        return None
    spans = table.body.select(str(starts[0]), str(ends[0])).unique()
    first, last = (column.str.head(10).str.to_date("%Y-%m-%d", strict=False) for column in spans)
    long = spans.filter(last - first > _LONGEST_DAY)
    return "a row spans {} to {}".format(*long.row(0)) if long.height else None


def _headed(pattern: str, table: Table) -> list[int]:
    return [index for index, cell in enumerate(table.header) if re.fullmatch(pattern, label(cell))]


def _cells_under(pattern: str, table: Table) -> Iterator[tuple[int, str]]:
    """Give the distinct cells of the columns that have such a heading. A number names nothing."""
    for index in _headed(pattern, table):
        cells = table.body[str(index)].filter(table.body["fault"].is_null())
        yield from ((index, cell) for cell in cells.filter(cells.str.contains("[A-Za-z]")).unique(maintain_order=True))


def _dataset_named(dataset: Dataset, heading: str, cell: str) -> Dataset | None:
    if re.fullmatch(_TENOR, heading):
        return FX_FORWARD if dataset is FX_SPOT and canonical_tenor(cell) else None
    named = (each for each, words in _WORDS.items() if re.search(f"(?i)(?<![a-z])({words})(?![a-z])", cell))
    other = next((each for each in named if each.kind == ("forward" if dataset is FX_SPOT else dataset.kind)), None)
    return None if (dataset, other) == (OIS_CURVE, SWAP_CURVE) else other
