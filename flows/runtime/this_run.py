"""What a flow takes from the Prefect run that it is in."""

from collections.abc import Iterable
from datetime import UTC, datetime

from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.telemetry.run_telemetry import LABELS_TRACEPARENT_KEY

from blocks.saved import SavedBlocks
from brp.adapters.platform import Platform
from brp.adapters.telemetry import Trace
from brp.adapters.traces import find_trace
from brp.bootstrap import bootstrap
from brp.domain.delivery.mirror import AnyMirror


def connect(*needs: str, mirror: AnyMirror | None = None, databases: Iterable[str] = ()) -> Platform:
    """Give the platform as the settings and the saved blocks describe it, once it has all that this run needs."""
    saved = SavedBlocks() if FlowRunContext.get() else None
    platform = bootstrap(saved, [*databases, *([mirror.database] if mirror else [])])
    platform.require(*needs, mirror=mirror)
    return platform


def is_deployed() -> bool:
    """Say whether this is a run of a deployment, rather than one from a command line or a program."""
    return bool((context := FlowRunContext.get()) and context.flow_run and context.flow_run.deployment_id)


def sender() -> str | None:
    """Name whoever started this run through Prefect. The worker's own account would say nothing about them."""
    run = (context := FlowRunContext.get()) and context.flow_run
    if not (run and run.deployment_id) or run.auto_scheduled:
        return None
    return f"prefect:{(run.created_by and run.created_by.display_value) or 'form'}"


def trace_of_run(given: str | None) -> Trace:
    context = FlowRunContext.get()
    if not (context and context.flow and (run := context.flow_run)):
        return find_trace("brp", given=given)
    return find_trace(context.flow.name, run.id, given, run.labels.get(LABELS_TRACEPARENT_KEY))


def run_name() -> str:
    """Name a run by its flow, what it was told to load or write, and when it started."""
    parameters = flow_run.get_parameters()
    subjects = [dict(each)["source"] for each in parameters.get("sources") or ()] or [parameters.get("name")]
    words = [flow_run.get_flow_name(), *dict.fromkeys(subjects), f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z"]
    return " ".join(filter(None, words))
