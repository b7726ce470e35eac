"""Runs a flow from `python -m flows.NAME`, reads its arguments, and brings a continuous one to an end."""

import signal
import threading
import time
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Flow, tags

from brp.bootstrap import bootstrap
from brp.core import process
from brp.core.errors import UsageError
from brp.core.process import exiting
from brp.core.progress import progress
from brp.core.text import printable
from brp.sources.planning import plan_loads
from brp.sources.request import LOAD_OPTIONS, TABLE_OPTIONS, LoadOption, LoadRequest, flag_of, read_request
from brp.sources.source import TABLE
from tasks.prefect_events import has_server, run_tag


def main(flow: Flow[..., None], connect: Callable[[], object], seconds: str | None = None) -> None:
    """Run a flow that takes no arguments or, if `seconds` describes that option, only it."""
    with exiting():
        parser = parser_for(flow)
        if seconds:
            parser.add_argument("--seconds", type=float, default=SUPPRESS, help=seconds)
        run(flow, connect, **vars(parser.parse_args()))


def main_with_loads(flow: Flow[..., None], connect: Callable[[], object]) -> None:
    """Run a flow that takes `--source NAME FILE...` arguments."""
    with exiting():
        run(flow, connect, sources=parse_loads(parser_for(flow)) or None)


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


def parse_loads(parser: ArgumentParser) -> list[LoadRequest]:
    """Read the command line. Wrong usage is refused here, before the wait for a server."""
    parser.add_argument(
        "--source",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help=f"{LoadRequest.model_fields['source'].description} With no file it is downloaded. May be repeated.",
    )
    for option in LOAD_OPTIONS:
        _add_option(parser, option)

    arguments, unknown = parser.parse_known_args()
    if unknown:  # argparse would print a stray file's name with its escape codes.
        parser.error(f"unrecognized arguments: {printable(' '.join(unknown))}")
    options = {name: value for name, value in vars(arguments).items() if value is not None}
    sources = options.pop("source")
    if options and not sources:
        raise UsageError(f"{flag_of(min(options))} describes a load, and no --source is given")
    has_table = any(name.lower() == TABLE for name, *_ in sources)
    shared = {name: value for name, value in options.items() if name not in TABLE_OPTIONS}
    requests = [
        read_request(source=name, files=files, **(shared if has_table and name.lower() != TABLE else options))
        for name, *files in sources
    ]
    if not (settings := bootstrap().settings).needs_second_person:  # Otherwise the stored policy names the sources.
        plan_loads(settings, requests)
    return requests


def _add_option(parser: ArgumentParser, option: LoadOption) -> None:
    if not option.is_switch:
        parser.add_argument(*option.flags, choices=option.choices, dest=option.name, help=option.help)
        return
    for flag, value in zip(option.flags, (True, False), strict=False):
        help_ = option.help if value else f"The opposite of {option.flags[0]}."
        parser.add_argument(flag, action="store_const", const=value, dest=option.name, help=help_)


@contextmanager
def until_stopped(seconds: float | None) -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether to stop: after `seconds`, SIGTERM or Ctrl-C.

    A signal interrupts nothing, so a batch can finish.
    """
    asked, deadline = threading.Event(), time.monotonic() + (float("inf") if seconds is None else seconds)
    heard = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: asked.set()) for number in heard}
    try:
        yield lambda: asked.is_set() or time.monotonic() >= deadline
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def sleep_unless(is_stopping: Callable[[], bool], seconds: float) -> None:
    """Sleep, but wake soon after the flow is asked to stop."""
    until = time.monotonic() + seconds
    while not is_stopping() and time.monotonic() < until:
        time.sleep(0.1)
