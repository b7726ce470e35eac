"""What a flow takes from the Prefect run that it is in, and the check of its server before that run begins."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import Any, ParamSpec

from prefect import Flow
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.telemetry.run_telemetry import LABELS_TRACEPARENT_KEY

import expectations
from blocks.saved import SavedBlocks
from brp.bootstrap import Platform, bootstrap
from brp.core import process
from brp.core.telemetry import Trace, find_trace
from brp.delivery.mirror import AnyMirror
from flows.runtime import environment, server
from tasks import prefect_events

P = ParamSpec("P")


def connect(*needs: str, mirror: AnyMirror | None = None, databases: Iterable[str] = ()) -> Platform:
    """Give the platform as the settings and the saved blocks describe it, once it has all that this run needs."""
    platform = bootstrap(saved_blocks(), [*databases, *([mirror.database] if mirror else [])])
    platform.require(*needs, mirror=mirror)
    return platform


def saved_blocks() -> SavedBlocks | None:
    return SavedBlocks() if FlowRunContext.get() else None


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


def on_guarded_server(flow: Flow[P, None]) -> Flow[P, None]:
    """Have a flow, when it is called from Python, use a safe server: the one set, `brp up`'s, or a temporary one.

    Private API: Prefect has no hook that runs before it contacts its server, so this changes the flow's class.
    """
    flow.__class__ = _GuardedFlow
    return flow


class _GuardedFlow(Flow[P, None]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _server():
            return super().__call__(*args, **kwargs)

    def with_options(self, **options: Any) -> Flow[P, None]:
        """Copy the flow with other options. Prefect's own copy is a plain `Flow`, which would check nothing."""
        return on_guarded_server(super().with_options(**options))


def _server() -> AbstractContextManager[None]:
    bootstrap()  # A faulty setting is refused before any server starts.
    prefect_events.require_safe_address()
    if FlowRunContext.get():  # A subflow stays on its parent's server.
        return nullcontext()
    chosen = environment.choose_login(process.home(), server.current_login())
    if chosen.url:
        return server.on_lasting_server(chosen)
    # The slowest import takes no longer than the server's start, so it costs nothing here.
    return server.on_temporary_server(meanwhile=expectations.prepare)
