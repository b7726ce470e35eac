"""What a run settles before its first task."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from prefect.context import FlowRunContext

from blocks import files, http
from blocks.platform import Platform
from blocks.saved import with_saved_blocks
from blocks.settings import read_settings
from blocks.warehouse.runs import has_own_data
from domain.delivery.mirror import Mirror
from domain.errors import Code, PlatformError, UsageError
from domain.sources.author import Author
from domain.sources.nzfma import NZFMA
from domain.sources.registry import LoadRequest, resolve
from domain.sources.sample import SAMPLE
from domain.sources.source import Source
from domain.sources.ticks import TICKS


class Job(NamedTuple):
    source: Source
    file: Path | None
    """With none, the source is downloaded."""
    author: Author


def connect(mirror: Mirror | None = None, needs: Sequence[str] = ()) -> Platform:
    """The platform as settings and saved blocks describe it, checked for a write-back and for other `needs`."""
    databases = [mirror.database] if mirror else ["payments", "credit"] if "payments_dsn" in needs else []
    settings = with_saved_blocks(read_settings(), databases)
    platform = Platform(settings)
    if mirror:
        platform.check(mirror, *needs)
    settings.require(*needs)
    topic = platform.outlet("alert_topic_arn") if "alert_topic_arn" in needs else None
    for service, outlet in (("events", mirror and platform.outlet(mirror.bus)), ("sns", topic)):
        if outlet:
            from blocks import aws  # Slow to import.

            aws.client_for(settings, service, outlet)
    return platform


def plan_loads(platform: Platform, requests: Iterable[LoadRequest]) -> list[Job]:
    """Wrong usage is found here, before anything is loaded."""
    mappings, jobs = files.provider_mappings(platform.settings.providers), list[Job]()
    for request in requests:
        source, author = resolve(request, mappings), Author(_sender_of_form(), _stated(request.reason))
        if request.files:
            jobs += [Job(source, path, author) for path in request.files]
        elif source.share or source.name == TICKS.name:
            jobs.append(Job(source, None, author))
        elif url := platform.settings.address_of(source.name) or source.url:
            http.redacted(url)
            jobs.append(Job(replace(source, url=url), None, author))
        else:
            remedy = f"Name a file, or set {platform.settings.address_setting(source.name)}."
            raise UsageError(f"{source.name} has no address to download from", remedy)
    return jobs


def _sender_of_form() -> str | None:
    """Name whoever started this run through Prefect. The worker's own account would say nothing about them."""
    run = (context := FlowRunContext.get()) and context.flow_run
    if not (run and run.deployment_id) or run.auto_scheduled:
        return None
    return f"prefect:{(run.created_by and run.created_by.display_value) or 'form'}"


def _stated(reason: str | None) -> str:
    return (reason or "").strip().encode(errors="backslashreplace").decode()


def configured_source(platform: Platform, name: str, setting: str) -> Source:
    """A source to download that a setting names."""
    try:
        (job,) = plan_loads(platform, [LoadRequest(source=name)])
    except UsageError as error:
        raise PlatformError(Code.SETTING_INVALID, f"{setting}: {error.cause}", error.remedy) from error
    return job.source


def is_downloadable(platform: Platform, name: str) -> bool:
    try:
        return bool(plan_loads(platform, [LoadRequest(source=name)]))
    except UsageError:
        return False


def nzfma_source(platform: Platform) -> Source:
    if not is_downloadable(platform, NZFMA):
        raise PlatformError(Code.ENV_MISSING, "BKBM needs BRP_NZFMA_URL")
    return configured_source(platform, NZFMA, "BRP_NZFMA_URL")


def is_first_run(platform: Platform) -> bool:
    """Nothing is configured, and the user has loaded nothing."""
    settings = platform.settings
    outputs = (
        settings.payments_dsn,
        settings.credit_dsn,
        settings.event_bus,
        settings.platform_bus,
        settings.alert_topic_arn,
    )
    if (
        not settings.is_local
        or settings.uses_snowflake
        or any((*outputs, settings.fx_sources, settings.provider_order, settings.currencies))
    ):
        return False
    with platform.warehouse.reading() as session:
        return not has_own_data(session, SAMPLE.source)
