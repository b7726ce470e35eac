"""`brp up`: the server, every deployment and the automations, until Ctrl-C."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.runner import Runner

from blocks import inbox
from blocks.platform import Platform
from blocks.saved import ConsumerDatabase
from blocks.signals import run_tag
from deployments.automations import apply_automations, automations
from deployments.local_server import local_server
from deployments.schedules import INBOX, Definition, definitions
from domain.delivery.catalogue import MIRRORS
from domain.sources.registry import PUBLISHERS
from tasks.setup import connect

_POLL_SECONDS = 1
_RUNS_AT_ONCE = 4


def up(port: int) -> None:
    platform = connect(needs=["alert_topic_arn"])
    for mirror in MIRRORS.values() if platform.settings.is_local else ():
        connect(mirror)  # Refuse unsafe settings now, not in each run.
    wanted = definitions(platform)
    for name in {source.provider_id for source in PUBLISHERS.values()}:
        (platform.settings.inbox / name).mkdir(parents=True, exist_ok=True)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    print("Starting the Prefect server...", flush=True)
    with suppress(KeyboardInterrupt), local_server(port):
        runner = Runner("brp", query_seconds=_POLL_SECONDS, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
        ids = _register(runner, platform, wanted)
        _announce(platform, wanted, port)
        asyncio.run(_serve(runner, platform.settings.inbox, ids[f"ingest {INBOX}"]))
    print("Stopped.")


def _register(runner: Runner, platform: Platform, wanted: list[Definition]) -> dict[str, UUID]:
    """The deployments' ids, by title. Those of sources that are no longer configured are deleted."""
    env = platform.settings.env
    ids = {definition.title: cast(UUID, runner.add_deployment(definition.deployment(env))) for definition in wanted}
    with get_client(sync_client=True) as client:
        ours = DeploymentFilter.model_validate({"tags": {"all_": [run_tag(env)]}})
        for deployment in client.read_deployments(deployment_filter=ours):
            if deployment.id not in ids.values():
                client.delete_deployment(deployment.id)
    by_flow = {definition.flow.name: ids[definition.title] for definition in wanted}
    apply_automations(env, automations(env, by_flow, {each.flow.name for each in wanted if each.lacks}))
    ConsumerDatabase.register_type_and_schema()
    return ids


def _announce(platform: Platform, wanted: list[Definition], port: int) -> None:
    width = max(len(definition.title) for definition in wanted)
    lines = [f"  {each.title:{width}}  {f'paused: {each.lacks}' if each.lacks else each.when}" for each in wanted]
    print("", *lines, "", f"Drop files in {platform.settings.inbox}/SOURCE/", sep="\n")
    print(f"Prefect is at http://127.0.0.1:{port}. Ctrl-C stops everything.", flush=True)


async def _serve(runner: Runner, folder: Path, inbox_deployment: UUID) -> None:
    watching = asyncio.create_task(_watch(folder, inbox_deployment))
    try:
        await runner.start()
    finally:
        watching.cancel()


async def _watch(folder: Path, deployment: UUID) -> None:
    """Start a run as soon as a new file has settled. The schedule tries again with any that it leaves."""
    seen: set[inbox.Dropped] = set()
    async with get_client() as client:
        while True:
            waiting = set(inbox.waiting(folder))
            with suppress(Exception):  # The server is busy: the next look tries again.
                if waiting - seen:
                    await client.create_flow_run_from_deployment(deployment)
                seen = waiting
            await asyncio.sleep(_POLL_SECONDS)
