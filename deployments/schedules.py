"""Declares every deployment: its flow, its form, its schedule, and what it needs before that is switched on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import Flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.callables import ParameterSchema

from brp.bootstrap import Platform
from brp.core.errors import Code, PlatformError
from brp.core.imports import is_installed
from brp.core.settings import Settings
from brp.datasets.catalogue import DATASETS
from brp.delivery.declared import MIRRORS, DeclaredMirror
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.journal import read_rows
from brp.delivery.mirror import AnyMirror
from brp.sources.bkbm_days import CHECKED_AT, DUE_AT, ZONE
from brp.sources.planning import is_downloadable, plan_configured
from brp.sources.registry import PUBLISHERS, mappings_of
from brp.sources.source import TABLE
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
from tasks.prefect_events import run_tag

_RUNS_AT_ONCE = 2
"""Runs can safely overlap. Allowing two lets a change start a run while a scheduled one is still going."""

_FOR_AUTOMATIONS = ("trace_id", "failed_run_id", "silent_flow", "bkbm")

INBOX = "inbox"
REQUIRED_SETTINGS = (*FX_RATES.needs, "alert_topic_arn")
"""Every environment but `local` must have these settings."""
_CRON_DAYS = {"daily": "*", "weekdays": "1-5", "Sundays": "0"}


def deployment_name(env: str, subject: str) -> str:
    """Name a deployment for its environment, and for its flow or else for what sets it apart from the flow's others."""
    return f"{env}-{subject}"


def worker_command(env: str, work_pool: str) -> str:
    return f"BRP_ENV={env} brp worker" + (f" --work-pool {work_pool}" if work_pool != f"brp-{env}" else "")


@dataclass(frozen=True)
class Definition:
    flow: Flow[..., None]
    schedule: Schedule | None
    """A continuous flow has none. `brp up` or `brp worker` keeps it running."""
    when: str
    """This describes the schedule in words."""
    lacks: str | None = None
    """If set, this says why the flow does not run by itself. It is then not registered, unless it `is_needed`."""
    is_needed: bool = False
    """If true, a change or an alert may start it at any time."""
    variant: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    copies: int = 1
    """This many runs of a continuous flow are kept going."""
    sources: Sequence[str] = ()
    """Its form offers these sources."""

    @property
    def is_continuous(self) -> bool:
        return self.flow.timeout_seconds is None

    @property
    def is_registered(self) -> bool:
        return self.is_needed or not self.lacks

    @property
    def title(self) -> str:
        return f"{self.flow.name} {self.variant}" if self.variant else self.flow.name

    @property
    def status(self) -> str:
        if not self.lacks:
            return self.when
        return f"{'only on demand' if self.is_needed else 'off'}: {self.lacks}"

    def name(self, env: str) -> str:
        return deployment_name(env, self.variant or self.flow.name)

    def deployment(self, env: str, work_pool: str | None = None) -> RunnerDeployment:
        summary = (self.flow.description or "").partition("\n")[0]
        limit = ConcurrencyLimitConfig.model_validate({"limit": _RUNS_AT_ONCE, "collision_strategy": "ENQUEUE"})
        deployment = RunnerDeployment.from_flow(
            self.flow,
            name=self.name(env),
            work_pool_name=work_pool,
            # A worker would start each run in an empty folder, where `.env` and relative paths mean nothing.
            job_variables={"env": {"BRP_ENV": env}, "working_dir": "."} if work_pool else None,
            description=f"{summary}\n\n**Runs:** {self.status}.",
            schedules=[self.schedule] if self.schedule and not self.lacks else [],
            paused=False,
            parameters=self.parameters,
            enforce_parameter_schema=False,  # The flow checks its parameters, and says what is wrong in plain words.
            tags=[run_tag(env)],
            # A limit is a lease, which a server forgets when it restarts. That would end a continuous run.
            concurrency_limit=None if self.is_continuous else limit,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment._parameter_openapi_schema = form_of(self.flow, self.sources)  # Private API: there is no option.
        return deployment


def form_of(flow: Flow[..., None], sources: Sequence[str]) -> ParameterSchema:
    """Leave out the parameters that only automations pass, and offer the sources and the datasets as choices."""
    form = flow.parameters.model_copy(deep=True)
    form.properties = {name: field for name, field in form.properties.items() if name not in _FOR_AUTOMATIONS}
    if request := (form.definitions or {}).get("LoadRequest"):
        request["properties"]["source"]["enum"] = list(sources)
        request["properties"]["dataset"]["anyOf"][0]["enum"] = list(DATASETS)
    return form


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
    no_recipient = None if platform.recipients else "neither BRP_ALERT_URLS nor BRP_ALERT_TOPIC_ARN is set"
    wanted = [
        Definition(fx_writeback, *_every(5), no_fx, is_needed=True, parameters=fx_parameters),
        *(
            Definition(ingest, *own.get(name, _every(60)), variant=name, parameters={"sources": [{"source": name}]})
            for name in dict.fromkeys([*settings.ingest_sources, *own])
        ),
        Definition(ingest, *_every(15), variant=INBOX),
        Definition(bkbm_ingest, *_in_new_zealand(DUE_AT.hour, DUE_AT.minute, "weekdays"), no_nzfma),
        Definition(carry_forward_monitor, *_in_new_zealand(CHECKED_AT.hour, CHECKED_AT.minute, "weekdays"), no_nzfma),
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
        *_of_the_extras(settings),
        Definition(send_alerts, *_every(5), no_recipient, is_needed=True),
    ]
    sources = sorted({*PUBLISHERS, TABLE, *mappings_of(settings), *settings.fx_sources, *settings.ingest_sources})
    return [replace(each, sources=sources) for each in wanted]


def _of_the_extras(settings: Settings) -> Iterator[Definition]:
    """Define the flows of each extra that is installed or configured."""
    if settings.wants("ticks"):
        no_ticks = None if is_installed("ticks") else "the extra ticks is not installed"
        no_kafka = None if settings.kafka_bootstrap_servers else "BRP_KAFKA_BOOTSTRAP_SERVERS is not set"
        no_tables = None if settings.has_ticks else no_kafka
        yield Definition(tick_ingest, None, "continuous", no_ticks or no_kafka, copies=settings.kafka_consumers)
        yield Definition(tick_maintenance, *_in_new_zealand(3, 30, "daily"), no_ticks or no_tables)
    if settings.wants("categorisation"):
        lacks = None if settings.has_postings else "BRP_POSTINGS_TABLE is not set"
        lacks = lacks if is_installed("categorisation") else "the extra categorisation is not installed"
        yield Definition(categorise, None, "continuous", lacks, parameters={"seconds": None})
        yield Definition(retrain, *_in_new_zealand(4, 0, "Sundays"), lacks)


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
