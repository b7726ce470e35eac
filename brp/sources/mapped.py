"""Reads a table by its mapping. A user's own table is a mapping that names no columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import polars as pl

from brp.core.errors import Code, PlatformError
from brp.core.text import counted, listed
from brp.core.vocabulary import PAIR
from brp.datasets.catalogue import DATASETS, FX_SPOT
from brp.datasets.fx_rules import PAIR_PATTERN, is_minor_unit, split_pair
from brp.datasets.normalise import Extract, with_times
from brp.datasets.row_kinds import longer_than_a_day, refuse_other_datasets
from brp.datasets.row_rules import MAY_SKIP
from brp.files.cells import as_iso, in_english
from brp.files.containers import split_replies
from brp.files.tables import NO_VALUE, PLACE, Reader, Table, label
from brp.sources import headings
from brp.sources.endpoint import CURRENCY, Endpoint
from brp.sources.headings import (
    NOT_AFTER,
    UNIT_MULT,
    WORKED_OUT,
    is_header,
    layouts,
    refuse_unread_scales,
    unknown_headings,
)
from brp.sources.mapping import DATE_PARTS, OwnTable, ProviderMapping
from brp.sources.pages import read_all_pages, read_page
from brp.sources.source import Source
from brp.sources.units import in_percent, per_one_base_unit

_LONGEST_STEP_IN_A_MONTH = 20
_LONG_AFTER = datetime(2200, 1, 1, tzinfo=UTC)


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
    """Read a file, or the replies for several currencies, as one extract."""
    replies = split_replies(data)
    if "" in replies:
        if CURRENCY in str(mapping.constants):
            cause = f"the mapping takes {CURRENCY} from its request, and a saved reply does not say which it was"
            raise PlatformError(Code.FILE_AMBIGUOUS, cause, "Download it: leave out the file.")
        return [_read_reply(mapping, reader, data)]
    found = {currency: _read_reply_for(currency, mapping, reader, reply) for currency, reply in replies.items()}
    extracts = [each for each in found.values() if each.rows.height] or list(found.values())
    empty = [currency for currency, each in found.items() if each.rows.is_empty()]
    notes = [
        *(note for each in extracts for note in each.notes),
        *[f"There were no rates for {listed(empty)}."] * bool(empty),
    ]
    return [
        replace(
            extracts[0],
            rows=pl.concat((each.rows for each in extracts), how="diagonal_relaxed"),
            skipped=sum(each.skipped for each in found.values()),
            notes=tuple(dict.fromkeys(notes)),
            not_daily=next(filter(None, (each.not_daily for each in extracts)), None),
        )
    ]


def _read_reply_for(currency: str, mapping: ProviderMapping, reader: Reader | None, data: bytes) -> Extract:
    constants = {field: text.replace(CURRENCY, currency) for field, text in mapping.constants.items()}
    extract = _read_reply(mapping.model_copy(update={"constants": constants}), reader, data, may_be_empty=True)
    return replace(extract, rows=extract.rows.with_columns(location=pl.lit(f"{currency}, ") + pl.col("location")))


def _read_reply(mapping: ProviderMapping, reader: Reader | None, data: bytes, may_be_empty: bool = False) -> Extract:
    dataset = DATASETS[mapping.dataset]
    tables = [] if may_be_empty and not data else read_all_pages(mapping, reader, data)
    if not tables:
        no_rows = pl.DataFrame(schema=dict.fromkeys(PLACE, pl.String))
        return Extract(dataset, mapping.rhythm, no_rows, notes=("There are no records at the mapping's path.",))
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
    rows = _with_extracts(mapping, rows)
    if "day" in rows.columns:
        rows = rows.with_columns(pl.concat_str(DATE_PARTS, separator="-").alias(dataset.time_field))
    rows = _with_dates_respelled(mapping, rows, dataset.time_field)
    if "time" in rows.columns:
        rows = rows.with_columns(_with_time_of_day(dataset.time_field))
    rows = _with_earliest_dates(mapping, rows, dataset.time_field)
    rows = _with_aliases(mapping, rows, [*dataset.series, *dataset.other_fields])
    if "pair" in dataset.fields:
        rows = _with_aliases(mapping, split_pair(rows, mapping.pair_pattern), list(PAIR))
        rows = per_one_base_unit(mapping, rows)
    rows = in_percent(mapping, rows)
    rows = _with_skippable_marked(mapping, rows)
    published_at, notes = _published_at(mapping, rows), tuple(selection.notes)
    return Extract(
        dataset, mapping.rhythm, rows, skipped, published_at, tables[0].separator, notes, selection.not_daily
    )


@dataclass(frozen=True)
class Selection:
    rows: pl.DataFrame
    skipped: int
    notes: list[str]
    read: Collection[int] = ()
    """These columns of its table were read, or are named in its notes."""
    not_daily: str | None = None


def _selection(mapping: ProviderMapping, tables: list[Table]) -> Selection:
    """Take the rows of every table, each in the first layout that fits it."""
    ways = [next(way for way in layouts(mapping) if is_header(way, table.header)) for table in tables]
    selected = [select(way, table) for way, table in zip(ways, tables, strict=True)]
    parts = list(filter(None, selected))
    if not parts:
        table = max(tables, key=lambda table: table.body.height)
        tops = [next(filter(None, column), "") for column in zip(*table.above, table.header, strict=True)][1:]
        headings = listed(filter(None, tops if mapping.across_pattern else table.header))
        cause = f"no column stands for a {mapping.across} that the mapping knows; the file has {headings}"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check the file, and then `aliases` and `across_pattern`.")
    unknown = unknown_headings(ways[0], tables)
    notes = [f"Did not read these columns: {', '.join(unknown)}"] if unknown else []
    for table, part in zip(tables, selected, strict=True):
        named = [index for index, cell in enumerate(table.header) if cell in unknown]
        notes += [*table.unread([*named, *(part.read if part else ())]), *(part.notes if part else ())]
    rows = pl.concat((part.rows for part in parts), how="diagonal")
    not_daily = next(filter(None, (part.not_daily for part in parts)), None)
    return Selection(rows, sum(part.skipped for part in parts), list(dict.fromkeys(notes)), not_daily=not_daily)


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


def _with_earliest_dates(mapping: ProviderMapping, rows: pl.DataFrame, field: str) -> pl.DataFrame:
    """Date each row by a column of `not_after` where that is of an earlier day, since no rate is newer than it says."""
    for other in (name for name in rows.columns if name.startswith(NOT_AFTER)):
        own, others = (_times(mapping, rows[name])["rate_date"] for name in (field, other))
        rows = rows.with_columns(pl.when(others < own).then(other).otherwise(field).alias(field))
    return rows


def _times(mapping: ProviderMapping, texts: pl.Series) -> pl.DataFrame:
    cadence = replace(mapping.rhythm, is_dated_by_close=False)
    return with_times(texts.to_frame("time_text"), "instant", cadence, mapping.spelling, _LONG_AFTER)


def _published_at(mapping: ProviderMapping, rows: pl.DataFrame) -> datetime | None:
    if "published_at" not in rows.columns:
        return None
    instants = _times(mapping, rows["published_at"].drop_nulls().unique())["valid_at"]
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
        fitting = {
            theirs: ours for theirs, ours in aliases.items() if field not in PAIR or not re.match(PAIR_PATTERN, ours)
        }
        ours = pl.col(field).str.to_uppercase().replace_strict(fitting, default=pl.col(field), return_dtype=pl.String)
        rows = rows.with_columns(pl.when(is_minor_unit(field) & (field in PAIR)).then(field).otherwise(ours))
    return rows


def select(mapping: ProviderMapping, table: Table) -> Selection | None:
    """Take a table's rows. Give None for a wide table in which no column is a series."""
    fields = headings.find_columns(mapping, table)
    table = _filled_down(table, fields, (*DATE_PARTS[:2], *mapping.fill_down))
    wanted, notes = _where(mapping, table)
    taken = {index for index in (*fields.values(), *map(table.find, mapping.where)) if index is not None}
    refuse_other_datasets(DATASETS[mapping.dataset], wanted)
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
    rows, read = rows.with_columns(**_from_title(mapping, table)), {*taken, *(own if series else ())}
    return Selection(rows, skipped, [*notes, note] if unused else notes, read, longer_than_a_day(wanted))


