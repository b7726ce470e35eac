"""Reads a table by its mapping. A user's own table is a mapping that names no columns."""

from datetime import UTC, datetime
from functools import partial

import polars as pl

from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.normalise import Extract
from brp.domain.datasets.pairs import is_minor_unit, split_pair
from brp.domain.datasets.times import with_times
from brp.domain.datasets.vocabulary import PAIR
from brp.domain.errors import Code, PlatformError
from brp.domain.reading.own_records import Reader
from brp.domain.sources.headings import WORKED_OUT, find_mapped_tables, mapped_rows, unread
from brp.domain.sources.mapping import ProviderMapping
from brp.domain.sources.source import Source
from brp.domain.sources.units import in_percent, per_one_base_unit

_LONG_AFTER = datetime(2200, 1, 1, tzinfo=UTC)


def mapped_source(name: str, provider_id: str, mapping: ProviderMapping, reader: Reader | None = None) -> Source:
    options = mapping.model_dump_json(exclude_defaults=True, exclude={"day_first", "decimal_mark", "epoch"})
    is_daily = mapping.cadence == "daily" and DATASETS[mapping.dataset].period != "quarter"
    return Source(
        name,
        provider_id,
        read=partial(_read, mapping, reader),
        url=mapping.url,
        spelling=mapping.spelling,
        options=options,
        share=mapping.share,
        may_be_monthly=is_daily and not mapping.daily_rates,
    )


def _read(mapping: ProviderMapping, reader: Reader | None, data: bytes) -> list[Extract]:
    dataset, tables = DATASETS[mapping.dataset], find_mapped_tables(mapping, data, reader)
    found = pl.concat((mapped_rows(mapping, table) for table in tables), how="diagonal")
    # In an export of the platform's own view, whatever was worked out is worked out afresh.
    rows = found.filter(
        pl.lit(True),
        *(
            ~pl.col(field).str.contains(pattern).fill_null(False)
            for field, pattern in WORKED_OUT.items()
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
        rows = per_one_base_unit(mapping, rows)
    rows = in_percent(mapping, rows)
    published_at, notes = _published_at(mapping, rows), tuple(unread(mapping, tables))
    return [Extract(dataset, mapping.rhythm, rows, skipped, published_at, tables[0].separator, notes)]


def _published_at(mapping: ProviderMapping, rows: pl.DataFrame) -> datetime | None:
    if "published_at" not in rows.columns:
        return None
    texts = rows.select(time_text="published_at").drop_nulls().unique()
    instants = with_times(texts, "instant", mapping.rhythm, mapping.spelling, _LONG_AFTER)["valid_at"]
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
