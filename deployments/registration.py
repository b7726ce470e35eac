"""Puts the deployments and the automations on a Prefect server, for `brp up` and `brp deploy` alike."""

from collections.abc import Callable, Mapping
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events.schemas.automations import AutomationCore

from brp.bootstrap import bootstrap
from deployments.automations import apply_automations, automations
from deployments.definition import Definition
from tasks.prefect_events import run_tag


def register(
    env: str, wanted: list[Definition], add: Callable[[Definition], UUID], is_warm: bool = False
) -> dict[str, UUID]:
    """Register the wanted deployments and their automations, and return the deployments' ids by title.

    It also deletes the environment's other deployments.
    """
    ids = {definition.title: add(definition) for definition in wanted if definition.is_registered}
    with get_client(sync_client=True) as client:
        for deployment in registered(env):
            if deployment.id not in ids.values():
                client.delete_deployment(deployment.id)
    apply_automations(env, automations_for(env, wanted, ids, is_warm))
    return ids


def registered(env: str) -> list[DeploymentResponse]:
    with get_client(sync_client=True) as client:
        ours = DeploymentFilter.model_validate({"tags": {"all_": [run_tag(env)]}})
        return client.read_deployments(deployment_filter=ours)


def automations_for(
    env: str, wanted: list[Definition], ids: Mapping[str, UUID], is_warm: bool = False
) -> list[AutomationCore]:
    by_flow = {definition.flow.name: ids[definition.title] for definition in wanted if definition.is_registered}
    return automations(
        env,
        by_flow,
        {each.flow.name for each in wanted if each.lacks},
        bootstrap(allow_misspelt=True).settings.swap_grid,
        is_warm,
    )
