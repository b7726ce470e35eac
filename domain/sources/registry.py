"""From what a user asks for to a source."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from domain.calendars import Calendar
from domain.datasets.catalogue import DATASETS
from domain.errors import Code, PlatformError, UsageError
from domain.reading.numbers import DecimalMark
from domain.sources.bis import BIS
from domain.sources.ecb import ECB
from domain.sources.mapped import mapped_source
from domain.sources.mapping import ProviderMapping
from domain.sources.nzfma import ASSUMED_REPLY, NZFMA
from domain.sources.ore import ORE
from domain.sources.rba import RBA, RBA_F1
from domain.sources.rbnz import RBNZ, RBNZ_B2
from domain.sources.source import TABLE, Source
from domain.sources.ticks import TICKS
from domain.validation import describe, provider_name

PUBLISHERS = {source.name: source for source in (ECB, RBA, RBA_F1, RBNZ, RBNZ_B2, BIS, ORE)}
_TABLE_OPTIONS = {"dataset", "provider", "timezone", "calendar"}


class LoadRequest(BaseModel):
    """A source to load, and how to read it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str = Field(description=f"{', '.join(PUBLISHERS)}, {TABLE}, or a mapped provider.")
    files: list[Path] = Field(default=[], description="Files to load. With none, the source is downloaded.")
    dataset: str | None = Field(default=None, description="For table: what it holds, such as fx_spot.")
    provider: str | None = Field(default=None, description="For table: whose rates they are.")
    timezone: str | None = Field(default=None, description="For table: the zone of times that name none.")
    calendar: Calendar | None = Field(
        default=None, title="Calendar", description="For table: the days on which it is published."
    )
    day_first: bool | None = Field(default=None, description="Whether 01/02/2026 is in February.")
    decimal_mark: DecimalMark | None = Field(default=None, description="The mark before the decimals.")
    daily_rates: bool = Field(default=False, description="Each rate is that day's, though the dates look monthly.")
    reason: str | None = Field(default=None, description="Why it is being loaded, for the record.")


def resolve(request: LoadRequest, mappings: Mapping[str, ProviderMapping]) -> Source:
    if taken := mappings.keys() & {*PUBLISHERS, TABLE, TICKS.name, "sample"}:
        raise PlatformError(Code.MAPPING_INVALID, f"[{min(taken)}] is the name of a built-in source")
    name, mappings = request.source.lower(), {NZFMA: ASSUMED_REPLY, **mappings}
    mapped = {key: mapped_source(key, key, mapping) for key, mapping in mappings.items()}
    sources = PUBLISHERS | {TICKS.name: TICKS} | mapped
    if name == TABLE:
        source = _table(request)
    elif name not in sources:
        raise UsageError(f"there is no source called {name}", f"Choose from {', '.join([*sources, TABLE])}.")
    elif options := request.model_dump(include=_TABLE_OPTIONS, exclude_none=True):
        raise UsageError(f"--{min(options)} is for the source {TABLE}; {name} knows its own")
    else:
        source = sources[name]
    if request.daily_rates:
        source = replace(source, may_be_monthly=False)
    stated = request.model_dump(include={"day_first", "decimal_mark"}, exclude_none=True)
    return replace(source, spelling=replace(source.spelling, **stated))


def _table(request: LoadRequest) -> Source:
    if not (request.files and request.dataset and request.provider):
        raise UsageError(
            f"{TABLE} needs a file, --dataset and --provider",
            "For example: brp ingest table rates.csv --dataset fx_spot --provider treasury",
        )
    try:
        options = request.model_dump(include=_TABLE_OPTIONS - {"provider"}, exclude_none=True)
        if request.dataset in DATASETS and "rate" in DATASETS[request.dataset].values:
            options["rate_unit"] = "percent"
        if provider_name(request.provider) == NZFMA:  # A fixing that is typed in goes stale when a fetched one would.
            options = ASSUMED_REPLY.model_dump(include={"timezone", "calendar", "fixed_at", "published_by"}) | options
        mapping = ProviderMapping(**options)
        return mapped_source(TABLE, provider_name(request.provider), mapping)
    except ValueError as error:
        raise UsageError(describe(error, "--{}".format)) from error


def dropped_in(folders: tuple[str, ...], file: Path) -> LoadRequest:
    """What a file in the inbox asks for, by the folders that it is in."""
    match folders:
        case [source, dataset, provider] if source.lower() == TABLE:
            return LoadRequest(source=TABLE, files=[file], dataset=dataset.lower(), provider=provider)
        case [source, *_] if source.lower() != TABLE:
            return LoadRequest(source=source, files=[file])
    raise UsageError("the file's folder names no source", "Drop it in inbox/SOURCE or inbox/table/DATASET/PROVIDER.")
