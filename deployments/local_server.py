"""A Prefect server on loopback, for as long as `brp up` runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from prefect.settings import get_current_settings

from brp.adapters import process
from brp.domain.errors import Code, PlatformError
from flows.runtime.server import login
from flows.runtime.server.connection import current_login
from flows.runtime.server.launch import launch, listen


@contextmanager
def local_server(port: int) -> Iterator[None]:
    """Run the server with this process's login, and publish that login to the other commands of this home."""
    home, prefect_home = process.home(), get_current_settings().home
    try:
        held = FileLock(login.lock_file(home)).acquire(timeout=2)
    except Timeout as error:
        raise PlatformError(
            Code.PREFECT_UNAVAILABLE, "`brp up` is already running for this BRP_HOME", "Stop that one first."
        ) from error
    with held:
        login.withdraw(home)  # A `brp up` that was killed may have left its login behind.
        with listen(prefect_home, port) as listener:
            server = launch(prefect_home, listener, current_login(), is_temporary=False)
        try:
            server.wait_until_ready()
            login.publish(home, server.login)
            yield
        finally:
            login.withdraw(home)
            server.stop()
