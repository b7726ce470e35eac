"""Keeps processes running beside `brp up` or `brp worker`, and clears up the runs that an outage leaves."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event, Thread
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Crashed, Pending

from brp.core.errors import named
from brp.core.secrets import safe_to_print
from deployments.automations import registered
from flows.runtime.server import named_failures

AGAIN = "--again"
"""A process gets this as its last argument when it replaces one that has ended."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 300
_STEADY_SECONDS = 120
"""A process that ends sooner than this is probably failing, so each one after it waits twice as long to start."""
_SHUTDOWN_SECONDS = 20

_UNFINISHED = ["PENDING", "RUNNING", "CANCELLING"]
_PAGE = 200
_failures: dict[str, str] = {}


@contextmanager
def supervised(commands: Sequence[Sequence[str]]) -> Iterator[Event]:
    """Keep a process going for each module and its arguments, until the block ends or the event is set."""
    is_over = Event()
    watchers = [Thread(target=_keep, args=[command, is_over], daemon=True) for command in commands]
    for watcher in watchers:
        watcher.start()
    try:
        yield is_over
    finally:
        is_over.set()
        for watcher in watchers:
            watcher.join()


def _keep(command: Sequence[str], is_over: Event) -> None:
    pause, flags = _FIRST_PAUSE_SECONDS, list[str]()
    while not is_over.is_set():
        began = time.monotonic()
        arguments = [sys.executable, "-P", "-m", *command, *flags]
        child = subprocess.Popen(
            arguments, stdin=subprocess.PIPE, start_new_session=True
        )  # Ctrl-C is the supervisor's.
        while child.poll() is None and not is_over.wait(0.2):
            continue
        try:
            child.communicate(timeout=_SHUTDOWN_SECONDS)  # This closes its standard input, which tells it to stop.
        except subprocess.TimeoutExpired:
            child.kill()
        pause = _FIRST_PAUSE_SECONDS if time.monotonic() - began > _STEADY_SECONDS else pause
        is_over.wait(pause)
        pause, flags = min(2 * pause, _LONGEST_PAUSE_SECONDS), [AGAIN]


@contextmanager
def reporting_failure_to(job: str) -> Iterator[None]:
    """Report a failure of a job that will be tried again, and go on. While it stays the same, it is reported once."""
    try:
        with named_failures():
            yield
        _failures.pop(job, None)
    except Exception as error:
        if _failures.get(job) != (failure := named(error)).cause:
            print(safe_to_print(f"Could not {job}, and will try again. {failure}"), file=sys.stderr, flush=True)
        _failures[job] = failure.cause


def end_with_supervisor() -> None:
    """Have this process stop when its standard input closes, which happens even if its supervisor is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()


def take_run(deployment: UUID, parameters: dict[str, Any] | None = None) -> FlowRun | None:
    """Create a run for this process to carry out. If the deployment has no free slot, leave it to the runner."""
    with get_client(sync_client=True) as client:
        run = client.create_flow_run_from_deployment(deployment, parameters=parameters, state=Pending())
    return run if run.state and run.state.is_pending() else None


def end_leftovers(env: str) -> None:
    """Mark the runs that a power cut or a kill of `brp up` left unfinished as crashed. Call it before any run starts.

    A continuous run is left to the process that takes its place.
    """
    limited = [each for each in registered(env) if each.global_concurrency_limit]
    with get_client(sync_client=True) as client:
        for run in _runs(client, limited, _UNFINISHED):
            client.set_flow_run_state(run.id, Crashed(message="`brp up` was stopped abruptly."), force=True)
    tidy_runs(env)


def tidy_runs(env: str) -> None:
    """Collapse late runs, and free lost slots. This is safe at any time, since runs may overlap."""
    deployments = registered(env)
    with get_client(sync_client=True) as client:
        _collapse_late_runs(client, deployments)
        _free_lost_slots(client, deployments)


def is_running(deployment: DeploymentResponse) -> bool:
    with get_client(sync_client=True) as client:
        return bool(_runs(client, [deployment], _UNFINISHED))


def _collapse_late_runs(client: SyncPrefectClient, deployments: Sequence[DeploymentResponse]) -> None:
    """Cancel each due run that a later one repeats, since every flow catches up by itself. A person's run stays."""
    alike: dict[object, list[FlowRun]] = defaultdict(list)
    for run in _runs(client, deployments, ["SCHEDULED"], expected_start_time={"before_": datetime.now(UTC)}):
        if run.auto_scheduled or (run.created_by and run.created_by.type == "AUTOMATION"):
            alike[run.deployment_id, json.dumps(run.parameters | {"trace_id": None}, sort_keys=True)].append(run)
    for *earlier, _ in alike.values():
        for run in earlier:
            client.set_flow_run_state(run.id, Cancelled(message="It was late, and a later run does the same work."))


def _free_lost_slots(client: SyncPrefectClient, deployments: Sequence[DeploymentResponse]) -> None:
    """Free each slot that no run holds. A server keeps its leases in memory, so a restart leaves them taken."""
    taken = [
        each for each in deployments if each.global_concurrency_limit and each.global_concurrency_limit.active_slots
    ]
    holders = Counter(run.deployment_id for run in _runs(client, taken, _UNFINISHED))
    for deployment in taken:
        if (limit := deployment.global_concurrency_limit) and limit.active_slots > holders[deployment.id]:
            fewer = GlobalConcurrencyLimitUpdate.model_validate({"active_slots": holders[deployment.id]})
            client.update_global_concurrency_limit(limit.name, fewer)


def _runs(
    client: SyncPrefectClient, deployments: Sequence[DeploymentResponse], states: list[str], **more: Any
) -> list[FlowRun]:
    """List some deployments' runs that are in some states, the earliest first."""
    ids, runs = [each.id for each in deployments], list[FlowRun]()
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": ids}, "state": {"type": {"any_": states}}, **more})
    while ids:
        sort = FlowRunSort.EXPECTED_START_TIME_ASC
        runs += (page := client.read_flow_runs(flow_run_filter=wanted, sort=sort, limit=_PAGE, offset=len(runs)))
        if len(page) < _PAGE:
            break
    return runs
