"""What Prefect does by itself when something happens, or fails to."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState, RunDeployment
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture

from tasks import prefect_events, signals
from tasks.run_history import SILENCE

_SENDER, _MAIN_JOB = "send_alerts", "fx_writeback"
_TRACE = "{{ event.payload.trace_id | string }}"
_BACKSTOP = timedelta(seconds=60)
_THREE_HEARTBEATS = timedelta(minutes=10)


def automations(
    env: str,
    deployments: Mapping[str, UUID],
    paused: Collection[str],
    has_swap_grid: bool = False,
    is_warm: bool = False,
) -> list[AutomationCore]:
    """Build an environment's automations. `deployments` maps each flow's name to the id of a deployment of it.

    With `is_warm`, a process of `brp up` writes back what commands change, and an automation is only its backstop.
    """

    def automation(
        name: str, trigger: EventTrigger, flow: str, enabled: bool = True, **parameters: str
    ) -> AutomationCore:
        action = RunDeployment(
            source="selected", deployment_id=deployments[flow], parameters=parameters, job_variables=None
        )
        return AutomationCore(name=f"{_prefix(env)}{name}", trigger=trigger, actions=[action], enabled=enabled)

    def on_signal(event: str, name: str) -> EventTrigger:
        return EventTrigger.model_validate({"expect": [event], "match": signals.resource(env, name)})

    def on_runs(flows: Collection[str], states: list[str], **options: Any) -> EventTrigger:
        related = [
            {"prefect.resource.role": "flow", "prefect.resource.name": sorted(flows)},
            {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{prefect_events.run_tag(env)}"},
        ]
        expect = [f"prefect.flow-run.{state}" for state in states]
        return EventTrigger.model_validate({"expect": expect, "match_related": related, **options})

    # Leave out the sender's own failures, which would start it again for ever.
    failure = on_runs(deployments.keys() - {_SENDER}, ["Failed", "Crashed", "TimedOut"], within=timedelta(0))
    silence = on_runs([_MAIN_JOB], ["Completed"], posture=Posture.Proactive, within=SILENCE)
    # A run whose worker was killed would stay Running, and so never alert.
    dead = on_runs(
        deployments,
        ["heartbeat", "Completed", "Failed", "Crashed", "TimedOut", "Cancelled"],
        after=["prefect.flow-run.heartbeat"],
        match={"prefect.resource.id": "prefect.flow-run.*"},
        for_each=["prefect.resource.id"],
        posture=Posture.Proactive,
        within=_THREE_HEARTBEATS,
    )
    crash = ChangeFlowRunState(
        name=None, force=False, state=StateType.CRASHED, message="The run stopped sending heartbeats."
    )
    woken = signals.write_back_flows(has_swap_grid)

    def on_no_write_back(dataset: str) -> EventTrigger:
        after = [signals.DATA_LOADED, *([signals.DATA_CHANGED] if is_warm else [])]
        trigger = {"after": after, "expect": [signals.WRITE_BACK_ENDED], "match": signals.resource(env, dataset)}
        return EventTrigger.model_validate(trigger | {"posture": Posture.Proactive, "within": _BACKSTOP})

    return [
        AutomationCore(name=f"{_prefix(env)}crash a run that has died", trigger=dead, actions=[crash]),
        automation("send a raised alert", on_signal(signals.ALERT_RAISED, signals.ALERTS), _SENDER, trace_id=_TRACE),
        automation("alert on a failed run", failure, _SENDER, failed_run_id="{{ flow_run.id | string }}"),
        automation("alert when FX goes silent", silence, _SENDER, _MAIN_JOB not in paused, silent_flow=_MAIN_JOB),
        *(
            automation(
                f"write back changed {dataset}",
                on_signal(signals.DATA_CHANGED, dataset),
                flow,
                trace_id=_TRACE,
            )
            for dataset, flow in woken.items()
            if not is_warm
        ),
        *(
            automation(f"write back {dataset} that was left", on_no_write_back(dataset), flow)
            for dataset, flow in woken.items()
        ),
    ]


def apply_automations(env: str, wanted: list[AutomationCore]) -> None:
    """Create, update and delete automations until the environment has exactly the wanted ones.

    Prefect lets two automations share a name, so each is looked up before it is created.
    """
    with get_client(sync_client=True) as client:
        # An update sends only the fields that were set, and the server needs the defaults too.
        missing = {
            each.name: AutomationCore.model_validate(each.model_dump(exclude={"owner_resource"})) for each in wanted
        }
        for existing in client.read_automations():
            if existing.name in missing:
                client.update_automation(existing.id, missing.pop(existing.name))
            elif existing.name.startswith(_prefix(env)):
                client.delete_automation(existing.id)
        for automation in missing.values():
            client.create_automation(automation)


def _prefix(env: str) -> str:
    return f"brp {env}: "
