"""Turns what a person or a setting asks for into loads to make. Wrong usage is found here, before any is made."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from pathlib import Path

from brp.core.errors import Code, PlatformError, UsageError
from brp.core.settings import Settings
from brp.core.validation import describe
from brp.files import containers
from brp.sources import http, inbox
from brp.sources.bucket import StoredObject
from brp.sources.endpoint import Window
from brp.sources.registry import TICKS, dropped_in, find_reader, mappings_of, resolve
from brp.sources.request import LoadRequest
from brp.sources.source import Document, Source

_EARLIEST = date(1950, 1, 1)


@dataclass(frozen=True)
class Job:
    """One load to make."""

    source: Source
    file: Path | Document | StoredObject | None = None
    """With none, the source is downloaded or copied."""
    asked_by: str | None = None
    """Whoever dropped the file or sent the form. With none, it is whoever runs the process."""
    reason: str = ""
    window: Window | None = None
    """These dates are asked for. With none, the latest rates are."""
    refetch: bool = False
    is_fetched: bool = False
    """If true, nobody chose the bytes or how they are read: the source is fetched, or its vendor dropped the file."""
    reviewed: str | None = None
    """If this is given, the load is refused unless it still does what the dry run with this digest showed."""

    @property
    def origin(self) -> str:
        """Say where the load comes from, in a way that shows no secret."""
        if self.file:
            return containers.origin(self.file) if isinstance(self.file, Path) else self.file.origin
        if self.source.share:
            return self.source.share.table
        endpoint = self.source.endpoint
        url = (endpoint.dated_url if self.window else endpoint.url) or ""
        if endpoint.is_bucket:
            return url
        has_plain_host = url and "{" not in "/".join(url.split("/")[:3]).partition("?")[0].rpartition("@")[2]
        return (http.redacted(url) if has_plain_host else self.source.name) + (
            f" for {self.window}" if self.window else ""
        )


def plan_loads(settings: Settings, requests: Iterable[LoadRequest], asked_by: str | None = None) -> list[Job]:
    mappings, jobs = mappings_of(settings), list[Job]()
    for request in requests:
        source = resolve(request, mappings, partial(find_reader, settings.providers))
        reason = (request.reason or "").strip().encode(errors="backslashreplace").decode()
        if request.files and (request.from_date or request.to_date):
            raise UsageError("--from and --to are for a download, and a file is named")
        if request.files:
            jobs += [Job(source, path, asked_by, reason) for path in request.files]
        else:
            source = _with_address(settings, source)
            window = _backfill(source, request, settings.clock())
            is_as_mapped = request.day_first is None and request.decimal_mark is None and not request.daily_rates
            jobs.append(Job(source, None, asked_by, reason, window, request.refetch, is_fetched=is_as_mapped))
    return jobs


def plan_configured(settings: Settings, name: str, setting: str) -> Job:
    """Plan the download of a source that a setting names."""
    try:
        return plan_loads(settings, [LoadRequest(source=name)])[0]
    except UsageError as error:
        raise PlatformError(Code.SETTING_INVALID, f"{setting}: {error.cause}", error.remedy) from error


def plan_dropped(settings: Settings, file: inbox.Dropped) -> Job:
    """Plan the load of a file in the inbox, in the name of its owner."""
    (job,) = plan_loads(settings, [dropped_in(file.folders, file.path)], inbox.owner(file))
    return replace(job, is_fetched=file.path.parent.absolute() in settings.vendor_drop_folders)


def is_downloadable(settings: Settings, name: str) -> bool:
    try:
        return bool(plan_loads(settings, [LoadRequest(source=name)]))
    except UsageError:
        return False


def _with_address(settings: Settings, source: Source) -> Source:
    if source.share or source.name == TICKS.name:
        return source
    endpoint, setting = source.endpoint, settings.address_setting(source.name)
    try:
        endpoint = endpoint.at(url) if (url := settings.address_of(source.name)) else endpoint
    except ValueError as error:
        raise PlatformError(Code.SETTING_INVALID, f"{setting}: {describe(error)}") from None
    if not (endpoint.url or endpoint.history_url):
        raise UsageError(f"{source.name} has no address to download from", f"Name a file, or set {setting}.")
    for address in filter(None, [endpoint.url, endpoint.history_url]):
        if not (endpoint.is_bucket or address.startswith("${")):
            http.redacted(re.sub(r"\$\{[^}]*\}", "1", address))  # It refuses anything but an http or https address.
    return replace(source, endpoint=endpoint)


def _backfill(source: Source, request: LoadRequest, now: datetime) -> Window | None:
    """Give the dates that `--from` and `--to` ask for, up to today."""
    first, today = request.from_date, source.cadence.today(now)
    if not (first or request.to_date):
        return None
    if not source.endpoint.dated_url:
        remedy = "Put {date}, or {from} and {to}, in its address or its history_url; or load a file of its history."
        raise UsageError(f"{source.name} cannot be asked for past dates", remedy)
    if not first:
        raise UsageError("--to needs --from")
    if first < _EARLIEST:
        raise UsageError(f"--from {first} is before {_EARLIEST}")
    if first > (last := min(request.to_date or today, today)):
        raise UsageError(f"--from {first} is after {'today, ' * (last == today)}{last}")
    return Window(first, last)
