"""Carries out `brp up`, which runs the server, every deployment and the automations until Ctrl-C."""

import asyncio
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast
from uuid import UUID

from filelock import FileLock, Timeout
from prefect import get_client
from prefect.runner import Runner
from prefect.settings import get_current_settings

from blocks.saved import ConsumerDatabase
from brp.bootstrap import Platform, bootstrap
from brp.core import process
from brp.core.errors import Code, PlatformError
from brp.delivery.declared import MIRRORS
from brp.delivery.fx_rates import FX_RATES
from brp.sources import inbox
from brp.sources.registry import PUBLISHERS
from deployments import continuous, warm
from deployments.automations import register
from deployments.schedules import INBOX, Definition, definitions
from deployments.supervisor import end_leftovers, reporting_failure_to, supervised, tidy_runs
from flows.runtime import environment
from flows.runtime.environment import password_file
from flows.runtime.server import current_login, launch, listen

_POLL_SECONDS = 1
_RESUME_SECONDS, _TIDY_SECONDS = 30, 10
_RUNS_AT_ONCE = 4
"""This many runs may go at once, in addition to the continuous ones."""


def run_everything(port: int) -> None:
    platform = bootstrap()
    platform.require("alert_topic_arn")
    platform.require_usable_recipients()
    for mirror in platform.mirrors.values() if platform.settings.is_local else ():
        is_used = mirror is FX_RATES and platform.settings.fx_sources
        if is_used or not platform.would_announce_embedded(mirror):  # Otherwise it is left off.
            platform.require(mirror=mirror)  # Refuse unsafe settings now, not in each run.
    wanted = definitions(platform)
    for name in {source.provider_id for source in PUBLISHERS.values()}:
        process.make_folder(platform.settings.inbox / name)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    print("Starting the Prefect server...", flush=True)
    with suppress(KeyboardInterrupt), local_server(port), tempfile.TemporaryDirectory() as private:
        tempfile.tempdir = private  # Prefect's runner makes a folder of a fixed name there, which another user may own.
        runner = Runner("brp", query_seconds=_POLL_SECONDS, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
        env = platform.settings.env
        ids = register(env, wanted, lambda each: cast(UUID, runner.add_deployment(each.deployment(env))), is_warm=True)
        end_leftovers(env)
        ConsumerDatabase.register_type_and_schema()
        with supervised([warm.COMMAND, *continuous.commands_for(wanted)]):
            _announce(platform, wanted, port)
            asyncio.run(_serve(runner, platform, wanted, ids[f"ingest {INBOX}"]))
    print("Stopped.")


def _announce(platform: Platform, wanted: list[Definition], port: int) -> None:
    width = max(len(definition.title) for definition in wanted)
    lines = [f"  {each.title:{width}}  {each.status}" for each in wanted]
    print("", *lines, "", f"Drop files in {platform.settings.inbox}/SOURCE/", sep="\n")
    print(f"Prefect is at http://127.0.0.1:{port}. To log in, paste the line in {password_file(process.home())}")
    print(f"To open the console, run this in another terminal: {process.command_prefix()}brp console")
    print("Ctrl-C stops everything.", flush=True)


async def _serve(runner: Runner, platform: Platform, wanted: list[Definition], inbox_deployment: UUID) -> None:
    chores = [
        _watch(platform.settings.inbox, inbox_deployment),
        _resume(platform, wanted),
        _tidy(platform.settings.env),
    ]
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        await runner.start()
    finally:
        for task in tasks:
            task.cancel()


async def _resume(platform: Platform, wanted: list[Definition]) -> None:
    """Switch a write-back's schedule on once it has something to write, so that a failed run is followed by another."""
    waiting = {
        each.title
        for each in wanted
        if each.lacks and each.is_needed and each.flow.name in MIRRORS.keys() - {"fx_writeback"}
    }
    while waiting:
        await asyncio.sleep(_RESUME_SECONDS)
        with suppress(Exception):  # The warehouse or the server is busy: the next look tries again.
            for each in await asyncio.to_thread(definitions, platform):
                if each.title in waiting and not each.lacks:
                    await each.deployment(platform.settings.env).aapply()
                    waiting.remove(each.title)


async def _tidy(env: str) -> None:
    """Collapse the runs that become late while this machine sleeps."""
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        with reporting_failure_to("tidy up old runs"):
            await asyncio.to_thread(tidy_runs, env)


async def _watch(folder: Path, deployment: UUID) -> None:
    """Start a run as soon as a new file in the inbox has settled. Scheduled runs retry any file that it leaves."""
    seen: set[inbox.Dropped] = set()
    async with get_client() as client:
        while True:
            waiting = set(inbox.waiting(folder))
            with suppress(Exception):  # The server is busy: the next look tries again.
                if waiting - seen:
                    await client.create_flow_run_from_deployment(deployment)
                seen = waiting
            await asyncio.sleep(_POLL_SECONDS)


@contextmanager
def local_server(port: int) -> Iterator[None]:
    """Run the server with this process's login, and publish that login to the other commands of this home."""
    home, prefect_home = process.home(), get_current_settings().home
    try:
        held = FileLock(environment.lock_file(home)).acquire(timeout=2)
    except Timeout as error:
        raise PlatformError(
            Code.PREFECT_UNAVAILABLE, "`brp up` is already running for this BRP_HOME", "Stop that one first."
        ) from error
    with held:
        environment.withdraw_login(home)  # A `brp up` that was killed may have left its login behind.
        with listen(prefect_home, port) as listener:
            server = launch(prefect_home, listener, current_login(), is_temporary=False)
        try:
            server.wait_until_ready()
            environment.publish_login(home, server.login)
            yield
        finally:
            environment.withdraw_login(home)
            server.stop()
