"""Reads a table by its mapping. A user's own table is a mapping that names no columns."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import polars as pl

from domain.datasets.catalogue import DATASETS
from domain.datasets.dataset import TIMES
from domain.datasets.normalise import Extract
from domain.datasets.pairs import PAIR, split_pair
from domain.datasets.property_indices import PLACE_FIELDS, PROPERTY_INDICES
from domain.datasets.times import with_times
from domain.errors import Code, PlatformError
from domain.reading.records import json_table
from domain.reading.tables import Table, find_tables, label
from domain.sources.mapping import ProviderMapping
from domain.sources.source import Source

_WORKED_OUT = {"is_derived": "(?i)^(true|t|1)$", "quality_flag": "(?i)^carried"}
_PLACES_TO_PERCENT = {None: 0, "percent": 0, "fraction": 2, "basis_points": -2}
_VIEWS_OWN_COLUMNS = (*TIMES, "is_stale", "spot_rate", "provider_id", "source_version", "ingested_at")
_UNIT_HEADINGS = ("unit", "units", "per", "quantity", "nominal", "multiplier")
_UNIT_WORDS = {"(%|pct|percent(age)?)?(pa)?": 0, "fraction|decimal": 2, "bps?|basispoints?": -2}
_REMARKS = "note|comment|remark|source"
_LONG_AFTER = datetime(2200, 1, 1, tzinfo=UTC)


def mapped_source(name: str, provider_id: str, mapping: ProviderMapping) -> Source:
    options = mapping.model_dump_json(exclude_defaults=True, exclude={"day_first", "decimal_mark", "epoch"})
    read = partial(_read, mapping)
    return Source(name, provider_id, read, mapping.url, mapping.spelling, options=options, share=mapping.share)


def _read(mapping: ProviderMapping, data: bytes) -> list[Extract]:
    dataset, tables = DATASETS[mapping.dataset], _tables(mapping, data)
    found = pl.concat((_rows(mapping, table) for table in tables), how="diagonal")
    # In an export of the platform's own view, whatever was worked out is worked out afresh.
    rows = found.filter(
        pl.lit(True),
        *(
            ~pl.col(field).str.contains(pattern).fill_null(False)
            for field, pattern in _WORKED_OUT.items()
            if field in found.columns
        ),
    )
    skipped = found.height - rows.height
    rows = rows.with_columns(pl.lit(None, pl.String).alias(f) for f in dataset.fields if f not in rows.columns)
    rows = rows.with_columns(pl.lit(text).alias(field) for field, text in mapping.constants.items())
    if "time" in rows.columns:
        rows = rows.with_columns(_with_time_of_day(dataset.time_field))
    rows = _with_aliases(mapping, rows, [*dataset.series, *dataset.other_fields])
    if "pair" in dataset.fields:
        rows = _with_aliases(mapping, split_pair(rows, mapping.pair_pattern), list(PAIR))
        rows = _per_one_base_unit(mapping, rows)
    if mapping.rate_unit and "unit" in rows.columns:
        rows = _in_stated_units(rows)
    elif places := _PLACES_TO_PERCENT[mapping.rate_unit]:
        rows = rows.with_columns(shift=places)
    published_at, notes = _published_at(mapping, rows), tuple(_unread(mapping, tables))
    return [Extract(dataset, mapping.rhythm, rows, skipped, published_at, tables[0].separator, notes)]


def _unread(mapping: ProviderMapping, tables: list[Table]) -> Iterator[str]:
    """A mapping that names its columns has chosen what to leave; a user's own table may have a misspelt heading."""
    if sheets := tables[0].other_sheets:
        yield f"Did not read these sheets, which have no such header: {', '.join(sheets)}"
    if not (mapping.columns or mapping.across):
        known = {label(heading) for headings in _headings(mapping).values() for heading in headings}
        known |= {"", *map(label, _VIEWS_OWN_COLUMNS)}
        if unknown := dict.fromkeys(cell for table in tables for cell in table.header if label(cell) not in known):
            _refuse_unnamed_places(mapping, tables, list(unknown))
            yield f"Did not read these columns: {', '.join(unknown)}"


def _refuse_unnamed_places(mapping: ProviderMapping, tables: list[Table], unread: list[str]) -> None:
    """With its place under an unknown heading, a suburb's index would be taken for the whole country's."""
    headings, doubtful = _headings(mapping), [name for name in unread if not re.search(_REMARKS, label(name))]
    if mapping.dataset != PROPERTY_INDICES.name or not doubtful:
        return
    if all(table.find(*headings[field]) is None for table in tables for field in PLACE_FIELDS[:2]):
        cause = f"the column {doubtful[0]} may say which place an index is for"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Head it region, suburb or property_subtype, or remove it.")


