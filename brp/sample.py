"""The bundled sample, which a first run replays in a warehouse of its own, so that it never meets real rates."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from brp.bootstrap import Platform
from brp.rates.snapshots import has_loads
from brp.warehouse.embedded import SAMPLE_FOLDER
from brp.warehouse.schema import query
from brp.warehouse.session import Session

if TYPE_CHECKING:
    from brp.sources.planning import Job


def is_first_run(platform: Platform) -> bool:
    """Say whether nothing is configured, and the user has stored no rate."""
    settings = platform.settings
    outputs = (settings.dsns, settings.event_bus, settings.platform_bus, settings.alert_topic_arn, settings.alert_urls)
    inputs = (settings.fx_sources, settings.provider_order, settings.currencies, settings.writebacks)
    if not settings.is_local or any(outputs) or any(inputs) or not platform.warehouse.is_embedded:
        return False
    if platform.warehouse.is_yet_to_be_made():
        return True
    with platform.warehouse.reading() as session:
        return not has_own_rates(session)


def replay(platform: Platform) -> tuple[Platform, Job]:
    """Give the sample's own platform, with the clock at the sample's date, and the job that loads it."""
    from brp.sources.ecb import SAMPLE, SAMPLE_TIME  # These import Polars, which a command that only reads never needs.
    from brp.sources.planning import Job

    settings = platform.settings.model_copy(update={"now": SAMPLE_TIME, "second_person": False})
    return replace(_in_sample_folder(platform), settings=settings, policies=None), Job(SAMPLE.source, SAMPLE)


def or_sample(platform: Platform) -> Platform:
    """Give the sample's platform if it has been replayed and there is nothing else to look at."""
    sample = _in_sample_folder(platform)
    # Opening a warehouse of format 1 is what moves its sample to that folder, so the folder is looked for second.
    return sample if is_first_run(platform) and sample.folder.is_dir() else platform


def as_it_was_replayed(platform: Platform) -> Platform:
    """Give what `or_sample` does, but with the sample's clock at the sample's date, so that its rates are fresh."""
    is_replayed = (platform.folder / SAMPLE_FOLDER).is_dir()
    return replay(platform)[0] if is_replayed and is_first_run(platform) else platform


def is_sample(platform: Platform) -> bool:
    return platform.folder != platform.settings.folder


def _in_sample_folder(platform: Platform) -> Platform:
    return replace(platform, folder=platform.folder / SAMPLE_FOLDER)


def has_own_rates(session: Session) -> bool:
    """Say whether anyone has loaded a rate, or proposed one as an override."""
    return has_loads(session) or bool(session.value(query("orders.has_overrides")))


def sample_notice(replayed_at: datetime) -> list[str]:
    return [
        f"Nothing is configured, so this replays a bundled sample of the ECB's rates as of {replayed_at:%Y-%m-%d}.",
        "For live rates: python -m flows.fx_writeback --source ecb",
    ]
