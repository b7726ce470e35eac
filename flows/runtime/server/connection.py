"""Which Prefect server a flow runs on, and whether it may."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from prefect import get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import get_current_settings, temporary_settings

from brp.adapters import http
from brp.domain.errors import Code, PlatformError
from flows.runtime.server import login
from flows.runtime.server.launch import Server, launch, listen
from flows.runtime.server.login import Login
from tasks.prefect_events import require_safe_address as require_safe_address


def current_login() -> Login:
    """Read what Prefect would use now. It is the user's own profile if Prefect was imported before the platform."""
    api = get_current_settings().api
    return Login(api.url or None, api.auth_string.get_secret_value() if api.auth_string else None)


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


@cache
def _temporary_server() -> Server:
    # Prefect's own setting is the user's folder, not the platform's, if Prefect was imported first.
    home = Path(os.environ.get("PREFECT_HOME") or get_current_settings().home).expanduser()
    with listen(home) as listener:
        server = launch(home, listener, login.new_login(listener.getsockname()[1]), is_temporary=True)
    atexit.register(server.stop)  # Prefect sends a run's last logs and events after the flow has returned.
    return server


@contextmanager
def _using(chosen: Login) -> Iterator[None]:
    login.keep_from_proxies(chosen)
    is_in_use = chosen == current_login()
    with (
        nullcontext() if is_in_use else temporary_settings({"api.url": chosen.url, "api.auth_string": chosen.password})
    ):
        yield
