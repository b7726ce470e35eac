"""Rows, as a table for people or as CSV or JSON for programs."""

import csv
import json
import math
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any, TextIO

import typer
from rich.cells import cell_len

from brp.core.secrets import masked_value, safe_to_print
from brp.core.text import Row, as_text, printable, without_controls


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the rows.")]


def note(text: str) -> None:
    """Print a remark on standard error, so that standard output holds only the rows."""
    print(safe_to_print(text), file=sys.stderr)


def print_rows(rows: Sequence[Row], columns: Sequence[str], style: Format, brief: Collection[str] = ()) -> None:
    """Print rows with their secrets masked. A table leaves out the columns that are not in `brief`, if it is given."""
    rows = masked_value(rows)
    if style is Format.JSON:
        print(json.dumps([_as_json(row) for row in rows], indent=2, default=as_text))
    elif style is Format.CSV:
        write_csv(rows, columns, sys.stdout)
    else:
        _print_table(rows, list(brief or columns))


def write_csv(rows: Sequence[Row], columns: Sequence[str], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows([map(_as_cell, columns), *([_as_cell(row[name]) for name in columns] for row in rows)])


def _as_json(value: object) -> object:
    if isinstance(value, dict):
        return {as_text(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return json.dumps(_as_json(value), default=as_text)
    return "" if value is None else as_text(value)


def _as_cell(value: object) -> str:
    """Write a CSV cell that neither a spreadsheet would run as a formula, nor a terminal as an escape code."""
    is_risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return without_controls(f"'{value}" if is_risky else _as_text(value))


def _print_table(rows: Sequence[Row], columns: list[str]) -> None:
    """Print rows in aligned columns. No cell is wrapped or cut, since a rate with digits missing is a wrong rate."""

    def as_shown(value: object) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
        return printable(_as_text(value))

    cells = [[printable(name) for name in columns], *([as_shown(row[name]) for name in columns] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    is_number = [any(type(row[name]) in (int, float, Decimal) for row in rows) for name in columns]
    cells.insert(1, ["-" * width for width in widths])
    for line in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(line, gaps, is_number, strict=True))
        print("  ".join(padded).rstrip())


class _PlainStream:
    """This wraps a stream, and spells out any control characters that are written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(without_controls(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def with_plain_stdout(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command's output plain. Wrapping each command, not the whole app, lets the help keep its colours."""

    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        with redirect_stdout(_PlainStream(sys.stdout)):
            command(*arguments, **options)

    return run


def group(summary: str, *commands: Callable[..., None]) -> typer.Typer:
    """Make a group of commands, each named as its function is."""
    made = typer.Typer(help=summary, no_args_is_help=True)
    for command in commands:
        made.command(command.__name__.rstrip("_"))(with_plain_stdout(command))
    return made
