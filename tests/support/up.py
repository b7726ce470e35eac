"""`brp up` in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter

from tests.support.web import free_port, wait_for

BRP = Path(sys.executable).with_name("brp")


class Up:
    def __init__(self, folder, port=None):
        self.port, self.log = port or free_port(), folder / "up.log"
        (folder / "runner_storage").touch()  # As unusable as the folder that another user's Prefect leaves.
        with self.log.open("w") as log:
            command = [BRP, "up", "--port", str(self.port)]
            self.process = subprocess.Popen(
                command,
                env=os.environ | {"TMPDIR": str(folder)},
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_hear_ctrl_c,
            )
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.password_file = Path(os.environ["BRP_HOME"], "server.password")

    @cached_property
    def password(self):
        return self.password_file.read_text().strip()

    @cached_property
    def client(self):
        return SyncPrefectClient(self.url, auth_string=self.password)

    @property
    def output(self):
        return self.log.read_text()

    def runs(self, flow):
        """Those that are due or further on: not the schedule's future ones."""
        runs = self.client.read_flow_runs(flow_filter=FlowFilter(name={"any_": [flow]}))
        return [run for run in runs if not (run.auto_scheduled and run.state.is_scheduled())]

    def finish(self, deployment, **parameters):
        """Start a deployment as the UI does, and wait for its end."""
        run = self.client.create_flow_run_from_deployment(
            self.client.read_deployment_by_name(deployment).id, parameters=parameters
        )
        return wait_for(lambda: (state := self.client.read_flow_run(run.id).state).is_final() and state)

    def ctrl_c(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(90)


def _hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job would inherit it ignored.


@contextmanager
def running(folder, port=None):
    os.environ.pop("PREFECT_HOME", None)
    up = Up(folder, port)
    try:
        wait_for(lambda: "Ctrl-C" in up.output or up.process.poll() is not None, 240)
        assert up.process.poll() is None, up.output
        yield up
    finally:
        up.ctrl_c()
        print(up.output)
