"""Every deployment: its flow, its schedule, and what it needs before that schedule is switched on."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from prefect.schedules import Cron, Interval, Schedule

from brp.adapters.extras import is_installed
from brp.adapters.platform import Platform
from brp.adapters.settings import Settings
from brp.adapters.warehouse.mirrored import read_rows
from brp.domain.bkbm import DUE_AT, ZONE
from brp.domain.delivery.catalogue import MIRRORS
from brp.domain.delivery.declared import DeclaredMirror
from brp.domain.delivery.fx_rates import FX_RATES
from brp.domain.delivery.mirror import AnyMirror
from brp.domain.errors import Code, PlatformError
from brp.domain.sources.registry import PUBLISHERS
from brp.domain.sources.source import TABLE
from brp.services.planning import is_downloadable, mappings_of, plan_configured
from deployments.definition import Definition
from flows.bkbm_ingest import bkbm_ingest
from flows.carry_forward_monitor import carry_forward_monitor
from flows.categorise import categorise
from flows.fx_writeback import fx_writeback
from flows.ingest import ingest
from flows.property_writeback import property_writeback
from flows.quality_monitor import quality_monitor
from flows.retrain import retrain
from flows.send_alerts import send_alerts
from flows.swap_writeback import swap_writeback
from flows.tick_ingest import tick_ingest
from flows.tick_maintenance import tick_maintenance
from flows.writeback import writeback

INBOX = "inbox"
REQUIRED_SETTINGS = (*FX_RATES.needs, "alert_topic_arn")
"""Every environment but `local` must have these settings."""
_CRON_DAYS = {"daily": "*", "weekdays": "1-5", "Sundays": "0"}


def definitions(platform: Platform) -> list[Definition]:
    settings = platform.settings
    for setting in ("fx_sources", "ingest_sources"):
        for name in getattr(settings, setting):
            plan_configured(settings, name, f"BRP_{setting.upper()}")
    own = _own_schedules(settings)
    # An FX source with a schedule of its own is loaded by `ingest`, which wakes the write-back.
    polled = [{"source": name} for name in settings.fx_sources if name not in own]
    fx_parameters = {"sources": polled} if len(polled) < len(settings.fx_sources) else {}
    is_fx_scheduled = any(
        name in own and each.dataset == FX_RATES.dataset for name, each in mappings_of(settings).items()
    )
    no_fx = None if settings.fx_sources or is_fx_scheduled else "BRP_FX_SOURCES is not set"
    no_nzfma = None if is_downloadable(settings, "nzfma") else "BRP_NZFMA_URL is not set"
    no_topic = None if platform.alert_topic.name else "BRP_ALERT_TOPIC_ARN is not set"
    no_kafka = None if settings.kafka_bootstrap_servers else "BRP_KAFKA_BOOTSTRAP_SERVERS is not set"
    no_ticks = None if is_installed("ticks") else "the extra ticks is not installed"
    no_postings = None if settings.has_postings else "BRP_POSTINGS_TABLE is not set"
    no_postings = no_postings if is_installed("categorisation") else "the extra categorisation is not installed"
    wanted = [
        Definition(fx_writeback, *_every(5), no_fx, is_needed=True, parameters=fx_parameters),
        *(
            Definition(ingest, *own.get(name, _every(60)), variant=name, parameters={"sources": [{"source": name}]})
            for name in dict.fromkeys([*settings.ingest_sources, *own])
        ),
        Definition(ingest, *_every(15), variant=INBOX),
        Definition(bkbm_ingest, *_in_new_zealand(DUE_AT.hour, DUE_AT.minute, "weekdays"), no_nzfma),
        Definition(carry_forward_monitor, *_in_new_zealand(18, 0, "weekdays"), no_nzfma),
        *(
            Definition(
                flow,
                *_in_new_zealand(19, 0, "daily"),
                platform.why_no_target(MIRRORS[flow.name]) or _no_rows(platform, MIRRORS[flow.name]),
                is_needed=not platform.why_no_target(MIRRORS[flow.name]),
            )
            for flow in (swap_writeback, property_writeback)
        ),
        *(_declared(platform, each) for each in platform.mirrors.values() if isinstance(each, DeclaredMirror)),
        Definition(quality_monitor, *_every(60, offset=2)),
        Definition(tick_ingest, None, "continuous", no_ticks or no_kafka, copies=settings.kafka_consumers),
        Definition(
            tick_maintenance, *_in_new_zealand(3, 30, "daily"), no_ticks or (None if settings.has_ticks else no_kafka)
        ),
        Definition(categorise, None, "continuous", no_postings, parameters={"seconds": None}),
        Definition(retrain, *_in_new_zealand(4, 0, "Sundays"), no_postings),
        Definition(send_alerts, *_every(5), no_topic, is_needed=True),
    ]
    sources = sorted({*PUBLISHERS, TABLE, *mappings_of(settings), *settings.fx_sources, *settings.ingest_sources})
    return [replace(each, sources=sources) for each in wanted]


def _own_schedules(settings: Settings) -> dict[str, tuple[Schedule, str]]:
    """Give the schedule of each source that has one, in its mapping or in BRP_SOURCE_SCHEDULES."""
    lines = {name: mapping.schedule for name, mapping in mappings_of(settings).items() if mapping.schedule}
    schedules = {}
    for name, (line, zone) in (lines | settings.source_schedules).items():
        setting = "BRP_SOURCE_SCHEDULES" if name in settings.source_schedules else "BRP_PROVIDERS"
        source = plan_configured(settings, name, setting).source
        zone = zone or source.cadence.zone or "UTC"
        schedules[name] = Cron(line, timezone=zone), f"{line}, in {zone}"
    return schedules


def _every(minutes: int, offset: int = 0) -> tuple[Schedule, str]:
    """Make an interval schedule and its description. A cron with a zone would skip the hour that repeats in autumn."""
    anchor = datetime(2026, 1, 1, 0, offset, tzinfo=UTC)
    return Interval(timedelta(minutes=minutes), anchor_date=anchor, timezone="UTC"), f"every {minutes} minutes"


def _in_new_zealand(hour: int, minute: int, days: str) -> tuple[Schedule, str]:
    """Make a schedule for a time of day in New Zealand. Holidays are left to the flows, which know the calendar."""
    cron = f"{minute} {hour} * * {_CRON_DAYS[days]}"
    return Cron(cron, timezone=ZONE), f"{hour}:{minute:02} NZ time, {days}"


def _declared(platform: Platform, mirror: DeclaredMirror) -> Definition:
    cron, zone = mirror.declaration.schedule, mirror.declaration.timezone
    try:
        schedule = Cron(cron, timezone=zone)
    except ValueError as error:
        cause = f"BRP_WRITEBACKS: [{mirror.name}] schedule: {cron} is not a cron line"
        raise PlatformError(Code.SETTING_INVALID, cause, "Correct that file.") from error
    lacks = platform.why_no_target(mirror)
    return Definition(
        writeback, schedule, f"{cron}, in {zone}", lacks, variant=mirror.name, parameters={"name": mirror.name}
    )


def _no_rows(platform: Platform, mirror: AnyMirror) -> str | None:
    """Say that a local write-back has nothing to write yet, or else return None."""
    if not platform.settings.is_local:  # The first deploy comes before the first load.
        return None
    with platform.warehouse.reading() as session:
        return None if read_rows(session, mirror) else f"no {mirror.dataset} has been loaded yet"
