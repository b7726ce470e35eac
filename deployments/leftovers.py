"""Clears up what an outage leaves in Prefect: runs that never ended, slots that stay taken, and a pile of late runs."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Crashed

from deployments.registration import registered

_UNFINISHED = ["PENDING", "RUNNING", "CANCELLING"]
_PAGE = 200


def end_leftovers(env: str) -> None:
    """Mark the runs that a power cut or a kill of `brp up` left unfinished as crashed. Call it before any run starts.

    A continuous run is left to the process that takes its place.
    """
    limited = [each for each in registered(env) if each.global_concurrency_limit]
    with get_client(sync_client=True) as client:
        for run in _runs(client, limited, _UNFINISHED):
            client.set_flow_run_state(run.id, Crashed(message="`brp up` was stopped abruptly."), force=True)
    tidy(env)


def tidy(env: str) -> None:
    """Collapse late runs, and free lost slots. This is safe at any time, since runs may overlap."""
    deployments = registered(env)
    with get_client(sync_client=True) as client:
        _collapse_late_runs(client, deployments)
        _free_lost_slots(client, deployments)


def is_running(deployment: DeploymentResponse) -> bool:
    with get_client(sync_client=True) as client:
        return bool(_runs(client, [deployment], _UNFINISHED))


def _collapse_late_runs(client: SyncPrefectClient, deployments: Sequence[DeploymentResponse]) -> None:
    """Cancel each due run that a later one repeats, since every flow catches up by itself. A person's run stays."""
    alike: dict[object, list[FlowRun]] = defaultdict(list)
    for run in _runs(client, deployments, ["SCHEDULED"], expected_start_time={"before_": datetime.now(UTC)}):
        if run.auto_scheduled or (run.created_by and run.created_by.type == "AUTOMATION"):
            alike[run.deployment_id, json.dumps(run.parameters | {"trace_id": None}, sort_keys=True)].append(run)
    for *earlier, _ in alike.values():
        for run in earlier:
            client.set_flow_run_state(run.id, Cancelled(message="It was late, and a later run does the same work."))


def _free_lost_slots(client: SyncPrefectClient, deployments: Sequence[DeploymentResponse]) -> None:
    """Free each slot that no run holds. A server keeps its leases in memory, so a restart leaves them taken."""
    taken = [
        each for each in deployments if each.global_concurrency_limit and each.global_concurrency_limit.active_slots
    ]
    holders = Counter(run.deployment_id for run in _runs(client, taken, _UNFINISHED))
    for deployment in taken:
        if (limit := deployment.global_concurrency_limit) and limit.active_slots > holders[deployment.id]:
            fewer = GlobalConcurrencyLimitUpdate.model_validate({"active_slots": holders[deployment.id]})
            client.update_global_concurrency_limit(limit.name, fewer)


def _runs(
    client: SyncPrefectClient, deployments: Sequence[DeploymentResponse], states: list[str], **more: Any
) -> list[FlowRun]:
    """List some deployments' runs that are in some states, the earliest first."""
    ids, runs = [each.id for each in deployments], list[FlowRun]()
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": ids}, "state": {"type": {"any_": states}}, **more})
    while ids:
        sort = FlowRunSort.EXPECTED_START_TIME_ASC
        runs += (page := client.read_flow_runs(flow_run_filter=wanted, sort=sort, limit=_PAGE, offset=len(runs)))
        if len(page) < _PAGE:
            break
    return runs
