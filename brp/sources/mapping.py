"""A mapping has everything needed to read a vendor's table with no code. The providers file has one for each."""

import json
import re
import tomllib
from collections.abc import Callable, Set
from contextlib import suppress
from datetime import date, time, timedelta
from difflib import get_close_matches
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from babel import localedata
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from brp.core.calendars import Calendar, read_calendar
from brp.core.errors import Code, PlatformError
from brp.core.setting_names import DOWNLOADED_SOURCES
from brp.core.validation import describe, provider_name, table_name, zone_name
from brp.core.vocabulary import ALIASES, real_currencies
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import DATASETS
from brp.datasets.fx_rules import PAIR_PATTERN
from brp.files.cells import DecimalMark, Epoch, Spelling
from brp.sources.endpoint import Endpoint, Text, TreePath, presets
from brp.sources.source import Share

_END_OF_DAY = time(23, 59, 59)
_A_GRAM = 1 / Fraction("31.1034768")
_WEIGHTS = {
    "g": _A_GRAM,
    "gram": _A_GRAM,
    "kg": 1000 * _A_GRAM,
    "kilogram": 1000 * _A_GRAM,
    "oz": Fraction(1),
    "ounce": Fraction(1),
}
"""A metal's code stands for one troy ounce."""
DATE_PARTS = ("year", "month", "day")
UNDECIDED = "CHOOSE"
"""`brp map` writes this word where it has a doubt."""

_BUILT_IN = {*DOWNLOADED_SOURCES, "sample", "table", "ticks"} - {"nzfma"}

Entry = dict[str, Any]
_KEYS_OF_FIELDS = ("columns", "constants", "extract")
_MERGED_KEYS = (*_KEYS_OF_FIELDS, "aliases", "units", "where", "headers", "query")
"""A mapping adds to these tables of its preset. Any other key of the mapping replaces the preset's."""


def _function_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", name):
        raise ValueError("must be a module and a function in it, such as kiwi:read")
    return name


def unit_size(text: str) -> Fraction | None:
    """Read how many base units a rate is for. `100.0` is a database's 100, but `1.000` may be one or a thousand."""
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", text) and not re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        return Fraction(text) or None
    return _WEIGHTS.get(text.lower().removesuffix("s"))


def _unit(unit: object) -> int | str:
    if isinstance(unit, bool) or not unit_size(str(unit)):
        raise ValueError("must be a number above zero, such as 100, or else gram, kilogram or ounce")
    return int(str(unit)) if str(unit).isdigit() else str(unit)


def _dataset(name: str) -> str:
    if name not in DATASETS:
        raise ValueError(f"must be one of {', '.join(DATASETS)}")
    return name


def _wall_time(at: time) -> time:
    if at.tzinfo:
        raise ValueError("must be a plain time of day such as 14:00; timezone gives the zone")
    return at


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression ({error})") from error
    return text


def _language(name: str) -> str:
    if not localedata.exists(name):
        raise ValueError("must be a language such as es or pt_BR")
    return name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Pattern = Annotated[str, AfterValidator(_pattern)]
Values = Annotated[list[Text], BeforeValidator(_as_list), Field(min_length=1)]
Unit = Annotated[int | str, BeforeValidator(_unit)]
WallTime = Annotated[time, AfterValidator(_wall_time)]


