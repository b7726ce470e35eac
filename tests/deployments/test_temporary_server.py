"""The server that a flow starts for itself when none is running."""

import os
import subprocess
import sys

import pytest

from tests.fixtures.servers import assert_guarded, mode, servers_of
from tests.fixtures.web import is_listening, wait_for

pytestmark = pytest.mark.slow

TELLS_ITS_LOGIN = """
import prefect  # First, so that its settings are those of the user's profile.
from flows.runtime.server import current_login
from flows.runtime.this_run import on_guarded_server
from prefect import flow

@on_guarded_server
@flow
def send_alerts():
    print(current_login().url, current_login().password, flush=True)
    input()

send_alerts()
"""


@pytest.fixture
def home(brp):
    os.environ["HOME"] = str(brp.folder)
    del os.environ["PREFECT_HOME"]
    return brp.folder / "home"


def test_it_ends_with_a_flow_that_is_stopped_as_it_starts_or_killed_and_is_guarded_meanwhile(brp, home):
    with subprocess.Popen([sys.executable, "-m", "flows.fx_writeback"]) as flow:
        wait_for(lambda: (database := home / "prefect/prefect.db").exists() and database.stat().st_size)
        assert len(servers_of(home)) == 1
        flow.terminate()
    wait_for(lambda: not servers_of(home))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TELLS_ITS_LOGIN], **pipes) as flow:
        try:
            url, password = flow.stdout.readline().split()
            port = int(url.removesuffix("/api").rpartition(":")[2])
            assert_guarded(port, password)
        finally:
            flow.kill()
    wait_for(lambda: not servers_of(home))
    assert (is_listening(port), mode(home), (brp.folder / ".prefect/prefect.db").exists()) == (False, 0o700, False)
