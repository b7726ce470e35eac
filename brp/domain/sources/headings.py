"""Finds the table and the columns that a mapping means, and says what it leaves unread."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from brp.domain.datasets.catalogue import DATASETS, PROPERTY_INDICES
from brp.domain.datasets.dataset import TIMES
from brp.domain.datasets.vocabulary import PLACE_FIELDS
from brp.domain.errors import Code, PlatformError
from brp.domain.reading.own_records import Reader, reader_table
from brp.domain.reading.records import json_table
from brp.domain.reading.tables import Table, find_tables, label
from brp.domain.sources.mapping import ProviderMapping
from brp.domain.sources.unit_columns import refuse_unread_scales

WORKED_OUT = {"is_derived": "(?i)^(true|t|1)$", "quality_flag": "(?i)^carried"}
"""In an export of the platform's own view, a row that matches one of these was derived or carried forward."""
_VIEWS_OWN_COLUMNS = (*TIMES, "is_stale", "spot_rate", "provider_id", "source_version", "ingested_at")
_QUALIFIERS = ("unit", "pip_size", "tenor", *PLACE_FIELDS)
"""These fields change what a row's number means, so they are read even if a mapping names all that it needs."""
_REMARKS = "note|comment|remark|source"


def find_mapped_tables(mapping: ProviderMapping, data: bytes, reader: Reader | None = None) -> list[Table]:
    if reader:
        tables = [reader_table(reader, str(mapping.reader), data)]
        if not _is_header(mapping, tables[0].header):
            cause = f"the reader {mapping.reader} gives {', '.join(tables[0].header)}, not {_describe_header(mapping)}"
            raise PlatformError(Code.MAPPING_INVALID, cause, "Correct the reader's keys, or name them in `columns`.")
    elif mapping.records is None:
        has_percentages = bool(DATASETS[mapping.dataset].in_percent)
        tables = find_tables(data, partial(_is_header, mapping), _describe_header(mapping), has_percentages)
    else:
        tables = [json_table(data, mapping.records)]
        if not _is_header(mapping, tables[0].header):
            raise PlatformError(Code.FILE_UNRECOGNISED, f"the JSON has no records with {_describe_header(mapping)}")
    return [replace(table, header=_without_ignored(mapping, table.header)) for table in tables]


def mapped_rows(mapping: ProviderMapping, table: Table) -> pl.DataFrame:
    found = {field: table.find(*headings) for field, headings in _headings(mapping).items()}
    found["published_at"] = table.find(*filter(None, [mapping.published_at]))
    fields = {field: index for field, index in found.items() if index is not None}
    others = {index: cell for index, cell in enumerate(table.header) if cell and index not in fields.values()}
    if not mapping.states_its_unit:
        refuse_unread_scales(mapping.dataset, table, others)
    if not mapping.across:
        return table.select(fields)
    series = {index: {mapping.across: cell} for index, cell in others.items()}
    return table.melt(fields, series, DATASETS[mapping.dataset].values[0])


def unread(mapping: ProviderMapping, tables: list[Table]) -> Iterator[str]:
    """Name the sheets and columns that were not read, since one may have a misspelt heading."""
    if sheets := tables[0].other_sheets:
        yield f"Did not read these sheets, which have no such header: {', '.join(sheets)}"
    if mapping.across:
        return
    known = _labels(_headings(mapping)) | {"", label(mapping.published_at or ""), *map(label, _VIEWS_OWN_COLUMNS)}
    unknown = list(dict.fromkeys(cell for table in tables for cell in table.header if label(cell) not in known))
    if mapping.is_complete:  # The mapping chose its columns, but its author may expect a usual heading to be read.
        unknown = [cell for cell in unknown if label(cell) in _labels(_usual_headings(mapping))]
    else:
        _refuse_unnamed_places(mapping, tables, unknown)
    if unknown:
        yield f"Did not read these columns: {', '.join(unknown)}"


def _labels(headings: dict[str, tuple[str, ...]]) -> set[str]:
    return {label(heading) for spellings in headings.values() for heading in spellings}


def _refuse_unnamed_places(mapping: ProviderMapping, tables: list[Table], unknown: list[str]) -> None:
    """Refuse a table of property indices that names no place but has a column with an unknown heading.

    If that column held the place, a suburb's index would be taken for the whole country's.
    """
    headings, doubtful = _headings(mapping), [name for name in unknown if not re.search(_REMARKS, label(name))]
    if mapping.dataset != PROPERTY_INDICES.name or not doubtful:
        return
    places = [headings[field] for field in PLACE_FIELDS[:2] if field in headings]
    if places and all(table.find(*place) is None for table in tables for place in places):
        cause = f"the column {doubtful[0]} may say which place an index is for"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Head it region, suburb or property_subtype, or remove it.")


def _headings(mapping: ProviderMapping) -> dict[str, tuple[str, ...]]:
    """Give the headings that each field may stand under: the mapping's own, and the usual ones for other fields."""
    headings: dict[str, tuple[str, ...]] = {field: (heading,) for field, heading in mapping.columns.items()}
    taken = {label(heading) for heading in mapping.columns.values()}
    for field, usual in _usual_headings(mapping).items():
        free = tuple(heading for heading in usual if label(heading) not in taken)
        if free and _is_left_open(mapping, field):
            headings[field] = free
    return headings


def _usual_headings(mapping: ProviderMapping) -> dict[str, tuple[str, ...]]:
    dataset = DATASETS[mapping.dataset]
    headings = {field: (field, *dataset.synonyms.get(field, ())) for field in (*dataset.fields, *WORKED_OUT)}
    if mapping.rate_unit:
        headings["unit"] = ("unit", "units")
    if dataset.period == "instant":
        # In a vendor's file, a quantity may be the volume that was traded.
        quantity = () if mapping.columns else ("quantity",)
        headings |= {"time": ("time",), "unit": ("unit", "units", "per", "nominal", "multiplier", *quantity)}
    return headings


def _is_left_open(mapping: ProviderMapping, field: str) -> bool:
    """Say whether to look for a field under its usual headings."""
    named = mapping.named_fields
    if not mapping.columns:
        return True
    if field in named or (field == "tenor" and "tenor_months" in named):
        return False
    if "pair" in named and f"<{field}>" in mapping.pair_pattern:
        return False
    return field in _QUALIFIERS or not mapping.is_complete


def _is_header(mapping: ProviderMapping, row: list[str]) -> bool:
    labels = set(map(label, _without_ignored(mapping, row)))
    present = {field for field, headings in _headings(mapping).items() if labels & set(map(label, headings))}
    if mapping.columns and mapping.across and len(labels - {""}) <= len(present):
        return False
    return present >= set(mapping.columns) and mapping.is_enough(present)


def _without_ignored(mapping: ProviderMapping, header: list[str]) -> list[str]:
    ignored = set(map(label, mapping.ignore))
    return ["" if label(cell) in ignored else cell for cell in header]


def _describe_header(mapping: ProviderMapping) -> str:
    dataset = DATASETS[mapping.dataset]
    needed = [] if mapping.is_complete else [*dataset.needs[0], dataset.time_field]
    usual = [field for field in needed if _is_left_open(mapping, field) and field not in mapping.constants]
    return "the columns " + ", ".join([*mapping.columns.values(), *usual])
