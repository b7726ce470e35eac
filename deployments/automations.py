"""Declares what Prefect does by itself, and puts that and the deployments on a server."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events.actions import ActionTypes, ChangeFlowRunState, RunDeployment
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture

from brp.bootstrap import bootstrap
from deployments.schedules import Definition
from tasks import prefect_events, signals
from tasks.alerting import SILENCE
from tasks.prefect_events import run_tag

_SENDER, _MAIN_JOB = "send_alerts", "fx_writeback"
_BKBM_MONITOR = "carry_forward_monitor"
_CONTINUOUS = {"tick_ingest", "categorise"}
_TRACE = "{{ event.payload.trace_id | string }}"
_BACKSTOP = timedelta(seconds=60)
_THREE_HEARTBEATS = timedelta(minutes=10)
_OVER_A_DAY = timedelta(hours=24, minutes=30)


def automations(
    env: str,
    deployments: Mapping[str, UUID],
    unscheduled: Collection[str],
    has_swap_grid: bool = False,
    is_warm: bool = False,
) -> list[AutomationCore]:
    """Build an environment's automations. `deployments` maps each flow's name to the id of a deployment of it.

    With `is_warm`, a process of `brp up` writes back what commands change, and an automation is only its backstop.
    """
    builder = _Builder(env, deployments)
    written_back = {name: flow for name, flow in signals.write_back_flows(has_swap_grid).items() if flow in deployments}
    return [
        *builder.for_dead_runs(),
        *builder.for_alerts(is_fx_scheduled=_MAIN_JOB not in unscheduled),
        *(builder.for_bkbm() if _BKBM_MONITOR in deployments else ()),
        *(each for name, flow in written_back.items() for each in builder.for_changes(name, flow, is_warm)),
    ]


@dataclass(frozen=True)
class _Builder:
    env: str
    deployments: Mapping[str, UUID]

    def for_dead_runs(self) -> Iterator[AutomationCore]:
        yield self._automation(
            "crash a run that has died",
            "Marks a run as crashed after ten minutes with no heartbeat. It would stay Running, and so never alert.",
            self._on_death(self.deployments.keys() - _CONTINUOUS),
            _ending(StateType.CRASHED),
        )
        if continuous := self.deployments.keys() & _CONTINUOUS:
            yield self._automation(
                "close a continuous run that has died",
                "Cancels a continuous run whose worker has gone. The next worker starts another, so no one is alerted.",
                self._on_death(continuous),
                _ending(StateType.CANCELLED),
            )

    def for_alerts(self, is_fx_scheduled: bool) -> Iterator[AutomationCore]:
        yield self._automation(
            "send a raised alert",
            "Starts send_alerts as soon as a flow or a command has put an alert in the outbox.",
            self._on_signal(signals.ALERT_RAISED, signals.ALERTS),
            self._start(_SENDER, trace_id=_TRACE),
        )
        yield self._automation(
            "alert on a failed run",
            "Raises run_failed when a run fails, crashes or times out. The sender's own failures would never end.",
            self._on_runs(self.deployments.keys() - {_SENDER}, ["Failed", "Crashed", "TimedOut"], within=timedelta(0)),
            self._start(_SENDER, failed_run_id="{{ flow_run.id | string }}"),
        )
        yield self._automation(
            "alert when FX goes silent",
            "Raises writeback_silent when no fx_writeback has completed for 15 minutes. It is off unless FX is polled.",
            self._on_runs([_MAIN_JOB], ["Completed"], posture=Posture.Proactive, within=SILENCE),
            self._start(_SENDER, silent_flow=_MAIN_JOB),
            enabled=is_fx_scheduled,
        )

    def for_bkbm(self) -> Iterator[AutomationCore]:
        subject, events = signals.resource(self.env, signals.BKBM), [*signals.BKBM_DAY.values(), signals.BKBM_CHECKED]
        yield self._automation(
            "alert when BKBM is missing for a second business day",
            "Raises bkbm_carry_forward on the second business day without a published BKBM, and on each one after it.",
            EventTrigger.model_validate({"expect": events, "match": subject | signals.BKBM_ALARM}),
            self._start(_SENDER, bkbm="missed", trace_id=_TRACE),
        )
        watch = {"after": events, "posture": Posture.Proactive, "within": _OVER_A_DAY}
        yield self._automation(
            "alert when the BKBM check has not run",
            f"Raises bkbm_unchecked when {_BKBM_MONITOR} has missed a business day. On other days it raises nothing.",
            self._on_signal(signals.BKBM_CHECKED, signals.BKBM, for_each=["prefect.resource.id"], **watch),
            self._start(_SENDER, bkbm="unchecked"),
        )

    def for_changes(self, dataset: str, flow: str, is_warm: bool) -> Iterator[AutomationCore]:
        if not is_warm:
            yield self._automation(
                f"write back changed {dataset}",
                f"Starts {flow} when a command has changed {dataset}.",
                self._on_signal(signals.DATA_CHANGED, dataset),
                self._start(flow, trace_id=_TRACE),
            )
        # Without `for_each`, Prefect would also fire it when nothing has changed.
        backstop = {"posture": Posture.Proactive, "within": _BACKSTOP, "for_each": ["prefect.resource.id"]}
        after = [signals.DATA_LOADED, *([signals.DATA_CHANGED] if is_warm else [])]
        yield self._automation(
            f"write back {dataset} that was left",
            f"Starts {flow} when a change to {dataset} has had no write-back for a minute.",
            self._on_signal(signals.WRITE_BACK_ENDED, dataset, after=after, **backstop),
            self._start(flow),
        )

    def _automation(
        self, name: str, description: str, trigger: EventTrigger, action: ActionTypes, enabled: bool = True
    ) -> AutomationCore:
        name = f"{_prefix(self.env)}{name}"
        return AutomationCore(name=name, description=description, trigger=trigger, actions=[action], enabled=enabled)

    def _start(self, flow: str, **parameters: str) -> RunDeployment:
        deployment = self.deployments[flow]
        return RunDeployment(source="selected", deployment_id=deployment, parameters=parameters, job_variables=None)

    def _on_signal(self, event: str, subject: str, **options: Any) -> EventTrigger:
        return EventTrigger.model_validate({"expect": [event], "match": signals.resource(self.env, subject), **options})

    def _on_runs(self, flows: Collection[str], states: list[str], **options: Any) -> EventTrigger:
        related = [
            {"prefect.resource.role": "flow", "prefect.resource.name": sorted(flows)},
            {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{prefect_events.run_tag(self.env)}"},
        ]
        expect = [f"prefect.flow-run.{state}" for state in states]
        return EventTrigger.model_validate({"expect": expect, "match_related": related, **options})

    def _on_death(self, flows: Collection[str]) -> EventTrigger:
        return self._on_runs(
            flows,
            ["heartbeat", "Completed", "Failed", "Crashed", "TimedOut", "Cancelled"],
            after=["prefect.flow-run.heartbeat"],
            match={"prefect.resource.id": "prefect.flow-run.*"},
            for_each=["prefect.resource.id"],
            posture=Posture.Proactive,
            within=_THREE_HEARTBEATS,
        )


def _ending(state: StateType) -> ChangeFlowRunState:
    return ChangeFlowRunState(name=None, force=False, state=state, message="The run stopped sending heartbeats.")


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
