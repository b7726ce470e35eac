"""Reads a list of places: Overture's Parquet, or a table with a column of names."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from brp.categorisation.categories import by_mcc, category_of, starter
from brp.categorisation.places import SCHEMA
from brp.categorisation.words import hint_of, trade_in, with_phrases, words_of
from brp.core.errors import Code, PlatformError
from brp.core.text import counted, listed
from brp.files import containers
from brp.files.tables import find_tables, label

MOST_PLACES = 5_000_000
_HEADINGS = {
    "name": ("name", "trading name", "business name", "merchant", "merchant name"),
    "locality": ("locality", "suburb", "town", "city"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    **{name: (name,) for name in ("category", "category_l1", "category_l2", "mcc")},
}
_COUNTRIES = ("NZ", "AU")
_LEAST_CONFIDENCE = 0.3
"""Overture gives the chance that each of its places exists."""


def read_places(paths: Sequence[Path]) -> tuple[pl.DataFrame, list[str]]:
    """Read some files as places with SCHEMA, and give notes on what was left out or not understood."""
    text = pl.concat((_parquet(path) if _is_parquet(path) else _table(path) for path in paths), how="diagonal")
    text = text.with_columns(pl.lit(None, pl.String).alias(name) for name in (*_HEADINGS, "fault") if name not in text)
    text = text.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    if text.height > MOST_PLACES:
        raise PlatformError(Code.FILE_TOO_LARGE, f"there are over {MOST_PLACES:,} places")
    kinds = text.select("category", "category_l1", "category_l2", "mcc").unique()
    kinds = kinds.with_columns(known=pl.Series([_category(*each) for each in kinds.rows()], dtype=pl.String))
    degrees = pl.col("latitude", "longitude").str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = text.join(kinds, on=kinds.columns[:-1], nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(degrees, has_degrees=pl.any_horizontal(pl.col("latitude", "longitude").is_not_null()))
    is_here = (pl.col("latitude").is_between(-56, -9) & (pl.col("longitude").abs().is_between(96, 180))).fill_null(
        False
    )
    faults = {
        "no name": pl.col("name").is_null(),
        "a cell too few or too many": pl.col("fault").is_not_null(),
        "coordinates that are swapped, or are outside both countries": pl.col("has_degrees") & ~is_here,
    }
    rows = rows.with_columns(fault=pl.coalesce(pl.when(is_so).then(pl.lit(fault)) for fault, is_so in faults.items()))
    counts = rows["fault"].drop_nulls().value_counts().sort("fault").rows()
    notes = [f"Left out {counted(count, 'row')} with {fault}." for fault, count in counts]
    rows = rows.filter(pl.col("fault").is_null())
    if rows.is_empty():
        raise PlatformError(
            Code.NO_GOOD_ROWS, "there is no place in New Zealand or Australia", " ".join([*notes, "Check the file."])
        )
    if (unknown := rows.filter(pl.col("known").is_null())).height:
        stated = unknown.select(
            kind=pl.coalesce(
                "category", pl.concat_str("category_l1", "category_l2", separator="/"), "category_l1", "mcc"
            )
        )["kind"].drop_nulls()
        which = f", for example {listed(stated.value_counts(sort=True)['kind'].head(3))}" if len(stated) else ""
        notes.append(f"{counted(unknown.height, 'place')} can give only a name, having no known category{which}.")
    return rows.with_columns(category="known").select(SCHEMA.names()), notes


def _category(kind: str | None, first: str | None, second: str | None, mcc: str | None) -> str | None:
    """Give the category that a row states, or else that of its MCC or of the words for its kind, as in hair_salon."""
    stated = category_of(first, second) or category_of(*(kind or "").split("/", 1))
    if found := stated or by_mcc().get((mcc or "").zfill(4), [None])[0]:
        return found
    words = words_of(kind or "")
    listed_as = (name for name, kinds in starter("place_kinds").items() if "_".join(words).lower() in kinds.split())
    return next(listed_as, None) or trade_in(with_phrases(words)) or (hint_of(words[-1]) if words else None)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".geoparquet")


def _table(path: Path) -> pl.DataFrame:
    names, data = set(map(label, _HEADINGS["name"])), containers.read_file(path)
    try:
        tables = find_tables(
            data, lambda row: not names.isdisjoint(map(label, row)), "the column name", is_of_rates=False
        )
    except PlatformError as error:
        raise PlatformError(
            error.code, error.cause, "Give Parquet, or a table that has a column headed name."
        ) from error
    parts = []
    for table in tables:
        found = {name: at for name, headings in _HEADINGS.items() if (at := table.find(*headings)) is not None}
        parts.append(table.body.select("fault", **{name: pl.col(str(at)) for name, at in found.items()}))
    return pl.concat(parts, how="diagonal")


def _parquet(path: Path) -> pl.DataFrame:
    """Read Parquet a part at a time, since Overture's has the whole world. Flat columns are read as a table's are."""
    try:
        rows = pl.scan_parquet(path.expanduser().absolute(), glob=False)
        columns = {label(name): name for name in rows.collect_schema()}
        if "names" in columns:
            rows = _overture(rows)
        else:
            found = {
                name: next(filter(None, map(columns.get, map(label, its))), None) for name, its in _HEADINGS.items()
            }
            rows = rows.select(**{name: column for name, column in found.items() if column})
        return rows.cast(pl.String).head(MOST_PLACES + 1).collect(engine="streaming")
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = f"{containers.origin(path)} is not a list of places in Parquet: {str(error).partition(chr(10))[0]}"
        raise PlatformError(Code.FILE_UNRECOGNISED, cause, "Check that it is whole.") from error


def _overture(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Take the places of our two countries that are likely to exist. Newer files have a `taxonomy`."""
    has = rows.collect_schema().names()
    address = pl.col("addresses").list.first().struct if "addresses" in has else None
    kinds = [pl.col(name).struct["primary"] for name in ("categories", "taxonomy") if name in has]
    if address:
        rows = rows.filter(address["country"].is_in(_COUNTRIES).fill_null(True))
    if "confidence" in has:
        rows = rows.filter(pl.col("confidence").fill_null(1) >= _LEAST_CONFIDENCE)
    if "operating_status" in has:
        rows = rows.filter(pl.col("operating_status").ne_missing("permanently_closed"))
    box = pl.col("bbox").struct if "bbox" in has else None
    return rows.select(
        name=pl.col("names").struct["primary"],
        category=pl.coalesce(*kinds, *{"basic_category"}.intersection(has), pl.lit(None, pl.String)),
        locality=address["locality"] if address else None,
        latitude=(box["ymin"] + box["ymax"]) / 2 if box else None,
        longitude=(box["xmin"] + box["xmax"]) / 2 if box else None,
    )
