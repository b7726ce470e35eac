"""Finds what each column of a table is: a field, a series of its own, a unit, or something left unread."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.vocabulary import (
    ALIASES,
    BENCHMARKS,
    MINOR_UNIT,
    OVERNIGHT_RATES,
    PAIR,
    PLACE_FIELDS,
    canonical_tenor,
    currency_named,
    real_currencies,
)
from brp.datasets.catalogue import DATASETS, FX_SPOT, PROPERTY_INDICES
from brp.datasets.dataset import TIMES
from brp.datasets.fx_rules import PAIR_PATTERN
from brp.files.cells import LIKE_A_RATE
from brp.files.row_shapes import REMARKS
from brp.files.tables import Table, is_unit_heading, label, position_name
from brp.sources.mapping import ProviderMapping

WORKED_OUT = {"is_derived": "(?i)^(true|t|1)$", "quality_flag": "(?i)^carried"}
"""In an export of the platform's own view, a row that matches one of these was derived or carried forward."""
_VIEWS_OWN_COLUMNS = (*TIMES, "is_stale", "spot_rate", "provider_id", "source_version", "ingested_at")
_QUALIFIERS = ("unit", "pip_size", "tenor", *PLACE_FIELDS)
"""These fields change what a row's number means, so they are read even if a mapping names all that it needs."""

_DECORATION = r"\s*(\*+|\(%\)|%)$"
_NAME_AND_TENOR = r"^(?P<{}>.+?)(?:[ _-]*(?P<tenor>[0-9].*|(?<![A-Z])[OT]/?N)){}\Z"

NOT_AFTER = "not_after_"
"""With a number, this names the field for each of the headings in a mapping's `not_after`."""
UNIT_MULT = "unitmult"
"""Under this label, SDMX gives the power of ten of the base units that an exchange rate is for."""

_SCALE_WORD = (
    r"(?i:%|\bbps?\b|basis|pips?\b|cent|pence|pct|fraction|decimal|"
    r"gram|kilo|\bk?g\b|hundred|thousand|million|\bper\s*10)"
)
_POWER_OF_TEN = r"^(?:10*(?:[.,]0+)?|1(?:[, ]000)+|0[.,]0*10*)$"
_NUMBER = "^[0-9][0-9., ]*$"
_OUR_OWN_UNIT = {
    "forward": r"(?i)^pips?$",
    "index": r"(?i)index|=\s*10",
    **dict.fromkeys(["curve", "benchmark"], r"(?i)^(%|pct|per ?cent)"),
}


def find_columns(mapping: ProviderMapping, table: Table) -> dict[str, int]:
    """Give the index of each field's column."""
    found = {
        field: table.find(*headings) for field, headings in _headings(mapping).items() if field not in mapping.columns
    }
    for field, headings in mapping.headings.items():
        found[field] = next((index for index in map(table.find, headings) if index is not None), None)
    found |= {f"{NOT_AFTER}{number}": table.find(heading) for number, heading in enumerate(mapping.not_after)}
    found["published_at"] = table.find(*filter(None, [mapping.published_at]))
    return {field: index for field, index in found.items() if index is not None}


def unknown_headings(mapping: ProviderMapping, tables: list[Table]) -> list[str]:
    """Name the columns whose headings may be misspelt, or which the mapping's author may expect to be read."""
    if mapping.across:
        return []
    known = _labels(_headings(mapping)) | {"", label(mapping.published_at or ""), *map(label, _VIEWS_OWN_COLUMNS)}
    known |= set(map(label, [*mapping.where, *mapping.not_after]))
    own = (cell for table in tables for index, cell in enumerate(table.header) if index not in table.around)
    unknown = list(dict.fromkeys(cell for cell in own if label(cell) not in known))
    if mapping.is_complete:  # The mapping chose its columns, but its author may expect a usual heading to be read.
        unknown = [cell for cell in unknown if label(cell) in _labels(_usual_headings(mapping))]
    else:
        _refuse_unnamed_places(mapping, tables, unknown)
    return unknown


def _labels(headings: dict[str, tuple[str, ...]]) -> set[str]:
    return {label(heading) for spellings in headings.values() for heading in spellings}


def _refuse_unnamed_places(mapping: ProviderMapping, tables: list[Table], unknown: list[str]) -> None:
    """Refuse a table of property indices that names no place but has a column with an unknown heading.

    If that column held the place, a suburb's index would be taken for the whole country's.
    """
    headings, doubtful = _headings(mapping), [name for name in unknown if not re.search(REMARKS, label(name))]
    if mapping.dataset != PROPERTY_INDICES.name or not doubtful:
        return
    places = [headings[field] for field in PLACE_FIELDS[:2] if field in headings]
    if places and all(table.find(*place) is None for table in tables for place in places):
        cause = f"the column {doubtful[0]} may say which place an index is for"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Head it region, suburb or property_subtype, or remove it.")


