"""Finds the table and the columns that a mapping means, and says what it leaves unread."""

import re
from collections.abc import Iterator
from functools import partial

import polars as pl

from domain.datasets.catalogue import DATASETS
from domain.datasets.dataset import TIMES
from domain.datasets.property_indices import PLACE_FIELDS, PROPERTY_INDICES
from domain.errors import Code, PlatformError
from domain.reading.records import json_table
from domain.reading.tables import Table, find_tables, label
from domain.sources.mapping import ProviderMapping

WORKED_OUT = {"is_derived": "(?i)^(true|t|1)$", "quality_flag": "(?i)^carried"}
_VIEWS_OWN_COLUMNS = (*TIMES, "is_stale", "spot_rate", "provider_id", "source_version", "ingested_at")
_UNIT_HEADINGS = ("unit", "units", "per", "quantity", "nominal", "multiplier")
_REMARKS = "note|comment|remark|source"


def find_mapped_tables(mapping: ProviderMapping, data: bytes) -> list[Table]:
    if mapping.records is None:
        has_percentages = bool(DATASETS[mapping.dataset].in_percent)
        return find_tables(data, partial(_is_header, mapping), _describe_header(mapping), has_percentages)
    table = json_table(data, mapping.records)
    if not _is_header(mapping, table.header):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the JSON has no records with {_describe_header(mapping)}")
    return [table]


def mapped_rows(mapping: ProviderMapping, table: Table) -> pl.DataFrame:
    found = {field: table.find(*headings) for field, headings in _headings(mapping).items()}
    found["published_at"] = table.find(*filter(None, [mapping.published_at]))
    fields = {field: index for field, index in found.items() if index is not None}
    if not mapping.across:
        return table.select(fields)
    others = {i: {mapping.across: cell} for i, cell in enumerate(table.header) if cell and i not in fields.values()}
    return table.melt(fields, others, DATASETS[mapping.dataset].values[0])


def unread(mapping: ProviderMapping, tables: list[Table]) -> Iterator[str]:
    """A mapping that names its columns has chosen what to leave; a user's own table may have a misspelt heading."""
    if sheets := tables[0].other_sheets:
        yield f"Did not read these sheets, which have no such header: {', '.join(sheets)}"
    if not (mapping.columns or mapping.across):
        known = {label(heading) for headings in _headings(mapping).values() for heading in headings}
        known |= {"", *map(label, _VIEWS_OWN_COLUMNS)}
        if unknown := dict.fromkeys(cell for table in tables for cell in table.header if label(cell) not in known):
            _refuse_unnamed_places(mapping, tables, list(unknown))
            yield f"Did not read these columns: {', '.join(unknown)}"


def _refuse_unnamed_places(mapping: ProviderMapping, tables: list[Table], unknown: list[str]) -> None:
    """With its place under an unknown heading, a suburb's index would be taken for the whole country's."""
    headings, doubtful = _headings(mapping), [name for name in unknown if not re.search(_REMARKS, label(name))]
    if mapping.dataset != PROPERTY_INDICES.name or not doubtful:
        return
    if all(table.find(*headings[field]) is None for table in tables for field in PLACE_FIELDS[:2]):
        cause = f"the column {doubtful[0]} may say which place an index is for"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Head it region, suburb or property_subtype, or remove it.")


def _headings(mapping: ProviderMapping) -> dict[str, tuple[str, ...]]:
    """The headings that each field may stand under. A mapping that names columns leaves nothing to guess."""
    if mapping.columns:
        return {field: (heading,) for field, heading in mapping.columns.items()}
    dataset = DATASETS[mapping.dataset]
    headings = {field: (field, *dataset.synonyms.get(field, ())) for field in (*dataset.fields, *WORKED_OUT)}
    headings |= {"unit": _UNIT_HEADINGS[:2]} if mapping.rate_unit else {}
    return headings | ({"time": ("time",), "unit": _UNIT_HEADINGS} if dataset.period == "instant" else {})


def _is_header(mapping: ProviderMapping, row: list[str]) -> bool:
    dataset, labels = DATASETS[mapping.dataset], set(map(label, row))
    present = {field for field, headings in _headings(mapping).items() if labels & set(map(label, headings))}
    if mapping.columns:
        return present == set(mapping.columns) and (not mapping.across or len(labels - {""}) > len(present))
    present |= {*mapping.constants, *([mapping.across, dataset.values[0]] if mapping.across else [])}
    return any(present >= {*fields, dataset.time_field} for fields in dataset.needs)


def _describe_header(mapping: ProviderMapping) -> str:
    dataset = DATASETS[mapping.dataset]
    return "the columns " + ", ".join(mapping.columns.values() or [*dataset.needs[0], dataset.time_field])