def _in_stated_units(rows: pl.DataFrame) -> pl.DataFrame:
    unit = pl.col("unit").fill_null("").str.to_lowercase().str.replace_all("[^a-z%]", "")
    places = pl.coalesce(pl.when(unit.str.contains(f"^({words})$")).then(n) for words, n in _UNIT_WORDS.items())
    fault = pl.format("the unit '{}' is not per cent, a fraction or basis points", "unit")
    return rows.with_columns(shift=places, fault=pl.coalesce("fault", pl.when(places.is_null()).then(fault)))


def _tables(mapping: ProviderMapping, data: bytes) -> list[Table]:
    if mapping.records is None:
        has_percentages = bool(DATASETS[mapping.dataset].in_percent)
        return find_tables(data, partial(_is_header, mapping), _describe_header(mapping), has_percentages)
    table = json_table(data, mapping.records)
    if not _is_header(mapping, table.header):
        raise PlatformError(Code.FILE_UNRECOGNISED, f"the JSON has no records with {_describe_header(mapping)}")
    return [table]


def _published_at(mapping: ProviderMapping, rows: pl.DataFrame) -> datetime | None:
    if "published_at" not in rows.columns:
        return None
    texts = rows.select(time_text="published_at").drop_nulls().unique()
    instants = with_times(texts, "instant", mapping.rhythm, mapping.spelling, _LONG_AFTER)["valid_at"]
    if instants.has_nulls():
        raise PlatformError(Code.FILE_DAMAGED, f"{mapping.published_at} is not a date or a time")
    return max(instants, default=None)


def _headings(mapping: ProviderMapping) -> dict[str, tuple[str, ...]]:
    """The headings that each field may stand under. A mapping that names columns leaves nothing to guess."""
    if mapping.columns:
        return {field: (heading,) for field, heading in mapping.columns.items()}
    dataset = DATASETS[mapping.dataset]
    headings = {field: (field, *dataset.synonyms.get(field, ())) for field in (*dataset.fields, *_WORKED_OUT)}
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


def _rows(mapping: ProviderMapping, table: Table) -> pl.DataFrame:
    found = {field: table.find(*headings) for field, headings in _headings(mapping).items()}
    found["published_at"] = table.find(*filter(None, [mapping.published_at]))
    fields = {field: index for field, index in found.items() if index is not None}
    if not mapping.across:
        return table.select(fields)
    others = {i: {mapping.across: cell} for i, cell in enumerate(table.header) if cell and i not in fields.values()}
    return table.melt(fields, others, DATASETS[mapping.dataset].values[0])


def _with_time_of_day(field: str) -> pl.Expr:
    time = pl.col("time").str.replace(r"^1899-12-3\d ", "")  # A workbook's bare time comes with Excel's day zero.
    return pl.concat_str(field, time, separator=" ", ignore_nulls=True).replace("", None)


def _with_aliases(mapping: ProviderMapping, rows: pl.DataFrame, fields: list[str]) -> pl.DataFrame:
    aliases = {theirs.upper(): ours for theirs, ours in mapping.aliases.items()}
    if not aliases:
        return rows
    return rows.with_columns(pl.col(f).str.to_uppercase().replace_strict(aliases, default=pl.col(f)) for f in fields)


def _per_one_base_unit(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """A pair that is named backwards has its names swapped. The vendor's number is never inverted."""
    base, quote = PAIR
    if mapping.direction == "base_per_quote":
        rows = rows.rename({base: quote, quote: base})
    if "unit" not in rows.columns:
        if mapping.unit == 1 and not mapping.units:
            return rows
        units = {currency.upper(): str(unit) for currency, unit in mapping.units.items()}
        unit = pl.col(base).str.to_uppercase().replace_strict(units, default=str(mapping.unit))
        rows = rows.with_columns(unit=unit)
    zeros = pl.col("unit").str.extract("^1(0*)$").str.len_bytes().cast(pl.Int64)
    fault = pl.format("the unit '{}' is not 1, 10, 100 and so on", pl.col("unit").fill_null(""))
    return rows.with_columns(shift=-zeros, fault=pl.coalesce("fault", pl.when(zeros.is_null()).then(fault)))