def _headings(mapping: ProviderMapping) -> dict[str, tuple[str, ...]]:
    """Give the headings that each field may stand under: the mapping's own, and the usual ones for other fields."""
    headings = {field: tuple(named) for field, named in mapping.headings.items()}
    taken = _labels(headings)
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
        headings |= {
            "time": ("time",),
            "unit": ("unit", "units", "per", "nominal", "multiplier", "unit_mult", *quantity),
        }
    return headings


def _is_left_open(mapping: ProviderMapping, field: str) -> bool:
    """Say whether to look for a field under its usual headings."""
    named = mapping.named_fields
    if mapping.across and field in (mapping.across, *DATASETS[mapping.dataset].values):
        return field == "pip_size"
    if not mapping.columns:
        return True
    if field in named or (field == "tenor" and "tenor_months" in named):
        return False
    if "pair" in named and f"<{field}>" in mapping.pair_pattern:
        return False
    return field in _QUALIFIERS or not mapping.is_complete


def is_header(mapping: ProviderMapping, row: list[str]) -> bool:
    cells = as_mapped(mapping, row)
    if cells != without_ignored(mapping, row) and any(re.match(LIKE_A_RATE, cell) for cell in row):
        return False  # A position fits any row, and a header has no rate.
    labels = set(map(label, cells))
    present = {field for field, headings in _headings(mapping).items() if labels & set(map(label, headings))}
    absent = set(mapping.columns) - present
    if not (absent <= set(mapping.optional) and mapping.is_enough(present, absent)):
        return False
    if mapping.across and _has_only_positions(mapping):  # Only its series can show that a row is a wide table's header.
        known = _labels(_headings(mapping))
        found = (series_of(mapping, cell, []) for cell in cells if cell and label(cell) not in known)
        return any(fields and is_telling(mapping, fields) for fields in found)
    return not mapping.across or len(labels - {""}) > len(present)


def without_ignored(mapping: ProviderMapping, header: list[str]) -> list[str]:
    ignored = set(map(label, mapping.ignore))
    return ["" if label(cell) in ignored else cell for cell in header]


def as_mapped(mapping: ProviderMapping, header: list[str]) -> list[str]:
    """Blank the headings that the mapping ignores, and head each column that it names by position with that name."""
    wanted = _labels(_headings(mapping)) - set(map(label, header))
    names = ((position_name(index), cell) for index, cell in enumerate(without_ignored(mapping, header)))
    return [position if label(position) in wanted else cell for position, cell in names]


def _has_only_positions(mapping: ProviderMapping) -> bool:
    return all(re.fullmatch("column[0-9]+", label(names[0])) for names in mapping.headings.values())


def needs_no_header(mapping: ProviderMapping) -> bool:
    return mapping.is_complete and not mapping.across and _has_only_positions(mapping)


def describe_header(mapping: ProviderMapping) -> str:
    dataset = DATASETS[mapping.dataset]
    needed = [] if mapping.is_complete else [*dataset.needs[0], dataset.time_field]
    usual = [field for field in needed if _is_left_open(mapping, field) and field not in mapping.constants]
    named = [" or ".join(names) for field, names in mapping.headings.items() if field not in mapping.optional]
    return "the columns " + ", ".join(dict.fromkeys([*named, *usual]))


def layouts(mapping: ProviderMapping) -> list[ProviderMapping]:
    """List the ways in which a file may be laid out. A mapping with no `columns` takes the usual wide tables too."""
    if mapping.columns or mapping.across:
        return [mapping]
    dataset = DATASETS[mapping.dataset]
    ways: list[tuple[str, str | None]] = []
    if dataset.kind == "spot":
        ways = [("pair", None), ("quote_currency", None)]
    elif dataset.kind == "benchmark":
        ways = [("tenor", None), ("rate_name", _NAME_AND_TENOR.format("rate_name", "?"))]
    elif dataset.tenors:
        named_by = "pair" if dataset.is_of_pairs else dataset.series[0]
        ways = [("tenor", None), ("tenor", _NAME_AND_TENOR.format(named_by, ""))]
    wide = (mapping.model_copy(update={"across": field, "across_pattern": pattern}) for field, pattern in ways)
    return [mapping, *(each for each in wide if each.across not in mapping.constants)]


def series_of(mapping: ProviderMapping, heading: str, above: list[str]) -> dict[str, str] | None:
    """Give the fields that a column stands for, or None if it is not a series. `above` has the cells over it."""
    assert mapping.across
    if not (mapping.columns or mapping.aliases):
        heading = re.sub(_DECORATION, "", heading)
    fields = {mapping.across: heading}
    if mapping.across_pattern:
        text = "\n".join([*filter(None, above), heading])
        if not (found := re.search(mapping.across_pattern, text, re.IGNORECASE | re.MULTILINE)):
            return None
        named = {name: part and part.strip() for name, part in found.groupdict().items()}
        fields = named if named.keys() & {mapping.across, *PAIR} else fields | named
    naming = {field: text for field, text in fields.items() if text and field not in DATASETS[mapping.dataset].values}
    return fields if all(_could_be(mapping, field, text) for field, text in naming.items()) else None


