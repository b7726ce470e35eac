"""`brp doctor`: tries everything that the flows rely on, and changes nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from prefect import get_client
from prefect.client.schemas.objects import WorkerStatus

import expectations
from blocks.saved import SavedBlocks
from brp.bootstrap import Platform, bootstrap, refuse_misspelt
from brp.categorisation.postings import customer_warehouse, private_errors
from brp.checks.limits import providers_named
from brp.core.errors import Code, PlatformError, named
from brp.core.imports import require_extra
from brp.core.parameter_store import EVERYTHING
from brp.core.process import this_account
from brp.core.settings import Settings
from brp.core.text import listed
from brp.datasets.catalogue import DATASETS
from brp.datasets.own_tables import monitored_tables
from brp.delivery.declared import DeclaredMirror
from brp.delivery.mirror import AnyMirror, Bus
from brp.delivery.write_back import read_served
from brp.outbox import publishers
from brp.outbox.alerts import Alert
from brp.outbox.messages import as_message
from brp.outbox.recipients import AppriseAddress, Recipient
from brp.outbox.topic_check import check_topic
from brp.rates.snapshots import loaded_providers
from brp.sources import fetching, secrets
from brp.sources.planning import plan_configured
from brp.sources.registry import find_reader, mappings_of
from brp.sources.registry import publishers as publishers_of
from deployments.automations import automations_for, registered
from deployments.deploy import alarm_name
from deployments.schedules import REQUIRED_SETTINGS, definitions, worker_command
from deployments.supervisor import is_running
from flows.runtime.server import named_failures, require_server
from tasks.prefect_events import has_server


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "skipped", "unchecked", "fault"]
    detail: str
    error_code: str | None = None
    remedy: str | None = None


class _NotInUseError(Exception):
    """A check raises this when there is nothing to check, and is then reported as skipped."""


class _UncheckedError(Exception):
    """A check raises this when it finds no fault, but lacks the rights to look at everything."""

    def __init__(self, name: str, parts: list[str]) -> None:
        super().__init__(f"{name}: could not check {'; '.join(parts)}")


def examine(platform: Platform, send_test_alert: bool = False) -> Iterator[Finding]:
    yield (server := _try("Prefect server", _server, platform.settings))
    try:
        mirrors = list(platform.mirrors.values())
    except PlatformError:  # The check of the settings names the fault.
        mirrors = []
    if server.status == "ok":
        platform = bootstrap(SavedBlocks(), {mirror.database for mirror in mirrors}, allow_misspelt=True)
    yield _try("settings", _settings, platform)
    yield (warehouse := _try("warehouse", _warehouse, platform))
    yield _try("policy", _policy, platform, warehouse.status == "ok")
    if platform.settings.hold_limits or platform.settings.hold_ranges:
        yield _try("hold limits", _hold_limits, platform, warehouse.status == "ok")
    yield _try("sources", _sources, platform, warehouse.status == "ok")
    for mirror in mirrors:
        yield _try(mirror.table, _table, platform, mirror, warehouse.status == "ok")
    for bus in ("event_bus", "platform_bus"):
        yield _try(bus.replace("_", " "), _bus, platform, bus)
    if platform.settings.wants("ticks"):
        yield _try("ticks", _ticks, platform)
    if platform.settings.wants("categorisation"):
        yield _try("categorisation", _categorisation, platform)
    yield _try("alert topic", _topic, platform)
    for recipient in platform.recipients:
        if send_test_alert or isinstance(recipient, AppriseAddress):
            yield _try(f"alerts to {recipient.destination}", _recipient, platform, recipient, send_test_alert)
    if send_test_alert and not platform.recipients:
        remedy = "Set BRP_ALERT_URLS or BRP_ALERT_TOPIC_ARN."
        yield Finding("test alert", "fault", "it has nowhere to go", Code.ENV_MISSING.name, remedy)
    if server.status == "ok":
        for check, look in (("deployments", _deployments), ("automations", _automations), ("workers", _workers)):
            yield _try(check, look, platform)


def _try(check: str, look: Callable[..., str], *arguments: object) -> Finding:
    """Run one check, and turn its result or its error into a finding."""
    try:
        with named_failures():
            return Finding(check, "ok", look(*arguments))
    except _NotInUseError as reason:
        return Finding(check, "skipped", str(reason))
    except _UncheckedError as reason:
        return Finding(check, "unchecked", str(reason))
    except Exception as error:
        failure = named(error)
        causes = "; ".join(each.cause for each in (failure, *failure.others))
        return Finding(check, "fault", causes, failure.code.name, failure.remedy)


def _skip_without(platform: Platform, *names: str) -> None:
    if missing := platform.settings.missing(*names):
        own = [name for name in missing if name not in platform.settings.missing()]
        raise _NotInUseError(f"needs {', '.join(own)}" if own else "the settings are not complete")


def _server(settings: Settings) -> str:
    if not has_server():
        if settings.is_local:
            raise _NotInUseError("none is running, so each flow starts a temporary one")
        remedy = "Start `brp up`, or set it, with PREFECT_API_KEY for Cloud."
        raise PlatformError(Code.ENV_MISSING, "`brp up` is not running, and PREFECT_API_URL is not set", remedy)
    require_server()
    return "it answers"


def _settings(platform: Platform) -> str:
    refuse_misspelt(platform.settings)  # First, since it may be why a setting is missing.
    platform.settings.require(*REQUIRED_SETTINGS, *platform.settings.store_faults)
    monitored_tables(platform.settings.monitored_tables, set(DATASETS))
    return f"complete for {platform.settings.env}"


def _warehouse(platform: Platform) -> str:
    if platform.settings.missing() or EVERYTHING in platform.settings.store_faults:
        raise _NotInUseError("the settings are not complete")
    return platform.warehouse.check()


def _policy(platform: Platform, has_warehouse: bool) -> str:
    if not has_warehouse:
        raise _NotInUseError("needs the warehouse")
    policies = platform.under_policy().policies
    if policies and (names := policies.wanted.differences(policies.stored)):
        raise PlatformError(Code.POLICY_DIFFERS, f"the settings differ from the policy in force, in {listed(names, 6)}")
    return f"the second-person rule is {'on' if policies else 'off'}, and the settings are followed"


def _hold_limits(platform: Platform, has_warehouse: bool) -> str:
    """Refuse a limit or a range for a provider that nothing else names, since a misspelt one would never apply."""
    if not has_warehouse:
        raise _NotInUseError("needs the warehouse")
    settings = platform.settings
    with platform.warehouse.reading() as session:
        known = {
            *loaded_providers(session),
            *publishers_of(settings),
            *settings.provider_order,
            *settings.fx_sources,
        }
    if unknown := providers_named([*settings.hold_limits, *settings.hold_ranges]) - {name.lower() for name in known}:
        cause = (
            f"a hold limit or range is from {listed(sorted(unknown))}, which has no load, mapping or place in the order"
        )
        raise PlatformError(Code.SETTING_INVALID, cause, "Check its spelling.")
    return "they name no unknown provider"


def _sources(platform: Platform, has_warehouse: bool) -> str:
    """Check that each source has an address and its secrets, and that each share can be read. No provider is asked."""
    settings = platform.settings
    mappings = mappings_of(settings).require_sound()
    for reader in filter(None, (mapping.reader for mapping in mappings.values())):
        find_reader(settings.providers, reader)
    if has_warehouse:
        definitions(platform)
        for share in filter(None, (mapping.share for mapping in mappings.values())):
            with platform.warehouse.reading() as session:
                fetching.check_share(session, share)
    scheduled = [*(name for name, mapping in mappings.items() if mapping.schedule), *settings.source_schedules]
    if not (names := list(dict.fromkeys([*settings.fx_sources, *settings.ingest_sources, *scheduled]))):
        raise _NotInUseError("BRP_FX_SOURCES and BRP_INGEST_SOURCES are not set")
    for name in names:
        for secret in plan_configured(settings, name, "a source").source.endpoint.secret_names:
            secrets.look_up(secret, settings, platform.aws)
    return ", ".join(names)


def _table(platform: Platform, mirror: AnyMirror, has_warehouse: bool) -> str:
    _skip_without(platform, *mirror.needs)
    platform.require(mirror=mirror)
    if has_warehouse and isinstance(mirror, DeclaredMirror):
        expectations.check_view(mirror, read_served(platform.warehouse, mirror), platform.view_context(mirror))
    target = platform.target(mirror.database)
    target.check(mirror)
    return f"fits, in {target.name}"


def _ticks(platform: Platform) -> str:
    if not (settings := platform.settings).kafka_bootstrap_servers:
        raise _NotInUseError("BRP_KAFKA_BOOTSTRAP_SERVERS is not set")
    require_extra("ticks")
    from brp.ticks import kafka, lake, messages, storing

    messages.configured_schemas(settings)
    with kafka.connected(settings) as connection:
        if not (topics := sorted(connection.topics & storing.topics(settings).keys())):
            raise PlatformError(Code.KAFKA_UNAVAILABLE, f"there is no topic {settings.kafka_fx_topic}")
    return f"{', '.join(topics)}; {len(lake.open_tables(settings, create=False))} Iceberg tables"


def _categorisation(platform: Platform) -> str:
    if not platform.settings.has_postings:
        raise _NotInUseError("BRP_POSTINGS_TABLE is not set")
    require_extra("categorisation")
    with private_errors(), customer_warehouse(platform.warehouse).reading() as session:
        session.run(f"SELECT posting_id FROM {platform.settings.postings_table} LIMIT 0")
    return f"{platform.settings.postings_table} can be read"


def _bus(platform: Platform, setting: Bus) -> str:
    bus = platform.publisher(setting)
    if not bus.name:
        _skip_without(platform, setting)
        raise _NotInUseError("none is set, so events stay in the outbox")
    if not publishers.require_bus(bus):
        raise _UncheckedError(bus.name, ["that it exists, without events:DescribeEventBus"])
    return bus.name


def _topic(platform: Platform) -> str:
    settings = platform.settings
    alarm = alarm_name(settings.env) if settings.ssm and not settings.is_local else None
    if not (topic := platform.alert_topic.name):
        _skip_without(platform, "alert_topic_arn")
        unsent = ", so alerts stay in the outbox" if not platform.recipients else ""
        raise _NotInUseError(f"none is set{unsent}{'. The alarm for a dead worker tells nobody' if alarm else ''}")
    if unchecked := check_topic(platform.alert_topic, alarm):
        raise _UncheckedError(topic, unchecked)
    return topic


def _recipient(platform: Platform, recipient: Recipient, send_test_alert: bool) -> str:
    recipient.require_usable()
    if not send_test_alert:
        return "the address is valid; --test-alert tries it"
    text = f"This is a test from `brp doctor`, run by {this_account()}. Nothing is wrong."
    recipient.send(as_message(Alert("test", uuid4().hex, text, "/"), platform.now()))
    return "a test alert was sent"


def _deployments(platform: Platform) -> str:
    env, wanted = platform.settings.env, definitions(platform)
    found = {(each.entrypoint or "").rpartition(".")[2] + f"/{each.name}": each for each in registered(env)}
    faults = []
    for definition in (each for each in wanted if each.is_registered):
        deployment = found.get(name := f"{definition.flow.name}/{definition.name(env)}")
        if not deployment:
            faults.append(f"{name} is missing")
        elif definition.lacks:
            continue
        elif deployment.paused or (definition.schedule and not any(each.active for each in deployment.schedules)):
            faults.append(f"{name} is paused")
    _refuse(faults, env)
    off = [each for each in wanted if not each.is_registered]
    return f"{len(found)} registered, and {len(off)} off for want of a setting"


def _automations(platform: Platform) -> str:
    env, wanted = platform.settings.env, definitions(platform)
    with get_client(sync_client=True) as client:
        found = {automation.name: automation for automation in client.read_automations()}
    deployments = registered(env)
    is_warm = not any(each.work_pool_name for each in deployments)
    planned = automations_for(env, wanted, {each.title: uuid4() for each in wanted}, is_warm)
    ids = {each.id for each in deployments}
    faults = []
    for automation in planned:
        if not (actual := found.get(automation.name)):
            faults.append(f"'{automation.name}' is missing")
        elif automation.enabled and not actual.enabled:
            faults.append(f"'{automation.name}' is switched off")
        elif {getattr(action, "deployment_id", None) for action in actual.actions} - {*ids, None}:
            faults.append(f"'{automation.name}' starts a deployment that is gone")
    _refuse(faults, env)
    return str(len(planned))


def _workers(platform: Platform) -> str:
    if not (pools := {each.work_pool_name for each in registered(platform.settings.env) if each.work_pool_name}):
        raise _NotInUseError("no deployment is on a work pool")
    with get_client(sync_client=True) as client:
        for pool in pools:
            if not any(each.status is WorkerStatus.ONLINE for each in client.read_workers_for_work_pool(pool)):
                remedy = f"Run `{worker_command(platform.settings.env, pool)}`."
                raise PlatformError(Code.PREFECT_UNAVAILABLE, f"the work pool {pool} has no worker online", remedy)
    names = {each.name(platform.settings.env) for each in definitions(platform) if each.is_continuous}
    for deployment in registered(platform.settings.env):
        if deployment.name in names and not (deployment.paused or is_running(deployment)):
            remedy = (
                "Start each worker with `brp worker`, not `prefect worker start`. If you did, see the last run's log."
            )
            raise PlatformError(Code.PREFECT_UNAVAILABLE, f"the continuous {deployment.name} is not running", remedy)
    return f"online for {', '.join(sorted(pools))}"


def _refuse(faults: list[str], env: str) -> None:
    if faults:
        command = "brp up" if env == "local" else f"brp deploy --env {env}"
        raise PlatformError(Code.DEPLOY_FAILED, "; ".join(faults), f"Run `{command}`.")
