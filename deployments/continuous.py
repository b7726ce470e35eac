"""A process that carries out one run of a continuous flow. It needs the Prefect server only to start and to end."""

import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Crashed

from brp.core import locks, process
from deployments.schedules import Definition, deployment_name
from deployments.supervisor import AGAIN, end_with_supervisor, reporting_failure_to, take_run

_RETRY_SECONDS, _LOOK_SECONDS = 3, 15
_JUST_MADE_SECONDS = 2


def commands_for(wanted: Iterable[Definition]) -> list[list[str]]:
    """Give the command of each process that is to be kept running."""
    continuous = (each for each in wanted if each.is_continuous and not each.lacks)
    return [["deployments.continuous", each.flow.name] for each in continuous for _ in range(each.copies)]


def run(name: str, follows_another: bool) -> None:
    """Start a run once the server answers and the deployment is not paused, and carry it out.

    While it lasts, a locked file bears its id, so that the next process can tell a run that was killed.
    """
    folder = process.home() / "continuous" / process.env_name()
    while not (flow_run := _start(name, folder, follows_another)):
        time.sleep(_RETRY_SECONDS)
    Thread(target=_stop_when_cancelled, args=[flow_run.id], daemon=True).start()
    with locks.in_use(folder / str(flow_run.id)):
        flow = getattr(import_module(f"flows.{name}"), name)
        run_flow(flow, flow_run=flow_run, parameters=flow_run.parameters, return_type="state")


def _start(name: str, folder: Path, follows_another: bool) -> FlowRun | None:
    with reporting_failure_to(f"close the last run of {name}"):
        _close_killed_runs(folder, follows_another)
    with reporting_failure_to(f"start {name}"), get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(f"{name}/{deployment_name(process.env_name(), name)}")
        return None if deployment.paused else take_run(deployment.id)
    return None


def _close_killed_runs(folder: Path, follows_another: bool) -> None:
    """End the runs whose process has gone. One that died alone has crashed; one that went with its worker has not."""
    state: State[None] = Crashed(message="It died.") if follows_another else Cancelled(message="Its worker stopped.")
    for file in folder.glob("*.lock"):
        with suppress(FileNotFoundError), locks.unless_in_use(file.with_suffix("")) as is_free:
            if is_free and time.time() - file.stat().st_mtime > _JUST_MADE_SECONDS:
                with suppress(ObjectNotFound), get_client(sync_client=True) as client:
                    left = client.read_flow_run(UUID(file.stem))
                    if not (left.state and left.state.is_final()):
                        client.set_flow_run_state(left.id, state, force=True)
                file.unlink()


def _stop_when_cancelled(run_id: UUID) -> None:
    """Stop when someone cancels the run in Prefect, as a worker would stop a run of its own."""
    while True:
        time.sleep(_LOOK_SECONDS)
        with reporting_failure_to("see whether this run has been cancelled"), get_client(sync_client=True) as client:
            state = client.read_flow_run(run_id).state
            if state and (state.is_cancelling() or state.is_final()):
                os.kill(os.getpid(), signal.SIGTERM)
                return


if __name__ == "__main__":
    end_with_supervisor()
    run(sys.argv[1], follows_another=AGAIN in sys.argv)
