"""`brp worker`: Prefect's process worker for the scheduled flows, and beside it a process for each continuous run."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from prefect.workers.process import ProcessWorker

from brp.bootstrap import Platform
from brp.core.errors import Code, PlatformError
from deployments import continuous
from deployments.automations import registered
from deployments.schedules import REQUIRED_SETTINGS, definitions
from deployments.supervisor import reporting_failure_to, supervised, tidy_runs
from flows.runtime.server import named_failures, require_server
from tasks.prefect_events import has_server

_POLL_SECONDS = 5


@named_failures()
def work(platform: Platform, work_pool: str, limit: int) -> None:
    """Work until SIGTERM or Ctrl-C. Then take no more runs, and let those that are going finish."""
    settings = platform.settings
    settings.require(*REQUIRED_SETTINGS, also=[] if has_server() else ["PREFECT_API_URL"])
    platform.require_usable_recipients()
    require_server()
    if work_pool not in {each.work_pool_name for each in registered(settings.env)}:
        remedy = f"Run `brp deploy --env {settings.env}` first, and give both commands the same --work-pool."
        raise PlatformError(
            Code.DEPLOY_FAILED, f"{settings.env} has no deployment on the work pool {work_pool}", remedy
        )
    commands = continuous.commands_for(definitions(platform))
    with supervised(commands) as is_over:
        kept = f", and keeping {', '.join(name for _, name in commands)} running" if commands else ""
        print(f"Taking runs from {work_pool}, {limit} at a time{kept}.", flush=True)
        asyncio.run(_poll(settings.env, work_pool, limit, on_stop=is_over.set))
    print("Stopped.")


async def _poll(env: str, work_pool: str, limit: int, on_stop: Callable[[], None]) -> None:
    """Poll at an even pace through any outage. Prefect's own loop slows down, and in the end gives up."""
    is_stopping = asyncio.Event()

    def stop() -> None:
        on_stop()
        is_stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    async with ProcessWorker(work_pool, limit=limit, prefetch_seconds=0, create_pool_if_not_found=False) as worker:
        while not is_stopping.is_set():
            with reporting_failure_to("report to Prefect"):
                await worker.sync_with_backend()
            with reporting_failure_to("tidy up old runs"):
                await asyncio.to_thread(tidy_runs, env)
            with reporting_failure_to("take runs"):
                await worker.get_and_submit_flow_runs()
            with suppress(TimeoutError):
                await asyncio.wait_for(is_stopping.wait(), _POLL_SECONDS)
