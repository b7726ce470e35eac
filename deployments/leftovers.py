"""Ends the runs that a power cut or a kill of `brp up` left unfinished."""

from prefect import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.states import Crashed

from deployments.registration import registered

_UNFINISHED = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}})


def end_leftovers(env: str) -> None:
    """Mark unfinished runs as crashed, and free their concurrency slots. Call this before any run starts.

    The server keeps leases in memory, so after a restart those slots would stay taken for ever.
    """
    with get_client(sync_client=True) as client:
        for deployment in registered(env):
            its = DeploymentFilter.model_validate({"id": {"any_": [deployment.id]}})
            for run in client.read_flow_runs(deployment_filter=its, flow_run_filter=_UNFINISHED):
                client.set_flow_run_state(run.id, Crashed(message="`brp up` was stopped abruptly."), force=True)
            if (limit := deployment.global_concurrency_limit) and limit.active_slots:
                free = GlobalConcurrencyLimitUpdate.model_validate({"active_slots": 0})
                client.update_global_concurrency_limit(limit.name, free)
