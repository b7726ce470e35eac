"""What a person asks to load. `brp ingest`, the flows' command lines and Prefect's form all derive from this."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from brp.core.errors import UsageError
from brp.core.validation import describe
from brp.datasets.catalogue import DATASETS

TABLE_OPTIONS = ("dataset", "provider", "series", "timezone", "calendar")
"""These options are for a user's own table. Any other source knows them already."""


class LoadRequest(BaseModel):
    """A source to load, and how to read it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str = Field(description="ecb, rba, rba-f1, rba-f2, rbnz, rbnz-b2, bis, ore, table, or a mapped provider.")
    files: list[Path] = Field(default=[], description="Files to load. With none, the source is downloaded.")
    dataset: str | None = Field(default=None, description=f"For table: what it holds. {', '.join(DATASETS)}.")
    provider: str | None = Field(default=None, description="For table: whose rates they are.")
    series: str | None = Field(
        default=None, description="For table: the pair, country, curve or benchmark, if no column names it."
    )
    timezone: str | None = Field(
        default=None, description="For table: the zone of times that name none, such as Pacific/Auckland."
    )
    calendar: str | None = Field(
        default=None, description="For table: whose holidays it keeps: nz, sydney, target, or a country such as us."
    )
    day_first: bool | None = Field(default=None, description="Whether 01/02/2026 is in February.")
    decimal_mark: Literal["point", "comma"] | None = Field(default=None, description="The mark before the decimals.")
    daily_rates: bool = Field(default=False, description="Each rate is that day's, though they look weekly or monthly.")
    from_date: date | None = Field(default=None, description="Backfill from this date, as YYYY-MM-DD.")
    to_date: date | None = Field(default=None, description="Backfill up to this date. By default, today.")
    refetch: bool = Field(default=False, description="Fetch again the dates or objects that are already loaded.")
    reason: str | None = Field(default=None, description="Why it is being loaded, for the record.")

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, given: object) -> object:
        """Drop the spaces around each value, and the fields that a form has left empty."""
        if not isinstance(given, dict):
            return given
        trimmed = {name: _trimmed(value) for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value not in ("", None) or name == "source"}

    @field_validator("from_date", "to_date", mode="before")
    @classmethod
    def _read_date(cls, value: object) -> object:
        try:
            return date.fromisoformat(value.strip()) if isinstance(value, str) else value
        except ValueError:
            raise ValueError(f"{value} is not a date written as YYYY-MM-DD") from None


def _trimmed(value: object) -> object:
    if isinstance(value, list):
        return [each for each in map(_trimmed, value) if each != ""]
    return value.strip() if isinstance(value, str) else value


def in_a_form_s_words(text: str) -> str:
    """Reword a message about a load's options for someone who filled in a form, and typed no command."""
    fields = {flag: f"`{option.name}`" for option in LOAD_OPTIONS for flag in option.flags[:1]}
    text = re.sub(r"See --help\.|For example: brp .*", "Correct the form, and run it again.", text)
    text = text.replace("Add --day-first or --month-first", "Switch `day_first` on or off")
    text = re.sub(r"--[a-z-]+", lambda flag: fields.get(flag[0], flag[0]), text)
    return text.replace("Add `", "Set `")


def flag_of(name: str) -> str:
    return f"--{name.removesuffix('_date').replace('_', '-')}"


def read_request(**fields: Any) -> LoadRequest:
    """Build a request from a command line's arguments."""
    try:
        return LoadRequest(**fields)
    except ValueError as error:
        raise UsageError(describe(error, flag_of)) from error


@dataclass(frozen=True)
class LoadOption:
    """An option is one field of a LoadRequest, as a command line offers it."""

    name: str
    annotation: Any
    default: object
    help: str

    @property
    def flags(self) -> list[str]:
        """Give the option's flag and, for a switch that has one, the flag of its opposite."""
        return [flag_of(self.name), *(["--month-first"] if self.name == "day_first" else [])]

    @property
    def is_switch(self) -> bool:
        return bool in (self.annotation, *get_args(self.annotation))

    @property
    def choices(self) -> tuple[str, ...] | None:
        return next((get_args(each) for each in get_args(self.annotation) if get_origin(each) is Literal), None)


LOAD_OPTIONS = [
    LoadOption(name, field.annotation, field.default, field.description or "")
    for name, field in LoadRequest.model_fields.items()
    if name not in ("source", "files")
]
