"""A Prefect server on loopback, for as long as `brp up` runs."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from prefect import get_client
from prefect.settings import get_current_settings

from blocks import locks, process
from domain.errors import Code, PlatformError

_STARTUP_SECONDS = 180
_SHUTDOWN_SECONDS = 20


@contextmanager
def local_server(port: int) -> Iterator[None]:
    """While it runs, `process.server_file` tells other commands where it is."""
    address, home = process.server_file(), get_current_settings().home
    try:
        held = FileLock(f"{address}.lock").acquire(timeout=2)
    except Timeout as error:
        raise PlatformError(
            Code.PREFECT_UNAVAILABLE, "`brp up` is already running for this BRP_HOME", "Stop that one first."
        ) from error
    with held, (home / "server.log").open("w") as log:
        address.unlink(missing_ok=True)
        _require_free(port)
        settings = {
            "PREFECT_SERVER_LOGGING_LEVEL": "WARNING",
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
        # In a session of its own, so that Ctrl-C stops the runs first and the server after them.
        server = subprocess.Popen(
            command, env=os.environ | settings, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            with locks.turn(home / "starting"):
                _wait_for(server, log.name)
            address.write_text(str(get_current_settings().api.url))
            yield
        finally:
            address.unlink(missing_ok=True)
            server.terminate()
            try:
                server.wait(_SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        cause = f"port {port} cannot be used ({os.strerror(error.errno or 0)})"
        raise PlatformError(Code.PREFECT_UNAVAILABLE, cause, "Choose another with --port.") from error


def _wait_for(server: subprocess.Popen[bytes], log: str) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    with get_client(sync_client=True) as client:
        while client.api_healthcheck():
            if server.poll() is not None or time.monotonic() > deadline:
                raise PlatformError(Code.PREFECT_UNAVAILABLE, "the Prefect server did not start", f"See {log}.")
            time.sleep(0.2)
