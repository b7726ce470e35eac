"""Keeps processes running beside `brp up` or `brp worker`, and gives them what they have in common."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.states import Pending

AGAIN = "--again"
"""A process gets this as its last argument when it replaces one that has ended."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 300
_STEADY_SECONDS = 120
"""A process that ends sooner than this is probably failing, so each one after it waits twice as long to start."""
_SHUTDOWN_SECONDS = 20


@contextmanager
def kept_running(commands: Sequence[Sequence[str]]) -> Iterator[Event]:
    """Keep a process going for each module and its arguments, until the block ends or the event is set."""
    is_over = Event()
    keepers = [Thread(target=_keep, args=[command, is_over], daemon=True) for command in commands]
    for keeper in keepers:
        keeper.start()
    try:
        yield is_over
    finally:
        is_over.set()
        for keeper in keepers:
            keeper.join()


def _keep(command: Sequence[str], is_over: Event) -> None:
    pause, flags = _FIRST_PAUSE_SECONDS, list[str]()
    while not is_over.is_set():
        began = time.monotonic()
        arguments = [sys.executable, "-P", "-m", *command, *flags]
        child = subprocess.Popen(arguments, stdin=subprocess.PIPE, start_new_session=True)  # Ctrl-C is the keeper's.
        while child.poll() is None and not is_over.wait(0.2):
            continue
        try:
            child.communicate(timeout=_SHUTDOWN_SECONDS)  # This closes its standard input, which tells it to stop.
        except subprocess.TimeoutExpired:
            child.kill()
        pause = _FIRST_PAUSE_SECONDS if time.monotonic() - began > _STEADY_SECONDS else pause
        is_over.wait(pause)
        pause, flags = min(2 * pause, _LONGEST_PAUSE_SECONDS), [AGAIN]


def end_with_keeper() -> None:
    """Have this process stop when its standard input closes, which happens even if its keeper is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=watch, daemon=True).start()


def take_run(deployment: UUID, parameters: dict[str, Any] | None = None) -> FlowRun | None:
    """Create a run for this process to carry out. If the deployment has no free slot, leave it to the runner."""
    with get_client(sync_client=True) as client:
        run = client.create_flow_run_from_deployment(deployment, parameters=parameters, state=Pending())
    return run if run.state and run.state.is_pending() else None
