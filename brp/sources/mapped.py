"""Reads a table by its mapping. A user's own table is a mapping that names no columns."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import counted, listed
from brp.core.vocabulary import PAIR
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.fx_rules import is_minor_unit, split_pair
from brp.datasets.normalise import Extract, with_times
from brp.datasets.row_rules import MAY_SKIP
from brp.files.cells import as_iso, in_english
from brp.files.tables import NO_VALUE, PLACE, Reader, Table, label
from brp.sources import headings
from brp.sources.endpoint import Endpoint
from brp.sources.headings import (
    UNIT_MULT,
    WORKED_OUT,
    is_header,
    layouts,
    mentions_a_scale,
    refuse_unread_scales,
    unread,
)
from brp.sources.mapping import OwnTable, ProviderMapping
from brp.sources.pages import read_all_pages, read_page
from brp.sources.source import Source

_LONG_AFTER = datetime(2200, 1, 1, tzinfo=UTC)

_PLACES_TO_PERCENT = {None: 0, "percent": 0, "fraction": 2, "basis_points": -2}
_UNIT_WORDS = {"%|pct|percent(age)?": 0, "fraction|decimal": 2, "bps?|basispoints?": -2}
_A_YEAR = "pa|perannum|peryear"


def mapped_source(name: str, provider_id: str, mapping: ProviderMapping, reader: Reader | None = None) -> Source:
    apart = {"day_first", "decimal_mark", "epoch", *Endpoint.model_fields}
    is_daily = mapping.cadence == "daily" and DATASETS[mapping.dataset].period != "quarter"
    return Source(
        name,
        provider_id,
        read=partial(_read, mapping, reader),
        endpoint=mapping,
        spelling=mapping.spelling,
        options=mapping.model_dump_json(exclude_defaults=True, exclude=apart),
        share=mapping.share,
        may_be_monthly=is_daily and not mapping.daily_rates,
        cadence=mapping.rhythm,
        read_page=partial(read_page, mapping, reader),
    )


def _read(mapping: ProviderMapping, reader: Reader | None, data: bytes) -> list[Extract]:
    dataset, tables = DATASETS[mapping.dataset], read_all_pages(mapping, reader, data)
    if not tables:
        no_rows = pl.DataFrame(schema=dict.fromkeys(PLACE, pl.String))
        return [Extract(dataset, mapping.rhythm, no_rows, notes=("There are no records at the mapping's path.",))]
    selection = _selection(mapping, tables)
    found = selection.rows
    # In an export of the platform's own view, whatever was worked out is worked out afresh.
    rows = found.filter(
        pl.lit(True),
        *(
            ~pl.col(field).str.contains(pattern).fill_null(False)
            for field, pattern in WORKED_OUT.items()
            if field in found.columns
        ),
    )
    skipped = selection.skipped + found.height - rows.height
    rows = rows.with_columns(pl.lit(None, pl.String).alias(f) for f in dataset.fields if f not in rows.columns)
    rows = rows.with_columns(pl.lit(text).alias(field) for field, text in mapping.constants.items())
    rows = _with_dates_respelled(mapping, _with_extracts(mapping, rows), dataset.time_field)
    if "time" in rows.columns:
        rows = rows.with_columns(_with_time_of_day(dataset.time_field))
    rows = _with_aliases(mapping, rows, [*dataset.series, *dataset.other_fields])
    if "pair" in dataset.fields:
        rows = _with_aliases(mapping, split_pair(rows, mapping.pair_pattern), list(PAIR))
        rows = per_one_base_unit(mapping, rows)
    rows = in_percent(mapping, rows)
    rows = _with_skippable_marked(mapping, rows)
    published_at, notes = _published_at(mapping, rows), tuple(selection.notes)
    return [Extract(dataset, mapping.rhythm, rows, skipped, published_at, tables[0].separator, notes)]


@dataclass(frozen=True)
class Selection:
    rows: pl.DataFrame
    skipped: int
    notes: list[str]


def _selection(mapping: ProviderMapping, tables: list[Table]) -> Selection:
    """Take the rows of every table, each in the first layout that fits it."""
    ways = [next(way for way in layouts(mapping) if is_header(way, table.header)) for table in tables]
    parts = [part for way, table in zip(ways, tables, strict=True) if (part := select(way, table))]
    if not parts:
        table = max(tables, key=lambda table: table.body.height)
        tops = [next(filter(None, column), "") for column in zip(*table.above, table.header, strict=True)][1:]
        headings = listed(filter(None, tops if mapping.across_pattern else table.header))
        cause = f"no column stands for a {mapping.across} that the mapping knows; the file has {headings}"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check the file, and then `aliases` and `across_pattern`.")
    notes = [*unread(ways[0], tables), *(note for part in parts for note in part.notes)]
    rows = pl.concat((part.rows for part in parts), how="diagonal")
    return Selection(rows, sum(part.skipped for part in parts), list(dict.fromkeys(notes)))


def _with_extracts(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Cut each field in `extract` down to its pattern's first group. A cell that does not match stays as it is."""
    for field, pattern in mapping.extract.items():
        if field in rows.columns:
            matches = {cell: re.search(pattern, cell) for cell in rows[field].drop_nulls().unique()}
            parts = {cell: found[min(1, found.re.groups)] or None for cell, found in matches.items() if found}
            rows = rows.with_columns(pl.col(field).replace(parts)) if parts else rows
    return rows


