"""Flows in processes of their own, forked from one that has done the imports."""

import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

from tests.faults.injection import Fault, run_flow

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.faults.preload"])
FAILED, KILLED = 3, -signal.SIGKILL


def start(name, parameters=None, kill_at=None, largest_file=None):
    sys.audit("tests.start_process", name)
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    process = _CONTEXT.Process(target=_run, args=(dict(os.environ), name, parameters or {}, kill_at, largest_file))
    process.start()
    return process


def finish(process):
    process.join(300)
    assert process.exitcode in (0, FAILED, KILLED)
    return process.exitcode


def _run(environment, name, parameters, kill_at, largest_file):
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    failure = run_flow(name, parameters, kill_at and Fault("kill", kill_at))
    os._exit(FAILED if failure else 0)
