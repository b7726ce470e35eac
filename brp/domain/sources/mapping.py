"""A provider mapping: everything needed to read a vendor's table, with no code."""

import re
import tomllib
from datetime import date, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from brp.domain.cadence import Cadence
from brp.domain.calendars import Calendar
from brp.domain.datasets.catalogue import DATASETS
from brp.domain.datasets.pairs import PAIR_PATTERN
from brp.domain.errors import Code, PlatformError
from brp.domain.reading.numbers import DecimalMark
from brp.domain.reading.spelling import Epoch, Spelling
from brp.domain.sources.share import Share
from brp.domain.validation import describe, provider_name, table_name, zone_name


def _function_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", name):
        raise ValueError("must be a module and a function in it, such as kiwi:read")
    return name


def _power_of_ten(unit: int) -> int:
    if not re.fullmatch("10*", str(unit)):
        raise ValueError("must be 1, 10, 100, 1000 and so on")
    return unit


def _dataset(name: str) -> str:
    if name not in DATASETS:
        raise ValueError(f"must be one of {', '.join(DATASETS)}")
    return name


def _wall_time(at: time) -> time:
    if at.tzinfo:
        raise ValueError("must be a plain time of day such as 14:00; timezone gives the zone")
    return at


Unit = Annotated[int, AfterValidator(_power_of_ten)]
WallTime = Annotated[time, AfterValidator(_wall_time)]


class ProviderMapping(BaseModel):
    """A mapping is one entry of the BRP_PROVIDERS file. docs/providers.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dataset: Annotated[str, AfterValidator(_dataset)]
    url: str | None = Field(default=None, exclude=True, repr=False)
    table: Annotated[str, AfterValidator(table_name)] | None = None
    changed_at: str | None = None
    overlap_hours: int | None = Field(default=None, gt=0, le=100_000, exclude=True)
    since: date | None = Field(default=None, exclude=True)
    columns: dict[str, str] = {}
    constants: dict[str, str] = {}
    ignore: list[str] = []
    across: str | None = None
    aliases: dict[str, str] = {}
    records: str | None = None
    reader: Annotated[str, AfterValidator(_function_name)] | None = None
    published_at: str | None = None
    rate_unit: Literal["percent", "fraction", "basis_points"] | None = None

    pair_format: str | None = None
    direction: Literal["quote_per_base", "base_per_quote"] = "quote_per_base"
    unit: Unit = 1
    units: dict[str, Unit] = {}

    cadence: Literal["daily", "intraday"] = "daily"
    daily_rates: bool = Field(default=False, exclude=True)
    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    calendar: Calendar = Calendar.WEEKDAYS
    fixed_at: WallTime = Cadence.fixed_at
    published_by: WallTime = Cadence.published_by
    lag_days: int = Field(default=0, ge=0, le=366)

    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    epoch: Epoch | None = None

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        dataset = DATASETS[self.dataset]
        fields, named = dataset.fields, self.named_fields
        if unknown := named - {*fields, "unit", "time"}:
            raise ValueError(f"{self.dataset} has no field {min(unknown)}; it has {', '.join(fields)}")
        if self.table and self.columns and not self.is_complete:
            missing = [field for field in (*dataset.needs[0], dataset.time_field) if field not in named]
            raise ValueError(f"a table needs a column or a constant for {', '.join(missing)}")
        if ("rate" in dataset.values) != bool(self.rate_unit):
            raise ValueError("an interest rate, and nothing else, needs rate_unit: percent, fraction or basis_points")
        spot_only = {"unit", "units", "direction"} & (self.model_fields_set | (set() if self.rate_unit else named))
        if dataset.period != "instant" and (spot_only or self.cadence == "intraday"):
            raise ValueError(f"{min(spot_only, default='an intraday cadence')} is for fx_spot only")
        if self.pair_format and "<" not in self.pair_pattern:
            raise ValueError("pair_format needs {base} or {quote}")
        if self.pair_format and max(map(self.pair_format.count, ["{base}", "{quote}"])) > 1:
            raise ValueError("pair_format may have {base} and {quote} once each")
        if self.reader and (self.table or self.records is not None):
            raise ValueError("reader excludes table and records")
        if self.table and (self.url or self.records is not None or not self.columns):
            raise ValueError("table needs columns, and excludes url and records")
        if not self.table and (self.changed_at or self.overlap_hours or self.since):
            raise ValueError("changed_at, overlap_hours and since need a table")
        if not self.timezone and {"fixed_at", "published_by"} & self.model_fields_set:
            raise ValueError("a time of day needs a timezone")
        return self

    @property
    def named_fields(self) -> set[str]:
        """List the fields that `columns`, `constants` and `across` account for."""
        across = [self.across, DATASETS[self.dataset].values[0]] if self.across else []
        return {*self.columns, *self.constants, *across}

    def is_enough(self, found: set[str]) -> bool:
        """Say whether the named fields, with those `found` in a file, make a rate."""
        dataset = DATASETS[self.dataset]
        return any(self.named_fields | found >= {*needed, dataset.time_field} for needed in dataset.needs)

    @property
    def is_complete(self) -> bool:
        """Say whether the mapping names its columns, and needs no usual heading besides."""
        return bool(self.columns) and self.is_enough(set())

    @property
    def states_its_unit(self) -> bool:
        """Say whether the mapping's author has dealt with the vendor's scale, so that no column need be doubted."""
        is_scaled = self.rate_unit in ("fraction", "basis_points")
        return is_scaled or "unit" in self.named_fields or bool({"unit", "units"} & self.model_fields_set)

    @property
    def rhythm(self) -> Cadence:
        is_intraday = self.cadence == "intraday"
        return Cadence(
            zone=self.timezone,
            calendar=self.calendar,
            intraday=is_intraday,
            fixed_at=self.fixed_at,
            published_by=self.published_by,
            lag_days=self.lag_days,
        )

    @property
    def share(self) -> Share | None:
        if not self.table:
            return None
        dataset = DATASETS[self.dataset]
        key = [heading for field, heading in self.columns.items() if field not in (*dataset.values, "unit")]
        read = None if self.across else [*self.columns.values(), *filter(None, [self.published_at])]
        overlap = timedelta(hours=self.overlap_hours or (2 if self.cadence == "intraday" else 7 * 24))
        return Share(
            table=self.table,
            columns=read,
            key=key,
            dated_by=self.columns.get(dataset.time_field),
            changed_at=self.changed_at,
            overlap=overlap,
            since=self.since,
        )

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.day_first, self.decimal_mark, self.epoch)

    @property
    def pair_pattern(self) -> str:
        if not self.pair_format:
            return PAIR_PATTERN
        groups = {f"{{{side}}}": f"(?P<{side}_currency>[A-Z]{{3}})" for side in ("base", "quote")}
        parts = re.split(r"(\{base\}|\{quote\})", self.pair_format)
        return f"(?i)^{''.join(groups.get(part, re.escape(part)) for part in parts)}$"


def read_mappings(toml: str) -> dict[str, ProviderMapping]:
    """Read the providers file, in which each top-level TOML table is one provider's mapping."""
    try:
        entries = tomllib.loads(toml)
    except tomllib.TOMLDecodeError as error:
        raise PlatformError(Code.MAPPING_INVALID, f"the providers file is not valid TOML ({error})") from error
    mappings = {}
    for name, entry in entries.items():
        try:
            mappings[provider_name(name)] = ProviderMapping.model_validate(entry)
        except ValueError as error:  # Not chained: the entry may hold an address with a key in it.
            raise PlatformError(Code.MAPPING_INVALID, f"[{name}] {describe(error)}") from None
    return mappings