def _filled_down(table: Table, fields: dict[str, int], names: Collection[str]) -> Table:
    """Fill some fields' blank cells from above. A month or a year is not carried past its end."""
    body = table.body
    if fields.keys() >= set(DATE_PARTS):
        year, month, day = (pl.col(str(fields[part])) for part in DATE_PARTS)
        new_month = month.is_null() & (day.cast(pl.Int64, strict=False).diff().abs() > _LONGEST_STEP_IN_A_MONTH)
        ends = month.forward_fill().str.to_lowercase().str.extract("^(dec|12$|jan|0?1$)").str.contains("dec|12")
        new_year = year.is_null() & (ends != ends.shift())
        body = body.with_columns(new_month=new_month.fill_null(False), new_year=new_year.fill_null(False))
        has_turned = [
            pl.col(name).cum_max().over(part.is_not_null().cum_sum())
            for name, part in (("new_month", month), ("new_year", year))
        ]
        reason = pl.when(pl.any_horizontal(has_turned)).then(
            pl.lit("the month or the year is blank, and the one above no longer fits")
        )
        body = body.with_columns(fault=pl.coalesce("fault", reason))
    return replace(
        table, body=body.with_columns(pl.col({str(fields[name]) for name in names if name in fields}).forward_fill())
    )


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
    numbers = [float(mark) for mark in marks if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", mark)]

    def marked(cell: pl.Expr) -> pl.Expr:
        is_number = (
            cell.str.replace(",", ".").cast(pl.Float64, strict=False).is_in(numbers) if numbers else pl.lit(False)
        )
        return cell.fill_null("").str.to_lowercase().is_in([mark.lower() for mark in marks]) | is_number.fill_null(
            False
        )

    is_marked = {name: marked(pl.col(name)) for name in values}
    rows = rows.filter(~pl.all_horizontal(is_marked.values()) | pl.col("fault").is_not_null())
    return rows.with_columns(pl.when(~has_mark).then(name) for name, has_mark in is_marked.items())


def _melted(
    mapping: ProviderMapping, table: Table, fields: dict[str, int], series: dict[int, dict[str, str]]
) -> pl.DataFrame:
    """Give a row for each series and date. A group of `across_pattern` that is named for a value marks its column."""
    values, sets = DATASETS[mapping.dataset].values, list[tuple[dict[str, str], dict[str, int]]]()
    for index, named in series.items():
        value = next((name for name in values if named.get(name)), values[0])
        identity = {field: text for field, text in named.items() if field not in values}
        if not (same := next((each for each in sets if each[0] == identity and value not in each[1]), None)):
            sets.append(same := (identity, {}))
        same[1][value] = index
    for identity, columns in sets:
        identity |= {MAY_SKIP: "" if headings.is_ours(mapping, identity) else "yes"}
        identity |= {"column": " and ".join(table.header[index] for index in columns.values())}
    shared = {field: index for field, index in fields.items() if not any(field in named for named in series.values())}
    rows = table.melt_sets(shared, sets)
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
