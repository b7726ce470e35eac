"""Writes files for other tools, each whole or not at all: tables, and Open Source Risk Engine's market data.

Open Source Risk Engine's interest rates are fractions, where the platform's are per cent.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from functools import cache
from io import BytesIO
from pathlib import Path
from secrets import token_hex

import polars as pl

from brp.answers import curves, fx, periods
from brp.answers.inquiry import Inquiry, dated_rows, table_query
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.secrets import masked
from brp.core.text import Row, as_text, without_controls
from brp.core.vocabulary import HOME_CURRENCIES, PIP_SIZES
from brp.datasets.catalogue import FX_FORWARD, OIS_CURVE, SWAP_CURVE

_MOST_SHEET_ROWS = 1_048_575
_MOST_SHEET_DIGITS = 15
_DATE_STYLES: dict[object, str] = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
_MILLISECONDS_A_DAY, _SHEET_DAY_OF_1970 = 86_400_000, 25_569
_FORMULA = r"^\s*[=+@-]"

_CURRENCIES = {"NZ": "NZD", "AU": "AUD"}
_DAYS_TO_START = {"NZ": "2D", "AU": "1D"}
_QUARTERLY_UP_TO_MONTHS = 36
_INDICES = {"BKBM": "NZD", "BBSW": "AUD", "AONIA": "AUD", "NZONIA": "NZD", "SOFR": "USD", "SONIA": "GBP"}
"""These benchmarks are indices that trades fix against. A cash rate target and indicative bills are not."""


def require_table_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UsageError(f"{path.name} does not end in {', '.join(_WRITERS)}", "The ending chooses the format.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    texts = [name for name, kind in frame.schema.items() if kind == pl.String]
    changes = {name: {text: masked(text) for text in frame[name].drop_nulls().unique()} for name in texts}
    safe = frame.with_columns(pl.col(name).replace(found) for name, found in changes.items() if found)
    _write(path, lambda part: _WRITERS[path.suffix.lower()](safe, part))


def write_bytes(data: bytes, path: Path) -> None:
    _write(path, lambda part: part.write_bytes(data))


def _write(path: Path, write: Callable[[Path], object]) -> None:
    part = path.expanduser().absolute().parent / f".{token_hex(4)}.part"
    try:
        part.touch()
        write(part)
        part.replace(path.expanduser())
    except OSError as error:
        raise PlatformError(Code.FILE_UNREADABLE, f"{path} cannot be written ({error.strerror or error})") from error
    finally:
        if part.is_file():
            part.unlink()


def _csv(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame.with_columns(pl.col(pl.String).str.replace(f"({_FORMULA})", "'$1")).write_csv(
        path, datetime_format="%Y-%m-%dT%H:%M:%S%.f%:z"
    )


def as_workbook(frame: pl.DataFrame) -> bytes:
    """Make a workbook of one sheet, a row at a time. Times are in UTC, and text is never a formula."""
    from xlsxwriter import Workbook  # Slow to import.

    if frame.height > _MOST_SHEET_ROWS:
        cause = f"{frame.height:,} rows do not fit in a sheet, which takes {_MOST_SHEET_ROWS:,}"
        raise PlatformError(Code.FILE_TOO_LARGE, cause, "Narrow it with --from and --to, or write CSV or Parquet.")
    headings = [f"{name}_utc" if kind == pl.Datetime else name for name, kind in frame.schema.items()]
    written = BytesIO()
    with _rows_kept_on_disk(), Workbook(written, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet("Rates")
        sheet.freeze_panes(1, 0)
        writers = {str: sheet.write_string, bool: sheet.write_boolean, float: sheet.write_number}
        styles = [_DATE_STYLES.get(kind.base_type()) for kind in frame.dtypes]
        formats = [style and book.add_format({"num_format": style}) for style in styles]
        for column, heading in enumerate(headings):
            sheet.set_column(column, column, max(len(heading), len(styles[column] or "")) + 2)
            sheet.write_string(0, column, heading)
        rows = (cells for part in frame.iter_slices() for cells in zip(*map(_cells, part), strict=True))
        for row, cells in enumerate(rows, 1):
            for column, cell in enumerate(cells):
                if cell is not None:
                    writers[type(cell)](row, column, cell, formats[column])
    return written.getvalue()


@contextmanager
def _rows_kept_on_disk() -> Iterator[None]:
    """Name a failure of the temporary file in which a workbook's rows wait."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except (FileCreateError, OSError) as error:
        cause = f"the workbook's temporary file cannot be written ({error})"
        raise PlatformError(Code.FILE_UNREADABLE, cause, "Free some space, or set TMPDIR.") from error


