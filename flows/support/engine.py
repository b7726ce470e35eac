"""Runs a flow: on the Prefect server that is set, on that of `brp up`, or else on a temporary one."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import wraps
from importlib import import_module
from typing import Any, ParamSpec

from prefect import Flow, tags
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from blocks import process
from blocks.exits import exiting
from blocks.extras import Extra, require_extra
from blocks.server import connection, login
from blocks.server.connection import require_server as require_server
from blocks.settings import read_settings
from blocks.signals import run_tag
from blocks.streams import outlast_readers
from flows.support import run_logs
from flows.support.progress import progress

run_logs.tidy()

P = ParamSpec("P")

NEEDS: dict[str, Sequence[str]] = {}
"""By flow, the settings that it cannot do without outside `local`."""

_WITHOUT_EXPECTATIONS = ("carry_forward_monitor", "send_alerts", "tick_maintenance", "retrain")


class PlatformFlow(Flow[P, None]):
    """A flow that checks its settings and chooses its server when it is called, before Prefect sends anything."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self._server():
            return super().__call__(*args, **kwargs)

    def with_options(self, **options: Any) -> Flow[P, None]:
        """Copy the flow with other options. Prefect's own copy is a plain `Flow`, which would check nothing."""
        copy = super().with_options(**options)
        copy.__class__ = PlatformFlow
        return copy

    def _server(self) -> AbstractContextManager[None]:
        settings = read_settings()
        connection.require_safe_address()
        if FlowRunContext.get():  # A subflow stays on its parent's server.
            return nullcontext()
        chosen = login.choose(process.home(), connection.current_login())
        if chosen.url:
            return connection.on_lasting_server(chosen)
        # With no server, no saved block supplies a setting, and a temporary server would leave files.
        settings.require(*NEEDS[self.fn.__name__])
        return connection.on_temporary_server(meanwhile=self._import_expectations)

    def _import_expectations(self) -> None:
        """Do the slowest import in seconds that would otherwise be spent waiting for the server."""
        if self.fn.__name__ not in _WITHOUT_EXPECTATIONS:
            import_module("expectations.catalogue")


def platform_flow(
    timeout_minutes: int | None, needs: Sequence[str] = ()
) -> Callable[[Callable[P, None]], Flow[P, None]]:
    """A Prefect flow that is named as its module is, and that cannot hang for ever unless it is continuous."""

    def decorate(function: Callable[P, None]) -> Flow[P, None]:
        NEEDS[function.__name__] = needs
        name, seconds = function.__name__, timeout_minutes and timeout_minutes * 60
        return PlatformFlow(
            _guarded(function), name=name, flow_run_name=_run_name, timeout_seconds=seconds, persist_result=False
        )

    return decorate


def _guarded(function: Callable[P, None]) -> Callable[P, None]:
    """Add what every run needs. A worker runs a flow's function without calling the flow object."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        outlast_readers()
        connection.require_safe_address()
        function(*args, **kwargs)

    return guarded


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
    """Run a flow for a command, with a progress bar. A flow's bare function needs no server."""
    with progress(steps), tags(run_tag(read_settings().env)):
        flow(**parameters)