def series_columns(mapping: ProviderMapping, table: Table, others: Mapping[int, str]) -> dict[int, dict[str, str]]:
    found = {index: series_of(mapping, cell, [row[index] for row in table.above]) for index, cell in others.items()}
    return {index: fields for index, fields in found.items() if fields}


def is_ours(mapping: ProviderMapping, fields: Mapping[str, str]) -> bool:
    """Say whether a column is plainly a series of the dataset, so that a fault in it is a reject and not a skip."""
    for field, text in fields.items():
        name = _aliased(mapping, text or "")
        if field == "rate_name" and re.sub(r"[\s-]+", "_", name.upper()) not in BENCHMARKS:
            return False
        codes = _currencies(mapping, name) if field == "pair" else [name] if field in PAIR else []
        codes = [code for code in codes if code.upper() not in real_currencies() and code.upper() not in ALIASES]
        if not all(re.match(MINOR_UNIT, code) or currency_named(code) for code in codes):
            return False
    return True


def is_telling(mapping: ProviderMapping, fields: Mapping[str, str]) -> bool:
    """Say whether a column shows that its row is the header of a wide table."""
    return (
        bool(fields.get("tenor")) or fields.get("rate_name", "").upper() in OVERNIGHT_RATES or is_ours(mapping, fields)
    )


def _could_be(mapping: ProviderMapping, field: str, heading: str) -> bool:
    name = _aliased(mapping, heading)
    if field in mapping.extract:
        return name != heading or bool(re.search(mapping.extract[field], heading))
    if field == "pair":
        return bool(_currencies(mapping, name))
    if field in PAIR:
        return bool(re.fullmatch("[A-Za-z]{3}", name) or currency_named(name))
    if field == "tenor":
        return canonical_tenor(name) is not None
    if field in ("tenor_months", DATASETS[mapping.dataset].time_field):
        return bool(re.search("[0-9]", name))
    return not re.fullmatch(f"({REMARKS})s?", label(name))


def _currencies(mapping: ProviderMapping, pair: str) -> list[str]:
    found = re.match(mapping.pair_pattern, pair) or re.match(PAIR_PATTERN, pair)
    return list(found.groupdict().values()) if found else []


def _aliased(mapping: ProviderMapping, name: str) -> str:
    return next((ours for theirs, ours in mapping.aliases.items() if theirs.upper() == name.upper()), name)


def mentions_a_scale(cell: pl.Expr) -> pl.Expr:
    """Tell `100`, `bps` and `GBp` from text that changes no number, such as `NZD` or FRED's `lin`."""
    return cell.str.contains(f"[0-9]|{_SCALE_WORD}|{MINOR_UNIT}")


def refuse_unread_scales(dataset: str, table: Table, unread: Iterable[int]) -> None:
    """Refuse a table in which one of the `unread` columns says that its numbers are not in our unit."""
    for index in unread:
        heading = table.header[index]
        is_doubtful = is_unit_heading(heading) or (dataset == FX_SPOT.name and _has_only_units(table.body[str(index)]))
        if is_doubtful and (scale := _other_scale(dataset, heading, table.body[str(index)])):
            raise PlatformError(
                Code.FILE_AMBIGUOUS,
                f"the column {heading} says '{scale}', and is not read as a unit of {dataset}",
                "Convert the numbers and remove the column, or name it as `unit` (docs/sources.md, Units). "
                "If the column is no unit, remove it, or list it under `ignore` in a mapping.",
            )


def _has_only_units(column: pl.Series) -> bool:
    """Recognise a column of units under a heading in any language: its cells are 1, 100 and other powers of ten."""
    return bool(column.str.contains("^10*$").all()) and {"1", "100"} <= set(column.unique())


def _other_scale(dataset: str, heading: str, column: pl.Series) -> str | None:
    """Find the first cell that names a scale other than ours."""
    cells = column.drop_nulls().unique(maintain_order=True)
    if label(heading) == UNIT_MULT:  # For anything but an exchange rate, it may multiply or divide.
        return next((cell for cell in cells if cell != "0"), None)
    if not cells.filter(cells.str.contains(_NUMBER)).str.contains(_POWER_OF_TEN).all():
        return None  # These are volumes or counts.
    scales = cells.filter(cells.str.contains(f"{_POWER_OF_TEN}|{_SCALE_WORD}|{MINOR_UNIT}"))
    scales = scales.filter(~scales.str.contains(r"^1([.,]0{1,2}|\.0+)?$"))
    if (kind := DATASETS[dataset].kind) in _OUR_OWN_UNIT:
        scales = scales.filter(~scales.str.contains(_OUR_OWN_UNIT[kind]))
    return next(iter(scales), None)
