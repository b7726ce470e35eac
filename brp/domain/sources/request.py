"""What a person asks to load. `brp ingest`, the flows' command lines and Prefect's form all derive from this."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field

from brp.domain.datasets.catalogue import DATASETS

TABLE_OPTIONS = ("dataset", "provider", "timezone", "calendar")
"""These options are for a user's own table. Any other source knows them already."""


class LoadRequest(BaseModel):
    """A source to load, and how to read it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str = Field(description="ecb, rba, rba-f1, rbnz, rbnz-b2, bis, ore, table, or a mapped provider.")
    files: list[Path] = Field(default=[], description="Files to load. With none, the source is downloaded.")
    dataset: str | None = Field(default=None, description=f"For table: what it holds. {', '.join(DATASETS)}.")
    provider: str | None = Field(default=None, description="For table: whose rates they are.")
    timezone: str | None = Field(
        default=None, description="For table: the zone of times that name none, such as Pacific/Auckland."
    )
    calendar: Literal["weekdays", "nz", "sydney", "target"] | None = Field(
        default=None, description="For table: the days on which it is published. By default, weekdays."
    )
    day_first: bool | None = Field(default=None, description="Whether 01/02/2026 is in February.")
    decimal_mark: Literal["point", "comma"] | None = Field(default=None, description="The mark before the decimals.")
    daily_rates: bool = Field(default=False, description="Each rate is that day's, though the dates look monthly.")
    reason: str | None = Field(default=None, description="Why it is being loaded, for the record.")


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
        return [f"--{self.name.replace('_', '-')}", *(["--month-first"] if self.name == "day_first" else [])]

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