def _with_dates_respelled(mapping: ProviderMapping, rows: pl.DataFrame, field: str) -> pl.DataFrame:
    """Rewrite the dates of a mapping's own `language` or `date_format`. One that does not fit is given a fault."""
    if mapping.language:
        rows = rows.with_columns(in_english(pl.col(field), mapping.language))
    if not mapping.date_format:
        return rows
    spellings = {text: as_iso(text, mapping.date_format) for text in rows[field].drop_nulls().unique()}
    iso = pl.col(field).replace_strict(spellings, default=None, return_dtype=pl.String)
    misfit = pl.when(iso.is_null()).then(pl.format("'{}' does not fit the mapping's date_format", field))
    return rows.with_columns(iso, fault=pl.coalesce("fault", misfit))


def _with_skippable_marked(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Mark what may be skipped. A vendor that lists every currency includes its own base, at a rate of 1."""
    marked = pl.col(MAY_SKIP) if MAY_SKIP in rows.columns else pl.lit(False)
    if mapping.dataset == FX_SPOT.name and (mapping.records or MAY_SKIP in rows.columns):
        base, quote = pl.col(PAIR[0]).str.to_uppercase(), pl.col(PAIR[1]).str.to_uppercase()
        marked |= (base == quote) & pl.col("mid_rate").str.contains(r"^1([.,]0*)?$")
    return rows.with_columns((marked | mapping.skip_unknown).alias(MAY_SKIP))


def _published_at(mapping: ProviderMapping, rows: pl.DataFrame) -> datetime | None:
    if "published_at" not in rows.columns:
        return None
    texts = rows.select(time_text="published_at").drop_nulls().unique()
    instants = with_times(
        texts, "instant", replace(mapping.rhythm, is_dated_by_close=False), mapping.spelling, _LONG_AFTER
    )["valid_at"]
    if instants.has_nulls():
        raise PlatformError(Code.FILE_DAMAGED, f"{mapping.published_at} is not a date or a time")
    return max(instants, default=None)


def _with_time_of_day(field: str) -> pl.Expr:
    time = pl.col("time").str.replace(r"^1899-12-3\d ", "")  # A workbook's bare time comes with Excel's day zero.
    return pl.concat_str(field, time, separator=" ", ignore_nulls=True).replace("", None)


def _with_aliases(mapping: ProviderMapping, rows: pl.DataFrame, fields: list[str]) -> pl.DataFrame:
    """Replace the vendor's names with ours, in any letter case. A new name would not turn pence into pounds."""
    aliases = {theirs.upper(): ours for theirs, ours in mapping.aliases.items()}
    if not aliases:
        return rows
    for field in fields:
        ours = pl.col(field).str.to_uppercase().replace_strict(aliases, default=pl.col(field))
        rows = rows.with_columns(pl.when(is_minor_unit(field) & (field in PAIR)).then(field).otherwise(ours))
    return rows


def select(mapping: ProviderMapping, table: Table) -> Selection | None:
    """Take a table's rows. Give None for a wide table in which no column is a series."""
    wanted, notes = _where(mapping, table)
    fields = headings.find_columns(mapping, table)
    taken = {*fields.values(), *map(table.find, mapping.where)}
    others = {index: cell for index, cell in enumerate(table.header) if cell and index not in taken}
    own = {index: cell for index, cell in others.items() if index not in table.around}
    series = headings.series_columns(mapping, table, own) if mapping.across else {}
    if mapping.across and not series:
        return None
    is_power_of_ten = "unit" in fields and label(table.header[fields["unit"]]) == UNIT_MULT
    if not (mapping.states_its_unit or is_power_of_ten):
        refuse_unread_scales(mapping.dataset, wanted, sorted(others.keys() - series.keys()))
    if series:
        rows = _melted(mapping, wanted, fields, series)
        odd = {table.header[index]: count for index in own if index not in series and (count := wanted.count([index]))}
        unused, note = sum(odd.values()), f"Skipped these columns: {listed(odd)}"
    else:
        rows = _with_values(mapping, wanted.select(fields), _is_series(mapping, table, fields))
        unused = wanted.body.height - rows.height
        note = f"Skipped {counted(unused, 'row')} with no value."
    if is_power_of_ten:
        rows = rows.with_columns(unit=pl.col("unit").replace({str(power): str(10**power) for power in range(10)}))
    _refuse_other_series(mapping, rows)
    skipped = table.body.height - wanted.body.height + unused
    return Selection(rows.with_columns(**_from_title(mapping, table)), skipped, [*notes, note] if unused else notes)


def _where(mapping: ProviderMapping, table: Table) -> tuple[Table, list[str]]:
    """Keep the rows that `where` wants. A row whose cells are out of line stays, so that it is rejected."""
    notes = []
    for heading, condition in mapping.where.items():
        if (index := table.find(heading)) is None:
            cause = f"`where` names {heading}, and the file's headings are {listed(filter(None, table.header))}"
            raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check the file, and then the mapping.")
        cell = pl.col(str(index)).fill_null("")
        values = condition["not"] if isinstance(condition, dict) else condition
        is_listed = cell.str.to_lowercase().is_in([value.strip().lower() for value in values])
        is_kept = (~is_listed if isinstance(condition, dict) else is_listed) | pl.col("fault").is_not_null()
        if len(left_out := table.body.filter(~is_kept).select(cell.replace("", "empty")).to_series()):
            notes.append(f"Skipped the rows whose {heading} is {listed(left_out.unique(maintain_order=True), 12)}")
        table = replace(table, body=table.body.filter(is_kept))
    return table, notes


def _is_series(mapping: ProviderMapping, table: Table, fields: dict[str, int]) -> bool:
    """Say whether the rows are the dates of whole series, as against a list in which each row names its own."""
    naming = {*DATASETS[mapping.dataset].series, "pair", "tenor_months"}
    return table.is_of_series or all(index in table.around for field, index in fields.items() if field in naming)


def _with_values(mapping: ProviderMapping, rows: pl.DataFrame, is_series: bool) -> pl.DataFrame:
    """Drop the rows that say that nothing was published. In a list, only the mapping's `no_value` says that."""
    marks = [*mapping.no_value, *(["", *NO_VALUE] if is_series else [])]
    values = [name for name in DATASETS[mapping.dataset].values if name in rows.columns and name != "pip_size"]
    if not (marks and values):
        return rows
    is_marked = {
        name: pl.col(name).fill_null("").str.to_lowercase().is_in([m.lower() for m in marks]) for name in values
    }
    rows = rows.filter(~pl.all_horizontal(is_marked.values()) | pl.col("fault").is_not_null())
    return rows.with_columns(pl.when(~marked).then(name) for name, marked in is_marked.items())


def _melted(
    mapping: ProviderMapping, table: Table, fields: dict[str, int], series: dict[int, dict[str, str]]
) -> pl.DataFrame:
    flagged = {
        index: named | {MAY_SKIP: "" if headings.is_ours(mapping, named) else "yes"} for index, named in series.items()
    }
    names = dict.fromkeys(name for named in flagged.values() for name in named)
    flagged = {index: named | {"column": table.header[index]} for index, named in flagged.items()}
    shared = {field: index for field, index in fields.items() if field not in names}
    rows = table.melt(shared, flagged, DATASETS[mapping.dataset].values[0])
    rows = rows.with_columns(pl.col(MAY_SKIP) != "", location=pl.format("{}, column {}", "location", "column"))
    return _with_values(mapping, rows.drop("column"), is_series=False)


def _refuse_other_series(mapping: ProviderMapping, rows: pl.DataFrame) -> None:
    """Refuse `--series` for a table that names its own, since it would relabel the rates of any other series."""
    named = mapping.constants.keys() if isinstance(mapping, OwnTable) else set[str]()
    rivals = {*named, *(("pair", *PAIR) if "pair" in named else ["pair"] if "base_currency" in named else [])}
    if own := rivals & set(rows.columns):
        cause = f"the file names its own {min(own)}, and --series names one too"
        raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Leave out --series.")


def _from_title(mapping: ProviderMapping, table: Table) -> dict[str, pl.Expr]:
    """Take the fields that `title_pattern` finds in the lines above the header."""
    if not mapping.title_pattern:
        return {}
    title = "\n".join(table.separator.join(row).strip(table.separator) for row in table.above)
    if not (found := re.search(mapping.title_pattern, title, re.IGNORECASE | re.MULTILINE)):
        cause = f"title_pattern finds nothing above the header, where the file has {listed(title.splitlines())}"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check the file, and then the mapping.")
    return {field: pl.lit(text, pl.String) for field, text in found.groupdict().items()}


def in_percent(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Take an interest rate's unit from its row or, if that has none, from the mapping's `rate_unit`."""
    stated = _PLACES_TO_PERCENT[mapping.rate_unit]
    if not (mapping.rate_unit and "unit" in rows.columns):
        return rows.with_columns(shift=stated) if stated else rows
    cell = _unit_cell(mapping)
    unit = cell.str.to_lowercase().str.replace_all("[^a-z0-9%]", "").str.replace(f"({_A_YEAR})$", "")
    places = pl.coalesce(
        pl.when(unit.fill_null("") == "").then(stated),
        *(pl.when(unit.str.contains(f"^({words})$")).then(n) for words, n in _UNIT_WORDS.items()),
    )
    rows = _with_fault(rows, places.is_null(), "the unit '{}' is not per cent, a fraction or basis points", cell)
    if stated and _has_not_named_unit_column(mapping):
        # Vendors do head fractions with "%", and this mapping's author has said what the numbers are.
        reason = f"the unit column says '{{}}', but the mapping's rate_unit is {mapping.rate_unit}"
        rows = _with_fault(rows, places != stated, reason, cell)
    return rows.with_columns(shift=places)


def per_one_base_unit(mapping: ProviderMapping, rows: pl.DataFrame) -> pl.DataFrame:
    """Swap the names of a pair that is named backwards, and scale its rate. The number is never inverted."""
    base, quote = PAIR
    if mapping.direction == "base_per_quote":
        rows = rows.rename({base: quote, quote: base})
    if "unit" not in rows.columns and mapping.unit == 1 and not mapping.units:
        return rows
    by_currency = {currency.upper(): str(unit) for currency, unit in mapping.units.items()}
    overall = str(mapping.unit) if "unit" in mapping.model_fields_set else None
    stated = pl.col(base).str.to_uppercase().replace_strict(by_currency, default=overall, return_dtype=pl.String)
    if "unit" not in rows.columns:
        return rows.with_columns(shift=-_zeros(stated.fill_null("1")))

    unit = pl.coalesce(_unit_cell(mapping), stated)
    may_be_empty = "unit" in mapping.extract or "unit" not in {*mapping.columns, *mapping.constants}
    if mapping.columns and may_be_empty:
        unit = unit.fill_null("1")
    rows = _with_fault(rows, _zeros(unit).is_null(), "the unit '{}' is not 1, 10, 100 and so on", unit.fill_null(""))
    conflict = "the unit column says '{}', but the mapping says {}"
    rows = _with_fault(rows, _zeros(unit) != _zeros(stated), conflict, unit, stated)
    return rows.with_columns(shift=-_zeros(unit))


def _has_not_named_unit_column(mapping: ProviderMapping) -> bool:
    return bool(mapping.columns) and "unit" not in mapping.named_fields


def _unit_cell(mapping: ProviderMapping) -> pl.Expr:
    """Give a row's unit. A vendor's column that merely has the usual heading counts only where it mentions a scale."""
    cell = pl.col("unit")
    return pl.when(mentions_a_scale(cell)).then(cell) if _has_not_named_unit_column(mapping) else cell


def _zeros(unit: pl.Expr) -> pl.Expr:
    """Count the zeros of a power of ten. `100.0` is a database's 100, but `1.000` may be one or a thousand."""
    return unit.str.extract(r"^1(0*)(?:\.0{1,2}|\.0{4,})?$").str.len_bytes().cast(pl.Int64)


def _with_fault(rows: pl.DataFrame, broken: pl.Expr, reason: str, *shown: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(fault=pl.coalesce("fault", pl.when(broken).then(pl.format(reason, *shown))))