class ProviderMapping(Endpoint):
    """A mapping is one entry of the BRP_PROVIDERS file. docs/sources.md describes each key."""

    dataset: Annotated[str, AfterValidator(_dataset)]
    table: Annotated[str, AfterValidator(table_name)] | None = None
    changed_at: str | None = None
    overlap_hours: int | None = Field(default=None, gt=0, le=100_000, exclude=True)
    since: date | None = Field(default=None, exclude=True)
    columns: dict[str, Text | Annotated[list[Text], Field(min_length=1)]] = {}
    constants: dict[str, Text] = {}
    ignore: list[str] = []
    across: str | None = None
    aliases: dict[str, str] = {}
    records: TreePath | list[TreePath] | None = None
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
    calendar: Annotated[Calendar, BeforeValidator(read_calendar)] = Calendar.WEEKDAYS
    fixed_at: WallTime = Cadence.fixed_at
    published_by: WallTime = Cadence.published_by
    interval_minutes: int = Field(default=5, strict=True, ge=1, le=480)
    stale_after_minutes: int | None = Field(default=None, strict=True, ge=3, le=1440)
    lag_days: int = Field(default=0, ge=0, le=366)

    day_first: bool | None = None
    decimal_mark: DecimalMark | None = None
    epoch: Epoch | None = None
    date_format: str | None = None
    language: Annotated[str, AfterValidator(_language)] | None = None
    dated_by: Literal["close"] | None = None

    where: dict[str, dict[Literal["not"], Values] | Values] = {}
    no_value: list[Text] = []
    skip_unknown: bool = False
    optional: list[str] = []
    across_pattern: Pattern | None = None
    title_pattern: Pattern | None = None
    extract: dict[str, Pattern] = {}
    error: TreePath | None = None
    no_rates_error: Pattern | None = Field(default=None, exclude=True)
    not_after: list[str] = Field(default=[], exclude=True)
    fill_down: list[str] = []

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        dataset = DATASETS[self.dataset]
        fields, named = dataset.fields, self.named_fields
        if unknown := {*named, *self.extract, *self.optional, *self.fill_down} - {*fields, "unit", "time", *DATE_PARTS}:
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
        if unknown := set(map(str.upper, self.units)) - real_currencies() - ALIASES.keys():
            raise ValueError(f"units names {min(unknown)}, which is not a currency")
        if 0 < len(named & set(DATE_PARTS)) < len(DATE_PARTS):
            raise ValueError("a date in parts needs year, month and day")
        if self.across_pattern and not self.across:
            raise ValueError("across_pattern needs across")
        if self.dated_by and (dataset.period != "instant" or self.cadence == "intraday" or not self.timezone):
            raise ValueError("dated_by is for daily candles of fx_spot, and needs the timezone in which they close")
        if self.table and not all(isinstance(heading, str) for heading in self.columns.values()):
            raise ValueError("a table has one column for each field")
        if self.table and (self.url or self.history_url or self.records is not None or not self.columns):
            raise ValueError("table needs columns, and excludes url and records")
        if not self.table and (self.changed_at or self.overlap_hours or self.since):
            raise ValueError("changed_at, overlap_hours and since need a table")
        if not self.timezone and {"fixed_at", "published_by"} & self.model_fields_set:
            raise ValueError("a time of day needs a timezone")
        return self

    @property
    def named_fields(self) -> set[str]:
        """List the fields that `columns`, `constants`, `across` and the patterns account for."""
        across = [self.across, DATASETS[self.dataset].values[0]] if self.across else []
        patterns = filter(None, [self.across_pattern, self.title_pattern])
        named = {
            *self.columns,
            *self.constants,
            *across,
            *(name for p in patterns for name in re.compile(p).groupindex),
        }
        return named | ({DATASETS[self.dataset].time_field} if "day" in named else set())

    @property
    def headings(self) -> dict[str, list[str]]:
        """Give the headings that `columns` names for each field. The first that a file has is read."""
        return {field: _as_list(heading) for field, heading in self.columns.items()}

    @property
    def paths(self) -> list[str]:
        """Give the paths that `records` names. The first that fits a file is read."""
        return [] if self.records is None else _as_list(self.records)

    def is_enough(self, found: set[str], absent: Set[str] = frozenset()) -> bool:
        """Say whether the named fields, with those `found` in a file and less those `absent` from it, make a rate."""
        dataset = DATASETS[self.dataset]
        return any((self.named_fields - absent) | found >= {*needed, dataset.time_field} for needed in dataset.needs)

    @property
    def is_complete(self) -> bool:
        """Say whether the mapping names its columns, and needs no usual heading besides."""
        return bool(self.columns) and self.is_enough(set())

    @property
    def states_its_unit(self) -> bool:
        """Say whether the mapping's author has dealt with the vendor's scale, so that no column need be doubted."""
        is_scaled = self.rate_unit in ("fraction", "basis_points")
        return is_scaled or "unit" in self.named_fields or bool({"unit", "units"} & self.model_fields_set)

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.cadence != "intraday" and {"interval_minutes", "stale_after_minutes"} & self.model_fields_set:
            raise ValueError('interval_minutes and stale_after_minutes need cadence = "intraday"')
        if self.rhythm.lead <= timedelta(0):
            raise ValueError(
                "stale_after_minutes must be over twice interval_minutes, or no other feed could take over"
            )
        return self

    @property
    def rhythm(self) -> Cadence:
        is_intraday = self.cadence == "intraday"
        is_closed_at_day_end = self.dated_by and "fixed_at" not in self.model_fields_set
        return Cadence(
            zone=self.timezone,
            calendar=self.calendar,
            intraday=is_intraday,
            interval=timedelta(minutes=self.interval_minutes),
            life=timedelta(minutes=self.stale_after_minutes or max(30, 3 * self.interval_minutes)),
            fixed_at=_END_OF_DAY if is_closed_at_day_end else self.fixed_at,
            published_by=self.published_by,
            lag_days=self.lag_days,
            is_dated_by_close=bool(self.dated_by),
        )

    @property
    def share(self) -> Share | None:
        if not self.table:
            return None
        dataset = DATASETS[self.dataset]
        columns = {field: headings[0] for field, headings in self.headings.items()}
        key = [heading for field, heading in columns.items() if field not in (*dataset.values, "unit")]
        read = None if self.across else [*columns.values(), *filter(None, [self.published_at]), *self.where]
        overlap = timedelta(hours=self.overlap_hours or (2 if self.cadence == "intraday" else 7 * 24))
        return Share(
            table=self.table,
            columns=read,
            key=[*key, *self.where],
            dated_by=columns.get(dataset.time_field),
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


class OwnTable(ProviderMapping):
    """This is the mapping that the options of `brp ingest table` stand for."""


class Mappings(dict[str, ProviderMapping]):
    """This has the sound mappings by name. A faulty one stops only its own source."""

    def __init__(self) -> None:
        super().__init__()
        self.faults: dict[str, PlatformError] = {}

    def require_sound(self) -> Self:
        """Raise the first fault, if there is any."""
        for fault in self.faults.values():
            raise fault
        return self


def read_mappings(toml: str, has_address: Callable[[str], bool] = lambda name: False) -> Mappings:
    """Read every mapping. `has_address` says whether a setting gives a provider an address of its own."""
    entries, faults = _read_entries(toml)
    mappings = mappings_from(entries, has_address)
    for name, why in faults.items():
        mappings.faults[name] = PlatformError(Code.MAPPING_INVALID, f"[{name}] is not valid TOML ({why})")
    return mappings


def _read_entries(toml: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Parse each entry of a providers file by itself, if the whole does not parse. Give the entries and the faults."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(toml), {}
    lines, owners, name = toml.split("\n"), list[str](), ""
    for line in lines:
        name = found[1].strip().lower() if (found := re.match(r"""\s*\[["']?([^]["'.]+)""", line)) else name
        owners.append(name)
    entries, faults = dict[str, Any](), dict[str, str]()
    for name in dict.fromkeys(owners):
        own = (
            line if owner == name else "" for line, owner in zip(lines, owners, strict=True)
        )  # Lines keep their numbers.
        try:
            entries |= tomllib.loads("\n".join(own))
        except tomllib.TOMLDecodeError as error:
            faults[name] = str(error)
    return entries, faults


def mappings_from(entries: Entry, has_address: Callable[[str], bool]) -> Mappings:
    """Check the entries of a providers file, or of a stored policy, and make a mapping of each."""
    mappings = Mappings()
    for name, entry in entries.items():
        try:
            if not isinstance(entry, dict):
                raise ValueError("stands above the first provider's name in square brackets")
            if name.strip().lower() in _BUILT_IN:
                raise ValueError("is the name of a built-in source")
            if f'"{UNDECIDED} ' in json.dumps(entry, default=str):
                raise ValueError(
                    f"still has a value that starts with {UNDECIDED}; the comment above it says what to put"
                )
            _refuse_unknown_keys(entry)
            mappings[provider_name(name)] = ProviderMapping.model_validate(_with_preset(entry, has_address(name)))
        except ValueError as error:  # Only its words are kept: the entry may hold an address with a key in it.
            mappings.faults[name.strip().lower()] = PlatformError(Code.MAPPING_INVALID, f"[{name}] {describe(error)}")
    return mappings


def _with_preset(entry: Entry, has_address: bool) -> Entry:
    own = {key: value for key, value in entry.items() if key != "preset"}
    if "preset" not in entry:
        return _with_field_names(own, own.get("dataset"))
    if (name := str(entry["preset"]).strip().lower()) not in presets():
        raise ValueError(f"there is no preset {name}; choose from {', '.join(presets())}")
    preset = {key: value for key, value in presets()[name].items() if key != "request"}
    if not (has_address or "url" in own):  # The preset's key and its addresses are for the vendor's own host only.
        preset |= presets()[name].get("request", {})
    dataset = own.get("dataset", preset["dataset"])
    preset, own = _with_field_names(preset, dataset), _with_field_names(own, dataset)
    for key in _MERGED_KEYS:
        if key in preset and isinstance(own.get(key), dict):
            own[key] = preset[key] | own[key]
    return preset | own


def _with_field_names(entry: Entry, dataset_name: object) -> Entry:
    """Replace the fields `date` and `value` with the dataset's own names for its time and its rate."""
    if not (dataset := DATASETS.get(str(dataset_name))):
        return entry
    names = {"date": dataset.time_field, "value": dataset.values[0]}
    tables = {key: entry[key] for key in _KEYS_OF_FIELDS if isinstance(entry.get(key), dict)}
    renamed: Entry = {key: {names.get(field, field): x for field, x in table.items()} for key, table in tables.items()}
    return entry | renamed | ({"across": dataset.time_field} if entry.get("across") == "date" else {})


def _refuse_unknown_keys(entry: Entry) -> None:
    known = ["preset", *ProviderMapping.model_fields]
    for key in entry:
        if key not in known:
            near = "".join(f" (did you mean {each}?)" for each in get_close_matches(key.lower(), known, 1))
            raise ValueError(f"{key} is not a key of a mapping{near}")
