"""Runs a flow from a command: on the Prefect server that is set, or else on a temporary one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from prefect import Flow, get_client
from prefect.settings import get_current_settings

from blocks import duckdb_file, http
from domain.errors import Code, PlatformError
from flows.support.progress import progress


def has_server() -> bool:
    return bool(get_current_settings().api.url)


def run(flow: Callable[..., object], steps: int | None = None, **parameters: Any) -> None:
    """A flow's bare function needs no server."""
    with progress(steps):
        if isinstance(flow, Flow):
            with ThreadPoolExecutor() as pool:
                ready = pool.submit(_require_server if has_server() else _start_temporary_server)
                import_module("expectations.catalogue")
                ready.result()
        flow(**parameters)


def _require_server() -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            cause = f"{http.redacted(str(client.api_url))} does not answer ({type(error).__name__})"
            raise PlatformError(Code.PREFECT_UNAVAILABLE, cause)


def _start_temporary_server() -> None:
    """One at a time, since each migrates the same database. Prefect finds it again, and stops it on exit."""
    from prefect.server.api.server import SubprocessASGIServer

    try:
        with duckdb_file.turn(get_current_settings().home / "starting"):
            SubprocessASGIServer().start()
    except RuntimeError as error:
        remedy = "Check the disk and the permissions of BRP_HOME. PREFECT_SERVER_LOGGING_LEVEL=INFO shows more."
        raise PlatformError(Code.PREFECT_UNAVAILABLE, "the temporary server did not start", remedy) from error
