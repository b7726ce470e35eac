"""Turns what a person or a setting asks for into loads to make. Wrong usage is found here, before any is made."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from brp.adapters import files, http, inbox
from brp.adapters.plugins import find_reader
from brp.adapters.settings import Settings
from brp.domain.errors import Code, PlatformError, UsageError
from brp.domain.sources.registry import dropped_in, resolve
from brp.domain.sources.request import LoadRequest
from brp.domain.sources.source import Document, Source
from brp.domain.sources.ticks import TICKS


@dataclass(frozen=True)
class Job:
    """One load to make."""

    source: Source
    file: Path | Document | None = None
    """With none, the source is downloaded or copied."""
    asked_by: str | None = None
    """Whoever dropped the file or sent the form. With none, it is whoever runs the process."""
    reason: str = ""

    @property
    def origin(self) -> str:
        """Say where the load comes from, in a way that shows no secret."""
        if self.file:
            return self.file.origin if isinstance(self.file, Document) else files.origin(self.file)
        if self.source.share:
            return self.source.share.table
        return http.redacted(self.source.url) if self.source.url else self.source.name


def plan_loads(settings: Settings, requests: Iterable[LoadRequest], asked_by: str | None = None) -> list[Job]:
    mappings, jobs = files.provider_mappings(settings.providers), list[Job]()
    for request in requests:
        source = resolve(request, mappings, partial(find_reader, settings.providers))
        reason = (request.reason or "").strip().encode(errors="backslashreplace").decode()
        if request.files:
            jobs += [Job(source, path, asked_by, reason) for path in request.files]
        else:
            jobs.append(Job(_with_address(settings, source), None, asked_by, reason))
    return jobs


def plan_configured(settings: Settings, name: str, setting: str) -> Job:
    """Plan the download of a source that a setting names."""
    try:
        return plan_loads(settings, [LoadRequest(source=name)])[0]
    except UsageError as error:
        raise PlatformError(Code.SETTING_INVALID, f"{setting}: {error.cause}", error.remedy) from error


def plan_dropped(settings: Settings, file: inbox.Dropped) -> Job:
    """Plan the load of a file in the inbox, in the name of its owner."""
    return plan_loads(settings, [dropped_in(file.folders, file.path)], inbox.owner(file))[0]


def is_downloadable(settings: Settings, name: str) -> bool:
    try:
        return bool(plan_loads(settings, [LoadRequest(source=name)]))
    except UsageError:
        return False


def _with_address(settings: Settings, source: Source) -> Source:
    if source.share or source.name == TICKS.name:
        return source
    if not (url := settings.address_of(source.name) or source.url):
        remedy = f"Name a file, or set {settings.address_setting(source.name)}."
        raise UsageError(f"{source.name} has no address to download from", remedy)
    http.redacted(url)  # It refuses anything but an http or https address.
    return replace(source, url=url)
