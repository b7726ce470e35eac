"""A process that `brp up` keeps ready, with its imports done, to write back what a command has just changed.

Each write-back is a real run of its deployment. Should this process miss a change, an automation starts the run.
"""

import asyncio
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect import Flow, get_client
from prefect.events import Event
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter
from prefect.flow_engine import run_flow
from prefect.states import Pending

import expectations
from brp.bootstrap import bootstrap
from flows.runtime.following import WRITE_BACKS, by_flow, without_loading
from tasks import prefect_events, signals

_RESTART_SECONDS = 5
_SHUTDOWN_SECONDS = 20


@contextmanager
def kept_warm() -> Iterator[None]:
    """Keep the process running for the length of the block. It ends by itself when its standard input closes."""

    def keep() -> None:
        while not is_over.is_set():
            child = subprocess.Popen([sys.executable, "-P", "-m", "deployments.warm"], stdin=subprocess.PIPE)
            while child.poll() is None and not is_over.wait(0.2):
                pass
            try:
                child.communicate(timeout=_SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
            is_over.wait(_RESTART_SECONDS)

    is_over = threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        is_over.set()
        keeper.join()


def serve() -> None:
    """Run the write-backs of the changes that come. Those that come during a run are taken together after it."""
    settings, changes = bootstrap().settings, queue.SimpleQueue[Event]()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    threading.Thread(target=_listen, args=[settings.env, changes], daemon=True).start()
    expectations.prepare()
    while True:
        events = [changes.get()]
        while not changes.empty():
            events.append(changes.get())
        traces = {event.resource.id.rpartition(".")[2]: event.payload.get("trace_id") for event in events}
        for flow, datasets in by_flow(traces, settings.swap_grid).items():
            _run(WRITE_BACKS[flow], settings.env, without_loading(flow, traces[datasets[0]]))
            prefect_events.emit(signals.WRITE_BACK_ENDED, datasets)


def _run(flow: Flow[..., None], name: str, parameters: dict[str, Any]) -> None:
    """Run a deployment in this process. If it has no free slot, the run is left for the runner."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(f"{flow.name}/{name}")
        run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters, state=Pending())
    if run.state and run.state.is_pending():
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
        time.sleep(_RESTART_SECONDS)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        serve()