def _cells(column: pl.Series) -> list[str | bool | float | None]:
    """Give a column as a sheet holds it. A date is a count of days, and a number that a sheet would round is text."""
    if column.dtype.base_type() in _DATE_STYLES:
        return (column.dt.epoch("ms") / _MILLISECONDS_A_DAY + _SHEET_DAY_OF_1970).to_list()
    if column.dtype.is_numeric():
        digits = column.cast(pl.String).str.replace_all("[-.]", "").str.strip_chars("0").str.len_bytes()
        cells = column.cast(pl.Float64).to_list()
        for at in (digits > _MOST_SHEET_DIGITS).arg_true() if not column.dtype.is_float() else ():
            cells[at] = as_text(column[at])
        return cells
    if column.dtype == pl.Boolean:
        return column.to_list()
    as_cell = cache(lambda value: None if value is None else without_controls(as_text(value)))
    return [as_cell(value if isinstance(value, Hashable) else str(value)) for value in column.to_list()]


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": _csv,
    ".parquet": pl.DataFrame.write_parquet,
    ".xlsx": lambda frame, path: path.write_bytes(as_workbook(frame)),
}


def market_data(inquiry: Inquiry, on: date) -> Iterator[str]:
    """Yield a line for each quote that stands on a date: spot, forwards, deposits, swaps and OIS."""
    forwards = dated_rows(inquiry, FX_FORWARD, on)[1]
    for key, value in [*_spots(inquiry, on, forwards), *_forwards(forwards), *_swaps(inquiry, on), *_ois(inquiry, on)]:
        yield f"{on} {key} {as_text(value)}"


def fixings(inquiry: Inquiry, first: date | None, last: date | None) -> Iterator[str]:
    """Yield a line for each published fixing of a benchmark, and for each daily rate of NZD and AUD."""
    sql, values = table_query("benchmark_rates", first, last)
    for row in inquiry.session.rows(sql, **values):
        if row["rate_name"] in _INDICES and row["quality_flag"] == "PUBLISHED":
            index = f"{_INDICES[row['rate_name']]}-{row['rate_name']}" + f"-{row['tenor']}" * (row["tenor"] != "ON")
            yield f"{row['rate_date']} {index} {as_text(_fraction(row['rate']))}"
    sql, values = periods.daily_query(inquiry, None, first, last, None)
    for row in filter(_is_from_home, inquiry.session.rows(sql, **values)):
        source = re.sub("[^A-Z0-9]", "", row["provider_id"].upper()) or "GENERIC"
        index = f"FX-{source}-{row['base_currency']}-{row['quote_currency']}"
        yield f"{row['rate_date']} {index} {as_text(row['mid_rate'])}"


def _is_from_home(row: Row) -> bool:
    """Keep one direction of each pair, since ORE would drop the other as a duplicate."""
    return row["base_currency"] in HOME_CURRENCIES and (row["base_currency"], row["quote_currency"]) != ("NZD", "AUD")


def _spots(inquiry: Inquiry, on: date, forwards: list[Row]) -> Iterator[tuple[str, Decimal]]:
    """Give one spot for each pair. A pair that has forward points gets the spot that they were quoted over."""
    spots = [(row, row["mid_rate"]) for row in fx.all_rates(inquiry, on) if _is_from_home(row)]
    spots += [(row, row["spot_rate"]) for row in forwards if row["spot_rate"]]
    pairs = (((row["base_currency"], row["quote_currency"]), rate) for row, rate in spots)
    yield from {frozenset(pair): (f"FX/RATE/{'/'.join(pair)}", rate) for pair, rate in pairs}.values()


def _forwards(forwards: list[Row]) -> Iterator[tuple[str, Decimal]]:
    """Give points where the pip is the usual one, which ORE's conventions will assume, and otherwise outrights."""
    for row in forwards:
        key = f"{row['base_currency']}/{row['quote_currency']}/{row['tenor']}"
        if row["pip_size"] == Decimal(PIP_SIZES.get(row["quote_currency"], 0)):
            yield f"FXFWD/RATE/{key}", row["forward_points"]
        elif row["outright_rate"]:
            yield f"FXFWD/PRICE/{key}", row["outright_rate"]


def _swaps(inquiry: Inquiry, on: date) -> Iterator[tuple[str, Decimal]]:
    countries = {row["jurisdiction"] for row in dated_rows(inquiry, SWAP_CURVE, on)[1]}
    for country in sorted(countries & _CURRENCIES.keys()):
        for point in curves.points(inquiry, SWAP_CURVE, country, on):
            floating = "6M" if country == "AU" and point.tenor_months > _QUARTERLY_UP_TO_MONTHS else "3M"
            swap = f"IR_SWAP/RATE/{_CURRENCIES[country]}/{_DAYS_TO_START[country]}/{floating}"
            key = swap if point.source == "swap" else f"MM/RATE/{_CURRENCIES[country]}/0D"
            yield f"{key}/{point.tenor}", _fraction(point.rate)


def _ois(inquiry: Inquiry, on: date) -> Iterator[tuple[str, Decimal]]:
    for row in dated_rows(inquiry, OIS_CURVE, on)[1]:
        if named := re.fullmatch("([A-Z]{3})_OIS", row["curve_name"]):
            yield f"IR_SWAP/RATE/{named[1]}/0D/1D/{row['tenor']}", _fraction(row["rate"])


def _fraction(per_cent: Decimal) -> Decimal:
    return per_cent.scaleb(-2)
