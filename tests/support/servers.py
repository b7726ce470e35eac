"""Looks at the Prefect servers that a test's own processes have started."""

import json
import stat
import subprocess

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def command_lines():
    return subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, text=True, check=True).stdout


def servers_of(home):
    """List the command lines of the living servers that keep their files in `home`."""
    return [line for line in command_lines().splitlines() if "serve.py" in line and str(home) in line]


def assert_guarded(port, password):
    """Check that the server wants its password, and refuses a page from elsewhere even if it has the password."""
    own, login = f"http://127.0.0.1:{port}", tuple(password.split(":"))

    def status(auth, **headers):
        return httpx.post(f"{own}/api/flow_runs/filter", json={}, auth=auth, headers=headers).status_code

    assert (status(None), status((login[0], "wrong")), status(login)) == (401, 401, 200)
    assert (status(login, Origin=own), status(login, Origin=f"http://localhost:{port}")) == (200, 200)
    for origin in ("https://elsewhere.invalid", "null", f"http://127.0.0.1:{port + 1}"):
        assert status(login, Origin=origin) == 403
    assert status(login, Host=f"rebound.invalid:{port}") == 403

    def log_in(token, origin):
        with connect(f"ws://127.0.0.1:{port}/api/events/in", subprotocols=["prefect"], origin=origin) as socket:
            socket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(socket.recv())["type"]

    assert log_in(password, own) == "auth_success"
    with pytest.raises(ConnectionClosed):
        log_in(None, own)
    with pytest.raises(InvalidStatus):
        log_in(password, "https://elsewhere.invalid")
