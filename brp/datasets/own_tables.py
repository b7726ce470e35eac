"""Says what must hold of a table of the bank's own, which the monitor checks or a write-back delivers."""

import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from brp.core.errors import Code, PlatformError
from brp.core.text import decode
from brp.core.validation import describe, table_name
from brp.files.containers import read_file

Column = Annotated[str, Field(pattern="^[A-Za-z_][A-Za-z0-9_]*$"), AfterValidator(str.lower)]


class Bounds(BaseModel, extra="forbid"):
    min: Decimal | None = None
    max: Decimal | None = None


class Checks(BaseModel):
    """These checks say what must hold of a table. docs/quality.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    not_null: list[Column] = []
    unique: list[Column] = []
    ranges: dict[Column, Bounds] = {}
    formats: dict[Column, re.Pattern[str]] = {}
    fresh_within_hours: dict[Column, Annotated[int, Field(gt=0)]] = {}
    series: list[Column] | None = None

    @property
    def columns(self) -> list[str]:
        checked = {*self.not_null, *self.unique, *self.ranges, *self.formats, *self.fresh_within_hours}
        return sorted(checked | {*(self.series or ())})

    def series_of(self, time_column: str) -> list[str]:
        """Name the columns that tell apart the series that must each be fresh in a column."""
        if self.series is not None:
            return self.series
        return [name for name in self.unique if name != time_column] if time_column in self.unique else []


class MonitoredTable(Checks):
    table: Annotated[str, AfterValidator(table_name)]

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.columns:
            raise ValueError("names no column to check")
        return self


def read_tables(toml: str, taken: set[str]) -> dict[str, MonitoredTable]:
    tables, name = {}, ""
    try:
        for name, entry in tomllib.loads(toml, parse_float=Decimal).items():
            if name.lower() in taken or not re.fullmatch(r"\w+", name):
                raise ValueError("needs a name of letters, digits and underscores that no other dataset has")
            tables[name.lower()] = MonitoredTable.model_validate(entry)
    except ValueError as error:
        cause = f"BRP_MONITORED_TABLES: {f'[{name}] ' if name else ''}{describe(error)}"
        raise PlatformError(Code.SETTING_INVALID, cause, "Correct that file.") from None
    return tables


def monitored_tables(path: Path | None, taken: set[str]) -> dict[str, MonitoredTable]:
    return read_tables(decode(read_file(path)), taken) if path else {}
