"""Runs a flow from `python -m flows.NAME`."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from typing import Any

from prefect import Flow, tags

from brp.adapters import process
from brp.adapters.exits import exiting
from brp.terminal.progress import progress
from tasks.prefect_events import has_server, run_tag


def main(flow: Flow[..., None], connect: Callable[[], object], seconds: str | None = None) -> None:
    """Run a flow that takes no arguments or, if `seconds` describes that option, only it."""
    with exiting():
        parser = parser_for(flow)
        if seconds:
            parser.add_argument("--seconds", type=float, default=SUPPRESS, help=seconds)
        run(flow, connect, **vars(parser.parse_args()))


def parser_for(flow: Flow[..., None]) -> ArgumentParser:
    description = (flow.description or "").partition("\n")[0]
    return ArgumentParser(prog=f"python -m flows.{flow.name}", description=description, allow_abbrev=False)


def run(flow: Callable[..., object], connect: Callable[[], object], **parameters: Any) -> None:
    """Run a flow, with a spinner. `connect` is the flow's own check of its settings.

    With no server no saved block can supply a setting, so that check need not wait for a temporary one to start.
    """
    if not has_server():
        connect()
    with progress(), tags(run_tag(process.env_name())):
        flow(**parameters)
