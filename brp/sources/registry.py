"""Finds the source that a request names: a publisher, a mapped provider, a table or a user's own reader."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import time
from importlib import import_module
from pathlib import Path

from brp.core.calendars import Calendar
from brp.core.errors import Code, PlatformError, UsageError
from brp.core.settings import Settings
from brp.core.text import decode
from brp.core.validation import describe, provider_name
from brp.datasets.cadence import Cadence
from brp.datasets.catalogue import DATASETS
from brp.datasets.dataset import Dataset
from brp.files.containers import read_file
from brp.files.tables import Reader
from brp.sources.bis import BIS
from brp.sources.ecb import ECB
from brp.sources.mapped import mapped_source
from brp.sources.mapping import Mappings, OwnTable, ProviderMapping, mappings_from, read_mappings
from brp.sources.ore import ORE
from brp.sources.request import TABLE_OPTIONS, LoadRequest
from brp.sources.reserve_banks import RBA, RBA_F1, RBA_F2, RBNZ, RBNZ_B2
from brp.sources.source import TABLE, Source

PUBLISHERS = {source.name: source for source in (ECB, RBA, RBA_F1, RBA_F2, RBNZ, RBNZ_B2, BIS, ORE)}

NZFMA = "nzfma"
ASSUMED_REPLY = ProviderMapping(
    dataset="benchmark_rates",
    records="rates",
    columns={"rate_date": "rate_date", "tenor": "tenor", "rate": "rate"},
    constants={"rate_name": "BKBM"},
    published_at="published_at",
    rate_unit="percent",
    timezone="Pacific/Auckland",
    calendar=Calendar.NZ,
    fixed_at=time(10, 41),
    published_by=time(17, 30),
)

TICKS = mapped_source("ticks", "ticks", ProviderMapping(dataset="fx_spot", cadence="intraday", decimal_mark="point"))
HEADINGS = ("pair", "mid_rate", "bid_rate", "ask_rate", "valid_at")


def resolve(request: LoadRequest, mappings: Mappings, find_reader: Callable[[str], Reader]) -> Source:
    """Find the source that a request names. `find_reader` imports a mapping's own reader."""
    name = request.source.lower()
    if fault := mappings.faults.get(name):
        raise fault
    mapped = {NZFMA: ASSUMED_REPLY, **mappings}
    sources = PUBLISHERS | {TICKS.name: TICKS}
    if mapping := mapped.get(name):
        sources[name] = mapped_source(name, name, mapping, find_reader(mapping.reader) if mapping.reader else None)
    if name == TABLE:
        source = _table(request)
    elif name not in sources:
        mappings.require_sound()  # The fault may be in this very name.
        raise UsageError(
            f"there is no source called {name}", f"Choose from {', '.join([*PUBLISHERS, *mapped, TABLE])}."
        )
    elif options := request.model_dump(include=set(TABLE_OPTIONS), exclude_none=True):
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
        options = request.model_dump(include=set(TABLE_OPTIONS) - {"provider", "series"}, exclude_none=True)
        if request.series and request.dataset in DATASETS:
            options["constants"] = _named_by(DATASETS[request.dataset], request.series.strip())
        if request.dataset in DATASETS and "rate" in DATASETS[request.dataset].values:
            options["rate_unit"] = "percent"
        if provider_name(request.provider) == NZFMA:  # A fixing that is typed in goes stale when a fetched one would.
            options = ASSUMED_REPLY.model_dump(include={"timezone", "calendar", "fixed_at", "published_by"}) | options
        mapping = OwnTable(**options)
        return mapped_source(TABLE, provider_name(request.provider), mapping)
    except ValueError as error:
        raise UsageError(describe(error, "--{}".format)) from error


def _named_by(dataset: Dataset, series: str) -> dict[str, str]:
    """Give the field that `--series` fills. One currency alone is the base of a table with a column for each other."""
    if not dataset.is_of_pairs:
        return {dataset.series[0]: series}
    return {"base_currency" if len(series) == len("NZD") else "pair": series}


def dropped_in(folders: tuple[str, ...], file: Path) -> LoadRequest:
    """Build the load request for a file in the inbox, from the folders that it is in."""
    match folders:
        case [source, dataset, provider] if source.lower() == TABLE:
            return LoadRequest(source=TABLE, files=[file], dataset=dataset.lower(), provider=provider)
        case [source, dataset, provider, series] if source.lower() == TABLE:
            return LoadRequest(source=TABLE, files=[file], dataset=dataset.lower(), provider=provider, series=series)
        case [source, *_] if source.lower() != TABLE:
            return LoadRequest(source=source, files=[file])
    raise UsageError("the file's folder names no source", "Drop it in inbox/SOURCE or inbox/table/DATASET/PROVIDER.")


def find_reader(providers_file: Path | None, name: str) -> Reader:
    """Import a reader from the installed packages, or else from the folder of the providers file."""
    if providers_file and (folder := str(providers_file.expanduser().absolute().parent)) not in sys.path:
        sys.path.append(folder)
    module, _, function = name.partition(":")
    try:
        reader: Reader = getattr(import_module(module), function)
    except (Exception, SystemExit) as error:
        cause = f"the reader {name} cannot be imported ({type(error).__name__}: {error})"
        remedy = "Install its package, or put its file beside the one that BRP_PROVIDERS names."
        if not (isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")):
            remedy = "Correct the reader's module, or the function's name in the mapping."
        raise PlatformError(Code.MAPPING_INVALID, cause, remedy) from error
    if not callable(reader):
        raise PlatformError(Code.MAPPING_INVALID, f"the reader {name} is not a function")
    return reader


def mappings_of(settings: Settings) -> Mappings:
    """Give every mapping: those of the policy that the run is under, or else those of the providers file."""

    def has_address(name: str) -> bool:
        return bool(settings.address_of(name))

    if settings.policy_mappings is not None or not settings.providers:
        return mappings_from(settings.policy_mappings or {}, has_address)
    try:
        text = decode(read_file(settings.providers))
    except PlatformError as error:
        raise PlatformError(Code.MAPPING_INVALID, error.cause) from error
    return read_mappings(text, has_address)


def cadence_of_load(source: str, reading: str) -> Cadence:
    """Give the times and the calendar that a past load's source was expected to keep, from its stored `reading`."""
    if source in PUBLISHERS:
        return PUBLISHERS[source].cadence
    options = json.loads("{" + (reading.partition("{")[2] or "}"))
    times = {name: options[name] for name in options.keys() & {"timezone", "calendar", "published_by", "lag_days"}}
    return ProviderMapping(dataset="fx_spot", **times).rhythm


def publishers(settings: Settings) -> set[str]:
    """Name the providers that have a feed or a layout of their own: the built-in ones, and the mapped ones."""
    built_in = {source.provider_id for source in (*PUBLISHERS.values(), TICKS)}
    mappings = mappings_of(settings)
    return {*built_in, NZFMA, *mappings, *mappings.faults}
