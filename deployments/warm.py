"""A process that `brp up` keeps ready, with its imports done, to write back what a command has just changed.

Each write-back is a real run of its deployment. Should this process miss a change, an automation starts the run.
"""

import asyncio
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from prefect import Flow, get_client
from prefect.events import Event
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter
from prefect.flow_engine import run_flow

import expectations
from brp.bootstrap import Platform, bootstrap
from brp.delivery.fx_rates import FX_RATES
from brp.delivery.journal import read_rows
from deployments.schedules import definitions, deployment_name
from deployments.supervisor import AGAIN, end_with_supervisor, take_run
from flows.runtime.following import WRITE_BACKS, by_flow, without_loading
from tasks import prefect_events, signals

COMMAND = ["deployments.warm"]
_AT_START = {*WRITE_BACKS, "writeback", "quality_monitor"}
_RETRY_SECONDS = 5


def serve(is_first: bool) -> None:
    """Run the write-backs of the changes that come. Those that come during a run are taken together after it.

    The first process also runs each write-back that has a schedule or data, and then the monitor.
    """
    platform, changes = bootstrap(), queue.SimpleQueue[Event]()
    env = platform.settings.env
    threading.Thread(target=_listen, args=[env, changes], daemon=True).start()
    expectations.prepare()
    first_runs = [each for each in definitions(platform) if is_first and each.flow.name in _AT_START and not each.lacks]
    is_unscheduled = all(each.flow.name != FX_RATES.name for each in first_runs)
    if is_first and is_unscheduled and _has_fx_rates(platform):
        # No schedule would deliver the FX rates that were loaded while there was no server to tell.
        _run(WRITE_BACKS[FX_RATES.name], deployment_name(env, FX_RATES.name), without_loading(FX_RATES.name, None))
    while True:
        if first_runs and changes.empty():
            first = first_runs.pop(0)
            _run(first.flow, first.name(env))
            continue
        events = [changes.get()]
        while not changes.empty():
            events.append(changes.get())
        traces = {event.resource.id.rpartition(".")[2]: event.payload.get("trace_id") for event in events}
        for flow, datasets in by_flow(traces, platform).items():
            _run(WRITE_BACKS[flow], deployment_name(env, flow), without_loading(flow, traces[datasets[0]]))
            prefect_events.emit(signals.WRITE_BACK_ENDED, datasets)


def _has_fx_rates(platform: Platform) -> bool:
    with platform.warehouse.reading() as session:
        return bool(read_rows(session, FX_RATES))


def _run(flow: Flow[..., None], name: str, parameters: dict[str, Any] | None = None) -> None:
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(f"{flow.name}/{name}")
    if run := take_run(deployment.id, parameters):
        run_flow(flow, flow_run=run, parameters=run.parameters, return_type="state")


def _listen(env: str, changes: queue.SimpleQueue[Event]) -> None:
    async def subscribe() -> None:
        wanted = {"event": {"name": [signals.DATA_CHANGED]}, "resource": {"id_prefix": [f"brp.{env}."]}}
        async with get_events_subscriber(EventFilter.model_validate(wanted)) as subscriber:
            async for event in subscriber:
                changes.put(event)

    while True:
        with suppress(Exception):  # The server is busy. A new subscription starts with the last minute's events.
            asyncio.run(subscribe())
        time.sleep(_RETRY_SECONDS)


if __name__ == "__main__":
    end_with_supervisor()
    serve(is_first=AGAIN not in sys.argv)
