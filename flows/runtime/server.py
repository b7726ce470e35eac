"""Chooses the Prefect server that a flow runs on, and starts and stops one on loopback that requires a password."""

import atexit
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
from prefect import get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import get_current_settings, temporary_settings

from brp.core import locks, process
from brp.core.errors import Code, PlatformError
from brp.sources import http
from flows.runtime import environment
from flows.runtime.environment import HOST, Login
from tasks.prefect_events import require_safe_address

_STARTUP_SECONDS = 180
_SHUTDOWN_SECONDS = 20
_SETTINGS = {
    "PREFECT_SERVER_LOGGING_LEVEL": "WARNING",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
_TEMPORARY_SETTINGS = {
    # It shares its database with `brp up`, whose automations would queue runs that nothing is there to take.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # Finding every installed type of block takes over half of the server's start, and only the UI lists them.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}
_PRUNING = {
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(30 * 24 * 60 * 60),
}
"""`brp up` deletes finished runs and their logs after 30 days, unless these variables are set otherwise."""


def current_login() -> Login:
    """Read what Prefect would use now. It is the user's own profile if Prefect was imported before the platform."""
    api = get_current_settings().api
    return Login(api.url or None, api.auth_string.get_secret_value() if api.auth_string else None)


_ROLE = "On Prefect Cloud, give the API key the workspace role Developer. The role Worker allows too little."


def require_server() -> None:
    """Check that the server may be used, that it answers, and that it accepts this process's login."""
    require_safe_address()
    with get_client(sync_client=True) as client:
        address = http.redacted(str(client.api_url))
        if fault := client.api_healthcheck():
            raise PlatformError(Code.PREFECT_UNAVAILABLE, f"{address} does not answer ({type(fault).__name__})")
        try:
            client.hello()
        except PrefectHTTPStatusError as error:
            if error.response.status_code == 401:
                remedy = (
                    "For `brp up`, use its BRP_HOME, from an account that can read server.password there. "
                    "For another server, set PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
                )
                raise PlatformError(Code.PREFECT_UNAVAILABLE, f"{address} refuses the login", remedy) from error


@contextmanager
def named_failures(code: Code = Code.PREFECT_UNAVAILABLE, remedy: str | None = None) -> Iterator[None]:
    """Say so if Prefect does not answer, or say which request it has refused. `remedy` is for a refusal."""
    try:
        yield
    except Exception as error:
        failure = error if isinstance(error, httpx.HTTPError) else error.__cause__
        if isinstance(error, PlatformError) or not isinstance(failure, httpx.HTTPError):
            raise
        if not (isinstance(failure, httpx.HTTPStatusError) and failure.response.is_client_error):
            raise PlatformError(code, f"Prefect does not answer ({type(failure).__name__})") from error
        reply, request = failure.response, f"{failure.request.method} {failure.request.url.path}"
        cause = f"Prefect refused {request}, with HTTP {reply.status_code}: {reply.text[:300]}"
        is_about_rights = reply.status_code in (401, 403)
        raise PlatformError(code, cause, remedy or (_ROLE if is_about_rights else None)) from error


@contextmanager
def on_lasting_server(chosen: Login) -> Iterator[None]:
    """Use a server that is already running."""
    with _using(chosen):
        require_server()
        yield


@contextmanager
def on_temporary_server(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Use a server that lasts as long as this process. `meanwhile` is work to do while it starts."""
    server = _temporary_server()
    if server.child.poll() is not None:
        _temporary_server.cache_clear()
        server = _temporary_server()
    meanwhile()
    server.wait_until_ready()
    with _using(server.login):
        yield


@dataclass(frozen=True)
class Server:
    """A server that this process has started. It also stops by itself if this process dies."""

    login: Login
    child: subprocess.Popen[bytes]
    log: Path

    def wait_until_ready(self) -> None:
        """Send one request, which waits in the socket's queue until the server takes it or dies."""
        try:
            httpx.get(f"{self.login.url}/health", timeout=_STARTUP_SECONDS, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            raise PlatformError(
                Code.PREFECT_UNAVAILABLE, "the Prefect server did not start", f"See {self.log}."
            ) from error

    def stop(self) -> None:
        self.child.terminate()
        try:
            self.child.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()


@cache
def _temporary_server() -> Server:
    # Prefect's own setting is the user's folder, not the platform's, if Prefect was imported first.
    home = Path(os.environ.get("PREFECT_HOME") or get_current_settings().home).expanduser()
    with listen(home) as listener:
        server = launch(home, listener, environment.new_login(listener.getsockname()[1]), is_temporary=True)
    atexit.register(server.stop)  # Prefect sends a run's last logs and events after the flow has returned.
    return server


@contextmanager
def _using(chosen: Login) -> Iterator[None]:
    environment.keep_from_proxies(chosen)
    is_in_use = chosen == current_login()
    with (
        nullcontext() if is_in_use else temporary_settings({"api.url": chosen.url, "api.auth_string": chosen.password})
    ):
        yield


def listen(prefect_home: Path, port: int = 0) -> socket.socket:
    """Take a port, by default any free one, so that nothing else can answer there while the server starts."""
    with locks.exclusive(
        prefect_home / "starting"
    ):  # A server that was orphaned as it started has yet to free its port.
        try:
            return socket.create_server((HOST, port))
        except OSError as error:
            cause = f"port {port} cannot be used ({os.strerror(error.errno or 0)})"
            raise PlatformError(Code.PREFECT_UNAVAILABLE, cause, "Choose another with --port.") from error


def launch(prefect_home: Path, listener: socket.socket, login: Login, *, is_temporary: bool) -> Server:
    """Start a server on `listener`, and return without waiting for it."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py")), "--parent", str(os.getpid())]
    command += ["--socket", str(listener.fileno()), "--lock", str(prefect_home / "starting.lock")]
    settings = _SETTINGS | {
        "PREFECT_HOME": str(prefect_home),
        "PREFECT_API_URL": str(login.url),
        "PREFECT_SERVER_API_AUTH_STRING": str(login.password),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(prefect_home / "ui"),
    }
    if is_temporary:
        command.append("--temporary")
        settings |= _TEMPORARY_SETTINGS
    else:
        settings |= {name: os.environ.get(name) or value for name, value in _PRUNING.items()}
    log = prefect_home / ("temporary-server.log" if is_temporary else "server.log")
    try:
        _make_database(prefect_home / "prefect.db")
        with log.open("w") as output:
            child = subprocess.Popen(
                command,
                env=os.environ | process.NO_TELEMETRY | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # So that Ctrl-C stops the runs first, and the server after them.
            )
    except OSError as error:
        cause = f"the Prefect server cannot be started ({error.filename}: {error.strerror})"
        raise PlatformError(Code.PREFECT_UNAVAILABLE, cause, Code.WAREHOUSE_FAILED.value) from error
    return Server(login, child, log)


def _make_database(path: Path) -> None:
    """Make the file under the umask. SQLite would never let the group that shares a home write to it."""
    if not path.exists():
        path.touch()
