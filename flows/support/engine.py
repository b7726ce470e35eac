"""Runs a flow from a command: on the Prefect server that is set, or else on a temporary one."""

import os
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib import import_module
from typing import Any, ParamSpec

from prefect import Flow, get_client, tags
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from blocks import http, locks
from blocks.exits import exiting
from blocks.extras import Extra, require_extra
from blocks.settings import read_settings
from blocks.signals import has_server, run_tag
from domain.errors import Code, PlatformError
from flows.support import run_logs
from flows.support.progress import progress

run_logs.tidy()

P = ParamSpec("P")

NEEDS: dict[str, Sequence[str]] = {}
"""By flow, the settings that it cannot do without outside `local`."""


def platform_flow(
    timeout_minutes: int | None, needs: Sequence[str] = ()
) -> Callable[[Callable[P, None]], Flow[P, None]]:
    """A Prefect flow that is named as its module is, and that cannot hang for ever unless it is continuous."""

    def decorate(function: Callable[P, None]) -> Flow[P, None]:
        NEEDS[function.__name__] = needs
        name, seconds = function.__name__, timeout_minutes and timeout_minutes * 60
        return Flow(function, name=name, flow_run_name=_run_name, timeout_seconds=seconds, persist_result=False)

    return decorate


def _run_name() -> str:
    """What it loads, if it was told, and when it started."""
    sources = (dict(each)["source"] for each in flow_run.get_parameters().get("sources") or ())
    return " ".join(
        [flow_run.get_flow_name() or "", *dict.fromkeys(sources), f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z"]
    )


def main(flow: Flow[..., None], seconds: str | None = None, extra: Extra | None = None) -> None:
    """The command of a flow that takes no arguments or, if `seconds` describes that option, only it."""
    with exiting():
        parser = ArgumentParser(
            prog=f"python -m flows.{flow.name}", description=(flow.description or "").partition("\n")[0]
        )
        if seconds:
            parser.add_argument("--seconds", type=float, default=SUPPRESS, help=seconds)
        parameters = vars(parser.parse_args())
        if extra:  # Before the wait for a server.
            require_extra(extra)
        run(flow, **parameters)


def run(flow: Callable[..., object], steps: int | None = None, **parameters: Any) -> None:
    """A flow's bare function needs no server."""
    settings = read_settings()
    with progress(steps), tags(run_tag(settings.env)):
        if isinstance(flow, Flow):
            if not has_server():  # Then no saved block supplies any, and a temporary server would leave files.
                settings.require(*NEEDS[flow.name])
            with ThreadPoolExecutor() as pool:
                ready = pool.submit(require_server if has_server() else _start_temporary_server)
                if flow.name not in ("carry_forward_monitor", "send_alerts", "tick_maintenance", "retrain"):
                    import_module("expectations.catalogue")  # Seconds that would otherwise be spent waiting.
                ready.result()
        flow(**parameters)


def require_server() -> None:
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            cause = f"{http.redacted(str(client.api_url))} does not answer ({type(error).__name__})"
            raise PlatformError(Code.PREFECT_UNAVAILABLE, cause)


def _start_temporary_server() -> None:
    """One at a time, since each migrates the same database. Prefect finds it again, and stops it on exit."""
    from prefect.server.api.server import SubprocessASGIServer

    # It shares its database with `brp up`, whose automations would queue runs that nothing is there to take.
    os.environ["PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED"] = "false"
    try:
        with locks.turn(get_current_settings().home / "starting"):
            SubprocessASGIServer().start()
    except RuntimeError as error:
        remedy = "Check the disk and the permissions of BRP_HOME. PREFECT_SERVER_LOGGING_LEVEL=INFO shows more."
        raise PlatformError(Code.PREFECT_UNAVAILABLE, "the temporary server did not start", remedy) from error
